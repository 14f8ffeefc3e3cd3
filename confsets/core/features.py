"""Labelled data: features of any kind as numbers, and class labels as codes."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import (
    as_frame,
    cell_error,
    check_finite,
    column_name,
    has_names,
    match_columns,
    numeric_column,
    position,
    read_table,
)
from confsets.core.record import saved

_MOST_CELLS = 2**29
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|(VALUE|REF|NUM|NULL)!)")
_NUMBER_WITH_COMMA = re.compile(r"\s*[-+]?[\d.]+(,\d+)?\s*")


@saved("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """How columns become numbers: booleans as 0 and 1, a categorical as a 0/1 column for each category.

    It is read from the column types alone, never from the rows, so it cannot favour the rows it came with.
    """

    columns: pd.Index
    named: bool
    categories: tuple[pd.Index | None, ...]

    @property
    def width(self) -> int:
        return sum(1 if known is None else len(known) for known in self.categories)

    def encode(self, data: Any, name: str) -> tuple[Floats, pd.Index]:
        """Rows in these columns as finite floats, with their index. There may be none."""
        if self._is_clean(data):  # spares a call of one row the cost of a frame
            return np.array(data, dtype=float, order="C"), pd.RangeIndex(len(data))
        frame = match_columns(data, self.columns, self.named, name)
        if all(known is None for known in self.categories):
            return read_table(frame, name, allow_empty=True).values, frame.index
        if len(frame) * self.width > _MOST_CELLS:
            widest = int(np.argmax([0 if known is None else len(known) for known in self.categories]))
            raise ValueError(
                f"{name}: {column_name(self.columns, widest, self.named)} has too many categories to "
                f"encode for {len(frame)} rows; drop it or merge categories"
            )
        cells = np.column_stack(
            [
                numeric_column(frame, at, name) if known is None else _category_codes(frame, at, known, name)
                for at, known in enumerate(self.categories)
            ]
        )
        check_finite(cells, frame, name)
        parts = [
            column[:, None] if known is None else column[:, None] == np.arange(len(known))
            for column, known in zip(cells.T, self.categories, strict=True)
        ]
        return np.ascontiguousarray(np.hstack(parts), dtype=float), frame.index

    def _is_clean(self, data: Any) -> bool:
        plain = type(data) is np.ndarray and data.dtype == float and data.shape[1:] == (len(self.columns),)
        plain = plain and data.size <= _MOST_CELLS
        return plain and all(known is None for known in self.categories) and bool(np.isfinite(data).all())


def read_features(data: Any, name: str = "X") -> tuple[Floats, pd.Index, Encoding]:
    """The first rows of a data set: their numbers, their index, and the encoding that later rows share."""
    frame = as_frame(data, name)
    if frame.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    categories = tuple(getattr(dtype, "categories", None) for dtype in frame.dtypes)
    for at, known in enumerate(categories):
        if known is not None and (fault := _misreading(known)):
            raise ValueError(f"{name}: {column_name(frame.columns, at, has_names(frame))} holds {fault}")
    if len(frame) == 0:
        raise ValueError(f"{name} has no rows")
    encoding = Encoding(frame.columns, has_names(frame), categories)
    return *encoding.encode(frame, name), encoding


def _misreading(categories: pd.Index) -> str | None:
    """Why a file's column of numbers came to be read as categories, if it did."""
    texts = [cell for cell in categories if isinstance(cell, str)]
    errors = [cell for cell in texts if _SPREADSHEET_ERROR.fullmatch(cell)]
    if errors:
        return f"the spreadsheet error {errors[0]!r} as a category; fix that cell"
    numbers = len(texts) == len(categories) and all(map(_NUMBER_WITH_COMMA.fullmatch, texts))
    if numbers and any("," in cell for cell in texts):
        return "numbers with decimal commas as categories; read the file with the right decimal mark"
    return None


def _category_codes(frame: pd.DataFrame, at: int, known: pd.Index, name: str) -> Floats:
    column = frame.iloc[:, at]
    codes, missing = _codes(column, known), column.isna().to_numpy()
    strays = (codes < 0) & ~missing
    if strays.any():
        row = int(strays.argmax())
        problem = f"holds {column.tolist()[row]!r}, which is not among the categories it was first given with"
        raise cell_error(name, frame, at, row, problem + "; declare every category from the start")
    return np.where(missing, np.nan, codes)


def _codes(column: pd.Series | np.ndarray, known: pd.Index) -> Ints:
    """Each cell's position among the known values, or -1. Python's equality decides, so 1 is 1.0."""
    places = {value: at for at, value in enumerate(known.tolist())}
    return np.array([places.get(value, -1) for value in column.tolist()], dtype=np.int64)


def read_labels(y: Any, rows: int, name: str = "y", against: str = "X") -> pd.Series:
    """One label for each row, none missing."""
    if type(y) is np.ndarray and y.ndim == 1:
        y = pd.Series(y, copy=False)
    elif not isinstance(y, pd.Series):
        frame = as_frame(y, name)
        if frame.shape[1] != 1:
            raise ValueError(f"{name} must be one column of labels, not {frame.shape[1]}")
        y = frame.iloc[:, 0]
    if len(y) != rows:
        raise ValueError(f"{name} has {len(y)} label(s) but {against} has {rows} row(s)")
    missing = pd.isna(y.array)
    if missing.any():
        raise ValueError(f"{name}: the label in row {position(missing.argmax())} is missing")
    return y


def read_classes(classes: Any) -> pd.Index:
    """Classes as the caller lists them."""
    listed = _sorted(list(classes)) if isinstance(classes, set | frozenset) else classes
    known = pd.Index(as_frame(listed, "classes").iloc[:, 0].tolist())
    if known.hasnans or known.has_duplicates:
        raise ValueError("classes must list each label once, with none missing")
    return known


def classes_of(labels: pd.Series) -> pd.Index:
    """A categorical's categories; otherwise the labels present, sorted."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        classes = labels.cat.categories.tolist()
    else:
        classes = _sorted(labels.drop_duplicates().tolist())
    trimmed: dict[str, str] = {}
    for label in (label for label in classes if isinstance(label, str)):
        if (twin := trimmed.setdefault(label.strip(), label)) != label:
            raise ValueError(f"y: the labels {twin!r} and {label!r} differ only by spaces; strip them first")
    return pd.Index(classes)


def _sorted(labels: list[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def read_codes(y: Any, rows: int, classes: pd.Index, against: str = "X") -> Ints:
    """One label for each row, as its position among the classes."""
    if type(y) is np.ndarray and y.shape == (rows,) and y.dtype.kind in "biufU":
        codes = _codes(y, classes)  # spares a call of one row the cost of a Series
        if (codes >= 0).all():
            return codes
    return label_codes(read_labels(y, rows, against=against), classes)


def label_codes(labels: pd.Series, classes: pd.Index, name: str = "y") -> Ints:
    """Each label's position among the classes."""
    codes = _codes(labels, classes)
    if (codes < 0).any():
        row = int(codes.argmin())
        raise ValueError(
            f"{name}: row {position(row)} has the label {labels.tolist()[row]!r}, which is not among the "
            f"classes {classes.tolist()[:20]}; name every class in classes= from the start"
        )
    return codes
