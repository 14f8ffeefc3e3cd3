"""Class labels, and any other known values, as codes."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Ints
from confsets.core.frames import as_frame
from confsets.core.inputs import given_row, position

# Codes such as 0.5 and 1.5 can name classes, but not this many of them.
_MOST_FRACTIONAL_CLASSES = 20


def codes_of(cells: Any, known: pd.Index) -> Ints:
    """Each cell of a pandas array as its position among the known values, or -1. As in Python, 1 is 1.0."""
    which, values = cells.factorize()
    places = {value: at for at, value in enumerate(known.tolist())}
    # A missing cell's `which` is -1, so it takes the entry added last.
    return np.array([*(places.get(value, -1) for value in values.tolist()), -1], dtype=np.int64)[which]


def read_labels(
    y: Any, rows: int, name: str = "y", against: str = "X", allow_missing: bool = False
) -> pd.Series:
    """One label for each row."""
    frame = as_frame(y, name)
    if frame.shape[1] != 1:
        raise ValueError(f"{name} must be one column of labels, not {frame.shape[1]}")
    y = frame.iloc[:, 0]
    if len(y) != rows:
        raise ValueError(f"{name} has {len(y)} label(s) but {against} has {rows} row(s)")
    missing = pd.isna(y.array)
    if missing.any() and not allow_missing:
        raise ValueError(f"{name}: the label in row {position(missing.argmax())} is missing")
    return y


def read_classes(classes: Any) -> pd.Index:
    """Classes as the caller lists them."""
    listed = _sorted(list(classes)) if isinstance(classes, set | frozenset) else classes
    known = pd.Index(as_frame(listed, "classes").iloc[:, 0].tolist())
    if known.hasnans or known.has_duplicates:
        raise ValueError("classes must list each label once, with none missing")
    return known


def classes_of(labels: pd.Series, name: str = "y") -> pd.Index:
    """A categorical's categories; otherwise the labels present, sorted."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        classes = labels.cat.categories.tolist()
    else:
        classes = _sorted(labels.drop_duplicates().tolist())
        fractional = labels.dtype.kind == "f" and not all(label.is_integer() for label in classes)
        if fractional and len(classes) > max(_MOST_FRACTIONAL_CLASSES, len(labels) / 2):
            raise ValueError(
                f"{name} holds measurements, not labels: {len(classes):,} different numbers in "
                f"{len(labels):,} rows; make it categorical if they are labels"
            )
    trimmed: dict[str, str] = {}
    for label in (label for label in classes if isinstance(label, str)):
        if (twin := trimmed.setdefault(label.strip(), label)) != label:
            raise ValueError(
                f"{name}: the labels {twin!r} and {label!r} differ only by spaces; strip them first"
            )
    return pd.Index(classes)


def _sorted(labels: list[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def label_codes(labels: pd.Series, classes: pd.Index, name: str = "y") -> Ints:
    """Each label's position among the classes, or -1 if it is missing."""
    codes = codes_of(labels.array, classes)
    strays = (codes < 0) & ~pd.isna(labels.array)
    if strays.any():
        row = int(strays.argmax())
        raise ValueError(
            f"{name}: row {given_row(labels, row)} has the label {labels.tolist()[row]!r}, which is not "
            f"among the classes {classes.tolist()[:20]}; to add a class, name them all in classes="
        )
    return codes
