"""A call from R costs at most 1.3 times the same call from Python, plus 5 ms, under either host.

The two calls take turns inside one process, on the same rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import confsets as cs
from confsets.rbridge.rpy2_host import expose, r_source
from validation.claims import report
from validation.timing import sample

# Each job in R, and in Python on `v`, which holds the same variables.
JOBS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "precomputed p-values": (
        "conformal_pvalues(z, z, score = 'precomputed')",
        lambda v: cs.conformal_pvalues(v.z, v.z, score="precomputed"),
    ),
    "kde p-values": ("conformal_pvalues(X, X)", lambda v: cs.conformal_pvalues(v.X, v.X)),
    "kde set": ("kde_prediction_set(X)$regions", lambda v: cs.kde_prediction_set(v.X).regions),
    "mean set": ("prediction_set(X, 'mean')$summary", lambda v: cs.prediction_set(v.X, score="mean").summary),
    "contains": ("s$contains(X)", lambda v: v.s.contains(v.X)),
    "anomalies": ("detect_anomalies(X, X[1, ])", lambda v: cs.detect_anomalies(v.X, v.X[:1])),
    "band": ("predict(prediction_band(x, z), x)", lambda v: cs.prediction_band(v.x, v.z).predict(v.x)),
    "intervals": (
        "prediction_intervals(X, z, X)$intervals",
        lambda v: cs.prediction_intervals(v.X, v.z, v.X).intervals,
    ),
    "learn": ("learn(X, y)", lambda v: cs.learn(v.X, v.y)),
    "conjugate stream": (
        "conjugate_predict_stream(X, y)$steps",
        lambda v: cs.conjugate_predict_stream(v.X, v.y).steps,
    ),
    "conformal stream": (
        "conformal_predict_stream(X, y)$steps",
        lambda v: cs.conformal_predict_stream(v.X, v.y).steps,
    ),
    "one more row": (
        "conjugate_predict_stream(X[1, ], y[1], state = state)$state",
        lambda v: cs.conjugate_predict_stream(v.X[:1], v.y[:1], state=v.state).state,
    ),
    "classify": ("classify(X, y, X[1:50, ])$steps", lambda v: cs.classify(v.X, v.y, v.X[:50]).steps),
    "drift": ("drift_check(X)$steps", lambda v: cs.drift_check(v.X).steps),
}

# The seconds that some R code takes.
_TIMER = """local({
  scope <- new.env()
  function(code, path) {
    scope$path <- path
    code <- parse(text = code)
    start <- Sys.time()
    eval(code, scope)
    as.double(Sys.time() - start, "secs")
  }
})"""
_READ = """rows <- read.csv(path, stringsAsFactors = TRUE)
X <- rows[c("a", "b")]; x <- rows$a; y <- rows$y; z <- rows$z
s <- kde_prediction_set(X); state <- classify(X, y, X[1, ], by_class = FALSE)$state"""
_RETICULATE = """library(confsets)
given <- commandArgs(TRUE)
bench <- reticulate::import("validation.bench_r", convert = FALSE)
timer <- reticulate::r_to_py(eval(parse(text = reticulate::py_to_r(bench$`_TIMER`))), convert = TRUE)
invisible(bench$measure(timer, given[[1]], given[[2]] == "True")$to_pickle(file.path(given[[1]], "times")))
"""


class _Variables:
    def __init__(self, path: Path) -> None:
        rows = pd.read_csv(path, dtype={"y": "category"})
        self.X, self.x, self.y, self.z = rows[["a", "b"]], rows["a"], rows["y"], rows["z"]
        self.s = cs.kde_prediction_set(self.X)
        self.state = cs.classify(self.X, self.y, self.X[:1], by_class=False).state


def measure(r_seconds: Callable[[str, str], float], folder: str, quick: bool) -> pd.DataFrame:
    rows, path = [], Path(folder) / "rows.csv"
    for n in (100,) if quick else (100, 100_000):
        points, noise = sample("clustered", n, 2), np.random.default_rng(1).normal(size=n)
        z = points[:, 0] + noise
        labels = np.where(z > np.median(z), "high", "low")
        pd.DataFrame(points, columns=["a", "b"]).assign(y=labels, z=z).round(6).to_csv(path, index=False)
        variables = _Variables(path)
        r_seconds(_READ, str(path))
        for job, (code, call) in JOBS.items():
            python: list[float] = []
            r: list[float] = []
            # At 100 rows the first turn may compile; after that a long job is its own warm-up.
            while len(r) < (5 if n == 100 else 1) or sum(r) < (0 if quick else 0.7):
                start = time.perf_counter()
                call(variables)
                python.append(time.perf_counter() - start)
                r.append(r_seconds(code, ""))
            rows.append({"job": job, "n": n, "python_ms": 1e3 * min(python), "r_ms": 1e3 * min(r)})
    return pd.DataFrame(rows)


def run(quick: bool = False) -> pd.DataFrame:
    from rpy2 import robjects

    with tempfile.TemporaryDirectory() as folder:
        expose()
        timer = robjects.r(_TIMER)
        hosts = {"rpy2": measure(lambda code, path: timer(code, path)[0], folder, quick)}
        subprocess.run(["R", "CMD", "INSTALL", "-l", folder, r_source()], check=True, capture_output=True)
        (Path(folder) / "bench.R").write_text(_RETICULATE)
        root = str(Path(__file__).parents[1])
        variables = {"R_LIBS": folder, "RETICULATE_PYTHON": sys.executable, "PYTHONPATH": root}
        command = ["Rscript", f"{folder}/bench.R", folder, str(quick)]
        subprocess.run(command, env=os.environ | variables, check=True)
        hosts["reticulate"] = pd.read_pickle(Path(folder) / "times")
    table = pd.concat(hosts, names=["host", None]).reset_index("host").reset_index(drop=True)
    table["limit_ms"] = 1.3 * table["python_ms"] + 5
    return table.assign(holds=table["r_ms"] <= table["limit_ms"])


if __name__ == "__main__":
    report(run())
