"""Default sets are small: in volume on `l_shape`, and in symmetric difference beside splitting the data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, GOAL, report

# The rule, the rows, the repeats, the most mean volume, and the kind of claim.
VOLUME_LIMITS = (
    ("kernels", 40, 600, 36.0, FIGURE),
    ("default", 40, 600, 36.0, GOAL),
    ("default", 200, 80, 26.8, FIGURE),
    ("default", 2000, 60, 24.9, FIGURE),
)
# A figure holds within this many standard errors.
NOISE = 2
# Splitting the data is known to win here, with heavy tails and many rows.
SPLITTING_GOALS = {("heavy_tailed", 2000)}
RULES = {"default": cs.kde_prediction_set, "kernels": partial(cs.kde_prediction_set, bandwidth="diagonal")}
# From this many rows in the plane, the default density is a fixed function of its pilot.
FIXED_FROM = 520
DISTRIBUTIONS = ("l_shape", "gaussian", "bimodal", "blobs", "ring", "banana", "heavy_tailed")


def tuned_on_half(data: np.ndarray) -> Any:
    """The slides' recipe: the smallest set's bandwidth from one half, the full conformal set of the other."""
    first, second = np.array_split(data, 2)
    bandwidth = cs.kde_prediction_set(first, bandwidth="volume", method="plugin").bandwidth
    return cs.kde_prediction_set(second, bandwidth=bandwidth)


def study(methods: dict, name: str, n: int, repeats: int, quick: bool) -> pd.DataFrame:
    distribution = getattr(cs.distributions, name)
    options = {"repeats": 2 if quick else repeats, "test_size": 10, "n_jobs": 1 if quick else -1}
    return cs.coverage_study(methods, distribution, n=n, **options).draws


def volumes(quick: bool) -> pd.DataFrame:
    rows = []
    for rule, n, repeats, limit, kind in VOLUME_LIMITS:
        volume = study({rule: RULES[rule]}, "l_shape", n, repeats, quick).volume
        claim = f"mean volume, {rule}, n = {n}"
        row = {"claim": claim, "value": volume.mean(), "error": volume.sem()}
        rows.append(row | {"limit": limit, "kind": kind})
    # The same rows but one, either side of each size at which some rule changes.
    for n in (301, FIXED_FROM):
        sides = {"before": lambda data: cs.kde_prediction_set(data[:-1]), "after": cs.kde_prediction_set}
        volume = study(sides, "l_shape", n, 60, quick).pivot(
            index="repeat", columns="method", values="volume"
        )
        jump = volume["after"] - volume["before"]
        claim = f"rise from n = {n - 1} to {n}"
        row = {"claim": claim, "value": jump.mean(), "error": jump.sem()}
        rows.append(row | {"limit": NOISE * jump.sem(), "kind": FIGURE})
    table = pd.DataFrame(rows)
    return table.assign(holds=table.value <= table.limit)


def against_splitting(quick: bool) -> pd.DataFrame:
    rows, methods = [], {"default": cs.kde_prediction_set, "half": tuned_on_half}
    for name in DISTRIBUTIONS[: 1 if quick else None]:
        for n, repeats in {40: 60, 200: 30, 2000: 60}.items():
            draws = study(methods, name, n, repeats, quick)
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
