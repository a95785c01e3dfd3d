"""Ways to deal a training set to the agents."""

from peermix.kinds import register_kinds

register_kinds(__name__)
