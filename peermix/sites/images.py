"""A site's image folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from peermix.sites.records import Records, Tellable, public, require_enough, unlisted_class
from peermix.sites.survey import FEWEST_ALIKE, Agreement, Column, Moments, Survey
from peermix.tasks.data.base import Data, Samples
from peermix.tasks.data.image_folder import ImageFolder
from peermix.tasks.data.loading import load_samples
from peermix.tasks.data.scaling import moments_of
from peermix.tasks.data.site import SiteData


class OwnImages(Records):
    def __init__(self, path: Path, data: SiteData, test: Data | None) -> None:
        folder = ImageFolder(path=path, size=data.size, grey=data.grey)
        if not test and not (path / "test").is_dir():
            raise Tellable("its image folder has no `test/`; add one, or give `task.test_data`")
        self.identifying = []
        self._train = train = folder.load("train")
        if test:
            with public():
                self._test = load_samples(test, "test")
        else:
            self._test = folder.load("test")
        require_enough(len(train.labels), None if test else len(self._test.labels))
        counts = np.bincount(train.labels.numpy())
        common = tuple(train.classes[number] for number in np.flatnonzero(counts >= FEWEST_ALIKE))
        self.survey = Survey(
            rows=len(train.labels),
            label=Column(name="class", holds="texts", categories=common),
            shape=tuple(train.inputs.shape[1:]),
            pixels=Moments.coarse(*moments_of(train)),
            tested=self._test.classes if test else (),
        )

    def samples(self, agreement: Agreement) -> tuple[Samples, Samples]:
        if agreement.shape != self.survey.shape:
            raise Tellable("its images do not have the size that the sites have agreed on")
        classes = agreement.label.categories
        return _renumbered(self._train, classes), _renumbered(self._test, classes)


def _renumbered(samples: Samples, classes: tuple[str, ...]) -> Samples:
    """An empty folder is no class."""
    labels = torch.tensor([classes.index(name) if name in classes else -1 for name in samples.classes])[samples.labels]
    if (labels < 0).any():
        raise unlisted_class()
    return replace(samples, labels=labels, classes=classes)
