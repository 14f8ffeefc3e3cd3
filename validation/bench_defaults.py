"""Sets with every default beside R's ks and hdrcde, and the time to a first set in a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd
from rpy2 import robjects

from validation.bench_sets import whole_set
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus

PEERS = {
    1: ("hdrcde", "function(x) hdrcde::hdr(x, prob = 90)", 5, 2),
    2: (
        "ks",
        "function(x) suppressWarnings(ks::contourSizes(ks::kde(matrix(x, ncol = 2)), cont = 90))",
        2,
        1,
    ),
}


def defaults() -> Iterator[dict[str, Any]]:
    for d, (name, source, target, likelihood_target) in PEERS.items():
        peer = robjects.r(source)
        for n in (100, 300, 1000, 10_000, 100_000):
            for shape in SHAPES:
                data = sample(shape, n, d)
                column_major = robjects.FloatVector(data.ravel("F"))
                ours = seconds(lambda data=data: whole_set(data), 0.4)
                theirs = seconds(lambda peer=peer, x=column_major: peer(x), 0.6)
                job = f"default set, d = {d}, n = {n}"
                yield versus(job, shape, name, ours, theirs, likelihood_target if n <= 300 else target)


def start_up() -> Iterator[dict[str, Any]]:
    def process(code: str, cached: bool = True) -> float:
        def run_once() -> None:
            with tempfile.TemporaryDirectory() as empty:
                environment = os.environ | ({} if cached else {"NUMBA_CACHE_DIR": empty})
                subprocess.run([sys.executable, "-c", code], check=True, env=environment)

        return seconds(run_once, 3)

    first_set = "import confsets as cs, numpy as np; "
    first_set += "repr(cs.kde_prediction_set(np.random.default_rng(0).normal(size=(100, 2))))"
    theirs = process("import statsmodels.api")
    yield versus(
        "new process, set of 100 rows", "normal", "import statsmodels.api", process(first_set), theirs, 1
    )
    compiling = process(first_set, cached=False)
    yield versus("the same, compiling", "normal", "import statsmodels.api", compiling, theirs, 0.1)


def run() -> pd.DataFrame:
    return pd.DataFrame([*defaults(), *start_up()])


if __name__ == "__main__":
    report(run())
