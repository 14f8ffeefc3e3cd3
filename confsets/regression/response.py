"""Reading the response, and what it shows of how it was recorded."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.rank import rows_needed, warn_of_few_rows
from confsets.conformal.scales import sample_scales, spread_of
from confsets.core.arrays import Floats
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame
from confsets.core.inputs import Table, cell_error, read_table

# Fewer rows than this are no basis for a fit: each of five folds needs one.
FEWEST_FITTED = 5
# An atom holds this share of the rows, and this many times the rows of the values next to it. Version 1's
# bands are refitted with these and with `finest_bandwidth`, so they are part of the stored format.
_ATOM_SHARE = 0.05
_ATOM_RATIO = 4


def read_response(y: Any, rows: int, name: str, against: str) -> Table:
    """One finite number for each row."""
    table = read_responses(y, name, 1)
    check_length(len(table.values), rows, name, against)
    return table


def read_responses(y: Any, name: str, most: int) -> Table:
    table = read_table(y, name, allow_empty=True)
    if (d := len(table.columns)) > most:
        allowed = "one column" if most == 1 else f"at most {most} columns"
        raise ValueError(f"{name} must be {allowed} of numbers, not {d:,}")
    return table


def ordered_categories(y: Any) -> pd.Index | None:
    """The levels of a response that is one ordered categorical; None if it is no categorical."""
    dtypes = as_frame(y, "y").dtypes.tolist()
    if len(dtypes) != 1 or not isinstance(dtypes[0], pd.CategoricalDtype):
        return None
    if not dtypes[0].ordered:
        raise ValueError("y holds categories with no order; make them ordered, or use classify")
    return dtypes[0].categories


def as_positions(y: Any, categories: pd.Index, name: str) -> pd.DataFrame:
    """One column of levels as their positions, matched by value. A missing one stays missing."""
    frame = as_frame(y, name)
    if frame.shape[1] != 1:
        raise ValueError(f"{name} must be one column, not {frame.shape[1]}")
    cells = frame.iloc[:, 0].array
    codes = codes_of(cells, categories)
    strays = (codes < 0) & ~pd.isna(cells)
    if strays.any():
        row = int(strays.argmax())
        problem = f"holds {cells.tolist()[row]!r}, which is not among the levels {categories.tolist()}"
        raise cell_error(name, frame, 0, row, problem)
    frame = frame.copy(deep=False)
    frame.isetitem(0, np.where(codes < 0, np.nan, codes))
    return frame


def check_length(values: int, rows: int, name: str, against: str) -> None:
    """Call it once the rows have been checked, since blank rows among them are the likelier cause."""
    if values != rows:
        raise ValueError(f"{name} has {values} value(s) but {against} has {rows} row(s)")


def column_labels(columns: Any, named: bool, name: str) -> list[str]:
    """What to call the columns in plots and frames."""
    if named:
        return [str(column) for column in columns]
    return [name] if len(columns) == 1 else [f"{name}{at + 1}" for at in range(len(columns))]


def warn_of_whole_lines(levels: tuple[Fraction, ...], n: int, what: str) -> None:
    for level in (level for level in levels if rows_needed(level) > n):
        warn_of_few_rows(level, rows_needed(level), "rows", f"the data has {n}", what)


def atoms_of(y: Floats) -> Floats:
    """The values at which an otherwise spread-out response piles up, such as 0 or a cap."""
    values, counts = np.unique(y, return_counts=True)
    padded = np.pad(counts, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    is_atom = (counts >= _ATOM_SHARE * len(y)) & (counts >= _ATOM_RATIO * (beside + 1))
    return values[is_atom & (np.count_nonzero(~is_atom) >= FEWEST_FITTED)]


def finest_bandwidth(y: Floats) -> float:
    """The response's recording step, which its residuals no longer show, and well above their round-off."""
    step = sample_scales(y[:, None].copy()).step[0]
    # In continuous data the gaps between values are no step, and may be far larger than the residuals.
    rounded = len(np.unique(y)) < 0.75 * len(y)
    return float(max(step * rounded, 1e-7 * spread_of(y), 1e-14 * np.median(np.abs(y))))
