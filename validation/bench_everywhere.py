"""Time and peak memory of every function, score and method, at three sizes and four widths.

Each call predicts 1,000 new rows, or for a set also measures it. Memory is what the call adds to the process.
The main jobs are also timed in a new process, with nothing compiled and then with the compiler's cache.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import confsets as cs
from validation.claims import report

WIDTHS = (1, 2, 5, 50)
LARGE, QUADRATIC = 500_000, 20_000
_CLASSES = 300


class Job(NamedTuple):
    call: Callable[[Any], object]
    # The largest size for each width: less where the cost is quadratic, and 0 where the width is not taken.
    rows: tuple[int, int, int, int] = (LARGE,) * 4


def a_set(score: Any = "kde", **options: Any) -> Callable[[Any], object]:
    def call(v: Any) -> object:
        s = cs.prediction_set(v.X, score=score, **options)
        return s.summary, s.pvalues(v.new)

    return call


def a_stream(score: Any) -> Callable[[Any], object]:
    return lambda v: cs.conjugate_predict_stream(v.X, v.labels, score=score).summary


def from_median(points: np.ndarray) -> np.ndarray:
    return np.abs(points - np.median(points, axis=0)).sum(axis=1)


def against_oracle(v: Any) -> object:
    oracle = cs.oracle_set(cs.distributions.gaussian(d=v.X.shape[1]))
    s = cs.prediction_set(v.X, score="mean")
    return cs.symmetric_difference(s, oracle), cs.coverage_check(s, v.new)


def from_class_means(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [np.abs(X - X[y == c].sum(axis=0) / max((y == c).sum(), 1)).sum(axis=1) for c in (0, 1)]
    )


def strangest_outside(vectors: np.ndarray, alpha: float) -> np.ndarray:
    return 2 * (vectors[:, 0] >= np.sort(vectors[:, 0])[-1 - int(alpha * len(vectors))])


def first_column(X: np.ndarray) -> np.ndarray:
    return 0.5 + np.arctan(np.asarray(X)[:, 0]) / np.pi


def late_labels(v: Any) -> object:
    asked = cs.conjugate_predict_stream(v.new, None, state=cs.learn(v.X, v.labels))
    return cs.evaluate(asked, np.resize(v.labels, len(v.new))).summary


def with_categories(v: Any) -> object:
    rows = pd.DataFrame(v.X).assign(kind=pd.Categorical(v.labels))
    return cs.conformal_pvalues(rows, rows[:1000])


def a_study(v: Any) -> object:
    n, d = v.X.shape
    return cs.coverage_study(
        {"mean": partial(cs.prediction_set, score="mean")},
        cs.distributions.gaussian(d=d),
        n=n,
        repeats=3,
        volumes=False,
    ).summary


LOW_WIDTH = (LARGE, LARGE, QUADRATIC, 5000)
JOBS = {
    "p-values, precomputed": Job(
        lambda v: cs.conformal_pvalues(v.y, v.y, score="precomputed"), (LARGE, 0, 0, 0)
    ),
    "set, kde": Job(a_set()),
    "set, kde, diagonal": Job(a_set(cs.scores.kde("diagonal")), LOW_WIDTH),
    "set, kde, split": Job(a_set(method="split")),
    "set, kde, outer": Job(a_set(method="outer"), LOW_WIDTH),
    "set, kde, inner": Job(a_set(method="inner"), LOW_WIDTH),
    "set, kde, plugin": Job(a_set(method="plugin"), LOW_WIDTH),
    "set, kde, tolerance": Job(a_set(confidence=0.9)),
    "set, epanechnikov": Job(a_set(cs.scores.kde(kernel="epanechnikov")), LOW_WIDTH),
    "set, tails": Job(a_set("tails"), (LARGE, 0, 0, 0)),
    "explain": Job(lambda v: cs.kde_prediction_set(v.X).explain(v.X[:10]), (LARGE, LARGE, LARGE, 5000)),
    "set, mean": Job(a_set("mean")),
    "set, knn": Job(a_set("knn"), (LARGE, LARGE, LARGE, 5000)),
    "set, mixture": Job(a_set("mixture")),
    "set, kmeans": Job(a_set("kmeans")),
    "set, pseudo_density": Job(a_set("pseudo_density")),
    "set, fitted": Job(a_set(cs.scores.fitted(lambda pilot: lambda points: np.abs(points).sum(axis=1)))),
    "set, detector": Job(a_set(IsolationForest(n_estimators=20)), (QUADRATIC,) * 4),
    "set, own function": Job(a_set(from_median), (50,) * 4),
    "oracle, difference, check": Job(against_oracle),
    "coverage_study": Job(a_study),
    "detect_anomalies": Job(lambda v: cs.detect_anomalies(v.X, v.new)),
    "p-values, categories": Job(with_categories, (QUADRATIC,) * 4),
    "set, by group": Job(lambda v: cs.kde_prediction_set(v.X, by=v.labels).contains(v.new, by=0)),
    "set, subjects": Job(
        lambda v: cs.kde_prediction_set(v.X, subjects=np.arange(len(v.X)) // 2).contains(v.new)
    ),
    "band, local": Job(lambda v: cs.prediction_band(v.X, v.y).predict(v.new), (LARGE, LARGE, 0, 0)),
    "band, marginal": Job(
        lambda v: cs.prediction_band(v.X, v.y, method="marginal").predict(v.new), (LARGE, LARGE, 0, 0)
    ),
    "regression set": Job(lambda v: cs.regression_set(v.X, v.y).predict(v.new)),
    "regression set, two responses": Job(
        lambda v: cs.regression_set(v.y, v.X).volume(v.y[:1000]), (0, LARGE, 0, 0)
    ),
    "intervals, lasso": Job(lambda v: cs.prediction_intervals(v.X, v.y, v.new).intervals),
    "intervals, regressor": Job(
        lambda v: cs.prediction_intervals(v.X, v.y, v.new, model=LinearRegression()).intervals
    ),
    "stream, auto": Job(a_stream("auto")),
    "stream, knn": Job(a_stream("knn"), (QUADRATIC,) * 4),
    "stream, forest": Job(a_stream("forest"), (1000,) * 4),
    "stream, ridge": Job(a_stream("ridge"), (2000,) * 4),
    "stream, estimator": Job(a_stream(cs.scores.estimator(GaussianNB())), (50,) * 4),
    "stream, own function": Job(a_stream(from_class_means), (50,) * 4),
    "stream, classical": Job(lambda v: cs.conformal_predict_stream(v.X, v.labels).summary, (QUADRATIC,) * 4),
    "stream, acceptance": Job(
        lambda v: cs.conformal_predict_stream(v.X, v.labels, acceptance=strangest_outside).summary,
        (1000,) * 4,
    ),
    "stream, adapting": Job(
        lambda v: cs.conjugate_predict_stream(v.X, v.labels, adapt=True).summary, (QUADRATIC,) * 4
    ),
    "classify, fitted": Job(lambda v: cs.classify(v.X, v.labels, v.new, fitted=first_column).steps),
    "learn, evaluate": Job(late_labels, (QUADRATIC,) * 4),
    "classify": Job(lambda v: cs.classify(v.X, v.labels, v.new).steps),
    "forecast_intervals": Job(lambda v: cs.forecast_intervals(v.y).intervals, (LARGE, 0, 0, 0)),
    "drift_check": Job(lambda v: cs.drift_check(v.X).steps, (QUADRATIC,) * 4),
}
# Their time grows with the levels or the classes, as well as with the rows.
CORNERS = {
    "set, 19 levels in 3 columns": Job(
        lambda v: cs.kde_prediction_set(v.X[:, :3], alpha=np.arange(1, 20) / 20).summary, (0, 0, LARGE, 0)
    ),
    f"stream, knn, {_CLASSES} classes": Job(
        lambda v: cs.conjugate_predict_stream(v.X, np.arange(len(v.X)) % _CLASSES, score="knn").summary,
        (0, 0, 5000, 0),
    ),
}
MAIN = ("set, kde", "regression set", "intervals, lasso", "classify", "stream, auto", "drift_check")


def variables(n: int, d: int) -> SimpleNamespace:
    """Skewed classes of unequal size: a shape that no other benchmark uses."""
    rng = np.random.default_rng([n, d])
    labels = (rng.random(n + 1000) < 0.3).astype(int)
    rows = rng.gamma(4, 0.5, size=(n + 1000, d))
    rows += 1.5 * labels[:, None] - 2
    return SimpleNamespace(
        X=rows[:n], new=rows[n:], labels=labels[:n], y=np.sin(rows[:n, 0]) + rng.normal(size=n)
    )


def measure(name: str, n: int, d: int) -> dict[str, Any]:
    """Run in a forked process, whose peak memory starts from its parent's present use."""
    v = variables(n, d)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    (JOBS | CORNERS)[name].call(v)
    seconds, added = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return {"job": name, "n": n, "d": d, "seconds": seconds, "MB": added / 1024}


def run(names: list[str] | None = None) -> pd.DataFrame:
    warnings.simplefilter("ignore", cs.ConfsetsWarning)
    rows, jobs = [], JOBS | CORNERS
    for name in names or jobs:
        for d, most in zip(WIDTHS, jobs[name].rows, strict=True):
            for n in {min(n, most) for n in ((50, 400, 6000) if d <= 2 else (50,))} - {0}:
                jobs[name].call(variables(n, min(d, 5)))  # loads the kernels and the libraries
            with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
                rows += [
                    pool.apply(measure, (name, n, d))
                    for n in sorted({min(n, most) for n in (50, 5000, LARGE)} - {0})
                ]
    table = pd.DataFrame(rows)
    # Linear memory: a fixed allowance, and room for thirty numbers a row and eight copies of the data.
    # A stream's answer has a column for each class, and so these count as the data's do.
    columns = table.d + _CLASSES * table.job.str.contains("classes")
    return table.assign(holds=250 + table.n * (30 + 8 * columns) * 8 / 2**20 >= table.MB)


def first_calls(name: str) -> dict[str, Any]:
    """Seconds for a process's first call on 1,000 rows in the plane, leaving out the imports above."""
    code = "import sys, validation.bench_everywhere as b; print(b.measure(sys.argv[1], 1000, 2)['seconds'])"
    with tempfile.TemporaryDirectory() as cache:
        command, environment = [sys.executable, "-c", code, name], os.environ | {"NUMBA_CACHE_DIR": cache}
        compiling, cached = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    return {"job": name, "compiling": compiling, "cached": cached}


if __name__ == "__main__":
    if not sys.argv[1:]:
        print(pd.DataFrame(map(first_calls, MAIN)).round(1).to_string(index=False), end="\n\n")
    report(run(sys.argv[1:]))
