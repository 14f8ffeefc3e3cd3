"""Default sets are small: in volume on `l_shape`, and in symmetric difference beside splitting the data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, GOAL, report

# The rule, the rows, the repeats, the most mean volume, and the kind of claim.
VOLUME_LIMITS = (
    ("kernels", 40, 200, 36.0, FIGURE),
    ("default", 40, 100, 36.0, GOAL),
    ("default", 200, 20, 26.8, FIGURE),
    ("default", 2000, 60, 24.9, FIGURE),
)
# A figure holds within this many standard errors.
NOISE = 2
# Splitting the data is known to win here, with heavy tails and many rows.
SPLITTING_GOALS = {("heavy_tailed", 2000)}
RULES = {"default": cs.prediction_set, "kernels": partial(cs.kde_prediction_set, bandwidth="diagonal")}
# For each number of rows. A set that is not split is slow to measure.
SPLITTING_REPEATS = {40: 16, 200: 8, 2000: 30}
DISTRIBUTIONS = ("l_shape", "gaussian", "bimodal", "blobs", "ring", "banana", "heavy_tailed")


def tuned_on_half(data: np.ndarray) -> Any:
    """The slides' recipe: the smallest set's bandwidth from one half, the full conformal set of the other."""
    first, second = np.array_split(data, 2)
    bandwidth = cs.kde_prediction_set(first, bandwidth="volume", method="plugin").bandwidth
    return cs.kde_prediction_set(second, bandwidth=bandwidth)


def volumes(quick: bool) -> pd.DataFrame:
    rows = []
    for rule, n, repeats, limit, kind in VOLUME_LIMITS[:2] if quick else VOLUME_LIMITS:
        samples = (
            cs.distributions.l_shape.rvs(n, random_state=seed) for seed in range(2 if quick else repeats)
        )
        volume = pd.Series([RULES[rule](sample).summary["volume"].item() for sample in samples])
        allowance = NOISE * volume.sem() if kind == FIGURE else 0
        row = {"rule": rule, "n": n, "repeats": len(volume), "volume": volume.mean(), "error": volume.sem()}
        rows.append(row | {"limit": limit, "kind": kind, "holds": volume.mean() <= limit + allowance})
    return pd.DataFrame(rows)


def against_splitting(quick: bool) -> pd.DataFrame:
    methods = {"default": cs.prediction_set, "half": tuned_on_half}
    rows = []
    for name in DISTRIBUTIONS[2:3] if quick else DISTRIBUTIONS:
        for n, repeats in ({40: 2} if quick else SPLITTING_REPEATS).items():
            distribution = getattr(cs.distributions, name)
            draws = cs.coverage_study(methods, distribution, n=n, repeats=repeats, test_size=10).draws
            both = draws.pivot(index="repeat", columns="method", values="symmetric_difference")
            gain = both["half"] - both["default"]
            is_goal = (name, n) in SPLITTING_GOALS
            allowance = 0 if is_goal else NOISE * gain.sem()
            rows.append(
                {
                    "distribution": name,
                    "n": n,
                    "repeats": len(both),
                    **both.mean(),
                    "gain_error": gain.sem(),
                    "kind": GOAL if is_goal else FIGURE,
                    "holds": gain.mean() > -allowance,
                }
            )
    return pd.DataFrame(rows)


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    return volumes(quick), against_splitting(quick)


if __name__ == "__main__":
    report(*run())
