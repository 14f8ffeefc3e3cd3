"""New rows, matched to the columns of the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.frames import as_frame, has_names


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
    frame = as_frame(new, name)
    is_vector = frame.shape[1] == 1 and np.ndim(new) == 1
    if is_vector and not frame.empty:
        if len(columns) == 1:
            return frame
        # One point, such as a row of a frame.
        if named and (frame.index.dtype.kind not in "iu" or set(columns) <= set(frame.index)):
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
