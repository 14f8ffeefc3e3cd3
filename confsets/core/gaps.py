"""`nan_policy`: incomplete rows are left out before a method sees them, and get missing answers after."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Ints
from confsets.core.frames import as_frame, as_pandas, collected
from confsets.core.inputs import KEPT_ROWS, check_paired
from confsets.core.options import read_choice
from confsets.core.record import saved


def read_nan_policy(nan_policy: Any) -> str:
    return read_choice(nan_policy, "nan_policy", ("raise", "omit"))


@saved("gaps")
@dataclass(frozen=True, eq=False)
class Gaps:
    """Which rows are complete, and all rows' labels. Under "raise" both are None, and nothing changes."""

    keep: Bools | None = None
    index: pd.Index | None = None

    @property
    def count(self) -> int:
        return 0 if self.keep is None else int((~self.keep).sum())

    def drop(self, data: Any) -> Any:
        """An argument's complete rows, as a frame or a Series with their labels; itself if all are."""
        if data is None or self.keep is None or self.keep.all():
            return data
        data = as_pandas(data)
        rows = np.flatnonzero(self.keep).astype(np.int64)
        if not isinstance(data, pd.DataFrame | pd.Series):
            frame = as_frame(data, "data")
            data = frame.iloc[:, 0].rename(None) if frame.shape[1] == 1 == np.ndim(data) else frame
        complete = data.iloc[rows].infer_objects()
        complete.attrs = {KEPT_ROWS: rows.tobytes()}
        return complete

    def restore(self, answers: Any) -> Any:
        """An array, Series or frame with a row for each complete row, given a missing one for each other.

        Arrays become floats. Booleans and integers in pandas become nullable, whether or not any row is
        incomplete, so that all parts of a large table give the same types.
        """
        if self.keep is None:
            return answers
        if isinstance(answers, np.ndarray):
            whole = np.full((len(self.keep), *answers.shape[1:]), np.nan)
            whole[self.keep] = answers
            return whole
        if isinstance(answers, pd.Series):
            answers = answers.astype(_nullable(answers.dtype))
        else:
            answers = answers.astype({name: _nullable(dtype) for name, dtype in answers.dtypes.items()})
        placed = answers.set_axis(np.flatnonzero(self.keep))
        return placed.reindex(range(len(self.keep))).set_axis(self.index)


def _nullable(dtype: Any) -> Any:
    return {"b": "boolean", "i": "Int64"}.get(dtype.kind, dtype)


def find_gaps(nan_policy: Any, **arguments: Any) -> Gaps:
    """The rows with a missing cell in any of these arguments, which are paired by position.

    Each is as the caller gave it, under the name that messages use; None is skipped. Match new rows to the
    data's columns first, so that a gap in an unused column does not count. An infinity is no gap.
    """
    omit = read_nan_policy(nan_policy) == "omit"
    (first, leading), *rest = arguments.items()
    others = [(name, value) for name, value in rest if value is not None]
    for name, value in others:
        check_paired(leading, value, first, name)
    if not omit:
        return Gaps()
    frame = as_frame(leading, first)
    missing = _is_incomplete(frame)
    for name, value in others:
        other = as_frame(value, name)
        if len(other) != len(frame):
            raise ValueError(f"{name} has {len(other)} value(s) but {first} has {len(frame)} row(s)")
        missing |= _is_incomplete(other)
    return Gaps(~missing, frame.index)


def _is_incomplete(frame: pd.DataFrame) -> Bools:
    incomplete = frame.isna().to_numpy().any(axis=1)
    for at, dtype in enumerate(frame.dtypes.tolist()):
        # Arrow's floats, and pandas' nullable ones, hold NaN apart from their own missing value.
        if dtype.kind == "f" and not isinstance(dtype, np.dtype):
            incomplete |= np.isnan(frame.iloc[:, at].to_numpy(float, na_value=np.nan))
    return incomplete


def some_rows(X: Any, frame: pd.DataFrame, keep: Bools) -> Any:
    """The rows to keep, in X's own container if it is one of rows."""
    if isinstance(X, pd.DataFrame | Mapping) or len(keep) == 1:
        return Gaps(keep).drop(frame)
    return take_rows(X, np.flatnonzero(keep))


def take_rows(X: Any, rows: Ints) -> Any:
    from sklearn.utils import _safe_indexing  # documented as public, despite its name

    return _safe_indexing(collected(X), rows)
