"""R's values, as R/wire.R describes them, made into Python's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from confsets.rbridge import handles
from confsets.rbridge.wire import NA_INTEGER

# Marks whole-number row names, which unlike positions go back to R unchanged.
ROW_NAMES = "row.names"
# Arguments that hold data, and so are vectors even at length one; and those among them that hold labels.
_LABELS = {"y", "classes", "label"}
_ROWS = {"data", "new", "X", "X_new", "x", "x_new", "y", "y_new", "pvalues", "classes"}
_BY_NAME = {"alpha", "bandwidth", "bounds"}


def argument(name: str, node: Any) -> Any:
    """R has no scalars, so what a vector means depends on the argument that it was passed as."""
    if node is not None and node[0] == "frame" and name in _LABELS:
        return _frame(node, _blank_as_missing)
    if node is None or node[0] != "vector":
        return value(node)
    values = _labels(node[1]) if name in _LABELS else cells(node[1])
    if name in _ROWS or (name == "sent" and len(values) != 1):
        return pd.Series(values, index(node[2]), values.dtype, copy=False)
    if name in _BY_NAME and node[2] is not None:
        named = dict(zip(index(node[2]), values.tolist(), strict=True))
        is_pair = name == "bounds" and named.keys() == {"lower", "upper"}
        return (named["lower"], named["upper"]) if is_pair else named
    return _scalar(values)


def value(node: Any) -> Any:
    from confsets.rbridge.functions import RFunction  # which returns values in its turn

    match node:
        case ["vector", column, _]:
            return _scalar(cells(column))
        case ["array", column, shape, rows, names]:
            array = np.asarray(cells(column)).reshape(shape, order="F")
            if rows is None and names is None:
                return array
            return pd.DataFrame(array, index(rows), index(names), copy=False)
        case ["frame", *_]:
            return _frame(node, cells)
        case ["list", items, names]:
            values = [value(item) for item in items]
            return values if names is None else dict(zip(index(names), values, strict=True))
        case ["handle", key]:
            return handles.held(key)
        case ["function", key]:
            return RFunction(key)
        case ["raw", content]:
            return content
    return None


def cells(column: Any) -> Any:
    """One vector as a NumPy or pandas array, with every kind of NA as missing."""
    match column:
        case ["integer", numbers] if (numbers == NA_INTEGER).any():
            return np.where(numbers == NA_INTEGER, np.nan, numbers)
        case ["integer64", bits]:
            numbers = bits.view(np.int64)
            return pd.arrays.IntegerArray(numbers.copy(), numbers == np.iinfo(np.int64).min)
        case ["logical", flags]:
            missing = flags == NA_INTEGER
            return pd.arrays.BooleanArray(flags > 0, missing) if missing.any() else flags > 0
        case ["text", content, missing]:
            texts = np.array(content.decode(errors="backslashreplace").split("\0")[:-1], dtype=object)
            texts[missing - 1] = None
            return texts
        case ["factor", codes, levels, ordered]:
            return pd.Categorical.from_codes(codes.clip(min=0) - 1, index(levels), bool(ordered[0]))
        case ["time", seconds, zone]:
            times = pd.to_datetime(np.where(np.isfinite(seconds), seconds, np.nan), unit="s", utc=True)
            return times.tz_convert(zone).array
        case ["other", kind, length]:
            return np.full(length[0], type(kind, (), {"__repr__": lambda self: "value"})(), dtype=object)
        case ["double", numbers]:  # R's NA is a signalling NaN, which NumPy would warn of
            return np.where(np.isnan(numbers), np.nan, numbers)
    return column[1].astype(int)


def index(names: Any) -> Any:
    if names is None:
        return None
    values = cells(names)
    return pd.Index(values, values.dtype, name=ROW_NAMES if names[0] == "integer" else None)


def _frame(node: Any, read: Callable[[Any], Any]) -> pd.DataFrame:
    _, columns, length, rows, names = node
    frame = pd.DataFrame(dict(enumerate(map(read, columns))), pd.RangeIndex(length[0]), copy=False)
    frame.columns = index(names)
    return frame if rows is None else frame.set_axis(index(rows))


def _blank_as_missing(column: Any) -> Any:
    """R reads a file's empty cell of text as "", which as a label would become a class."""
    values = cells(column)
    if column[0] == "other":
        raise ValueError(f"a {column[1]} vector cannot be labels or responses; make it numbers or a factor")
    if column[0] == "text":
        values[values == ""] = None
    return values.remove_categories("") if column[0] == "factor" and "" in values.categories else values


def _labels(column: Any) -> Any:
    """Labels that print as R prints them, since they become names."""
    values = _blank_as_missing(column)
    if column[0] == "logical":
        return np.array(["FALSE", "TRUE", None])[np.where(column[1] == NA_INTEGER, 2, column[1] != 0)]
    return values.astype(np.int64) if _whole(values) else values


def _scalar(values: Any) -> Any:
    if len(values) != 1:
        return values
    return (values.astype(np.int64) if _whole(values) else values).tolist()[0]


def _whole(values: Any) -> bool:
    return values.dtype == float and bool(((np.abs(values) < 2**53) & (values == values.round())).all())
