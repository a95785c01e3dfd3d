"""Local update rules, and the schedules of their step size."""

from peermix.kinds import register_kinds

register_kinds(__name__)
