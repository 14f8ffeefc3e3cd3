"""How often `coverage_check` accuses a valid result, and how often it catches an invalid one.

`binomial` is the rate of the plain binomial test, which ignores how one set's coverage varies.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import confsets as cs
from confsets import distributions as ds
from validation.claims import FIGURE, report

ALPHA, LEVEL, NEW = 0.1, 0.05, 2000
Check = Callable[[np.random.Generator], pd.DataFrame]


def _set(
    distribution: Any, n: int, rng: np.random.Generator, stretch: float = 1, **options: Any
) -> pd.DataFrame:
    s = cs.prediction_set(distribution.rvs(n, rng), alpha=ALPHA, **{"score": "kde"} | options)
    return cs.coverage_check(s, stretch * distribution.rvs(NEW, rng))


def _stream(n: int, rng: np.random.Generator, learnt: int = 0, **options: Any) -> pd.DataFrame:
    y = (rng.random(learnt + n) < 0.4).astype(int)
    X = rng.normal(size=(learnt + n, 2)) + y[:, None]
    if not learnt:
        return cs.coverage_check(
            cs.conformal_predict_stream(X, y, alpha=ALPHA, smooth=True, rng=rng, **options)
        )
    state = cs.learn(X[:learnt], y[:learnt], **options)
    result = cs.conformal_predict_stream(X[learnt:], None, alpha=ALPHA, state=state)
    return cs.coverage_check(cs.evaluate(result, y[learnt:]))


VALID: dict[str, Check] = {
    "split, l_shape, n=78": partial(_set, ds.l_shape, 78, method="split", score=cs.scores.kde(0.6)),
    "default, l_shape, n=39": partial(_set, ds.l_shape, 39),
    "default, bimodal, n=19": partial(_set, ds.bimodal, 19),
    "default, heavy_tailed d=5, n=99": partial(_set, ds.heavy_tailed(5), 99),
    "default, ring, n=999": partial(_set, ds.ring, 999),
    "narrow kernel, l_shape, n=199": partial(_set, ds.l_shape, 199, score=cs.scores.kde(0.05)),
    "nearest neighbour, gaussian d=5, n=99": partial(_set, ds.gaussian(5), 99, score=cs.scores.knn(1)),
    "mean, skewed, n=39": partial(_set, ds.skewed, 39, score="mean"),
    "smoothed stream, 500 rows": partial(_stream, 500),
    "one state of 99 rows": partial(_stream, NEW, learnt=99),
    "one state of 200 rows, by class": partial(_stream, NEW, learnt=200, by_class=True),
}
# Each with the least power claimed. A shortfall within one valid set's luck cannot be caught at all.
INVALID: dict[str, tuple[Check, float]] = {
    "plug-in, gaussian d=5, n=200": (
        partial(_set, ds.gaussian(5), 200, method="plugin", score=cs.scores.kde(0.5)),
        0.9,
    ),
    "plug-in default, l_shape, n=40": (partial(_set, ds.l_shape, 40, method="plugin"), 2 * LEVEL),
    "plug-in default, l_shape, n=200": (partial(_set, ds.l_shape, 200, method="plugin"), 2 * LEVEL),
    "new points 20% wider, l_shape, n=1000": (partial(_set, ds.l_shape, 1000, stretch=1.2), 0.9),
}


def _rates(name: str, check: Check, repeats: int) -> dict[str, Any]:
    runs = pd.concat(check(np.random.default_rng([len(name), repeat])) for repeat in range(repeats))
    binomial = stats.binom.cdf(np.rint(runs["coverage"] * runs["n"]), runs["n"], 1 - ALPHA)
    alarms = {"alarms": (runs["p_value"] <= LEVEL).mean(), "binomial": (binomial <= LEVEL).mean()}
    return {"case": name, "repeats": repeats, "coverage": runs["coverage"].mean(), **alarms}


def run(quick: bool = False, n_jobs: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """False alarms at the 5% level, and power."""
    repeats = 60 if quick else 160
    valid, invalid = (list(cases)[: few if quick else None] for cases, few in ((VALID, 2), (INVALID, 1)))
    jobs = [(name, VALID[name], repeats) for name in valid]
    jobs += [(name, INVALID[name][0], repeats // 2) for name in invalid]
    rows = Parallel(n_jobs)(delayed(_rates)(*job) for job in jobs)
    false_alarms, power = pd.DataFrame(rows[: len(valid)]), pd.DataFrame(rows[len(valid) :])
    false_alarms["at_most"] = stats.binom.isf(0.002, repeats, LEVEL) / repeats
    power["at_least"] = [INVALID[name][1] for name in invalid]
    return (
        false_alarms.assign(kind=FIGURE, holds=false_alarms["alarms"] <= false_alarms["at_most"]),
        power.assign(kind=FIGURE, holds=power["alarms"] >= power["at_least"]),
    )


if __name__ == "__main__":
    report(*run(n_jobs=-1))
