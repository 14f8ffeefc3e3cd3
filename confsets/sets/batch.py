"""The data and a batch of new rows, read together for p-values or anomalies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, NewRows, read_sample
from confsets.conformal.keys import Cells, cells_of
from confsets.conformal.rank import Calibration
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.features import read_features
from confsets.core.frames import has_names
from confsets.core.inputs import Table, read_new, read_table
from confsets.scores import kde
from confsets.scores.points.categories import WithCategories
from confsets.scores.points.remoteness import Remoteness
from confsets.sets.arguments import is_precomputed, read_points, read_score


@dataclass(frozen=True, eq=False)
class ReferenceGroup:
    """The data's rows in one group, or all of them if there are no groups."""

    code: int
    design: Design
    # The rows as they were given, and as numbers.
    frame: pd.DataFrame
    table: Table

    @property
    def cells(self) -> Cells:
        return cells_of(self.frame)


@dataclass(frozen=True, eq=False)
class Batch:
    design: Design
    frame: pd.DataFrame
    data: Table
    asked: NewRows
    new: Table
    score: Any  # None if the rows are scores already
    # For each column, whether it is the 0/1 column of a category that only new rows have.
    is_unseen: Bools

    def pvalues(self, in_group: Callable[[ReferenceGroup, Ints], Floats], tau: Floats) -> Floats:
        """A row for each complete new row, from `in_group(a group, the positions of its new rows)`.

        There is one column, unless new rows have a precomputed score for each class.
        """
        n_columns = len(self.new.columns) if self.score is None else 1
        # In a group that the data lacks there is only the candidate to rank.
        pvalues = tau[:, None].repeat(n_columns, axis=1)

        def fill(code: int) -> None:
            rows = self.asked.members[code]
            if len(rows):
                pvalues[rows] = in_group(self._group(code), rows).reshape(len(rows), n_columns)

        self.design.for_each_group(fill)
        return pvalues

    def precomputed_pvalues(self, group: ReferenceGroup, rows: Ints, tau: Floats) -> Floats:
        """Scores that the caller computed tie only if they are exactly equal."""
        ranked = Calibration.of(group.table.values[:, 0], group.design.weights)
        return ranked.pvalues(self.new.values[rows], tau[rows, None], tolerance=0.0)

    def apart(self, group: ReferenceGroup, rows: Ints) -> Iterator[tuple[Ints, ReferenceGroup, Floats]]:
        """Places among these new rows, with the group and their points in the columns they would have alone.

        Otherwise one row's unseen category would add a column to the score of every other.
        """
        points = self.new.values[rows]
        if not self.is_unseen.any():
            yield np.arange(len(rows)), group, points
            return
        patterns, pattern_of = np.unique(points[:, self.is_unseen], axis=0, return_inverse=True)
        for number, marks in enumerate(patterns):
            is_kept = ~self.is_unseen
            is_kept[self.is_unseen] = marks == 1
            places = np.flatnonzero(pattern_of.ravel() == number)
            table = _numbered(group.table.values.compress(is_kept, axis=1), group.table.index)
            yield places, replace(group, table=table), points[places].compress(is_kept, axis=1)

    def _group(self, code: int) -> ReferenceGroup:
        if self.design.groups is None:
            return ReferenceGroup(code=code, design=self.design, frame=self.frame, table=self.data)
        rows = self.design.members[code]
        return ReferenceGroup(
            code=code,
            design=self.design.of_group(code),
            frame=self.frame.iloc[rows],
            table=self.data.take(rows),
        )


def read_batch(
    data: Any,
    new: Any,
    *,
    score: Any,
    by: Any,
    by_new: Any,
    nan_policy: Any,
    subjects: Any = None,
    each_alone: bool = False,
) -> Batch:
    """If `new` is None, the rows asked about are the data's own.

    With `each_alone`, new rows are not compared with one another. Their precomputed scores may then have a
    column for each class, and the categories that the data lacks need not be told apart.
    """
    sample = read_sample(data, "data", by=by, subjects=subjects, nan_policy=nan_policy)
    frame = sample.frame
    design = sample.design
    has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)
    precomputed = is_precomputed(score, frame)
    # The data's own faults come first, before new rows are matched to it.
    table = None if has_categories and not precomputed else read_table(frame, "data")

    names_the_score = has_names(frame) and frame.columns[0] in getattr(new, "columns", ())
    has_classes = precomputed and each_alone and not names_the_score
    if new is None:
        asked = _own_rows(frame, design)
    else:
        asked = read_points(
            new,
            None if has_classes else frame,
            groups=design.groups,
            by=by_new,
            by_argument="by_new",
            omitted=design.omitted,
        )

    is_unseen = np.zeros(0, bool)
    if table is None:
        table, points, score, is_unseen = _with_categories(frame, asked.frame, score, each_alone)
    elif has_classes:
        points = read_table(asked.frame, "new", allow_empty=True)
    else:
        points = read_new(asked.frame, table)
    if precomputed:
        score = None
    elif not has_categories:
        score = _read_score(score, table)
    return Batch(
        design=design, frame=frame, data=table, asked=asked, new=points, score=score, is_unseen=is_unseen
    )


def _own_rows(frame: pd.DataFrame, design: Design) -> NewRows:
    """The data as the rows to answer for. An incomplete row gets a missing answer, and a missing group."""
    index = frame.index if design.gaps.index is None else design.gaps.index
    codes = np.zeros(design.n, np.int64) if design.group_codes is None else design.group_codes
    group_keys = None
    if design.groups is not None:
        group_keys = design.gaps.restore(
            pd.Series(design.groups.labels.to_flat_index().take(codes), frame.index)
        )
    return NewRows(
        given=frame,
        frame=frame,
        y=None,
        gaps=design.gaps,
        index=index,
        group_keys=group_keys,
        groups=design.groups,
        group_codes=codes,
    )


def _read_score(score: Any, data: Table) -> Any:
    """Any score that makes sets, or remoteness, which only ranks rows."""
    return Remoteness() if isinstance(score, str) and score == "remoteness" else read_score(score, data)


def _with_categories(
    data: pd.DataFrame, new: pd.DataFrame, score: Any, each_alone: bool
) -> tuple[Table, Table, Any, Bools]:
    """The data, the new rows, the score, and `Batch.is_unseen`.

    A score that can model the categories gets one column of codes for each categorical. Any other gets a 0/1
    column for each category.
    """
    is_nominal = np.array(
        [isinstance(kind, pd.CategoricalDtype) and not kind.ordered for kind in data.dtypes]
    )
    takes_codes = bool(is_nominal.any()) and _is_log_density(score)
    coded_data = data.copy(deep=False)
    coded_new = new.copy(deep=False)
    for at in np.flatnonzero(is_nominal).tolist():
        known = data.iloc[:, at].cat
        new_codes = _codes_among(new.iloc[:, at], known.categories)
        if each_alone:
            new_codes = new_codes.clip(max=len(known.categories))
        count = max(len(known.categories), new_codes.max(initial=0) + 1)
        # An ordered categorical is read as its codes.
        dtype = pd.CategoricalDtype(pd.RangeIndex(count), ordered=takes_codes)
        coded_data.isetitem(at, pd.Categorical.from_codes(known.codes, dtype=dtype))
        coded_new.isetitem(at, pd.Categorical.from_codes(new_codes, dtype=dtype))

    values, index, encoding = read_features(coded_data, "data")
    table = _numbered(values, index)
    points = _numbered(*encoding.encode(coded_new, "new"))
    is_unseen = np.array(
        [code is not None and code >= len(data.dtypes.iloc[at].categories) for at, code in encoding.terms]
    )
    if not takes_codes:
        return table, points, _read_score(score, table), is_unseen
    numbers = Table(
        values=values[:, ~is_nominal], index=index, columns=data.columns[~is_nominal], named=encoding.named
    )
    return table, points, WithCategories(numeric=_read_score(score, numbers), is_code=is_nominal), is_unseen


def _codes_among(column: pd.Series, known: pd.Index) -> Ints:
    """Each cell's position among the known categories, or -1 for a gap.

    A category that is not among them is numbered after them, so that it can be found strange.
    """
    codes = codes_of(column.array, known).astype(np.int64)
    is_unseen = (codes < 0) & column.notna().to_numpy()
    codes[is_unseen] = len(known) + column[is_unseen].factorize()[0]
    return codes


def _numbered(values: Floats, index: pd.Index) -> Table:
    return Table(values=values, index=index, columns=pd.RangeIndex(values.shape[1]), named=False)


def _is_log_density(score: Any) -> bool:
    """Whether the score is on the scale of minus a log density, so that a category's can be added to it."""
    if isinstance(score, str):
        return score in ("kde", "remoteness")
    return score is kde or (isinstance(score, kde) and score.kernel == "gaussian")
