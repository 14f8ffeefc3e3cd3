"""One of R's vectors as an array or an index, and back. R/wire.R holds the other half."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.rbridge.wire import NA_INTEGER

# The name of an index of whole-number row names, which unlike positions go back to R unchanged.
WHOLE_NUMBERS = "row.names"
# The name of an index of a time series' times.
TIMES = "time"


def read_cells(vector: Any) -> Any:
    """A NumPy or pandas array, with every kind of NA as missing."""
    match vector:
        case ["integer", numbers] if (numbers == NA_INTEGER).any():
            return np.where(numbers == NA_INTEGER, np.nan, numbers)
        case ["integer64", bits]:
            numbers = bits.view(np.int64)
            return pd.arrays.IntegerArray(numbers.copy(), numbers == np.iinfo(np.int64).min)
        case ["logical", flags]:
            missing = flags == NA_INTEGER
            return pd.arrays.BooleanArray(flags > 0, missing) if missing.any() else flags > 0
        case ["text", content, missing]:
            texts = np.fromiter(content.decode(errors="backslashreplace").split("\0"), object)[:-1]
            texts[missing - 1] = None
            return texts
        case ["factor", codes, levels, ordered]:
            return pd.Categorical.from_codes(codes.clip(min=0) - 1, read_index(levels), bool(ordered[0]))
        case ["time", seconds, zone]:
            return pd.DatetimeIndex(_moments(seconds, 1e6, "us"), tz="UTC").tz_convert(zone).array
        case ["date", days]:
            return _moments(days, 86400, "s")
        case ["other", kind, length]:
            # If these cells are needed, the error names their type, and so R's.
            stand_in = type(kind, (), {"__repr__": lambda self: "value"})
            return np.full(length[0], stand_in(), dtype=object)
        case ["double", numbers]:
            return read_doubles(numbers)
        case ["labelled", numbers, _]:
            return read_cells(numbers)
    return vector[1].astype(int)


def read_doubles(numbers: Any) -> Any:
    """A copy, without R's NA: that is a signalling NaN, which NumPy would warn of."""
    values = np.array(numbers)
    values[np.isnan(values)] = np.nan
    return values


def read_labels(vector: Any) -> Any:
    """Labels that print as R prints them, since they become names. R reads a file's empty cell as ""."""
    vector = vector[2] if vector[0] == "labelled" else vector
    values = read_cells(vector)
    match vector[0]:
        case "other":
            raise ValueError(f"a {vector[1]} vector cannot be labels; make it numbers or a factor")
        case "logical":
            return np.array(["FALSE", "TRUE", None])[np.where(vector[1] == NA_INTEGER, 2, vector[1] != 0)]
        case "date":
            return np.where(np.isnat(values), None, np.datetime_as_string(values, "D").astype(object))
        case "text":
            values[values == ""] = None
        case "factor" if "" in values.categories:
            return values.remove_categories("")
    if values.dtype != float or not is_whole(values[~np.isnan(values)]):
        return values
    return pd.array(values, "Int64") if np.isnan(values).any() else values.astype(np.int64)


def read_index(names: Any) -> Any:
    if names is None:
        return None
    values = read_cells(names)
    return pd.Index(values, values.dtype, name={"integer": WHOLE_NUMBERS, "double": TIMES}.get(names[0]))


def is_whole(values: Any) -> bool:
    return values.dtype == float and bool(((np.abs(values) < 2**53) & (values == values.round())).all())


def _moments(counts: Any, ticks: float, unit: str) -> Any:
    """Times since 1970, each count being so many ticks of the unit."""
    return (ticks * np.where(np.isfinite(counts), counts, np.nan)).round().astype(f"datetime64[{unit}]")


def write_cells(values: Any) -> list[Any]:
    """An array or an index."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.where(values.codes < 0, NA_INTEGER, values.codes.astype(np.int32) + 1)
        return ["factor", codes, write_texts(values.categories), bool(dtype.ordered)]
    if dtype.kind == "M":
        return _write_times(pd.DatetimeIndex(values))
    if dtype == np.dtype(object):
        values = pd.Series(values, dtype=object).convert_dtypes(convert_string=False).array
    return _write_numbers(values) if values.dtype.kind in "biuf" else write_texts(values)


def _write_times(times: pd.DatetimeIndex) -> list[Any]:
    """As days since 1970 if they came as R's dates, which arrive in seconds; otherwise as seconds."""
    in_utc = times if times.tz is None else times.tz_convert(None)
    since_1970 = in_utc.to_numpy() - np.datetime64(0, "s")
    if times.tz is None and times.unit == "s" and times.dropna().is_normalized:
        return ["date", since_1970 / np.timedelta64(1, "D")]
    zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", "UTC")
    return ["time", since_1970 / np.timedelta64(1, "s"), zone]


def _write_numbers(values: Any) -> list[Any]:
    """Integers that R's 32 bits cannot hold become doubles."""
    kind = values.dtype.kind
    may_have_gaps = not isinstance(values.dtype, np.dtype)
    numbers = values.to_numpy(float, na_value=np.nan) if may_have_gaps else np.asarray(values)
    if kind == "f" or (kind != "b" and ((numbers >= 2**31) | (numbers <= NA_INTEGER)).any()):
        return ["double", numbers.astype(float, copy=False)]
    whole = np.where(np.isnan(numbers), NA_INTEGER, numbers) if may_have_gaps else numbers
    return ["logical" if kind == "b" else "integer", whole.astype(np.int32)]


def write_texts(values: Any) -> list[Any]:
    """The texts with a NUL after each, their number, which are missing, and whether all are ASCII."""
    written = values.tolist() if hasattr(values, "tolist") else list(values)
    missing = np.empty(0, int)
    if set(map(type, written)) - {str}:
        missing = np.flatnonzero(pd.isna(np.fromiter(written, object))) + 1
        written = list(map(as_text, written))
    content = "\0".join([*written, ""]).encode(errors="backslashreplace")
    if content.count(0) != len(written):
        raise ValueError("R cannot hold text with a NUL character in it")
    return ["text", content, len(written), missing, content.isascii()]


def write_index(index: pd.Index, first: int) -> list[Any] | None:
    """Row names. Positions count from `first`."""
    if index.dtype.kind not in "iu":
        return write_texts(index)
    if index.name == WHOLE_NUMBERS:
        return write_cells(index.to_numpy())
    # Positions name nothing when they are all there in order, or repeated as in a long frame.
    if index.equals(pd.RangeIndex(len(index))) or (first and index.has_duplicates):
        return None
    return write_cells(index.to_numpy() + first)


def as_text(label: Any) -> str:
    """As R prints it. A group of several columns is a tuple."""
    if isinstance(label, tuple):
        return ", ".join(map(as_text, label))
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return str(label.date())
    if isinstance(label, bool | np.bool_):
        return str(label).upper()
    return f"{label:.15g}" if isinstance(label, float) else str(label)
