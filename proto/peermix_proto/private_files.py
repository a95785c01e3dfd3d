"""Files with keys and tokens."""

import os
from pathlib import Path


def write_private(path: Path, content: bytes) -> None:
    """For the owner's eyes only, and never seen half written."""
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(mode=0o600)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
