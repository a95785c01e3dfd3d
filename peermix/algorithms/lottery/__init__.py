"""Training a sparse subnetwork that all agents share."""

from peermix.kinds import register_kinds

register_kinds(__name__)
