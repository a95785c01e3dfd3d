"""Fuzzes one target under atheris: `python -m tests.fuzzing neighbours -max_total_time=300`."""

import os
import sys
import tempfile

import atheris

# Compiled loops then raise, and do not write out of bounds in silence. Those in the usual cache lack the checks.
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": tempfile.mkdtemp(prefix="peermix-fuzzing-")}
COMPILED = ["primitives", "inbox", "edges", "compressors.top_k", "aggregators.middle", "engine.sketch"]

with atheris.instrument_imports(include=["peermix", "peermix_proto"], exclude=[f"peermix.{each}" for each in COMPILED]):
    from tests.fuzzing.targets import TARGETS

atheris.Setup([sys.argv[0], "-max_len=128", "-len_control=0", *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
