"""What every benchmark shares: a warm timer, the data shapes, and a row that compares us with a peer."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from validation.claims import FIGURE

SHAPES = ("clustered", "heavy-tailed", "rounded")
# A ratio of two best times moves by about this share from run to run.
TIMING_NOISE = 0.05


def sample(shape: str, n: int, d: int, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if shape == "heavy-tailed":
        return rng.standard_t(3, size=(n, d))
    centres = np.random.default_rng(d).normal(scale=4, size=(4, d))
    rows = centres[rng.integers(4, size=n)] + rng.normal(size=(n, d))
    return rows.round(1) if shape == "rounded" else rows


def seconds(job: Callable[[], object], budget: float = 1.0) -> float:
    """The best time of as many runs as fit in the budget, and of two if the first may have compiled."""
    times: list[float] = []
    while sum(times) < (budget if len(times) > 1 else 15) or (len(times) < 3 and times[-1] < budget):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def versus(
    job: str, shape: str, peer: str, ours: float, theirs: float, target: float, kind: str = FIGURE
) -> dict[str, Any]:
    """One benchmark row. `target` is the least speed-up claimed, which a figure must meet within noise."""
    ratio = theirs / ours
    least = target * (1 - TIMING_NOISE) if kind == FIGURE else target
    row = {"job": job, "shape": shape, "peer": peer, "ours_s": ours, "peer_s": theirs}
    return row | {"speed_up": ratio, "target": target, "kind": kind, "holds": ratio >= least}
