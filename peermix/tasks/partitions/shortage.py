"""The one case in which no partition exists."""

from peermix.errors import InputError


def require_a_sample_each(samples: int, agents: int) -> None:
    if agents > samples:
        raise InputError(
            f"agents: {agents:,} agents cannot share {samples:,} training samples; each needs at least one"
        )
