"""NumPy and pandas values taken apart and rebuilt, so that no record depends on their pickles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def describe(value: Any) -> tuple[Any, ...] | None:
    """A key of BUILDERS and its arguments, which are simpler than the value; None for any other value."""
    match value:
        case np.ndarray() if value.dtype.hasobject:
            cells = value.ravel().tolist()
            # Row names are many, and far quicker as one text.
            if set(map(type, cells)) == {str} and (joined := "\0".join(cells)).count("\0") < len(cells):
                return "texts", joined, list(value.shape)
            return "objects", cells, list(value.shape)
        case np.ndarray():
            return "array", value.tobytes(), value.dtype.str, list(value.shape)
        case np.datetime64() | np.timedelta64():
            return "first", np.array([value])
        case np.generic():
            return "first", [value.item()]
        case pd.DataFrame():
            return "frame", [_cells(column) for _, column in value.items()], value.index, value.columns
        case pd.Series():
            return "series", _cells(value), value.index, value.name
        case pd.RangeIndex():
            return "range_index", value.start, value.stop, value.step, value.name
        case pd.MultiIndex():
            return "multi_index", list(value.levels), list(value.codes), list(value.names)
        case pd.Index():
            return "index", _cells(value), value.name, _frequency(value)
        case pd.api.extensions.ExtensionArray():
            return _describe_extension(value)
        case pd.Timestamp() | pd.Timedelta() | pd.Period() | pd.Interval():
            return "first", pd.array([value])
    return ("missing", str(value)) if value is pd.NA or value is pd.NaT else None


def _describe_extension(values: Any) -> tuple[Any, ...]:
    match dtype := values.dtype:
        case pd.CategoricalDtype():
            return "categorical", values.codes, dtype.categories, dtype.ordered
        case pd.DatetimeTZDtype():
            zone = getattr(dtype.tz, "key", None) or getattr(dtype.tz, "zone", None) or dtype.tz
            return "zoned", values.tz_convert(None).to_numpy(), zone
        case pd.PeriodDtype():
            return "periods", values.asi8, str(dtype)
        case pd.IntervalDtype():
            return "intervals", values.left, values.right, values.closed
        case np.dtype():
            return "extension", values.to_numpy(), str(dtype)
    cells = values.to_numpy(dtype=object, na_value=None)
    return "extension", cells, dtype.pyarrow_dtype if isinstance(dtype, pd.ArrowDtype) else str(dtype)


def _cells(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _frequency(index: pd.Index) -> str | None:
    """The step of a regular index of times, unless its name leaves something out, such as holidays."""
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) or index.freq is None:
        return None
    named = type(index.freq) is not pd.DateOffset
    return index.freqstr if named and pd.tseries.frequencies.to_offset(index.freqstr) == index.freq else None


def _index(cells: Any, name: Any, frequency: str | None) -> pd.Index:
    index = pd.Index(cells, dtype=cells.dtype, name=name, tupleize_cols=False)
    return index if frequency is None else type(index)(index, freq=frequency)


def _frame(columns: list[Any], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    series = {at: pd.Series(cells, dtype=cells.dtype) for at, cells in enumerate(columns)}
    return pd.DataFrame(series, index=pd.RangeIndex(len(index))).set_axis(index).set_axis(names, axis=1)


BUILDERS: dict[str, Callable[..., Any]] = {
    "array": lambda cells, dtype, shape: np.frombuffer(cells, dtype).reshape(shape).copy(),
    "objects": lambda cells, shape: np.fromiter(cells, object, len(cells)).reshape(shape),
    "texts": lambda joined, shape: np.array(joined.split("\0"), object).reshape(shape),
    "first": lambda cells: cells[0],
    "missing": lambda name: pd.NaT if name == "NaT" else pd.NA,
    "frame": _frame,
    "series": lambda cells, index, name: pd.Series(cells, index, cells.dtype, name),
    "range_index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi_index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "index": _index,
    "categorical": pd.Categorical.from_codes,
    "zoned": lambda moments, zone: pd.array(moments).tz_localize("UTC").tz_convert(zone),
    "periods": lambda ordinals, dtype: pd.arrays.PeriodArray(ordinals, pd.api.types.pandas_dtype(dtype)),
    "intervals": pd.arrays.IntervalArray.from_arrays,
    "extension": lambda cells, dtype: pd.array(
        cells, dtype if isinstance(dtype, str) else pd.ArrowDtype(dtype)
    ),
}
