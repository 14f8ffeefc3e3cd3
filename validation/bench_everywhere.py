"""Time and peak memory of every function, score and option, on small tables and large.

Each call also answers for 1,000 new rows, and a set is measured. Memory is what the call adds to the process.
Name jobs to time only those.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import confsets as cs
from validation.claims import FIGURE, report

NEW_ROWS = 1000
CLASSES = 300
HORIZON = 12
SERIES_LENGTH = 100
CENTILES = (0.03, 0.1, 0.5, 0.9, 0.97)

# A size is a count of rows and one of columns. Tables of up to 200 rows are not split, unless they are wide.
Sizes = tuple[tuple[int, int], ...]
EVERY_SIZE = ((50, 1), (200, 5), (100, 50), (5000, 5), (5000, 50), (500_000, 2), (100_000, 50))
FEW_SIZES = ((100, 2), (5000, 5), (200_000, 2))
WIDE_TOO = (*FEW_SIZES, (2000, 50))
ONE_COLUMN = ((100, 1), (5000, 1), (500_000, 1))
TWO_COLUMNS = ((100, 2), (5000, 2), (200_000, 2))
# For what costs time quadratic in the rows, and for what refits a model or calls a function for each row.
QUADRATIC = ((100, 2), (2000, 50), (20_000, 2))
ROW_BY_ROW = ((50, 2), (1000, 5))
TINY = ((50, 2),)


class Job(NamedTuple):
    call: Callable[[Any], object]
    sizes: Sizes = FEW_SIZES
    # The columns that the answer has for each row, if they are many.
    answer_columns: int = 0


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


def chance_from_first_column(X: np.ndarray) -> np.ndarray:
    return 0.5 + np.arctan(np.asarray(X)[:, 0]) / np.pi


def late_labels(v: Any) -> object:
    asked = cs.conjugate_predict_stream(v.new, None, state=cs.learn(v.X, v.labels))
    return cs.evaluate(asked, np.resize(v.labels, len(v.new))).summary


def with_categories(v: Any) -> object:
    rows = pd.DataFrame(v.X).assign(kind=pd.Categorical(v.labels))
    new = pd.DataFrame(v.new).assign(kind=rows["kind"].iloc[0])
    return cs.conformal_pvalues(rows, new.astype({"kind": rows["kind"].dtype}))


def a_study(v: Any) -> object:
    n, d = v.X.shape
    return cs.coverage_study(
        {"mean": partial(cs.prediction_set, score="mean")},
        cs.distributions.gaussian(d=d),
        n=n,
        repeats=3,
        volumes=False,
    ).summary


def a_polygon_set(v: Any) -> object:
    """Within a disc that has a hole, and that holds the rows that are given."""
    radius = np.linalg.norm(v.X, axis=1)
    ring = shapely.Point(0, 0).buffer(30) - shapely.Point(0, 0).buffer(0.4)
    s = cs.prediction_set(v.X[radius > 0.5], bounds=ring)
    return s.summary, s.pvalues(v.new)


def a_periodic_set(v: Any) -> object:
    s = cs.prediction_set(v.X % 24, period={v.first_column: 24})
    return s.summary, s.pvalues(v.new % 24)


def intervals(**options: Any) -> Callable[[Any], object]:
    return lambda v: cs.prediction_intervals(v.X, v.y, v.new, **options).intervals


def first_covariate(X: Any) -> np.ndarray:
    return np.asarray(X)[:, 0]


def many_series(v: Any) -> object:
    return cs.forecast_intervals(v.y, horizon=HORIZON, by=np.arange(len(v.y)) // SERIES_LENGTH).ahead


def last_value(history: Any, horizon: int) -> np.ndarray:
    return np.full(horizon, np.asarray(history)[-1])


SETS = {
    "set": Job(a_set(), (*EVERY_SIZE, (200, 2))),
    "set, 19 levels": Job(
        lambda v: cs.prediction_set(v.X, alpha=np.arange(1, 20) / 20).summary, ((200, 3), (5000, 3))
    ),
    "set, split": Job(a_set(method="split")),
    "set, tolerance": Job(a_set(confidence=0.9)),
    "set, by group": Job(
        lambda v: cs.prediction_set(v.X, by=v.labels).contains(v.new, by=np.asarray(v.labels)[0])
    ),
    "set, subjects": Job(lambda v: cs.prediction_set(v.X, subjects=np.arange(len(v.X)) // 2).contains(v.new)),
    "set, serial": Job(a_set(serial=True)),
    "set, period": Job(a_periodic_set, TWO_COLUMNS),
    "set, polygon": Job(a_polygon_set, TWO_COLUMNS),
    "overlap": Job(lambda v: cs.overlap(cs.prediction_set(v.X, by=v.labels))),
    "set, without rows": Job(
        lambda v: cs.without_rows(cs.prediction_set(v.X, method="split")).pvalues(v.new)
    ),
    "explain": Job(lambda v: cs.prediction_set(v.X).explain(v.X[:10] + 3), (*WIDE_TOO, (100, 36))),
    "set, diagonal": Job(a_set(cs.scores.kde("diagonal")), WIDE_TOO),
    "set, outer": Job(a_set(method="outer")),
    "set, inner": Job(a_set(method="inner")),
    "set, plugin": Job(a_set(method="plugin")),
    "set, epanechnikov": Job(a_set(cs.scores.kde(kernel="epanechnikov"))),
    "set, tails": Job(a_set("tails"), ONE_COLUMN),
    "set, mean": Job(a_set("mean"), WIDE_TOO),
    "set, knn": Job(a_set("knn"), WIDE_TOO),
    "set, mixture": Job(a_set("mixture"), WIDE_TOO),
    "set, kmeans": Job(a_set("kmeans"), WIDE_TOO),
    "set, pseudo_density": Job(a_set("pseudo_density"), WIDE_TOO),
    "set, fitted": Job(a_set(cs.scores.fitted(lambda pilot: lambda points: np.abs(points).sum(axis=1)))),
    "set, detector": Job(a_set(IsolationForest(n_estimators=20))),
    "set, own function": Job(a_set(from_median), TINY),
    "oracle, difference, check": Job(against_oracle),
    "coverage_study": Job(a_study),
}
ANOMALIES = {
    "detect_anomalies": Job(lambda v: cs.detect_anomalies(v.X, v.new), EVERY_SIZE),
    "p-values, one table": Job(lambda v: cs.conformal_pvalues(v.X), WIDE_TOO),
    "p-values, precomputed": Job(
        lambda v: cs.conformal_pvalues(v.y, v.y + 1, score="precomputed"), ONE_COLUMN
    ),
    "p-values, categories": Job(with_categories, QUADRATIC),
}
REGRESSION = {
    "intervals": Job(intervals(), (*EVERY_SIZE, (400, 2))),
    "intervals, upper limit": Job(intervals(side="upper")),
    "intervals, tolerance": Job(intervals(confidence=0.9)),
    "intervals, lasso": Job(intervals(model="lasso"), WIDE_TOO),
    "intervals, regressor": Job(intervals(model=LinearRegression())),
    "intervals, cv+": Job(intervals(model=LinearRegression(), method="cv+")),
    "intervals, fitted": Job(intervals(fitted=first_covariate)),
    "intervals, without rows": Job(
        lambda v: cs.without_rows(cs.prediction_intervals(v.X, v.y, pilot_share=0.5)).predict(v.new)
    ),
    "quantiles": Job(
        lambda v: cs.prediction_intervals(v.X, v.y).quantiles(v.new, CENTILES), (*ONE_COLUMN, (400, 1))
    ),
    "cdf": Job(lambda v: cs.prediction_intervals(v.X, v.y).cdf(v.new, v.y_new), (*ONE_COLUMN, (400, 1))),
    "regression set": Job(lambda v: cs.regression_set(v.X, v.y).predict(v.new), EVERY_SIZE),
    "regression set, two responses": Job(lambda v: cs.regression_set(v.y, v.X).volume(v.y_new), TWO_COLUMNS),
    "band, local": Job(lambda v: cs.prediction_band(v.X, v.y).predict(v.new), TWO_COLUMNS),
    "band, marginal": Job(
        lambda v: cs.prediction_band(v.X, v.y, method="marginal").predict(v.new), TWO_COLUMNS
    ),
}
LABELS = {
    "classify": Job(lambda v: cs.classify(v.X, v.labels, v.new).steps, EVERY_SIZE),
    "classify, fitted": Job(
        lambda v: cs.classify(v.X, v.labels, v.new, fitted=chance_from_first_column).steps
    ),
    "select": Job(lambda v: cs.select(v.X, v.labels, v.new).frame, WIDE_TOO),
    "learn, evaluate": Job(late_labels, QUADRATIC),
    "stream, auto": Job(a_stream("auto"), WIDE_TOO),
    "stream, knn": Job(a_stream("knn"), QUADRATIC),
    f"stream, knn, {CLASSES} classes": Job(
        lambda v: cs.conjugate_predict_stream(v.X, np.arange(len(v.X)) % CLASSES, score="knn").summary,
        ((5000, 5),),
        answer_columns=CLASSES,
    ),
    "stream, forest": Job(a_stream("forest"), ROW_BY_ROW),
    "stream, ridge": Job(a_stream("ridge"), ROW_BY_ROW),
    "stream, estimator": Job(a_stream(cs.scores.estimator(GaussianNB())), TINY),
    "stream, own function": Job(a_stream(from_class_means), TINY),
    "stream, classical": Job(lambda v: cs.conformal_predict_stream(v.X, v.labels).summary, ROW_BY_ROW),
    "stream, acceptance": Job(
        lambda v: cs.conformal_predict_stream(v.X, v.labels, acceptance=strangest_outside).summary, ROW_BY_ROW
    ),
    "stream, adapting": Job(
        lambda v: cs.conjugate_predict_stream(v.X, v.labels, adapt=True).summary, QUADRATIC
    ),
}
SERIES = {
    "forecasts": Job(lambda v: cs.forecast_intervals(v.y).intervals, ONE_COLUMN),
    "forecasts, 12 steps": Job(
        lambda v: cs.forecast_intervals(v.y, horizon=HORIZON).ahead,
        ((100, 1), (100_000, 1)),
        answer_columns=HORIZON,
    ),
    "forecasts, many series": Job(many_series, ((500, 1), (100_000, 1)), answer_columns=HORIZON),
    "forecasts, own function": Job(
        lambda v: cs.forecast_intervals(v.y, last_value, horizon=HORIZON).ahead, ((100, 1), (2000, 1))
    ),
    "drift_check": Job(lambda v: cs.drift_check(v.X).steps, QUADRATIC),
}
JOBS = SETS | ANOMALIES | REGRESSION | LABELS | SERIES


def variables(n: int, d: int, n_new: int = NEW_ROWS) -> SimpleNamespace:
    """Skewed classes of unequal size: a shape that no other benchmark uses."""
    rng = np.random.default_rng([n, d])
    labels = (rng.random(n + n_new) < 0.3).astype(int)
    rows = rng.gamma(4, 0.5, size=(n + n_new, d))
    rows += 1.5 * labels[:, None] - 2
    y = np.sin(rows[:, 0]) + rng.normal(size=n + n_new)
    return SimpleNamespace(X=rows[:n], new=rows[n:], labels=labels[:n], y=y[:n], y_new=y[n:], first_column=0)


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(name: str, n: int, d: int) -> dict[str, Any]:
    """Run in a forked process, whose peak memory starts from its parent's present use."""
    job = JOBS[name]
    v = variables(n, d)
    before = peak_mb()
    start = time.perf_counter()
    job.call(v)
    seconds = time.perf_counter() - start
    added = peak_mb() - before
    # Linear memory: a fixed allowance, and room for thirty numbers a row and eight copies of the data and
    # answer.
    allowed = 250 + n * (30 + 8 * (d + job.answer_columns)) * 8 / 2**20
    row = {"job": name, "n": n, "d": d, "seconds": seconds, "MB": added, "MB allowed": allowed}
    return row | {"kind": FIGURE, "holds": added <= allowed}


def run(names: list[str]) -> pd.DataFrame:
    warnings.simplefilter("ignore", cs.ConfsetsWarning)
    rows = []
    for name in names:
        job = JOBS[name]
        # Smaller calls of the same kinds load the kernels and the libraries.
        for n, d in {(min(n, 6000), min(d, 5)) for n, d in job.sizes}:
            job.call(variables(n, d, n_new=50))
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            rows += [pool.apply(measure, (name, n, d)) for n, d in sorted(job.sizes)]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    report(run(sys.argv[1:] or list(JOBS)))
