"""After `python -m confsets.precompile`, a process's first call of a default compiles nothing.

It still has to import libraries and load the compiled kernels. The goal is a second more than a warm call.
The set-up is run afresh into an empty cache, or earlier work would have compiled what it leaves out.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from validation.claims import FIGURE, GOAL, report

CALLS = {
    "prediction_set": "s = cs.prediction_set(X); repr(s), s.pvalues(new)",
    "explain": "cs.prediction_set(X).explain(new[:1] + 5)",
    "detect_anomalies": "cs.detect_anomalies(X, new)",
    "conformal_pvalues": "cs.conformal_pvalues(X)",
    "prediction_intervals": "r = cs.prediction_intervals(X, y, new); repr(r), r.pvalues(new, y[:20])",
    "quantiles": "cs.prediction_intervals(X[:, :1], y).quantiles(new[:, :1], [0.1, 0.9])",
    "cdf": "cs.prediction_intervals(X[:, :1], y).cdf(new[:, :1], y[:20])",
    "regression_set": "cs.regression_set(X, y).predict(new)",
    "prediction_band": "cs.prediction_band(X[:, :1], y).predict(new[:, :1])",
    "classify": "repr(cs.classify(X, y > 3, new))",
    "select": "repr(cs.select(X, y > 3, new))",
    "conjugate_predict_stream": "repr(cs.conjugate_predict_stream(X, y > 3))",
    "forecast_intervals": "cs.forecast_intervals(y, horizon=12).ahead",
    "drift_check": "repr(cs.drift_check(X))",
}
# A table that is not split, and one that is.
SIZES = ((80, 2), (2000, 4))
# It imports no more than a user would, and prints the seconds of two calls.
_PROGRAM = """
import time, warnings
import numpy as np
import confsets as cs
warnings.simplefilter("ignore", cs.ConfsetsWarning)
rng = np.random.default_rng(1)
X, new = np.split(rng.lognormal(0, 0.5, ({n} + 20, {d})), [{n}])
y = rng.normal(2 * X[:, 0] + X[:, 1] ** 2)
for _ in range(2):
    start = time.perf_counter()
    {call}
    print(time.perf_counter() - start)
"""


def compiled_kernels(cache: str) -> set[str]:
    return {path.name for path in Path(cache).rglob("*.nbc")}


def first_call(name: str, n: int, d: int, cache: str) -> dict[str, object]:
    before = compiled_kernels(cache)
    command = [sys.executable, "-c", _PROGRAM.format(n=n, d=d, call=CALLS[name])]
    first, warm = map(
        float, subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}).split()
    )
    compiled = sorted({kernel.partition("-")[0] for kernel in compiled_kernels(cache) - before})
    row = {"call": name, "n": n, "d": d, "first_s": first, "warm_s": warm, "compiled": " ".join(compiled)}
    return row | {"kind": GOAL, "holds": first <= warm + 1}


def run() -> tuple[pd.DataFrame, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        set_up = [sys.executable, "-m", "confsets.precompile"]
        subprocess.run(set_up, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        seconds = time.perf_counter() - start
        calls = pd.DataFrame([first_call(name, n, d, cache) for name in CALLS for n, d in SIZES])
    compiling = int((calls["compiled"] != "").sum())
    return calls, pd.DataFrame(
        [{"set_up_s": seconds, "calls that compile": compiling, "kind": FIGURE, "holds": compiling == 0}]
    )


if __name__ == "__main__":
    report(*run())
