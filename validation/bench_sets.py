"""P-values and sets beside crepes, scipy, scikit-learn and KDEpy."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import contourpy
import numpy as np
import pandas as pd
import shapely
from crepes import ConformalClassifier
from KDEpy import FFTKDE
from scipy.ndimage import map_coordinates
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

import confsets as cs
from validation.claims import FIGURE, report
from validation.timing import SHAPES, sample, seconds, versus

MILLION_BANDWIDTH = 0.15


def from_scores(shape: str) -> dict[str, Any]:
    scores, new = np.split(sample(shape, 120_000, 1), [100_000])
    ours = seconds(lambda: cs.conformal_pvalues(scores, new, score="precomputed"), 0.3)
    theirs = seconds(lambda: ConformalClassifier().fit(scores[:, 0]).predict_p(new, smoothing=False))
    return versus("p-values from 1e5 scores, 2e4 new", shape, "crepes", ours, theirs, 100)


def exact_density(shape: str, d: int, target: float) -> dict[str, Any]:
    points = sample(shape, 20_000, d)
    data, new = np.split(points, 2)
    peer = gaussian_kde(data.T)
    ours = seconds(lambda: cs.conformal_pvalues(data, new, score=cs.scores.kde(peer.covariance)), 0.5)
    times = {"scipy": seconds(lambda: gaussian_kde(data.T)(points.T))}
    if d > 2:  # the same kernel, and its time is in proportion to the points asked about
        white = points @ np.linalg.cholesky(peer.inv_cov)
        tree = KernelDensity().fit(white[:10_000])
        times["scikit-learn"] = 20 * seconds(lambda: tree.score_samples(white[::20]))
    name = min(times, key=times.__getitem__)
    return versus(f"exact KDE p-values, d = {d}, n = new = 1e4", shape, name, ours, times[name], target)


def binned_level_set(data: np.ndarray) -> float:
    """Hyndman's region from KDEpy: the density on a grid, its 10% quantile over the rows, a contour."""
    grid, density = FFTKDE(bw=MILLION_BANDWIDTH).fit(data).evaluate(256)
    x, y, density = grid[::256, 0], grid[:256, 1], density.reshape(256, 256)
    level = np.quantile(map_coordinates(density, ((data - grid[0]) / (grid[257] - grid[0])).T, order=1), 0.1)
    rings, offsets = contourpy.contour_generator(x, y, density.T).filled(level, np.inf)
    return sum(shapely.Polygon(ring[: ends[1]]).area for ring, ends in zip(rings, offsets, strict=True))


def whole_set(data: np.ndarray, **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    s = cs.kde_prediction_set(data, **options)
    return s.summary, s.regions


def million_rows(shape: str) -> dict[str, Any]:
    data = sample(shape, 1_000_000, 2)
    ours = seconds(lambda: whole_set(data, bandwidth=MILLION_BANDWIDTH))
    theirs = seconds(lambda: binned_level_set(data))
    # New rows fall exactly on a lattice's points, so its outline is checked there against the exact sums.
    stated = 0.24 if shape == "rounded" else None
    return versus("set of 1e6 rows, d = 2", shape, "KDEpy", ours, theirs, 2, stated)


def growth() -> Iterator[dict[str, Any]]:
    """Ten times the rows, with every default: a set, and p-values for a tenth as many new points."""
    for shape in SHAPES:
        for d in (1, 2, 3):
            sizes = (20_000, 200_000) if d == 3 else (100_000, 1_000_000)
            samples = [(sample(shape, n, d), sample(shape, n // 10, d, seed=1)) for n in sizes]
            small, large = (seconds(lambda pair=pair: cs.conformal_pvalues(*pair), 0.3) for pair in samples)
            yield {"measure": f"time, d = {d}", "shape": shape, "value": large / small, "limit": 15}
    script = "import confsets as cs; from validation.timing import sample; "
    script += "cs.kde_prediction_set(sample('heavy-tailed', 10**6, 2)).regions; "
    # Not getrusage, whose peak is inherited from the parent.
    script += "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"
    peak = float(subprocess.check_output([sys.executable, "-c", script]))
    yield {"measure": "peak MB of a process, 1e6 rows", "shape": "heavy-tailed", "value": peak, "limit": 500}


def run() -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = []
    for d in (1, 2, 3, 10):  # compile before timing
        cs.conformal_pvalues(sample("heavy-tailed", 9000, d), np.zeros((1, d)))
    whole_set(sample("heavy-tailed", 9000, 2))
    for shape in SHAPES:
        rows += [
            from_scores(shape),
            exact_density(shape, 2, 30),
            exact_density(shape, 10, 5),
            million_rows(shape),
        ]
    limits = pd.DataFrame(growth())
    limits = limits.assign(kind=FIGURE, holds=limits.value <= limits.limit)
    return pd.DataFrame(rows).sort_values("job", kind="stable"), limits


if __name__ == "__main__":
    report(*run())
