"""Ways to combine what an agent heard."""

from peermix.kinds import register_kinds

register_kinds(__name__)
