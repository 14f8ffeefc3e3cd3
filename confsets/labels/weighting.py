"""Ranks among rows that do not count equally: repeated measures of subjects, or rows under a known shift."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.rank import Calibration, effective_rows
from confsets.conformal.running import Ranks, is_contested, pairs_by_label
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved


@saved("stream_weighting")
@dataclass(frozen=True, eq=False)
class Weighting:
    """The ranked rows' scores under a fit to the pilot alone, with their weights."""

    function: Any  # `weights=`; None under `subjects=`, where a new row weighs 1
    column: Any  # the column of X that named the subjects, if one did
    pilot: int  # how many first rows the score learnt from
    groups: tuple[tuple[Calibration, Calibration], ...]  # of own scores; then with the uncontested at -inf

    @classmethod
    def of(
        cls, function: Any, column: Any, pilot: int, table: Floats, y: Ints, pools: Ints, weights: Floats
    ) -> "Weighting":
        pairs = pairs_by_label(table)[np.arange(len(y)), y]
        own, contested = pairs[:, 0], np.where(is_contested(pairs), pairs[:, 0], -np.inf)
        members = (pools[y] == group for group in range(pools[-1] + 1))
        groups = [
            (Calibration.of(own[m], weights[m]), Calibration.of(contested[m], weights[m])) for m in members
        ]
        return cls(function, column, pilot, tuple(groups))

    def effective_rows(self, group: int | None = None) -> float:
        """Under `subjects=`, that is how many subjects the rows amount to."""
        chosen = self.groups if group is None else [self.groups[group]]
        weights = np.concatenate([np.asarray(calibration.weights) for calibration, _ in chosen])
        return round(float(weights.sum()), 9) if self.function is None else effective_rows(weights)

    def ranks(self, table: Floats, pools: Ints, own_weights: Any) -> tuple[Ranks, Floats]:
        """Weights in place of counts, and their totals, for new rows with these scores under each label."""
        greater, equal = np.empty((2, 2, *table.shape))
        totals = np.empty(table.shape)
        for label, group in enumerate(pools):
            for among, calibration in enumerate(self.groups[group]):
                weighed = calibration.weighed(*calibration.counts(table[:, label]), own_weights)
                greater[among, :, label], equal[among, :, label], totals[:, label] = weighed
        return Ranks(greater, equal, table, is_contested(pairs_by_label(table))), totals
