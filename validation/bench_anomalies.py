"""`detect_anomalies` beside `LocalOutlierFactor`, and `explain` beside making the set.

Run with `python -m validation.bench_anomalies`. The peer is fitted to half the rows and ranks the rest.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.neighbors import LocalOutlierFactor

import confsets as cs
from confsets.core.threads import thread_count
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus

_NEW = 1000
_BUDGET = 0.2
# With many columns both sides compare every pair of rows, and we do so twice.
_STATED = {(2000, 20): 0.5, (20_000, 20): 0.9}


def _outlier_factor_flags(data: np.ndarray, new: np.ndarray) -> np.ndarray:
    pilot, ranked = np.array_split(data, 2)
    model = LocalOutlierFactor(novelty=True, n_jobs=thread_count()).fit(pilot)
    ranked_scores = np.sort(model.score_samples(ranked))
    as_strange = ranked_scores.searchsorted(model.score_samples(new), side="right")
    return false_discovery_control((1 + as_strange) / (1 + len(ranked))) <= 0.1


def _detection(shape: str, n: int, d: int) -> dict[str, Any]:
    data = sample(shape, n, d)
    new = sample(shape, _NEW, d, seed=1)
    ours = seconds(partial(cs.detect_anomalies, data, new), _BUDGET)
    theirs = seconds(partial(_outlier_factor_flags, data, new), _BUDGET)
    stated = _STATED.get((n, d))
    return {"n": n, "d": d} | versus("detect_anomalies", shape, "LocalOutlierFactor", ours, theirs, 1, stated)


def _explanation(shape: str, n: int, d: int) -> dict[str, Any]:
    """One row that is outside the set, so that the nearest member is searched for too."""
    data = sample(shape, n, d)
    new = sample(shape, 1, d, seed=1)
    new[0, 0] += 50
    ours = seconds(partial(cs.prediction_set(data).explain, new), _BUDGET)
    making = seconds(partial(cs.prediction_set, data), _BUDGET)
    return {"n": n, "d": d} | versus("explain", shape, "making the set", ours, making, 1 / 2)


def run() -> pd.DataFrame:
    detections = [(1000, 2), (100_000, 2), (2000, 20), (20_000, 20)]
    explanations = [(1000, 36), (6000, 36), (6000, 50), (100_000, 36)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.SmallSampleWarning)
        rows = [_detection(shape, n, d) for n, d in detections for shape in SHAPES]
        rows += [_explanation(shape, n, d) for n, d in explanations for shape in SHAPES]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    report(run())
