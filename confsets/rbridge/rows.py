"""A result's rows, for R's `predict` and `augment`."""

import zlib
from typing import Any

import numpy as np
import pandas as pd

import confsets
from confsets.core.frames import as_frame, has_names, match_columns
from confsets.core.inputs import Table
from confsets.core.options import pick_level, read_levels
from confsets.series.drift import DriftResult
from confsets.sets.grouped import GroupedSet


def of_set(region: Any) -> pd.DataFrame:
    if isinstance(region, GroupedSet):
        rows = region._groups.stacked((_frame(own._space) for own in region._sets), ignore_index=False)
        return rows.sort_index() if rows.index.dtype.kind == "i" else rows
    if region._true_density:
        raise ValueError("an oracle set has no data of its own; give newdata")
    return _frame(region._space)


def of_band(band: Any) -> pd.DataFrame:
    return band._own_rows


def complete(result: Any, new: Any) -> pd.Series:
    """Whether each new row has every column that the result uses."""
    if isinstance(result, confsets.PredictionIntervals):
        return result._model.centre.matched(new, "newdata").notna().all(axis=1)
    if isinstance(result, confsets.StreamState):
        columns, named = result.encoding.columns, result.encoding.named
    elif hasattr(result, "_own_rows"):
        columns, named = result._own_rows.columns, has_names(result._own_rows)
    else:
        columns, named = result._space.columns, result._space.named
    whole = match_columns(new, columns, named, "newdata").notna().all(axis=1)
    group = getattr(getattr(result, "_groups", None), "column", None)
    return whole & new[group].notna().to_numpy() if isinstance(new, pd.DataFrame) and group in new else whole


def groups_of(result: Any) -> pd.Series | None:
    """Those of a regression set's own rows."""
    groups = result._engine.groups
    return groups and pd.Series(groups.labels[result._own_groups])


def membership(region: Any, new: Any, alpha: Any, by: Any) -> pd.DataFrame:
    """A row for each level and new point."""
    levels = region.levels if alpha is None else read_levels(alpha)
    levels = [float(pick_level(region.levels, float(level))) for level in levels]
    if by is not None and not isinstance(region, GroupedSet):
        raise ValueError("by is for a set that was made with by=")
    groups = {} if by is None else {"by": by}
    inside = [region.contains(new, level, **groups).to_numpy(bool) for level in levels]
    n = len(inside[0])
    columns = {"row": np.tile(np.arange(n) + 1, len(levels)), "alpha": np.repeat(levels, n)}
    if hasattr(region, "pvalues"):
        columns["p_value"] = np.tile(region.pvalues(new, **groups).to_numpy(), len(levels))
    return pd.DataFrame(columns | {"contains": np.concatenate(inside)}, copy=False)


def check_same(result: Any, data: Any, n: int, checksums: Any) -> None:
    """Refuse data that lacks, under any name, one of the columns that the result's n rows were made from.

    Only intervals that R saved in record version 1 have `checksums`, of their `X_new`.
    """
    frame = as_frame(data, "data")
    if n == 1 and isinstance(data, pd.Series):
        frame = frame.T
    if len(frame) != n:
        raise ValueError(f"data has {len(frame)} rows but the result has {n}")
    way_out = "if you are sure of its rows, use cbind(data, tidy(x))"
    same = (
        _holds_rows(frame, result)
        if checksums is None
        else set(np.ravel(checksums)) <= set(_checksums(frame))
    )
    if not same:
        raise ValueError(
            "data is not what the result was made from: "
            f"it must hold the same features, with the rows in the same order; {way_out}"
        )


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(table.values, table.index, table.columns)


def _holds_rows(frame: pd.DataFrame, result: Any) -> bool:
    """Whether a frame has the rows of a stream's or a drift check's last call, but for any forgotten."""
    is_drift = isinstance(result, DriftResult)
    state, rows = (result.state.rows, None) if is_drift else (result.state, result.unlearnt)
    # Incomplete rows were not kept.
    frame = frame[~np.isnan(result.p)] if is_drift else result.gaps.drop(frame)
    rows = state.X[max(state.n - len(frame), 0) :] if rows is None else rows
    frame = frame.tail(len(rows))
    if set(_checksums(pd.DataFrame(rows))) <= set(_checksums(frame)):
        return True
    if not state.encoding.named and frame.shape[1] != len(state.encoding.columns):
        return False
    return np.allclose(state.encoding.encode(frame, "data")[0], rows, rtol=1e-12, atol=0, equal_nan=True)


def _checksums(frame: pd.DataFrame) -> list[int]:
    """One for each column, whatever type holds its numbers or its text. Adding zero makes -0 into 0."""
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    numbers = (frame if numeric.all() else frame.iloc[:, numeric]).to_numpy(float, na_value=np.nan)
    texts = (frame.iloc[:, at].tolist() for at in np.flatnonzero(~numeric))
    return [
        *(zlib.crc32((column + 0.0).data) for column in numbers.T),
        *(zlib.crc32("\0".join(map(str, column)).encode()) for column in texts),
    ]
