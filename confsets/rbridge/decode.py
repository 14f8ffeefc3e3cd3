"""R's values, as R/wire.R describes them, made into Python's."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from confsets.rbridge import handles, r_api, row_names
from confsets.rbridge.wire import NA_INTEGER

# Arguments that hold data, and so are vectors even at length one.
_ROWS = {"data", "new", "X", "X_new", "x", "x_new", "y", "y_new", "pvalues", "classes"}
_LABELS = {"y", "classes", "label"}
# The functions whose `y` is a response and not a label.
_REGRESSIONS = {"prediction_band", "rows.intervals_with_checksums"}
# Arguments whose names say which class or column each value is for.
_BY_NAME = {"alpha", "bandwidth", "bounds"}

# Makes one of R's vectors an array: `cells`, or `_labels`.
Reader = Callable[[Any], Any]


def arguments(function: str, nodes: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """R has no scalars, so what a vector means depends on the argument that it was passed as."""
    labels = set() if function in _REGRESSIONS else _LABELS
    if (alpha := nodes.get("alpha")) and alpha[0] in ("vector", "list") and alpha[2]:
        # R's numbers pick up names in passing, as in `settings["alpha"]`. Only classes give them a meaning.
        for_classes = len(cells(alpha[2])) > 1 or value(nodes.get("by_class")) is True
        if not (for_classes and "by_class" in parameters):
            nodes = nodes | {"alpha": [*alpha[:2], None]}
    return {name: _argument(name, node, _labels if name in labels else cells) for name, node in nodes.items()}


def _argument(name: str, node: Any, read: Reader) -> Any:
    if node is None or node[0] != "vector":
        return value(node, read)
    values = read(node[1])
    if name in _ROWS or (name == "sent" and len(values) != 1):
        return pd.Series(values, index(node[2]), values.dtype, copy=False)
    if name in _BY_NAME and node[2] is not None:
        named = _by_name(node[2], values.tolist())
        is_pair = name == "bounds" and named.keys() == {"lower", "upper"}
        return (named["lower"], named["upper"]) if is_pair else named
    return _scalar(values)


def value(node: Any, read: Reader | None = None) -> Any:
    from confsets.rbridge.functions import RFunction  # which returns values in its turn

    read = read or cells
    match node:
        case ["vector", column, _]:
            return _scalar(read(column))
        case ["array", column, shape, rows, names]:
            array = np.asarray(read(column)).reshape(shape, order="F")
            if rows is None and names is None:
                return array
            return pd.DataFrame(array, index(rows), index(names), copy=False)
        case ["frame", *_]:
            return _frame(node, read)
        case ["list", items, names]:
            values = [value(item, read) for item in items]
            return values if names is None else _by_name(names, values)
        case ["handle", key]:
            return handles.held(key)
        case ["handle", key, kept]:
            return row_names.restored(handles.held(key), {own: index(names) for own, names in kept})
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
            texts = np.fromiter(content.decode(errors="backslashreplace").split("\0"), object)[:-1]
            texts[missing - 1] = None
            return texts
        case ["factor", codes, levels, ordered]:
            return pd.Categorical.from_codes(codes.clip(min=0) - 1, index(levels), bool(ordered[0]))
        case ["time", seconds, zone]:
            return pd.DatetimeIndex(_moments(seconds, 1e6, "us"), tz="UTC").tz_convert(zone).array
        case ["date", days]:
            return _moments(days, 86400, "s")
        case ["other", kind, length]:
            return np.full(length[0], type(kind, (), {"__repr__": lambda self: "value"})(), dtype=object)
        case ["double", numbers]:
            return _doubles(_in_place(numbers))
        case ["repeated", distinct, codes]:
            return cells(distinct)[codes - 1]
    return column[1].astype(int)


def index(names: Any) -> Any:
    if names is None:
        return None
    if names[0] == "kept":
        return row_names.stand_in(names[1], names[2][0])
    values = cells(names)
    return pd.Index(values, values.dtype, name=row_names.WHOLE_NUMBERS if names[0] == "integer" else None)


def _by_name(names: Any, values: list[Any]) -> dict[Any, Any]:
    keys = index(names)
    if keys.has_duplicates:
        repeated = keys[keys.duplicated()][0]
        fault = f"the name {repeated!r} appears twice" if repeated else "some have none"
        raise ValueError(f"each entry of a named list or vector needs a name of its own, but {fault}")
    return dict(zip(keys, values, strict=True))


def _frame(node: Any, read: Reader) -> pd.DataFrame:
    _, columns, length, rows, names = node
    # pandas is slow over each column of a wide frame unless they make one block.
    if len(columns) > 1 and all(column[0] == "double" for column in columns):
        frame = pd.DataFrame(_doubles([_in_place(column[1]) for column in columns]).T, copy=False)
    else:
        frame = pd.DataFrame(dict(enumerate(map(read, columns))), pd.RangeIndex(length[0]), copy=False)
    frame.columns = pd.RangeIndex(len(columns)) if names is None else index(names)
    return frame if rows is None else frame.set_axis(index(rows))


def _labels(column: Any) -> Any:
    """Labels that print as R prints them, since they become names. R reads a file's empty cell as ""."""
    if column[0] == "repeated":
        return pd.Series(_labels(column[1])).array.take(column[2] - 1)  # in pandas' own type for text
    values = cells(column)
    match column[0]:
        case "other":
            raise ValueError(f"a {column[1]} vector cannot be labels; make it numbers or a factor")
        case "logical":
            return np.array(["FALSE", "TRUE", None])[np.where(column[1] == NA_INTEGER, 2, column[1] != 0)]
        case "date":
            return np.where(np.isnat(values), None, np.datetime_as_string(values, "D").astype(object))
        case "text":
            values[values == ""] = None
        case "factor" if "" in values.categories:
            return values.remove_categories("")
    return values.astype(np.int64) if is_whole(values) else values


def _in_place(numbers: Any) -> Any:
    """Numbers from the message, or from R's own memory if they were lent."""
    if not isinstance(numbers, list):
        return numbers
    environment, name, length = numbers
    return r_api.lent_doubles(environment, name, int(length[0]))


def _doubles(numbers: Any) -> Any:
    """A copy, without R's NA: that is a signalling NaN, which NumPy would warn of."""
    values = np.array(numbers)
    values[np.isnan(values)] = np.nan
    return values


def _moments(counts: Any, ticks: float, unit: str) -> Any:
    """Times since 1970, each count being so many ticks of the unit."""
    return (ticks * np.where(np.isfinite(counts), counts, np.nan)).round().astype(f"datetime64[{unit}]")


def _scalar(values: Any) -> Any:
    if len(values) != 1:
        return values
    return (values.astype(np.int64) if is_whole(values) else values).tolist()[0]


def is_whole(values: Any) -> bool:
    return values.dtype == float and bool(((np.abs(values) < 2**53) & (values == values.round())).all())
