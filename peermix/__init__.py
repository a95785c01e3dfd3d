"""Decentralized machine learning: agents keep their data and train with their graph neighbours."""

from importlib.metadata import version

__version__ = version("peermix")
