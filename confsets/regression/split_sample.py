"""A regression's rows as they were sampled: complete, perhaps in groups or subjects, and split in two."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Groups, Subjects, is_column_name, read_keys, read_weights, without_keys
from confsets.conformal.split import draw_pilot, pilot_size, shuffle, spare_rows, whole_ranks
from confsets.core.arrays import Floats, Ints
from confsets.core.gaps import find_gaps, some_rows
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
        if size == 0 or (self.groups is None and self.subjects is None):
            return draw_pilot(rows, size, seed), np.arange(size)
        if self.subjects is None:
            pilot = self._share_of_each_group(shuffle(rows, seed), size, levels)
            return pilot, np.arange(len(pilot))
        codes = self.subjects.codes
        if self.groups and (pd.Series(self.codes).groupby(codes).nunique() == 1).all():
            order = self.subjects.draw_pilot(rows, units, seed)  # it starts with a row of each subject
            chosen = self._share_of_each_group(order[:units], size, levels)
            pilot = order[np.isin(codes[order], codes[chosen])]
        else:
            pilot = self.subjects.draw_pilot(rows, size, seed)
        subject = self.subjects.take(pilot).codes
        return pilot[subject.argsort(kind="stable")], np.sort(subject)

    def _share_of_each_group(self, order: Ints, size: int, levels: tuple[Fraction, ...]) -> Ints:
        """About `size` of these shuffled rows, though each group keeps those that it needs to rank."""
        assert self.groups is not None
        chosen = np.zeros(len(order), bool)
        for own in self.groups.members(self.codes[order]):
            chosen[own[: min(round(len(own) * size / len(order)), spare_rows(len(own), levels))]] = True
        chosen[np.flatnonzero(~chosen)[: max(FEWEST_FITTED - chosen.sum(), 0)]] = True
        return order[chosen]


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
    if subjects is not None and weights is not None:
        raise ValueError(
            "subjects= and weights= cannot be combined: weights that follow a row's covariates say nothing "
            "of how likely a whole new subject is"
        )
    frame = frame_of(X, "X")
    X = frame if isinstance(X, Mapping) else np.array(X) if isinstance(X, range) else X
    # An array's rows have no labels, so any that its frame gives them must not be compared with others.
    labelled = X if frame.columns.size else frame
    keys = {
        "by": read_keys(labelled, by, "by", "X"),
        "subjects": read_keys(labelled, subjects, "subjects", "X"),
    }
    if is_column_name(subjects):
        X = frame = labelled = without_keys(frame, subjects)
    gaps = find_gaps(nan_policy, X=labelled, y=y, **keys)
    if gaps.keep is not None and gaps.count:
        X, frame = some_rows(X, frame, gaps.keep), gaps.drop(frame)
    n = len(frame)
    if n == 0:
        raise no_rows(frame, "X")
    response = read_responses(gaps.drop(y), "y", most_responses)
    groups, codes = (None, np.zeros(n, np.int64)) if by is None else Groups.of(gaps.drop(keys["by"]))
    nested = None if subjects is None else Subjects.of(gaps.drop(keys["subjects"]))
    heft = nested.weights if nested else None if weights is None else read_weights(weights, X, n)
    if heft is not None and not heft.any():
        raise ValueError("weights is 0 for every row of X, so none of them is like the new rows")
    return Sample(X, frame, response, nan_policy, gaps.count, groups, codes, nested, weights, heft)
