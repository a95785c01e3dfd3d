"""peermix from Python. `import peermix` offers all of it."""
