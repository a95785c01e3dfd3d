"""The one round loop, which a worker and the simulator both run."""
