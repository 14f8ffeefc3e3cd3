"""Python's values, described for R/wire.R to rebuild."""

import re
from collections.abc import Mapping
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import kind_of
from confsets.rbridge import handles, row_names
from confsets.rbridge.wire import NA_INTEGER, LazyRecord

# Whole-number columns that count from 0 in Python and from 1 in R. A cluster of -1, outside, becomes 0.
POSITIONS = {"component", "ring", "cluster", "parent", "ellipsoid", "row", "repeat", "cell"}


def node(value: Any, *, first: int = 1) -> Any:
    """`first` is added to positions: 1 in a result, and 0 in a user's own frame, whose numbers are theirs."""
    match value:
        case None:
            return None
        case bytes():
            return ["raw", value]
        case pd.DataFrame():
            columns = [_column(column, first) for _, column in value.items()]
            unnamed = isinstance(value.columns, pd.RangeIndex)
            names = [f"V{at + 1}" for at in range(len(columns))] if unnamed else value.columns
            return ["frame", columns, len(value), _row_names(value.index, first), texts(names)]
        case pd.Series():
            return ["vector", _column(value, first), _row_names(value.index, first)]
        case np.ndarray() if value.ndim > 1:
            return ["array", _cells(value.ravel(order="F")), np.array(value.shape)]
        case np.ndarray() | np.generic() | str() | Real():
            array = np.asarray(value, float if isinstance(value, Fraction) else None)
            return ["vector", _cells(array.ravel()), None]
        case pd.Index() if row_names.key_of(value):
            return _row_names(value, first)
        case pd.Index() | pd.api.extensions.ExtensionArray():
            return ["vector", _cells(value), None]
        case Mapping():
            return ["list", [node(item, first=first) for item in value.values()], texts(value)]
        case list() | tuple() if value and any(
            all(isinstance(v, kind) for v in value) for kind in (str, Real)
        ):
            return ["vector", _cells(pd.Index([float(v) if type(v) is Fraction else v for v in value])), None]
        case list() | tuple():
            return ["list", [node(item, first=first) for item in value], None]
    return _handle(value)


def texts(values: Any) -> list[Any]:
    labels = np.fromiter(values.tolist() if hasattr(values, "tolist") else values, object)
    written = [label if type(label) is str else _text(label) for label in labels]
    content = "\0".join([*written, ""]).encode(errors="backslashreplace")
    if content.count(0) != len(written):
        raise ValueError("R cannot hold text with a NUL character in it")
    return ["text", content, len(written), np.flatnonzero(pd.isna(labels)) + 1]


def r_classes(cls: type) -> list[str]:
    """`PredictionSet` is `confsets_prediction_set`, and likewise for each of its bases in this package."""
    ours = [base.__name__ for base in cls.__mro__ if base.__module__.startswith("confsets.")]
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_") for name in ours]
    return [f"confsets_{name.removeprefix('confsets_')}" for name in names]


def _handle(value: Any) -> list[Any]:
    parts, key = list(handles.parts(value)), handles.hold(value)
    is_score = type(value).__module__.startswith("confsets.scores.")
    classes = r_classes(type(value)) + ["confsets_score"] * is_score
    has_functions = any(kind_of(part) == "r_function" for part in parts)
    size = float(sum(part.nbytes for part in parts if isinstance(part, np.ndarray)))
    kept_names = list(set(filter(None, map(row_names.key_of, parts))))
    return ["handle", key, LazyRecord(key), texts(classes), has_functions, size, kept_names]


def _text(label: Any) -> str:
    if isinstance(label, bool | np.bool_):
        return str(label).upper()
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _column(column: pd.Series, first: int) -> list[Any]:
    if not isinstance(column.dtype, np.dtype):
        return _cells(column.array)
    counted = column.name in POSITIONS and column.dtype.kind == "i"
    return _cells(column.to_numpy() + first if counted else column.to_numpy())


def _cells(values: Any) -> list[Any]:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.where(values.codes < 0, NA_INTEGER, values.codes.astype(np.int32) + 1)
        return ["factor", codes, texts(values.categories), bool(dtype.ordered)]
    if dtype.kind == "M":
        times = pd.DatetimeIndex(values)
        moments = (times if times.tz is None else times.tz_convert(None)).to_numpy()
        zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", "UTC")
        return ["time", (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"), zone]
    if dtype == np.dtype(object):
        values = pd.Series(values, dtype=object).convert_dtypes(convert_string=False).array
        dtype = values.dtype
    if dtype.kind not in "biuf":
        return texts(values)
    masked = not isinstance(dtype, np.dtype)
    numbers = values.to_numpy(float, na_value=np.nan) if masked else np.asarray(values)
    if dtype.kind == "f" or (dtype.kind != "b" and ((numbers >= 2**31) | (numbers <= NA_INTEGER)).any()):
        return ["double", numbers.astype(float, copy=False)]
    whole = np.where(np.isnan(numbers), NA_INTEGER, numbers) if masked else numbers
    return ["logical" if dtype.kind == "b" else "integer", whole.astype(np.int32)]


def _row_names(index: pd.Index, first: int) -> list[Any] | None:
    if key := row_names.key_of(index):
        return ["kept", key, index.to_numpy(np.int32) + 1]
    if index.dtype.kind not in "iu":
        return texts(index)
    if index.name == row_names.WHOLE_NUMBERS:
        return _cells(index.to_numpy())
    # Positions name nothing when they are all there in order, or repeated as in a long frame.
    if index.equals(pd.RangeIndex(len(index))) or (first and index.has_duplicates):
        return None
    return _cells(index.to_numpy() + first)
