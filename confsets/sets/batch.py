"""The data and a batch of new rows, read together for p-values or anomalies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, NewRows, read_sample
from confsets.conformal.keys import Cells, cells_of
from confsets.conformal.rank import Calibration
from confsets.core.arrays import Floats, Ints
from confsets.core.features import read_features
from confsets.core.frames import has_names
from confsets.core.inputs import Table, read_new, read_table
from confsets.scores import kde
from confsets.scores.points.categories import WithCategories
from confsets.scores.points.remoteness import Remoteness
from confsets.sets.arguments import is_precomputed, read_points, read_score


@dataclass(frozen=True, eq=False)
class Group:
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

    def pvalues(self, in_group: Callable[[Group, Ints], Floats], tau: Floats) -> Floats:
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

    def precomputed_pvalues(self, group: Group, rows: Ints, tau: Floats) -> Floats:
        """Scores that the caller computed tie only if they are exactly equal."""
        ranked = Calibration.of(group.table.values[:, 0], group.design.weights)
        return ranked.pvalues(self.new.values[rows], tau[rows, None], tolerance=0.0)

    def _group(self, code: int) -> Group:
        if self.design.groups is None:
            return Group(code=code, design=self.design, frame=self.frame, table=self.data)
        rows = self.design.members[code]
        return Group(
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
    allow_classes: bool = False,
) -> Batch:
    """If `new` is None, the rows asked about are the data's own.

    With `allow_classes`, precomputed scores of new rows may have a column for each class.
    """
    sample = read_sample(data, "data", by=by, subjects=subjects, nan_policy=nan_policy)
    frame = sample.frame
    design = sample.design
    has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)
    precomputed = is_precomputed(score, frame)
    # The data's own faults come first, before new rows are matched to it.
    table = None if has_categories and not precomputed else read_table(frame, "data")

    names_the_score = has_names(frame) and frame.columns[0] in getattr(new, "columns", ())
    has_classes = precomputed and allow_classes and not names_the_score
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

    if table is None:
        table, points, score = _with_categories(frame, asked.frame, score)
    elif has_classes:
        points = read_table(asked.frame, "new", allow_empty=True)
    else:
        points = read_new(asked.frame, table)
    if precomputed:
        score = None
    elif not has_categories:
        score = _read_score(score, table)
    return Batch(design=design, frame=frame, data=table, asked=asked, new=points, score=score)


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


def _with_categories(data: pd.DataFrame, new: pd.DataFrame, score: Any) -> tuple[Table, Table, Any]:
    """The data, the new rows and the score, with a 0/1 column for each category."""
    values, index, encoding = read_features(_with_new_categories(data, new), "data")
    columns = pd.RangeIndex(encoding.width)
    table = Table(values=values, index=index, columns=columns, named=False)
    new_values, new_index = encoding.encode(new, "new")
    points = Table(values=new_values, index=new_index, columns=columns, named=False)

    is_indicator = encoding.indicators
    if not (is_indicator.any() and _is_log_density(score)):
        return table, points, _read_score(score, table)
    source_columns = np.array([column for column, _ in encoding.terms])
    numbers = Table(
        values=values[:, ~is_indicator],
        index=index,
        columns=encoding.columns[source_columns[~is_indicator]],
        named=encoding.named,
    )
    sources = np.where(is_indicator, source_columns, -1)
    return table, points, WithCategories(_read_score(score, numbers), sources)


def _with_new_categories(data: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """A category that only new rows have is declared too, so that it can be found strange."""
    data = data.copy(deep=False)
    for at, dtype in enumerate(data.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            known = set(dtype.categories)
            unseen = [value for value in new.iloc[:, at].dropna().unique().tolist() if value not in known]
            data.isetitem(at, data.iloc[:, at].cat.add_categories(unseen))
    return data


def _is_log_density(score: Any) -> bool:
    """Whether the score is on the scale of minus a log density, so that a category's can be added to it."""
    if isinstance(score, str):
        return score in ("kde", "remoteness")
    return score is kde or (isinstance(score, kde) and score.kernel == "gaussian")
