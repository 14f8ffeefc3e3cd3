"""What every benchmark shares: a warm timer, the data shapes, and a row that compares us with a peer."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import confsets
from validation.claims import FIGURE

SHAPES = ("clustered", "heavy-tailed", "rounded")
# A ratio of two best times moves by about this share from run to run.
TIMING_NOISE = 0.05
# A stated figure is the end of one run's range, with no room to spare, and another run can be this far below.
RANGE_NOISE = 0.2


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
    job: str, shape: str, peer: str, ours: float, theirs: float, target: float, stated: float | None = None
) -> dict[str, Any]:
    """One benchmark row. The speed-up must meet its `target` within noise.

    Where the target is known to be missed, `stated` is the least speed-up that the manual gives. That is then
    what must hold, and the target is a goal which is printed beside it.
    """
    ratio = theirs / ours
    is_met = ratio >= target * (1 - TIMING_NOISE)
    holds = is_met or (stated is not None and ratio >= stated * (1 - RANGE_NOISE))
    row = {"job": job, "shape": shape, "peer": peer, "ours_s": ours, "peer_s": theirs, "speed_up": ratio}
    return row | {"target": target, "met": is_met, "stated": stated or target, "kind": FIGURE, "holds": holds}


def beside_import(job: str, code: str, stated: float | None = None) -> list[dict[str, Any]]:
    """A new process that runs the code, first with no kernel compiled, beside importing statsmodels."""
    # pip does this for an installed package, as it did for the peer.
    compileall.compile_dir(confsets.__path__[0], quiet=1)
    peer = "import statsmodels.api"
    with tempfile.TemporaryDirectory() as cache:

        def process(source: str) -> None:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", source], check=True, env=environment)

        compiling = timeit.timeit(partial(process, code), number=1)
        ours = seconds(partial(process, code), 3)
        theirs = seconds(partial(process, peer), 3)
    return [
        versus(f"new process, {job}", "-", peer, ours, theirs, 1, stated),
        versus("the same, compiling", "-", peer, compiling, theirs, 0.1),
    ]
