"""The further scores and `detect_anomalies`, beside scikit-learn models ranked by crepes.

Run with `python -m validation.bench_extensions`. Each job fits n rows and judges 1,000 new ones. A peer
fits on as many rows as we do, and ranks the rest.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from crepes import ConformalClassifier
from scipy.stats import false_discovery_control
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances
from sklearn.mixture import GaussianMixture

import confsets as cs
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus

Scorer = Callable[[np.ndarray], np.ndarray]
_NEW = 1000
_BANDWIDTH = {euclidean_distances: 4.0, manhattan_distances: 20.0}


def _mixture(counts: range, pilot: np.ndarray) -> Scorer:
    fits = [GaussianMixture(k, random_state=0).fit(pilot) for k in counts]
    best = min(fits, key=lambda fit: fit.bic(pilot)) if len(fits) > 1 else fits[0]
    return lambda points: -best.score_samples(points)


def _kmeans(counts: range, pilot: np.ndarray) -> Scorer:
    """Three starts, as we make. An elbow plot needs these fits; choosing among them is left free."""
    fits = [KMeans(k, n_init=3, random_state=0).fit(pilot) for k in counts]
    return lambda points: fits[len(fits) // 3].transform(points).min(axis=1)


def _kernel_sums(distances: Any, pilot: np.ndarray) -> Scorer:
    def block(points: np.ndarray) -> np.ndarray:
        return -np.exp((distances(points, pilot) / _BANDWIDTH[distances]) ** 2 / -2).sum(axis=1)

    return lambda points: np.concatenate([block(points[at : at + 500]) for at in range(0, len(points), 500)])


def _isolation(pilot: np.ndarray) -> Scorer:
    model = IsolationForest(random_state=0).fit(pilot)
    return lambda points: -model.score_samples(points)


def _ours(data: np.ndarray, new: np.ndarray, score: Any, method: str) -> pd.Series:
    return cs.prediction_set(data, score=score, method=method).pvalues(new)


def _peer(fit: Callable[[np.ndarray], Scorer], data: np.ndarray, new: np.ndarray, pilot: int) -> np.ndarray:
    score = fit(data[:pilot])
    return ConformalClassifier().fit(score(data[pilot:])).predict_p(score(new)[:, None], smoothing=False)


def _peer_flags(fit: Callable[[np.ndarray], Scorer], data: np.ndarray, new: np.ndarray) -> np.ndarray:
    return false_discovery_control(_peer(fit, data, new, len(data) // 2).ravel()) <= 0.1


def _score_jobs() -> list[tuple[str, Any, int, str, Any]]:
    curves, four, ten = cs.scores.pseudo_density, range(4, 5), range(1, 11)
    return [
        ("mixture(4)", cs.scores.mixture(4), 2, "GaussianMixture", partial(_mixture, four)),
        ("mixture, tuned", "mixture", 2, "GaussianMixture, BIC", partial(_mixture, ten)),
        ("mixture, tuned", "mixture", 10, "GaussianMixture, BIC", partial(_mixture, ten)),
        ("kmeans(4)", cs.scores.kmeans(4), 2, "KMeans", partial(_kmeans, four)),
        ("kmeans, tuned", "kmeans", 2, "KMeans, 1 to 10", partial(_kmeans, ten)),
        (
            "euclidean curves",
            curves("euclidean", 4),
            30,
            "pairwise",
            partial(_kernel_sums, euclidean_distances),
        ),
        (
            "cityblock curves",
            curves("cityblock", 20),
            30,
            "pairwise",
            partial(_kernel_sums, manhattan_distances),
        ),
    ]


def _rows(shape: str, n: int, budget: float) -> list[dict[str, Any]]:
    rows, timed = [], partial(seconds, budget=budget)
    for job, score, d, peer, fit in _score_jobs():
        data, new = sample(shape, n, d), sample(shape, _NEW, d, seed=1)
        # With few curves the full method sums over all of them, which the peer does not.
        method = "split" if "curves" in job and n <= 5000 else "full"
        pilot = len(cs.prediction_set(data, score=score, method=method).pilot)
        ours = timed(partial(_ours, data, new, score, method))
        theirs = timed(partial(_peer, fit, data, new, pilot))
        # Cityblock distances are a library's on both sides, so the claim is to add at most 20%.
        rows.append(
            versus(f"{job}, d = {d}", shape, peer, ours, theirs, 1 / 1.2 if "cityblock" in job else 2)
        )
    data, new = sample(shape, n, 2), sample(shape, _NEW, 2, seed=1)
    # Here the time is all scikit-learn's, so the claim is to add at most 20%.
    ours = timed(partial(cs.detect_anomalies, data, new, score=cs.scores.fitted(_isolation), method="split"))
    theirs = timed(partial(_peer_flags, _isolation, data, new))
    rows.append(versus("detect_anomalies, fitted, split", shape, "IsolationForest", ours, theirs, 1 / 1.2))
    return [{"n": n} | row for row in rows]


def run(quick: bool = False) -> pd.DataFrame:
    cases = [(SHAPES[0], 1000)] if quick else [(shape, n) for n in (1000, 100_000) for shape in SHAPES]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.SmallSampleWarning)
        return pd.DataFrame([row for shape, n in cases for row in _rows(shape, n, 0.05 if quick else 0.2)])


if __name__ == "__main__":
    report(run())
