"""Which new points a set, or each group's set, missed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import WIDENING, Outcome, Outcomes, refuse_responses
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.gaps import Gaps


@dataclass(frozen=True, eq=False)
class Misses:
    """Of one set."""

    missed: Bools  # (levels, points)
    rates: Floats  # for each level, the chance of a miss
    total: float  # as in `Outcome.totals`
    is_exact: bool  # whether the coverage has a Beta law, or is known


def check_arguments(new: Any, y_new: Any) -> None:
    refuse_responses(y_new)
    if new is None:
        raise ValueError("new is needed to check a set: give points that were not used to build it")


def outcomes_of(
    sets: Sequence[Any], members: list[Ints], points: Floats, gaps: Gaps, own_groups: pd.Series | None = None
) -> Outcomes:
    """`members` has, for each set, the positions of the points that it must hold."""
    levels = sets[0].levels
    missed = np.zeros((len(levels), len(points)), bool)
    # The last stratum is of groups that the data lacked, which are never missed.
    strata = np.full(len(points), len(sets))
    rates = np.zeros((len(levels), len(sets) + 1))
    totals = np.full(len(sets) + 1, np.inf)
    widening = 1.0
    for stratum, (one_set, rows) in enumerate(zip(sets, members, strict=True)):
        misses = one_set._misses(points[rows])
        strata[rows] = stratum
        missed[:, rows] = misses.missed
        rates[:, stratum] = misses.rates
        totals[stratum] = misses.total
        if not misses.is_exact:
            widening = WIDENING
    by_level = [
        Outcome(level=level, missed=missed[at], miss_rates=rates[at], totals=totals, widening=widening)
        for at, level in enumerate(levels)
    ]
    judged = np.ones(len(points), bool) if gaps.keep is None else gaps.keep
    return Outcomes(by_level=by_level, judged=judged, strata=strata, own_groups=own_groups)
