"""Admits workers, queues runs, places agents and keeps the results."""
