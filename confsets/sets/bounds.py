"""The check of a known support."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.inputs import Table, column_name, position
from confsets.core.options import is_number


def read_bounds(bounds: Any, data: Table) -> Floats | None:
    """(2, d) corners, from one (lower, upper) pair, one for each column, or a mapping by column."""
    if bounds is None:
        return None
    names = data.columns.tolist()
    if isinstance(bounds, pd.DataFrame) and data.named and bounds.index.isin(names).all():
        bounds = bounds if bounds.columns.isin(names).all() else bounds.T  # a row for each column
    if isinstance(bounds, Mapping | pd.DataFrame):
        unknown = [name for name in bounds if name not in names]
        if unknown:
            raise ValueError(f"bounds names column {unknown[0]!r}, but the data has {names}")
        bounds = [tuple(np.ravel(bounds.get(name, (None, None)))) for name in names]
    pairs = np.array(bounds, dtype=object)
    if pairs.shape not in ((2,), (len(names), 2)) or not all(
        end is None or is_number(end) for end in pairs.flat
    ):
        raise ValueError(f"bounds must be one (lower, upper) pair or one for each column, not {bounds!r}")
    ends = np.where(np.equal(pairs, None), [-np.inf, np.inf], pairs).astype(float)  # type: ignore[call-overload]
    box = np.broadcast_to(ends, (len(names), 2)).T.copy()
    if not (box[0] < box[1]).all():
        raise ValueError(f"bounds: each lower end must be below its upper end, not {bounds!r}")
    outside = (data.values < box[0]) | (data.values > box[1])
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"data: {column_name(data.columns, column, data.named)}, row {position(row)} is "
            f"{data.values[row, column]:g}, outside bounds; they must hold every possible value"
        )
    return box
