from pathlib import Path

import pytest

from peermix_worker.data_root import under_data_root


def test_paths_and_the_links_below_them_stay_under_the_root(tmp_path):
    root = tmp_path / "root"
    for folder in ("images/train", "pool"):
        (root / folder).mkdir(parents=True)
    (root / "images/train/cat").symlink_to(root / "pool")
    (root / "pool/loop").symlink_to(root / "images")
    assert under_data_root(root, Path("images")) == root / "images"
    (root / "pool/1.png").symlink_to(tmp_path / "private.png")
    for path in ("..", tmp_path / "private.png", "pool/1.png", "pool", "images"):
        with pytest.raises(ValueError, match="outside this worker's data root"):
            under_data_root(root, Path(path))
