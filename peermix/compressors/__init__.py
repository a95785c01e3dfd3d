"""Ways to send less than a whole vector."""

from peermix.kinds import register_kinds

register_kinds(__name__)
