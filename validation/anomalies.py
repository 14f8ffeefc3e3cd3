"""`detect_anomalies` controls the false discovery rate, and Benjamini-Hochberg on p-values does not.

Run with `python -m validation.anomalies`.
"""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import false_discovery_control

import confsets as cs
from validation.claims import report

FDR = 0.2
# Found by a search for bags on which the naive procedure does badly.
BAG = np.array([0, 0.6, 1.6, 1.7, 5, 5.2, 7, 7.2, 8.4, 8.7, 10.6])


def exact_rates() -> pd.DataFrame:
    """Every way to call two of the bag's rows new. None is an anomaly, so any flag is false."""
    score, naive, ours = cs.scores.kde(1.0), [], []
    for pair in itertools.combinations(range(len(BAG)), 2):
        data, new = np.delete(BAG, pair), BAG[list(pair)]
        pvalues = cs.conformal_pvalues(data, new, score=score)["p_value"]
        naive.append((false_discovery_control(pvalues) <= FDR + 1e-12).any())
        ours.append(cs.detect_anomalies(data, new, fdr=FDR, score=score, method="full")["anomaly"].any())
    procedures = ["Benjamini-Hochberg on conformal_pvalues", "detect_anomalies"]
    rates = pd.DataFrame({"procedure": procedures, "fdr": [np.mean(naive), np.mean(ours)], "allowed": FDR})
    return rates.assign(claim=["fails", "controls"], holds=(rates["fdr"] > FDR) == [True, False])


def _nearest_row(pilot: np.ndarray) -> Any:
    """A model that gives each row it has seen a score of 0."""
    tree = KDTree(pilot)
    return lambda points: tree.query(points)[0]


def _batch(kind: str, m: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    strange = np.arange(m) < (0 if kind == "none" else m // 5)
    angles = rng.uniform(0, 2 * np.pi, m) if kind == "scattered" else rng.normal(0, 0.02, m)
    radii = rng.uniform(4, 12, m) if kind == "scattered" else rng.normal(6, 0.1, m)
    anomalies = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(strange[:, None], anomalies, rng.normal(size=(m, 2))), strange


def simulated_rates(quick: bool = False) -> pd.DataFrame:
    """Normal data, and a batch in which no row or a fifth are anomalies, scattered or in one tight cluster.

    Besides the rate, the claim is a power of 0.7 on scattered anomalies, and under "split" on a cluster.
    """
    scores = {name: name for name in ("kde", "knn", "mixture", "kmeans", "pseudo_density")}
    scores["fitted"] = cs.scores.fitted(_nearest_row)
    sizes = [(60, 5, 10)] if quick else [(60, 5, 300), (1500, 100, 100)]
    rng, found = np.random.default_rng(0), []
    cases = [("full", "none"), *itertools.product(("full", "split"), ("scattered", "clustered"))]
    for (n, m, repeats), name, (method, kind) in itertools.product(sizes, scores, cases):
        if kind == "clustered" and m < 10:
            continue
        false, power = np.empty(repeats), np.empty(repeats)
        for repeat in range(repeats):
            data, (new, strange) = rng.normal(size=(n, 2)), _batch(kind, m, rng)
            flags = cs.detect_anomalies(data, new, fdr=FDR, score=scores[name], method=method)["anomaly"]
            false[repeat] = flags[~strange].sum() / max(flags.sum(), 1)
            power[repeat] = flags[strange].mean()
        error = false.std(ddof=1) / np.sqrt(repeats)
        powerful = power.mean() >= 0.7 or kind == "none" or (method, kind) == ("full", "clustered")
        row = {"score": name, "method": method, "anomalies": kind, "n": n, "new": m, "fdr": false.mean()}
        holds = false.mean() <= FDR + 3 * error and powerful
        found.append(row | {"standard_error": error, "power": power.mean(), "holds": holds})
    return pd.DataFrame(found)


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.SmallSampleWarning)
        return exact_rates(), simulated_rates(quick)


if __name__ == "__main__":
    report(*run())
