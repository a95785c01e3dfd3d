"""The `peermix` command."""
