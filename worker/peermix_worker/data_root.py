"""Keeps the paths in a spec under a worker's data root."""

import os
from collections.abc import Iterator
from pathlib import Path


def under_data_root(data_root: Path, path: Path) -> Path:
    """Raises a `ValueError` if the path leads out of it, or a symbolic link below the path does."""
    root = data_root.resolve()
    found = Path(os.path.realpath(root / path))
    advice = f"outside this worker's data root, {root}; see `peermix worker --data-root`"
    if not found.is_relative_to(root):
        raise ValueError(f"{path} is {advice}")
    pending, seen = [found] * (root != root.parent), {found}
    while pending:
        for target in set(_link_targets(pending.pop())) - seen:
            if not target.is_relative_to(root):
                raise ValueError(f"{path} holds a symbolic link that leads {advice}")
            pending.append(target)
            seen.add(target)
    return found


def _link_targets(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        entries = (Path(parent, name) for name in folders + files)
        yield from (Path(os.path.realpath(entry)) for entry in entries if entry.is_symlink())
