"""A regression's rows as they were sampled: complete, perhaps in groups or subjects, and split in two."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Design, Subjects
from confsets.conformal.design import read_sample as read_rows
from confsets.conformal.groups import Groups
from confsets.conformal.split import pilot_size, spare_rows, split_rows, whole_ranks
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import collected
from confsets.core.inputs import Table, no_rows
from confsets.core.options import read_level
from confsets.regression.model.user_models import frame_of
from confsets.regression.residuals import FEWEST_FOR_SCALE, MOST_FOR_SCALE
from confsets.regression.response import FEWEST_FITTED, read_responses

# Beyond this many pilot rows the built-in trees, with their fixed size, gain little.
_MOST_FOR_TREES = 100_000
# Least squares on this many rows for each column is within 0.05% of the true line's interval.
_ROWS_A_SLOPE = 1000
# From this many rows or subjects, even 0/1 responses vary enough between samples to seed the split alone.
_MANY_UNITS = 10_000
# Around a fitted model, this many rows are ranked before any is spent on a scale. Their coverage has sd 0.03.
_RANKED_FIRST = 100


@dataclass(frozen=True, eq=False)
class Sample:
    # As it was given, and as a frame.
    X: Any
    frame: pd.DataFrame
    y: Table
    nan_policy: str
    omitted: int
    groups: Groups | None
    codes: Ints  # each row's group; 0 if there are none
    subjects: Subjects | None
    # The function that was given as `weights=`; and the rows' weights, from that or from their subjects.
    ratio: Any
    weights: Floats | None
    design: Design

    @property
    def is_plain(self) -> bool:
        return self.groups is None and self.weights is None

    def split(
        self, numbers: Floats, levels: tuple[Fraction, ...], model: Any, scaled: bool, share: Any, seed: int
    ) -> tuple[Ints, Ints]:
        """The pilot's positions in random order, and for each the subject or row that folds keep whole."""
        y, (n, d) = self.y.values, self.y.values.shape
        units = self.subjects.count if self.subjects else n
        rows = y if units >= _MANY_UNITS else np.hstack([numbers, y])
        wanted = _wanted(units, numbers.shape[1], model, scaled, share)
        # Only a plain sample can do by full conformal without a centre, or without the responses' units.
        essential = not self.is_plain and (model is not None or d > 1)
        size = pilot_size(wanted, spare_rows(units, levels), FEWEST_FITTED, essential)
        if size >= units:
            unit = "subject" if self.subjects else "row"
            raise ValueError(
                f"{units} {unit}(s) are too few: {FEWEST_FITTED} are needed to learn from, and more to rank"
            )
        split = split_rows(self.design, rows, size, seed, levels, FEWEST_FITTED)
        by_unit = split.pilot_units.argsort(kind="stable")
        return split.pilot[by_unit], split.pilot_units[by_unit]


def _wanted(n: int, columns: int, model: Any, scaled: bool, share: Any) -> int:
    """Half of a small sample and three quarters of a larger one; around a fitted model, at most half."""
    if share is not None:
        wanted = round(read_level(share, "pilot_share") * n)
    elif model is None:
        wanted = min(n // 2, n - _RANKED_FIRST, MOST_FOR_SCALE)
        if not scaled or wanted < FEWEST_FOR_SCALE:
            return 0
        wanted = whole_ranks(n, wanted)
    else:
        wanted = whole_ranks(n, n * np.interp(n, [40, 160], [0.5, 0.75]))
        if isinstance(model, str):
            most = _MOST_FOR_TREES if model == "auto" else max(MOST_FOR_SCALE, _ROWS_A_SLOPE * columns)
            wanted = min(wanted, most)
    return max(wanted, FEWEST_FITTED)


def read_sample(
    X: Any, y: Any, most_responses: int, by: Any, subjects: Any, weights: Any, nan_policy: str
) -> Sample:
    X = collected(X)
    sample = read_rows(
        X,
        "X",
        y=y,
        by=by,
        subjects=subjects,
        weights=weights,
        nan_policy=nan_policy,
        by_is_covariate=True,
        frame=frame_of(X, "X"),
    )
    design = sample.design
    if design.n == 0:
        raise no_rows(sample.frame, "X")
    return Sample(
        X=sample.given,
        frame=sample.frame,
        y=read_responses(sample.y, "y", most_responses),
        nan_policy=nan_policy,
        omitted=design.gaps.count,
        groups=design.groups,
        codes=np.zeros(design.n, np.int64) if design.group_codes is None else design.group_codes,
        subjects=design.subjects,
        ratio=weights,
        weights=design.weights,
        design=design,
    )
