"""The jobs that `bench_r` times: each as a Python call and as R code, on variables of the same names."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pandas as pd

import confsets as cs
from validation import bench_everywhere

R_DEFINITIONS = """
a_set <- function(score = "kde", ...) {
  s <- prediction_set(X, score, ...)
  list(s$summary, s$pvalues(new))
}
a_stream <- function(score) conjugate_predict_stream(X, labels, score = score)$summary
from_median <- function(points) {
  sorted <- matrix(points[order(col(points), points)], nrow(points))
  middle <- (nrow(points) + 1) / 2
  colSums(abs(t(points) - (sorted[floor(middle), ] + sorted[ceiling(middle), ]) / 2))
}
against_oracle <- function() {
  oracle <- oracle_set(distribution_gaussian(ncol(X)))
  s <- prediction_set(X, "mean")
  list(symmetric_difference(s, oracle), coverage_check(s, new))
}
from_class_means <- function(X, y) {
  sapply(1:2, function(c) colSums(abs(t(X) - colSums(X[y == c, , drop = FALSE]) / max(sum(y == c), 1))))
}
strangest_outside <- function(vectors, alpha) {
  2 * (vectors[, 1] >= sort.int(vectors[, 1])[nrow(vectors) - floor(alpha * nrow(vectors))])
}
late_labels <- function() {
  asked <- conjugate_predict_stream(new, NULL, state = learn(X, labels))
  evaluate(asked, rep_len(labels, nrow(new)))$summary
}
with_categories <- function(rows) conformal_pvalues(rows, head(rows, 1000))
a_study <- function() {
  methods <- list(mean = function(data) prediction_set(data, "mean"))
  coverage_study(methods, distribution_gaussian(ncol(X)), n = nrow(X), repeats = 3, volumes = FALSE)$summary
}
linear <- sklearn_model("LinearRegression")
naive_bayes <- score_estimator(sklearn_model("GaussianNB"))
"""
# The twin of each job in bench_everywhere.
R_TWINS = {
    "p-values, precomputed": "conformal_pvalues(y, y, score = 'precomputed')",
    "set, kde": "a_set()",
    "set, kde, diagonal": "a_set(score_kde('diagonal'))",
    "set, tails": "a_set('tails')",
    "explain": "kde_prediction_set(X)$explain(head(X, 10))",
    "p-values, categories": "with_categories(data.frame(X, kind = factor(labels)))",
    "set, by group": "kde_prediction_set(X, by = labels)$contains(new, by = rep(0, nrow(new)))",
    "set, subjects": "kde_prediction_set(X, subjects = (seq_len(nrow(X)) - 1) %/% 2)$contains(new)",
    "set, kde, split": "a_set(method = 'split')",
    "set, kde, outer": "a_set(method = 'outer')",
    "set, kde, inner": "a_set(method = 'inner')",
    "set, kde, plugin": "a_set(method = 'plugin')",
    "set, kde, tolerance": "a_set(confidence = 0.9)",
    "set, epanechnikov": "a_set(score_kde(kernel = 'epanechnikov'))",
    "set, mean": "a_set('mean')",
    "set, knn": "a_set('knn')",
    "set, mixture": "a_set('mixture')",
    "set, kmeans": "a_set('kmeans')",
    "set, pseudo_density": "a_set('pseudo_density')",
    "set, fitted": "a_set(score_fitted(function(pilot) function(points) rowSums(abs(points))))",
    "set, detector": "a_set(sklearn_model('IsolationForest', n_estimators = 20))",
    "set, own function": "a_set(from_median)",
    "oracle, difference, check": "against_oracle()",
    "coverage_study": "a_study()",
    "detect_anomalies": "detect_anomalies(X, new)",
    "band, local": "predict(prediction_band(X, y), new)",
    "band, marginal": "predict(prediction_band(X, y, method = 'marginal'), new)",
    "regression set": "predict(regression_set(X, y), new)",
    "regression set, two responses": "regression_set(y, X)$volume(head(y, 1000))",
    "intervals, lasso": "prediction_intervals(X, y, new)$intervals",
    "intervals, regressor": "prediction_intervals(X, y, new, model = linear)$intervals",
    "stream, auto": "a_stream('auto')",
    "stream, knn": "a_stream('knn')",
    "stream, forest": "a_stream('forest')",
    "stream, ridge": "a_stream('ridge')",
    "stream, estimator": "a_stream(naive_bayes)",
    "stream, own function": "a_stream(from_class_means)",
    "stream, classical": "conformal_predict_stream(X, labels)$summary",
    "stream, acceptance": "conformal_predict_stream(X, labels, acceptance = strangest_outside)$summary",
    "stream, adapting": "conjugate_predict_stream(X, labels, adapt = TRUE)$summary",
    "classify, fitted": "classify(X, labels, new, fitted = function(X) 0.5 + atan(X[, 1]) / pi)$steps",
    "learn, evaluate": "late_labels()",
    "classify": "classify(X, labels, new)$steps",
    "forecast_intervals": "forecast_intervals(y)$intervals",
    "drift_check": "drift_check(X)$steps",
}
# Jobs that carry the most for the work they do: an answer for every row, text, or a result made earlier.
CARRYING: dict[str, tuple[str, Callable[[Any], object]]] = {
    "every p-value, precomputed": (
        R_TWINS["p-values, precomputed"],
        bench_everywhere.JOBS["p-values, precomputed"].call,
    ),
    "every p-value": ("conformal_pvalues(X, X)", lambda v: cs.conformal_pvalues(v.X, v.X)),
    "regions": ("kde_prediction_set(X)$regions", lambda v: cs.kde_prediction_set(v.X).regions),
    "summary": ("prediction_set(X, 'mean')$summary", lambda v: cs.prediction_set(v.X, score="mean").summary),
    "contains": ("s$contains(X)", lambda v: v.s.contains(v.X)),
    "predict": ("predict(s, X)", lambda v: (v.s.pvalues(v.X), v.s.contains(v.X))),
    "one anomaly": ("detect_anomalies(X, first)", lambda v: cs.detect_anomalies(v.X, v.first)),
    "every band": ("predict(prediction_band(x, y), x)", lambda v: cs.prediction_band(v.x, v.y).predict(v.x)),
    "every interval": (
        "prediction_intervals(X, y, X)$intervals",
        lambda v: cs.prediction_intervals(v.X, v.y, v.X).intervals,
    ),
    "groups": (
        "prediction_set(X, 'mean', by = labels)$summary",
        lambda v: cs.prediction_set(v.X, score="mean", by=v.labels.to_numpy()).summary,
    ),
    "formula": (
        "prediction_set(~ x0 + I(2 * x1), X, 'mean')$pvalues(X)",
        lambda v: cs.prediction_set(v.X * [1, 2], score="mean").pvalues(v.X * [1, 2]),
    ),
    "learn": ("learn(X, labels)", lambda v: cs.learn(v.X, v.labels)),
    "learn, text labels": ("learn(X, words)", lambda v: cs.learn(v.X, v.words)),
    "conjugate steps": (
        "conjugate_predict_stream(X, labels)$steps",
        lambda v: cs.conjugate_predict_stream(v.X, v.labels).steps,
    ),
    "conformal steps": (
        "conformal_predict_stream(X, labels)$steps",
        lambda v: cs.conformal_predict_stream(v.X, v.labels).steps,
    ),
    "one more row": (
        "conjugate_predict_stream(first, labels[1], state = state)$state",
        lambda v: cs.conjugate_predict_stream(v.first, v.labels[:1], state=v.state).state,
    ),
    "classify one": ("classify(X, labels, first)$steps", lambda v: cs.classify(v.X, v.labels, v.first).steps),
    "drift steps": (R_TWINS["drift_check"], bench_everywhere.JOBS["drift_check"].call),
}
# These call an R function, whose own time is in theirs, so they are reported with no target.
WITH_R_FUNCTIONS = {name for name, code in R_TWINS.items() if re.search("function|from_|outside|study", code)}


def jobs() -> dict[str, tuple[str, Callable[[Any], object]]]:
    if unmatched := R_TWINS.keys() ^ bench_everywhere.JOBS.keys():
        raise LookupError(
            f"each job needs a Python call and an R twin, and these lack one: {sorted(unmatched)}"
        )
    return {name: (R_TWINS[name], job.call) for name, job in bench_everywhere.JOBS.items()} | CARRYING


def variables(n: int, d: int, named: bool, carrying: bool) -> SimpleNamespace:
    """bench_everywhere's numbers, in frames and factors as R's users hold them."""
    v, columns = bench_everywhere.variables(n, d), [f"x{at}" for at in range(d)]
    index = pd.Index([f"row {at}" for at in range(n)]) if named else None
    v.X, v.new = pd.DataFrame(v.X, index, columns), pd.DataFrame(v.new, columns=columns)
    v.y, v.labels = pd.Series(v.y, index), pd.Series(pd.Categorical.from_codes(v.labels, ["low", "high"]))
    if carrying:
        v.x, v.first, v.words = v.X["x0"], v.X[:1], v.labels.astype(str)
        v.s, v.state = cs.kde_prediction_set(v.X), cs.classify(v.X, v.labels, v.first, by_class=False).state
    return v
