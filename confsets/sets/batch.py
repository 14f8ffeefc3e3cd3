"""The data and a batch of new rows, read together for p-values or anomalies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, NewRows, read_sample
from confsets.conformal.rank import Calibration
from confsets.core.arrays import Floats
from confsets.core.features import read_features
from confsets.core.frames import has_names
from confsets.core.inputs import Table, read_new, read_table
from confsets.scores import kde
from confsets.scores.points.categories import WithCategories
from confsets.sets.arguments import is_precomputed, read_points, read_score


class Part(NamedTuple):
    """The rows of one group, or all of them."""

    table: Table
    design: Design
    group: int


@dataclass(frozen=True, eq=False)
class Batch:
    design: Design
    asked: NewRows
    data: Table
    new: Table
    score: Any  # None if the rows are scores already

    def pvalues(self, of_part: Callable[[Part, Floats, Any], Floats], tau: Floats | None = None) -> Floats:
        """A row for each complete new row, from `of_part(its group's data, new rows, their tau)`."""
        ties = np.ones(len(self.new.values)) if tau is None else tau
        # A group that the data lacks has only the candidate to rank.
        found = ties[:, None].repeat(len(self.new.columns) if self.score is None else 1, axis=1)

        def work(code: int) -> None:
            table = self.data.take(self.design.members[code]) if self.design.groups else self.data
            part = Part(table=table, design=self.design.of_group(code), group=code)
            rows = self.asked.members[code]
            if len(new := self.new.values[rows]) == 0:
                return
            if self.score is None:
                ranked = Calibration.of(part.table.values[:, 0], part.design.weights)
                found[rows] = ranked.pvalues(new, 1.0 if tau is None else ties[rows, None], tolerance=0.0)
            else:
                found[rows, 0] = of_part(part, new, ties[rows])

        self.design.for_each_group(work)
        return found

    def answered(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.asked.answered(frame)


def read_batch(
    data: Any, new: Any, score: Any, by: Any, by_new: Any, subjects: Any, nan_policy: Any, wide: bool = False
) -> Batch:
    """If `wide`, precomputed scores of new rows may have a column for each class."""
    sample = read_sample(data, "data", by=by, subjects=subjects, nan_policy=nan_policy)
    frame = sample.frame
    design = sample.design
    has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)
    # The data's own faults come first, before new rows are matched to it.
    table = None if has_categories else read_table(frame, "data")
    precomputed = is_precomputed(score, frame)
    by_class = (
        precomputed and wide and not (has_names(frame) and frame.columns[0] in getattr(new, "columns", ()))
    )
    asked = read_points(
        new,
        None if by_class else frame,
        groups=design.groups,
        by=by_new,
        by_argument="by_new",
        omitted=design.omitted,
    )
    if table is None and not precomputed:
        return Batch(design, asked, *_with_categories(frame, asked.frame, score))
    table = table or read_table(frame, "data")
    points = read_table(asked.frame, "new", allow_empty=True) if by_class else read_new(asked.frame, table)
    return Batch(design, asked, table, points, None if precomputed else read_score(score, table))


def _with_categories(data: pd.DataFrame, new: pd.DataFrame, score: Any) -> tuple[Table, Table, Any]:
    """Each category is a 0/1 column. One that only new rows have gets its column too, to be found strange."""
    data = data.copy(deep=False)
    for at, dtype in enumerate(data.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            known = set(dtype.categories)
            unseen = [value for value in new.iloc[:, at].dropna().unique().tolist() if value not in known]
            data.isetitem(at, data.iloc[:, at].cat.add_categories(unseen))
    values, index, encoding = read_features(data, "data")
    table = Table(values, index, pd.RangeIndex(encoding.width), False)
    asked = Table(*encoding.encode(new, "new"), table.columns, False)
    marks, source = encoding.indicators, np.array([column for column, _ in encoding.terms])
    numbers = Table(values[:, ~marks], index, encoding.columns[source[~marks]], encoding.named)
    options = kde() if score is kde or (isinstance(score, str) and score == "kde") else score
    if isinstance(options, kde) and options.kernel == "gaussian" and marks.any():
        return table, asked, WithCategories(read_score(score, numbers), np.where(marks, source, -1))
    return table, asked, read_score(score, table)
