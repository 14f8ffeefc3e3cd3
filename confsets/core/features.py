"""Features of any kind as numbers."""

import math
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

# The most categories that a compact encoding gives a column each. On 20,000 rows those take 50 MB a copy, and
# a regression's intervals were about as short from digits.
MOST_INDICATORS = 300
# The copies of the encoded rows that a fit holds at its peak: 5.4 GB was measured for rows of 0.8 GB.
_COPIES = 7


@saved("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """How columns become numbers: booleans as 0 and 1, a categorical as a 0/1 column for each category.

    An ordered categorical is one column, of its categories' positions. The encoding is read from the column
    types alone, never from the rows, so it cannot favour the rows it came with.

    A categorical with very many categories may be written compactly. Each category's position then has two
    digits, and each digit has a 0/1 column for each of its values: 142 columns for 5,000 categories. No two
    categories are written alike, and nearly all pairs of them are equally far apart.
    """

    columns: pd.Index
    named: bool
    categories: tuple[pd.Index | None, ...]
    ordered: tuple[bool, ...]
    # Unordered categoricals with more categories than this are written in digits. If None, none is.
    most_indicators: int | None = None

    @property
    def width(self) -> int:
        return sum(self._widths)

    @property
    def indicators(self) -> Bools:
        """Which of the encoded columns mark a category, or a digit of one."""
        return self._marks >= 0

    @cached_property
    def terms(self) -> list[tuple[int, Any]]:
        """For each encoded column: the position of the column that it came from, and its category or None."""
        terms: list[tuple[int, Any]] = []
        for at, known in enumerate(self._unordered):
            if known is None or at in self.in_digits:
                terms += [(at, None)] * self._widths[at]
            else:
                terms += [(at, category) for category in known.tolist()]
        return terms

    @cached_property
    def in_digits(self) -> dict[int, slice]:
        """The position of each column that is written in digits, with its encoded columns."""
        ends = np.cumsum(self._widths).tolist()
        return {
            at: slice(ends[at] - self._widths[at], ends[at])
            for at, known in enumerate(self._unordered)
            if self._has_many(known)
        }

    def encode(self, data: Any, name: str) -> tuple[Floats, pd.Index]:
        """Later rows in these columns as finite floats, with their index. There may be none."""
        frame = match_columns(data, self.columns, self.named, name)
        return self._widened(self._checked_cells(frame, name)), frame.index

    def _checked_cells(self, frame: pd.DataFrame, name: str) -> Floats:
        """The frame as finite floats, with each category as its position."""
        if self.width > len(self.columns):
            counts = [0 if known is None else len(known) for known in self._unordered]
            widest = column_name(self.columns, int(np.argmax(counts)), self.named)
            cause = f"{name}: {len(frame):,} rows with the {max(counts):,} categories of {widest}"
            check_memory(_COPIES * len(frame) * self.width, cause)
        coded = frame.copy(deep=False)
        for at, known in enumerate(self.categories):
            if known is not None:
                coded.isetitem(at, _category_codes(frame, at, known, name))
        return read_table(coded, name, allow_empty=True).values

    def _widened(self, cells: Floats) -> Floats:
        """From `_checked_cells`, the encoded rows."""
        if not self.indicators.any():
            return cells
        rows = cells.repeat(self._widths, axis=1)
        np.copyto(rows, rows == self._marks, where=self.indicators)
        for at, columns in self.in_digits.items():
            rows[:, columns] = _as_digits(cells[:, at], base=self._widths[at] // 2)
        return rows

    def _has_many(self, known: pd.Index | None) -> bool:
        return known is not None and self.most_indicators is not None and len(known) > self.most_indicators

    @property
    def _unordered(self) -> list[pd.Index | None]:
        return [
            None if ordered else known for known, ordered in zip(self.categories, self.ordered, strict=True)
        ]

    @cached_property
    def _widths(self) -> list[int]:
        """For each column, the number of its encoded columns."""
        widths = []
        for known in self._unordered:
            if known is None:
                widths.append(1)
            elif self._has_many(known):
                widths.append(2 * math.ceil(math.sqrt(len(known))))
            else:
                widths.append(len(known))
        return widths

    @cached_property
    def _marks(self) -> Ints:
        """For each encoded column, its place among its categorical's columns, or -1 if it is a number."""
        pairs = zip(self._unordered, self._widths, strict=True)
        return np.concatenate([[-1] if known is None else np.arange(width) for known, width in pairs])


def read_features(
    data: Any, name: str = "X", allow_empty: bool = False, *, compact: bool = False
) -> tuple[Floats, pd.Index, Encoding]:
    """The first rows of a data set: their numbers, their index, and the encoding that later rows share.

    `compact` writes categoricals of over 300 categories in digits. That suits distances and the built-in
    models, but not a user's model, which expects a column for each category.
    """
    frame = as_frame(data, name)
    if frame.shape[1] == 0:
        raise ValueError(
            f"{name} has no columns; if it was read from a file, is its separator a semicolon or a tab?"
        )
    if len(frame) == 0 and not allow_empty:
        raise no_rows(frame, name)
    encoding = Encoding(
        columns=frame.columns,
        named=has_names(frame),
        categories=tuple(getattr(dtype, "categories", None) for dtype in frame.dtypes),
        ordered=tuple(bool(getattr(dtype, "ordered", False)) for dtype in frame.dtypes),
        most_indicators=MOST_INDICATORS if compact else None,
    )
    return encoding._widened(encoding._checked_cells(frame, name)), frame.index, encoding


def from_digits(digits: Floats) -> Ints:
    """Each row's position among the categories, from the encoded columns of a categorical in digits."""
    base = digits.shape[1] // 2
    return base * digits[:, :base].argmax(axis=1) + digits[:, base:].argmax(axis=1)


def _as_digits(positions: Floats, base: int) -> Bools:
    first, second = np.divmod(positions[:, None], base)
    return np.hstack([first == np.arange(base), second == np.arange(base)])


def _category_codes(frame: pd.DataFrame, at: int, known: pd.Index, name: str) -> Floats:
    """Each cell's position among the known categories, matched by value, or NaN if it is missing."""
    column = frame.iloc[:, at].array
    codes = codes_of(column, known)
    missing = pd.isna(column)
    strays = (codes < 0) & ~missing
    if strays.any():
        row = int(strays.argmax())
        problem = f"holds {column.tolist()[row]!r}, which is not among the categories it was first given with"
        raise cell_error(name, frame, at, row, problem + "; declare every category from the start")
    return np.where(missing, np.nan, codes)
