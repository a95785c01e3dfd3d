"""What a study can draw from its results."""

from peermix.kinds import register_kinds

register_kinds(__name__)
