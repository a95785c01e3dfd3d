"""Decentralized machine learning: agents keep their data and train with their graph neighbours."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from peermix.errors import InputError, PeermixError, RunError

if TYPE_CHECKING:
    from peermix.api.result import Result
    from peermix.api.simulate import simulate
    from peermix.plugin_files import load_plugin
    from peermix.spec import Spec

__all__ = ["InputError", "PeermixError", "Result", "RunError", "Spec", "load_plugin", "simulate"]
__version__ = version("peermix")

# Imported on first use, since they bring torch, for which `peermix --help` must not wait.
_HOMES = {"Result": "api.result", "Spec": "spec", "load_plugin": "plugin_files", "simulate": "api.simulate"}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'peermix' has no attribute {name!r}")
        return getattr(import_module(f"peermix.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
