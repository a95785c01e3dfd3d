"""The runs' specs as they stand now, with defaults and amendments."""

from functools import lru_cache
from pathlib import Path

from peermix.documents import read_document
from peermix.results.folder import SPEC
from peermix.spec import Spec, parse
from peermix_coordinator.coordinator import Coordinator

SPECS_KEPT = 16


def current_spec(coordinator: Coordinator, id: str) -> Spec:
    path = coordinator.folder(id).path / SPEC
    if path.exists() and (written := path.stat()).st_size:
        return _read(path, written.st_mtime_ns, written.st_size)
    return parse(Spec, coordinator.submitted(id))


@lru_cache(SPECS_KEPT)
def _read(path: Path, *version: int) -> Spec:
    return parse(Spec, read_document(str(path))[0])
