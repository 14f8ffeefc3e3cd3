"""`python -m confsets.precompile` compiles the default paths, so that a user's first call does not have to.

numba keeps what it compiles beside the package, or in the user's cache if that folder is not writable.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from tqdm import tqdm

import confsets as cs
from confsets.core.arrays import Floats
from confsets.core.threads import thread_count

# A table that is not split, one that is, and one on which trees are boosted.
_SIZES = (40, 450, 3000)


def _sets(X: Floats, y: Floats) -> None:
    for d in (1, 2, 3):
        region = cs.prediction_set(X[:, :d])
        repr(region)
        region.contains(X[:9, :d] + 0.5)
        region.pvalues(X[:9, :d] + 0.5)
    region.explain(X[:1] + 20)
    cs.detect_anomalies(X, X[:9] + 0.5)
    cs.conformal_pvalues(X)


def _regression(X: Floats, y: Floats) -> None:
    for covariates in (X[:, :1], X):
        new = covariates[:9]
        intervals = cs.prediction_intervals(covariates, y, new)
        repr(intervals)
        intervals.pvalues(new, y[:9])
        intervals.quantiles(new, [0.1, 0.9])
        intervals.cdf(new, y[:9])
        cs.regression_set(covariates, y).predict(new)
    cs.prediction_band(X[:, :1], y).predict(X[:9, :1])


def _labels(X: Floats, y: Floats) -> None:
    labels = y > np.median(y)
    repr(cs.classify(X, labels, X[:9]))
    repr(cs.select(X, labels, X[:9]))
    repr(cs.conjugate_predict_stream(X, labels))


def _series(X: Floats, y: Floats) -> None:
    cs.forecast_intervals(y, horizon=3)
    cs.drift_check(X)


def _run(job: Callable[[Floats, Floats], None]) -> None:
    rng = np.random.default_rng(0)
    for n in _SIZES:
        X = rng.gamma(3, size=(n, 3))
        y = rng.normal(3 * np.sin(X[:, 0]) * X[:, 1], X[:, 0] / 4)
        with warnings.catch_warnings(action="ignore", category=cs.ConfsetsWarning):
            job(X, y)


def main() -> None:
    jobs = (_regression, _sets, _labels, _series)
    # The compiler holds one lock, so threads would take turns.
    with ProcessPoolExecutor(min(thread_count(), len(jobs)), get_context("spawn")) as pool:
        for _ in tqdm(pool.map(_run, jobs), "Compiling confsets", len(jobs)):
            pass


if __name__ == "__main__":
    main()
