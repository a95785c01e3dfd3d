"""Keyed randomness: a draw depends on what it is for, never on what was drawn before it or on which worker."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, agent: int = 0, round: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), agent, round)))


def derived_seed(seed: int, purpose: str, round: int = 0) -> int:
    """A seed for a library that keeps its own generator."""
    return int(generator(seed, purpose, round=round).integers(2**63))
