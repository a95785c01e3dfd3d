"""A running coordinator, from Python. It lives apart from the library, which opens no socket."""

from peermix_client.client import Client
from peermix_client.connection import Unreachable
from peermix_client.run import Run

__all__ = ["Client", "Run", "Unreachable"]
