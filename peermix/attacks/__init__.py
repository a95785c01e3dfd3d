"""What corrupt agents send."""

from peermix.kinds import register_kinds

register_kinds(__name__)
