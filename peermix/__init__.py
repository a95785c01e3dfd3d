"""Decentralized machine learning: agents keep their data and train with their graph neighbours."""

from importlib.metadata import version

from peermix.errors import InputError, PeermixError, RunError

# These bring torch, for which `peermix --help` must not wait.
lazy from peermix.api.result import Result
lazy from peermix.api.simulate import simulate
lazy from peermix.plugin_files import load_plugin
lazy from peermix.spec import Spec

__all__ = ["InputError", "PeermixError", "Result", "RunError", "Spec", "load_plugin", "simulate"]
__version__ = version("peermix")
