"""Fuzzes one target under atheris: `python -m tests.fuzzing neighbours -max_total_time=300`."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

# Compiled loops then raise, and do not write out of bounds in silence. Those in the usual cache lack the checks.
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": tempfile.mkdtemp(prefix="peermix-fuzzing-")}
ROOT = Path(__file__).parents[2]
# numba compiles bytecode, and cannot read what atheris makes of it.
COMPILED = [file for file in ROOT.glob("peermix/**/*.py") if "\n@compiled" in file.read_text()]
UNTOUCHED = [".".join(file.relative_to(ROOT).with_suffix("").parts) for file in COMPILED]

with atheris.instrument_imports(include=["peermix", "peermix_proto"], exclude=UNTOUCHED):
    from tests.fuzzing.targets import TARGETS

atheris.Setup([sys.argv[0], "-max_len=128", "-len_control=0", *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
