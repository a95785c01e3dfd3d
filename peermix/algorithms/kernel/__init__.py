"""Agreeing on functions in a reproducing kernel Hilbert space (RKHS)."""

from peermix.kinds import register_kinds

register_kinds(__name__)
