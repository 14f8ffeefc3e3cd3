"""The five UCI data sets of Kocak, Erkip and Shasha (2016), read from a folder of CSV files."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

NAMES = ("breast_cancer", "haberman", "parkinsons", "musk1", "australian")
ALPHAS = (0.03, 0.1, 0.18)
FOLDER = Path("../shared/data")


def load(name: str, folder: Path | str = FOLDER) -> tuple[np.ndarray, np.ndarray]:
    """Features, with missing cells set to their column's median, and labels 0 and 1."""
    path = Path(folder) / f"{name}.csv"
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; docs/studies.md says how to get the data")
    frame = pd.read_csv(path)
    labels = frame.pop("label").factorize(sort=True)[0]
    return frame.fillna(frame.median()).to_numpy(dtype=float), labels


def shuffled(X: np.ndarray, y: np.ndarray, count: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The rows in `count` random orders, each with its seed."""
    for seed in range(count):
        order = np.random.default_rng([seed, len(y)]).permutation(len(y))
        yield seed, X[order], y[order]


def folder_argument(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER, help=f"the data (default {FOLDER})")
    return parser.parse_args().folder
