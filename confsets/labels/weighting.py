"""Ranks among scores that are fixed for good, and whose rows need not count equally."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.rank import Calibration, effective_rows
from confsets.conformal.running import RankCounts, is_misclassified, pairs_by_label
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved


@saved("stream_weighting")
@dataclass(frozen=True, eq=False)
class Weighting:
    """The ranked rows' scores under a fit to the pilot alone, with any weights.

    A classifier has one under `subjects=` or `weights=`, and in place of its rows after `without_rows`.
    """

    # The function that was given as `weights=`. Without one, a new row weighs 1.
    function: Any
    # The column of X that named the subjects, if one did.
    column: Any
    # How many first rows the score learnt from.
    pilot: int
    # For each group of rows ranked together: their scores; then with all but the misclassified at -inf.
    groups: tuple[tuple[Calibration, Calibration], ...]

    @classmethod
    def of(
        cls,
        table: Floats,
        y: Ints,
        label_groups: Ints,
        weights: Floats | None = None,
        *,
        function: Any = None,
        column: Any = None,
        pilot: int = 0,
    ) -> "Weighting":
        """From the ranked rows' scores under each label. Label c is ranked in the group `label_groups[c]`."""
        pairs = pairs_by_label(table)[np.arange(len(y)), y]
        scores = pairs[:, 0]
        misclassified = np.where(is_misclassified(pairs), scores, -np.inf)
        groups = []
        for group in range(label_groups[-1] + 1):
            members = label_groups[y] == group
            their_weights = None if weights is None else weights[members]
            groups.append(
                (
                    Calibration.of(scores[members], their_weights),
                    Calibration.of(misclassified[members], their_weights),
                )
            )
        return cls(function=function, column=column, pilot=pilot, groups=tuple(groups))

    @property
    def design(self) -> str:
        """What the weights come from: "weights" or "subjects". It is "plain" if there are none."""
        if self.function is not None:
            return "weights"
        return "plain" if self.groups[0][0].weights is None else "subjects"

    def effective_rows(self, group: int | None = None) -> float:
        """In one group or all. Under `subjects=`, that is how many subjects the rows amount to."""
        chosen = self.groups if group is None else [self.groups[group]]
        if self.design == "plain":
            return sum(len(calibration.scores) for calibration, _ in chosen)
        weights = np.concatenate([np.asarray(calibration.weights) for calibration, _ in chosen])
        return round(float(weights.sum()), 9) if self.design == "subjects" else effective_rows(weights)

    def ranks(self, table: Floats, label_groups: Ints, candidate_weights: Any) -> tuple[RankCounts, Floats]:
        """Weights in place of counts, and their totals, for new rows with these scores under each label."""
        greater = np.empty((2, *table.shape))
        equal = np.empty((2, *table.shape))
        totals = np.empty(table.shape)
        for label, group in enumerate(label_groups):
            for among, calibration in enumerate(self.groups[group]):
                weighed = calibration.weighed(*calibration.counts(table[:, label]), candidate_weights)
                greater[among, :, label], equal[among, :, label], totals[:, label] = weighed
        misclassified = is_misclassified(pairs_by_label(table))
        return RankCounts(greater=greater, equal=equal, scores=table, misclassified=misclassified), totals
