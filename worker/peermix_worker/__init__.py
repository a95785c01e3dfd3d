"""Hosts a block of agents, and links them to their neighbours on other workers."""
