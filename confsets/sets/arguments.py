"""The score, the bounds, the new points and the columns that a caller gives, read and checked."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore
from confsets.conformal.design import NewRows, read_new_rows
from confsets.conformal.groups import Groups
from confsets.core.arrays import Floats
from confsets.core.frames import as_frame, as_pandas, has_names, match_columns
from confsets.core.inputs import Table, column_name, given_row
from confsets.core.options import is_number
from confsets.core.record import kind_of
from confsets.core.wording import some_names
from confsets.scores.named import named_score
from confsets.scores.points.detector import detector_score
from confsets.scores.points.user import PointFunction

_NAMES = ("kde", "mean", "knn", "mixture", "kmeans", "pseudo_density", "tails")
_FOR_LABELS = ("auto", "forest", "ridge")
# More columns make panels too small to read.
_MOST_DRAWN = 8


def is_precomputed(score: Any, data: pd.DataFrame) -> bool:
    """Whether the data are scores already."""
    precomputed = isinstance(score, str) and score == "precomputed"
    if precomputed and len(data.columns) > 1:
        raise ValueError(f"data must be one column of precomputed scores, not {len(data.columns)}")
    return precomputed


def read_score(score: Any, data: Table) -> PointScore:
    """A name, a configured score or a user's function, as a score for this data."""
    if isinstance(score, str) and score not in _NAMES + _FOR_LABELS:
        names = ", ".join(map(repr, _NAMES))
        raise ValueError(f"score must be one of {names}, a score from cs.scores or a function, not {score!r}")
    score = named_score(score)
    if isinstance(score, PointScore):
        return score.for_table(data) if hasattr(score, "for_table") else score
    if hasattr(score, "get_params"):
        return detector_score(score, data)
    if callable(score):
        return PointFunction(score)
    if kind_of(score):
        raise ValueError(f"score: {score!r} is for labelled rows, not for points")
    raise ValueError(f"score must be a name, a score from cs.scores or a function, not {score!r}")


def read_points(
    new: Any,
    like: pd.DataFrame | Table | None,
    *,
    groups: Groups | None = None,
    by: Any = None,
    by_argument: str = "by",
    omitted: int | None,
) -> NewRows:
    """Points to answer for, in the columns of `like`, or in all their own if that is None.

    `omitted` is None unless the data was read under nan_policy="omit".
    """
    new = as_pandas(new)
    if groups and isinstance(groups.column, Integral) and np.ndim(new) == 2:
        new = as_frame(new, "new")  # so that an array's other columns are found by their numbers
    if like is None:
        frame = as_frame(new, "new").drop(columns=groups.columns if groups else [], errors="ignore")
    else:
        named = like.named if isinstance(like, Table) else has_names(like)
        frame = match_columns(new, like.columns, named)
    nan_policy = "raise" if omitted is None else "omit"
    return read_new_rows(
        new, frame, "new", groups=groups, by=by, by_argument=by_argument, nan_policy=nan_policy
    )


def read_bounds(bounds: Any, data: Table, argument: str = "data", frame: Any = None) -> Floats | None:
    """(2, d) corners, from one (lower, upper) pair, one for each column, or a mapping by column.

    The `frame` of the same rows knows their places among any incomplete ones.
    """
    if bounds is None:
        return None
    if hasattr(bounds, "__geo_interface__"):
        raise ValueError("bounds must be (lower, upper) pairs here; only prediction_set takes a polygon")
    names = data.columns.tolist()
    if isinstance(bounds, pd.DataFrame) and data.named and bounds.index.isin(names).all():
        bounds = bounds if bounds.columns.isin(names).all() else bounds.T  # a row for each column
    if isinstance(bounds, Mapping | pd.DataFrame):
        unknown = [name for name in bounds if name not in names]
        if unknown:
            raise ValueError(f"bounds names column {unknown[0]!r}, but the data has {names}")
        bounds = [tuple(np.ravel(bounds.get(name, (None, None)))) for name in names]
    pairs = np.array(bounds, dtype=object)
    if pairs.shape not in ((2,), (len(names), 2)) or not all(
        end is None or is_number(end) for end in pairs.flat
    ):
        raise ValueError(f"bounds must be one (lower, upper) pair or one for each column, not {bounds!r}")
    ends = np.where(np.equal(pairs, None), [-np.inf, np.inf], pairs).astype(float)  # type: ignore[call-overload]
    box = np.broadcast_to(ends, (len(names), 2)).T.copy()
    if not (box[0] < box[1]).all():
        raise ValueError(f"bounds: each lower end must be below its upper end, not {bounds!r}")
    outside = (data.values < box[0]) | (data.values > box[1])
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"{argument}: {column_name(data.columns, column, data.named)}, row {given_row(frame, row)} is "
            f"{data.values[row, column]:g}, outside bounds; they must hold every possible value"
        )
    return box


def read_drawn_columns(columns: Any, data: Table) -> list[int]:
    """The positions of the named columns, or of all."""
    names = data.columns.tolist()
    wanted = names if columns is None else list(columns) if pd.api.types.is_list_like(columns) else [columns]
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(f"columns names {unknown[0]!r}, but the data has {some_names(names)}")
    if not 0 < len(set(wanted)) == len(wanted) <= _MOST_DRAWN:
        raise ValueError(
            f"a plot shows 1 to {_MOST_DRAWN} different columns, not {len(wanted):,}; name them in columns="
        )
    return [names.index(name) for name in wanted]
