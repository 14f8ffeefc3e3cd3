"""What the results of `prediction_intervals` and `regression_set` have in common."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Ints
from confsets.core.inputs import Table
from confsets.core.wording import some_names
from confsets.regression.engine import Data, Engine, Sizes
from confsets.regression.fitted import keeps_rows
from confsets.regression.outcomes import keeps_every_row
from confsets.regression.section import check_panels


class RegressionResult:
    levels: tuple[Fraction, ...]
    _engine: Any
    # None if the rows were not kept.
    _data: Data | None

    @property
    def _rows_kept(self) -> Data:
        if self._data is None:
            raise ValueError(
                "this result keeps no rows of its data, since it came from without_rows or from an earlier "
                "confsets; give it new rows"
            )
        return self._data

    @property
    def _own_rows(self) -> pd.DataFrame:
        return self._rows_kept.frame

    @property
    def _y(self) -> Table:
        return self._engine.centre.y if self._data is None else self._data.y

    @property
    def _own_groups(self) -> Ints:
        return self._rows_kept.group_codes

    def _groups_to_draw(self, by: Any) -> dict[Any, Ints]:
        """The positions of the data's rows in each group, in the one group `by`, or in all."""
        groups = self._engine.groups
        codes = self._own_groups
        if groups is None:
            return {by: np.arange(len(codes))}
        labels = groups.labels.tolist()
        if by is not None and not ((isinstance(by, tuple) or np.ndim(by) == 0) and by in labels):
            raise ValueError(f"by must be one of the groups {some_names(labels)}, not {by!r}")
        drawn = check_panels(groups.labels, "by").tolist() if by is None else [by]
        return {label: np.flatnonzero(codes == labels.index(label)) for label in drawn}


def engine_without_rows(engine: Engine, sizes: Sizes) -> Engine:
    """The same answers, with no row of the data and no label of one."""
    if keeps_every_row(engine):
        raise ValueError(
            "this result ranks each new row among all the rows of a small table, so it needs them; for one "
            "that does not, pass pilot_share=0.5"
        )
    trained = engine.centre.trained
    model = trained[0] if isinstance(trained, list) else trained
    if engine.centre.source != "fitted" and keeps_rows(model):
        raise ValueError(f"the {engine.centre.name} of this result holds the rows that it was trained on")
    return replace(engine, pilot=pd.RangeIndex(0), typical=sizes)


def engine_at_levels(engine: Engine, levels: tuple[Fraction, ...]) -> Engine:
    """The same fit and ranks at other levels. If its typical rows were not kept, it has no typical sizes."""
    typical = engine.typical
    if isinstance(typical, Sizes):
        typical = Sizes(group=typical.group, volumes=np.full((len(levels), len(typical.group)), np.nan))
    return replace(engine, levels=levels, typical=typical)
