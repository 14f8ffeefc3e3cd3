"""A set's ranking with the rows taken out, for a score that is a formula fitted to the pilot."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import Ranker, Ranking, SplitRanker
from confsets.core.arrays import Floats
from confsets.core.record import saved

_REMEDY = 'the default score with method="split" needs none, nor do "mixture" and "kmeans"'


@saved("rowless_ranking")
@dataclass(frozen=True, eq=False, kw_only=True)
class RowlessRanking(Ranking):
    """`data` has the columns and no rows, and `pilot` is empty."""

    n_rows: int
    # One made-up row that takes the pilot's place, as somewhere for geometry to start.
    centre: Floats
    # What the printed set said of its rows' independence.
    doubt: str

    @property
    def n(self) -> int:
        return self.n_rows

    @property
    def n_ranked(self) -> int:
        assert self.calibration is not None
        return len(self.calibration.scores)

    @cached_property
    def ranker(self) -> Ranker:
        assert self.calibration is not None
        return SplitRanker(self.fit.scorer(self.centre), self.calibration)


def without_its_rows(ranking: Ranking, doubt: str) -> RowlessRanking:
    if isinstance(ranking, RowlessRanking):
        return ranking
    ranker = ranking.ranker
    if not ranking.is_split or not isinstance(ranker, SplitRanker):
        raise ValueError(
            f"this set ranks each new point among its rows, so it cannot do without them; {_REMEDY}"
        )
    if getattr(ranking.fit, "calls_user", False):
        raise ValueError(
            f"a score of your own is fitted to the pilot rows whenever the set is opened; {_REMEDY}"
        )
    pilot = ranking.data.values[ranking.pilot]
    # Between the quartiles, but not the medians, which can be one of the rows.
    lower, upper = np.quantile(pilot, [0.3, 0.7], axis=0, keepdims=True)
    centre = lower + (upper - lower) / np.pi
    probes = ranking.data.values[:100]
    if not np.array_equal(ranking.fit.scorer(centre).scores(probes), ranker.scorer.scores(probes)):
        raise ValueError(f"this set's score measures each new point against the pilot rows; {_REMEDY}")
    return RowlessRanking(
        data=replace(ranking.data, values=ranking.data.values[:0].copy(), index=pd.RangeIndex(0)),
        score=ranking.score,
        method=ranking.method,
        pilot=ranking.pilot[:0].copy(),
        seed=ranking.seed,
        fit=ranking.fit,
        calibration=ranker.calibration,
        weights=ranker.calibration.weights,
        n_rows=ranking.n,
        centre=centre,
        doubt=doubt,
    )
