"""Features of any kind as numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame, has_names, match_columns
from confsets.core.inputs import cell_error, column_name, no_rows, read_table
from confsets.core.memory import check_memory
from confsets.core.record import saved


@saved("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """How columns become numbers: booleans as 0 and 1, a categorical as a 0/1 column for each category.

    An ordered categorical is one column, of its categories' positions. The encoding is read from the column
    types alone, never from the rows, so it cannot favour the rows it came with.
    """

    columns: pd.Index
    named: bool
    categories: tuple[pd.Index | None, ...]
    ordered: tuple[bool, ...]

    @property
    def width(self) -> int:
        return sum(self._widths)

    @property
    def indicators(self) -> Bools:
        """Which of the encoded columns mark a category."""
        return self._marks >= 0

    @cached_property
    def terms(self) -> list[tuple[int, Any]]:
        """For each encoded column: the position of the column that it came from, and its category or None."""
        sources = np.repeat(np.arange(len(self.columns)), self._widths).tolist()
        known: list[Any] = [
            [] if categories is None else categories.tolist() for categories in self.categories
        ]
        return [
            (at, known[at][mark] if mark >= 0 else None)
            for at, mark in zip(sources, self._marks, strict=True)
        ]

    def encode(self, data: Any, name: str) -> tuple[Floats, pd.Index]:
        """Later rows in these columns as finite floats, with their index. There may be none."""
        frame = match_columns(data, self.columns, self.named, name)
        return self._widened(self._checked_cells(frame, name)), frame.index

    def _checked_cells(self, frame: pd.DataFrame, name: str) -> Floats:
        """The frame as finite floats, with each category as its position."""
        if self.width > len(self.columns):
            widest = column_name(self.columns, int(np.argmax(self._widths)), self.named)
            cause = f"{name}: {len(frame):,} rows with the {max(self._widths):,} categories of {widest}"
            check_memory(3 * len(frame) * self.width, cause)
        coded = frame.copy(deep=False)
        for at, known in enumerate(self.categories):
            if known is not None:
                coded.isetitem(at, _category_codes(frame, at, known, name))
        return read_table(coded, name, allow_empty=True).values

    def _widened(self, cells: Floats) -> Floats:
        if not self.indicators.any():
            return cells
        rows = cells.repeat(self._widths, axis=1)
        np.copyto(rows, rows == self._marks, where=self.indicators)
        return rows

    @property
    def _unordered(self) -> list[pd.Index | None]:
        return [
            None if ordered else known for known, ordered in zip(self.categories, self.ordered, strict=True)
        ]

    @cached_property
    def _widths(self) -> list[int]:
        return [1 if known is None else len(known) for known in self._unordered]

    @cached_property
    def _marks(self) -> Ints:
        """For each encoded column, the position of the category that it marks, or -1."""
        return np.concatenate([[-1] if known is None else np.arange(len(known)) for known in self._unordered])


def read_features(data: Any, name: str = "X", allow_empty: bool = False) -> tuple[Floats, pd.Index, Encoding]:
    """The first rows of a data set: their numbers, their index, and the encoding that later rows share."""
    frame = as_frame(data, name)
    if frame.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    categories = tuple(getattr(dtype, "categories", None) for dtype in frame.dtypes)
    if len(frame) == 0 and not allow_empty:
        raise no_rows(frame, name)
    ordered = tuple(bool(getattr(dtype, "ordered", False)) for dtype in frame.dtypes)
    encoding = Encoding(frame.columns, has_names(frame), categories, ordered)
    return encoding._widened(encoding._checked_cells(frame, name)), frame.index, encoding


def _category_codes(frame: pd.DataFrame, at: int, known: pd.Index, name: str) -> Floats:
    column = frame.iloc[:, at].array
    codes, missing = codes_of(column, known), pd.isna(column)
    strays = (codes < 0) & ~missing
    if strays.any():
        row = int(strays.argmax())
        problem = f"holds {column.tolist()[row]!r}, which is not among the categories it was first given with"
        raise cell_error(name, frame, at, row, problem + "; declare every category from the start")
    return np.where(missing, np.nan, codes)
