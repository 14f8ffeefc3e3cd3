"""Intervals cover after tuning, and the tuned lasso's are no longer than split conformal around LassoCV."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.tree import DecisionTreeRegressor

import confsets as cs
from validation.claims import FIGURE, STANDARD_ERRORS, coverage_holds, rank_allows, report
from validation.regression_cases import linear_sample, mapie_intervals

# A full tree fits its own rows perfectly, so any leak from the pilot to the ranks would show.
MODELS = {"lasso": "lasso", "full tree": DecisionTreeRegressor()}


def _coverage(model: str, kind: str, n: int, p: int, repeats: int) -> dict:
    rng, covered = np.random.default_rng([n, p]), []
    for repeat in range(repeats):
        X, y = linear_sample(kind, n + max(n // 4, 100), p, rng)
        with warnings.catch_warnings(action="ignore", category=cs.SmallSampleWarning):
            result = cs.prediction_intervals(X[:n], y[:n], X[n:], model=MODELS[model], rng=repeat)
        covered.append(result.contains(y[n:]).mean())
    allowed = rank_allows(result.summary["n_ranked"])
    case = {"model": model, "data": kind, "n": n, "p": p}
    return case | coverage_holds(np.array(covered), allowed, kind == "rounded")


def coverage(quick: bool = False) -> pd.DataFrame:
    sizes = (
        {(15, 30): 40}
        if quick
        else {(9, 3): 300, (15, 30): 300, (40, 5): 300, (100, 300): 100, (20_000, 10): 20}
    )
    jobs = [
        delayed(_coverage)(model, kind, n, p, repeats)
        for model in MODELS
        for kind in ("sparse", "heavy-tailed", "rounded")[: None if model == "lasso" else 1]
        for (n, p), repeats in sizes.items()
    ]
    return pd.DataFrame(Parallel(1 if quick else -1)(jobs))


def _lengths(kind: str, n: int, p: int, repeats: int) -> dict:
    rng, runs = np.random.default_rng([n, p, 1]), []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(repeats):
            X, y = linear_sample(kind, n, p, rng)
            ours = cs.prediction_intervals(X, y, X[:1], model="lasso")
            order = np.append(ours.pilot, np.delete(np.arange(n), ours.pilot))
            peer = (
                np.ptp(mapie_intervals(LassoCV(), X[order], y[order], X[:1], train))
                for train in (n // 2, len(ours.pilot))
            )
            runs.append([ours.summary["length"][0], *peer])
    ours, *peers = np.transpose(runs)
    row, holds = {"data": kind, "n": n, "p": p, "ours": ours.mean()}, True
    for name, peer in zip(("half_split", "our_split"), peers, strict=True):
        error = (ours - peer).std(ddof=1) / np.sqrt(repeats)
        row |= {name: peer.mean(), f"{name}_error": error}
        holds &= ours.mean() <= peer.mean() + STANDARD_ERRORS * error
    return row | {"kind": FIGURE, "holds": holds}


def lengths(quick: bool = False) -> pd.DataFrame:
    """Mean lengths beside MAPIE's around LassoCV: with the usual half to train on, and with our own pilot.

    Each error is that of the difference from ours.
    """
    sizes = {(100, 20): 8} if quick else {(60, 10): 30, (100, 200): 10, (400, 50): 15, (5000, 20): 20}
    kinds = ("sparse", "dense", "correlated", "heavy-tailed")[: 1 if quick else None]
    jobs = [delayed(_lengths)(kind, n, p, repeats) for kind in kinds for (n, p), repeats in sizes.items()]
    return pd.DataFrame(Parallel(1 if quick else -1)(jobs))


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Coverage, and lengths."""
    return coverage(quick), lengths(quick)


if __name__ == "__main__":
    report(*run())
