"""Agreeing on outputs instead of parameters."""

from peermix.kinds import register_kinds

register_kinds(__name__)
