"""A seeded share of what `python -m tests.fuzzing` does for longer."""

from random import Random

import pytest

from tests.fuzzing.targets import TARGETS

CASES = {"chunks": 2000, "compressors": 150, "neighbours": 400, "specs": 1000}


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::ruamel.yaml.error.YAMLWarning")
@pytest.mark.parametrize("target", TARGETS)
def test_malformed_input_is_no_crash(target):
    for seed in range(CASES[target]):
        TARGETS[target](Random(seed).randbytes(128))
