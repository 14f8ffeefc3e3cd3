"""Whatever users hold as a pandas frame, and new rows matched to the columns of the data."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.memory import check_memory

_HELD_AS_IS = (pd.DataFrame, pd.Series, np.ndarray, list, tuple)


def has_names(frame: pd.DataFrame) -> bool:
    columns = frame.columns
    return not (isinstance(columns, pd.RangeIndex) and (columns.start, columns.step) == (0, 1))


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """Any table or vector as a frame, unchecked; unnamed columns get a RangeIndex."""
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        return _with_categoricals(data)
    if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        frame = pd.Series(data).to_frame()
        frame.attrs = getattr(data, "attrs", {})  # they say which rows were left out, for messages
        return _with_categoricals(frame)
    if isinstance(data, Mapping):
        try:
            frame = pd.DataFrame({key: [v] if np.isscalar(v) else v for key, v in data.items()})
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        return _with_categoricals(frame)
    if isinstance(data, list) and data and isinstance(data[0], Mapping | pd.Series):
        return pd.DataFrame(data)
    return pd.DataFrame(_as_array(data, name), copy=False)


def collected(data: Any) -> Any:
    """A lazy frame's rows, in its own library's eager frame. Anything else is left as it is."""
    if isinstance(data, _HELD_AS_IS):
        return data
    import narwhals.stable.v2 as nw

    if hasattr(data, "__dask_graph__"):  # narwhals leaves Dask to a plug-in, and Dask's parts are pandas
        return data.compute()
    held = nw.from_native(data, pass_through=True, allow_series=True)
    return held.collect().to_native() if isinstance(held, nw.LazyFrame) else data


def as_pandas(data: Any) -> Any:
    """Another library's frame or column as pandas holds it. Anything else is left as it is."""
    data = collected(data)
    if isinstance(data, _HELD_AS_IS):
        return data
    import narwhals.stable.v2 as nw

    held = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(held, nw.DataFrame) and held.implementation.is_polars():
        return pd.DataFrame({column.name: _from_polars(column) for column in held.iter_columns()})
    if isinstance(held, nw.Series):
        column = _from_polars(held) if held.implementation.is_polars() else held.to_pandas()
        return column.rename(held.name or None)
    return held.to_pandas() if hasattr(held, "to_pandas") else held


def _from_polars(column: Any) -> pd.Series:
    """What polars' own conversion gives, which would need pyarrow."""
    import narwhals.stable.v2 as nw

    if column.dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True))
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    return pd.Series(
        pd.Categorical(column.to_list()) if column.dtype == nw.Categorical else column.to_numpy()
    )


def _with_categoricals(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow's dictionary columns as pandas' categoricals, with their order and unused categories."""
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, pd.ArrowDtype):
            import pyarrow

            if pyarrow.types.is_dictionary(dtype.pyarrow_dtype):
                frame = frame.copy(deep=False)
                frame.isetitem(at, pyarrow.array(frame.iloc[:, at].array).to_pandas().array)
    return frame


def check_size(rows: int, columns: int, name: str) -> None:
    # The checked copy, and the two that even the lightest method makes of it.
    check_memory(3 * rows * columns, f"{name}: {rows:,} rows of {columns:,} column(s)")


def _as_array(data: Any, name: str) -> Any:
    if hasattr(data, "toarray"):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(data, range):
        check_size(len(data), 1, name)
    elif isinstance(data, np.ndarray) and data.ndim:  # a view may be far larger than what it holds
        check_size(len(data), data[:1].size, name)
    try:
        masked_rows = isinstance(data, list | tuple) and np.ma.MaskedArray in set(map(type, data))
        array = np.ma.array(data) if masked_rows else np.asanyarray(data)
    except ValueError:
        raise ValueError(f"{name}: the rows have different lengths") from None
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, dtype=object)  # one text cell must not turn the numbers into text
    if array.ndim == 0 and not isinstance(array.item(), Real | str):
        raise ValueError(f"{name} must be a list, an array or a frame, not {type(data).__name__}")
    if array.ndim > 2:
        raise ValueError(f"{name} has {array.ndim} dimensions; give one row a point")
    return np.atleast_1d(array)


def _records_named(data: Any, columns: pd.Index) -> Any:
    """Named tuples, dicts or Series, one for each row, as a frame if they name every column."""
    rows = [data] if hasattr(data, "_asdict") else data
    if not isinstance(rows, list | tuple) or not rows:
        return data
    records = []
    for row in rows:
        record = row._asdict() if hasattr(row, "_asdict") else row
        if not isinstance(record, Mapping | pd.Series) or any(key not in record for key in columns):
            return data
        records.append(dict(record))
    return pd.DataFrame(records)


def match_columns(new: Any, columns: pd.Index, named: bool, name: str = "new") -> pd.DataFrame:
    """`new` with the data's columns: by name when both have names, else by position."""
    new = _records_named(new, columns) if named else new
    new = as_pandas(new)
    frame = as_frame(new, name)
    is_vector = frame.shape[1] == 1 and np.ndim(new) == 1
    if is_vector and not frame.empty:
        # One point, such as a row of a frame; but for data of one column, many unless it names that column.
        if len(columns) == 1:
            if not (named and _is_row(frame, columns[0])):
                return frame
            frame = frame.T.infer_objects()
        elif named and (frame.index.dtype.kind not in "iu" or set(columns) <= set(frame.index)):
            frame = frame.T.infer_objects()
        elif len(frame) == len(columns):
            frame = frame.reset_index(drop=True).T.infer_objects()
    elif is_vector:
        return pd.DataFrame(np.empty((0, len(columns))))
    labelled = has_names(frame) or isinstance(new, pd.DataFrame)
    if (named and has_names(frame)) or (labelled and set(columns) <= set(frame.columns)):
        if frame.columns.equals(columns):
            return frame
        absent = [column for column in columns.tolist() if column not in frame.columns]
        if absent:
            raise ValueError(f"{name} lacks the data's column {absent[0]!r}; it has {frame.columns.tolist()}")
        frame = frame.loc[:, frame.columns.isin(columns)]
        for names in (columns, frame.columns):
            if names.has_duplicates:
                repeated = names[names.duplicated()].tolist()[0]
                raise ValueError(f"{name} cannot be matched by name: column {repeated!r} appears twice")
        return frame.iloc[:, frame.columns.get_indexer(columns)]
    if frame.shape[1] != len(columns):
        raise ValueError(f"{name} has {frame.shape[1]} column(s) but the data has {len(columns)}")
    return frame


def _is_row(vector: pd.DataFrame, column: Any) -> bool:
    """Whether a Series is a row that has this column, rather than the column itself."""
    is_column = has_names(vector) and vector.columns.tolist() == [column]
    # A number among the labels is as likely to be a row's label as a column's name.
    return not is_column and not isinstance(column, Real) and column in vector.index.tolist()
