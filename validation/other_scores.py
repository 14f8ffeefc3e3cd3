"""The mixture, k-means and pseudo-density scores keep their coverage after tuning, and count blobs.

Run with `python -m validation.other_scores`.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, coverage_holds, rank_allows, report

ALPHA = 0.1
_FRESH = 100


def curves(n: int, rng: np.random.Generator, points: int = 24) -> np.ndarray:
    """Two families of waves of random height, with noise that grows along the curve."""
    t = np.linspace(0, 1, points)
    waves = np.where(rng.random((n, 1)) < 0.3, 1 + 2 * np.cos(6 * t), np.sin(6 * t))
    return waves * rng.normal(1, 0.15, (n, 1)) + (0.02 + 0.1 * t) * rng.normal(size=(n, points))


def _draw(shape: str, n: int, rng: np.random.Generator) -> np.ndarray:
    if shape == "curves":
        return curves(n, rng)
    if shape == "heavy-tailed":
        return rng.standard_t(2, size=(n, 5))
    rows = cs.distributions.l_shape.rvs(n, random_state=rng)
    return rows.round() if shape == "rounded" else rows


def _cases() -> list[tuple[str, Any, str]]:
    shapes = ("l_shape", "heavy-tailed", "rounded")
    metrics = ("seuclidean", "mahalanobis", "correlation")
    return [(name, name, shape) for name in ("mixture", "kmeans") for shape in shapes] + [
        (f"pseudo_density, {metric}", cs.scores.pseudo_density(metric), "curves") for metric in metrics
    ]


def coverage(quick: bool = False) -> pd.DataFrame:
    """Mean coverage of fresh rows: at least 1 - alpha, and without ties no more than the rank allows."""
    rng, found = np.random.default_rng(0), []
    sizes = {20: 15} if quick else {20: 200, 100: 150, 3000: 25}
    for (name, score, shape), (n, repeats) in itertools.product(_cases(), sizes.items()):
        shares = []
        for _ in range(repeats):
            s = cs.prediction_set(_draw(shape, n, rng), score=score, alpha=ALPHA)
            shares.append(s.contains(_draw(shape, _FRESH, rng)).mean())
        claim = coverage_holds(shares, rank_allows(n - len(s.pilot)), tied=shape == "rounded")
        found.append({"score": name, "shape": shape, "n": n} | claim)
    return pd.DataFrame(found)


def blobs(k: int, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """Round blobs at least ten standard deviations apart, with each column then given a random unit."""
    centres = np.zeros((1, d))
    while len(centres) < k:
        centre = rng.uniform(-10, 10, d) * k ** (1 / d)
        if np.linalg.norm(centres - centre, axis=1).min() > 10:
            centres = np.vstack([centres, centre])
    return (centres[rng.integers(k, size=n)] + rng.normal(size=(n, d))) * 10 ** rng.uniform(-2, 2, d)


def cluster_counts(quick: bool = False) -> pd.DataFrame:
    """How often tuning by volume finds the number of blobs, of 40 or 150 rows each; the claim is 90%."""
    rng, found, repeats = np.random.default_rng(1), [], 10 if quick else 30
    dimensions, counts, sizes = ((2,), (3,), (150,)) if quick else ((1, 2, 5), (1, 2, 3, 5, 10), (40, 150))
    for score, d, k in itertools.product(("mixture", "kmeans"), dimensions, counts):
        samples = (blobs(k, size * k, d, rng) for size in sizes for _ in range(repeats))
        tunings = [cs.prediction_set(rows, score=score).tuning for rows in samples]
        right = np.mean([tuning[tuning["chosen"]].iloc[0, 0] == k for tuning in tunings])
        row = {"score": score, "d": d, "blobs": k, "share_found": right}
        found.append(row | {"kind": FIGURE, "holds": right >= 0.9})
    return pd.DataFrame(found)


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    return coverage(quick), cluster_counts(quick)


if __name__ == "__main__":
    report(*run())
