"""A result's rows, for R's `predict` and `augment`."""

import zlib
from typing import Any

import numpy as np
import pandas as pd

import confsets
from confsets.conformal.groups import Groups
from confsets.core.frames import as_frame, match_columns
from confsets.core.inputs import Table
from confsets.core.options import pick_level, read_levels
from confsets.rbridge.vectors import as_text
from confsets.series.drift import DriftResult
from confsets.sets.grouped import GroupedSet


def of_set(region: Any) -> pd.DataFrame:
    first = region._sets[0] if isinstance(region, GroupedSet) else region
    if len(first._space.values) == 0:
        raise ValueError("without_rows() took the rows out of this set; give newdata")
    if isinstance(region, GroupedSet):
        rows = region._groups.stacked((_frame(own._space) for own in region._sets), ignore_index=False)
        return rows.sort_index() if rows.index.dtype.kind == "i" else rows
    if region._true_density:
        raise ValueError("an oracle set has no data of its own; give newdata")
    return _frame(region._space)


def dimension(region: Any) -> int:
    return len(region._space.columns)


def covariates(result: Any) -> pd.DataFrame:
    return result._own_rows


def responses_of(result: Any) -> Table:
    covariates(result)  # or it says why the result has no rows
    return result._fit.y if isinstance(result, confsets.PredictionBand) else result._y


def with_responses(result: Any) -> pd.DataFrame:
    """The rows of a regression, with their responses first."""
    X = covariates(result)
    y = responses_of(result)
    frame = pd.DataFrame(y.values, X.index, y.columns if y.named else ["y"])
    levels = result._engine.categories
    if levels is not None:
        frame.isetitem(0, pd.Categorical.from_codes(y.values[:, 0].astype(int), levels, ordered=True))
    return pd.concat([frame, X], axis=1)


def has_new_rows(intervals: Any) -> bool:
    return intervals._intervals is not None


def at_levels(result: Any, alpha: Any) -> Any:
    return result._at_levels(read_levels(alpha))


def groups_in(result: Any) -> Groups | None:
    engine = getattr(result, "_engine", None)
    return engine.groups if engine else getattr(result, "_groups", None)


def group_columns(result: Any) -> list[Any]:
    """The columns in which new rows name their groups."""
    groups = groups_in(result)
    return groups.columns if groups else []


def group_frame(groups: Groups) -> pd.DataFrame:
    """A row for each group, in the columns that name it."""
    return groups.headed(pd.DataFrame(index=pd.RangeIndex(len(groups.labels))), groups.labels)


def group_titles(groups: Groups) -> list[str]:
    """Each group as R prints it, such as "F, TRUE"."""
    return [as_text(label) for label in groups.labels]


def complete(result: Any, new: Any) -> pd.Series:
    """Whether each new row has every column that the result uses."""
    whole = _in_columns_of(result, new).notna().all(axis=1)
    for column in group_columns(result):
        if isinstance(new, pd.DataFrame) and column in new:
            whole &= new[column].notna().to_numpy()
    return whole


def _in_columns_of(result: Any, new: Any) -> pd.DataFrame:
    if isinstance(result, confsets.PredictionIntervals):
        return result._model.centre.matched(new, "newdata")
    if isinstance(result, confsets.RegressionSet):
        return result._engine.centre.matched(new, "newdata")
    if isinstance(result, confsets.StreamState):
        known: Any = result.encoding
    else:
        known = result._fit.x if isinstance(result, confsets.PredictionBand) else result._space
    return match_columns(new, known.columns, known.named, "newdata")


def groups_of(result: Any) -> pd.Series | None:
    """Those of a regression's own rows, unless their columns name them."""
    groups = groups_in(result)
    if groups is None or groups.are_named_in(covariates(result)):
        return None
    return pd.Series(groups.labels[result._own_groups])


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
    if checksums is None:
        same = _holds_rows(frame, result)
    else:
        same = set(np.ravel(checksums)) <= set(_checksums(frame))
    if not same:
        raise ValueError(
            "data is not what the result was made from: it must hold the same features, with the rows in the "
            "same order; if you are sure of its rows, use cbind(data, tidy(x))"
        )


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(table.values, table.index, table.columns)


def _holds_rows(frame: pd.DataFrame, result: Any) -> bool:
    """Whether a frame has the rows of a stream's or a drift check's last call, but for any forgotten."""
    # Incomplete rows were not kept.
    if isinstance(result, DriftResult):
        state: Any = result.state.rows
        frame = frame[~np.isnan(result.p)]
        rows = None
    else:
        state = result.state
        frame = result.gaps.drop(frame)
        rows = result.unlearnt
    if rows is None:
        rows = state.X[max(state.n - len(frame), 0) :]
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
