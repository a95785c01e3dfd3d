"""The 8x8 handwritten digits that ship inside scikit-learn (Alpaydin and Kaynak, UCI)."""

from importlib.metadata import distribution

import numpy as np
import torch

from peermix.tasks.data.base import Data, Samples, Split

DIGITS = tuple("0123456789")
FILE = "sklearn/datasets/data/digits.csv.gz"


class Digits(Data):
    """Every fifth sample in order of class is a test sample, whatever the seed."""

    kind: str = "digits"

    def load(self, split: Split) -> Samples:
        # `sklearn.datasets.load_digits` reads the same file, after a second of imports.
        table = np.loadtxt(str(distribution("scikit-learn").locate_file(FILE)), delimiter=",")
        pixels, labels = table[:, :-1], table[:, -1]
        is_test = np.zeros(len(labels), dtype=bool)
        is_test[np.argsort(labels, kind="stable")[::5]] = True
        chosen = is_test if split == "test" else ~is_test
        inputs = torch.tensor(pixels[chosen].reshape(-1, 1, 8, 8), dtype=torch.uint8)
        return Samples(inputs, torch.tensor(labels[chosen], dtype=torch.int64), DIGITS, peak=16)
