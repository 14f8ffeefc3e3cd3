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
with_categories <- function() {
  conformal_pvalues(data.frame(X, kind = labels), data.frame(new, kind = labels[1]))
}
a_polygon_set <- function() {
  disc <- function(radius) sf::st_buffer(sf::st_point(c(0, 0)), radius, nQuadSegs = 16)
  s <- prediction_set(X[sqrt(rowSums(X^2)) > 0.5, ], bounds = sf::st_sfc(disc(30) / disc(0.4)))
  list(s$summary, s$pvalues(new))
}
a_periodic_set <- function() {
  s <- prediction_set(X %% 24, period = c(x0 = 24))
  list(s$summary, s$pvalues(new %% 24))
}
intervals <- function(...) prediction_intervals(X, y, new, ...)$intervals
last_value <- function(history, h) rep(history[length(history)], h)
a_study <- function() {
  methods <- list(mean = function(data) prediction_set(data, "mean"))
  coverage_study(methods, distribution_gaussian(ncol(X)), n = nrow(X), repeats = 3, volumes = FALSE)$summary
}
linear <- sklearn_model("LinearRegression")
naive_bayes <- score_estimator(sklearn_model("GaussianNB"))
"""
# The twin of each job in bench_everywhere.
R_TWINS = {
    "set": "a_set()",
    "set, 19 levels": "prediction_set(X, alpha = 1:19 / 20)$summary",
    "set, split": "a_set(method = 'split')",
    "set, tolerance": "a_set(confidence = 0.9)",
    "set, by group": "prediction_set(X, by = labels)$contains(new, by = rep(labels[1], nrow(new)))",
    "set, subjects": "prediction_set(X, subjects = (seq_len(nrow(X)) - 1) %/% 2)$contains(new)",
    "set, serial": "a_set(serial = TRUE)",
    "set, period": "a_periodic_set()",
    "set, polygon": "a_polygon_set()",
    "overlap": "overlap(prediction_set(X, by = labels))",
    "set, without rows": "without_rows(prediction_set(X, method = 'split'))$pvalues(new)",
    "explain": "prediction_set(X)$explain(head(X, 10) + 3)",
    "set, diagonal": "a_set(score_kde('diagonal'))",
    "set, outer": "a_set(method = 'outer')",
    "set, inner": "a_set(method = 'inner')",
    "set, plugin": "a_set(method = 'plugin')",
    "set, epanechnikov": "a_set(score_kde(kernel = 'epanechnikov'))",
    "set, tails": "a_set('tails')",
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
    "p-values, one table": "conformal_pvalues(X)",
    "p-values, precomputed": "conformal_pvalues(y, y + 1, score = 'precomputed')",
    "p-values, categories": "with_categories()",
    "intervals": "intervals()",
    "intervals, upper limit": "intervals(side = 'upper')",
    "intervals, tolerance": "intervals(confidence = 0.9)",
    "intervals, lasso": "intervals(model = 'lasso')",
    "intervals, regressor": "intervals(model = linear)",
    "intervals, cv+": "intervals(model = linear, method = 'cv+')",
    "intervals, fitted": "intervals(fitted = function(X) X[, 1])",
    "intervals, without rows": "predict(without_rows(prediction_intervals(X, y, pilot_share = 0.5)), new)",
    "quantiles": "prediction_intervals(X, y)$quantiles(new, c(0.03, 0.1, 0.5, 0.9, 0.97))",
    "cdf": "prediction_intervals(X, y)$cdf(new, y_new)",
    "regression set": "predict(regression_set(X, y), new)",
    "regression set, two responses": "regression_set(y, X)$volume(y_new)",
    "band, local": "predict(prediction_band(X, y), new)",
    "band, marginal": "predict(prediction_band(X, y, method = 'marginal'), new)",
    "classify": "classify(X, labels, new)$steps",
    "classify, fitted": "classify(X, labels, new, fitted = function(X) 0.5 + atan(X[, 1]) / pi)$steps",
    "select": "conformal_select(X, labels, new)$frame",
    "learn, evaluate": "late_labels()",
    "stream, auto": "a_stream('auto')",
    "stream, knn": "a_stream('knn')",
    "stream, knn, 300 classes": "conjugate_predict_stream(X, seq_along(y) %% 300, score = 'knn')$summary",
    "stream, forest": "a_stream('forest')",
    "stream, ridge": "a_stream('ridge')",
    "stream, estimator": "a_stream(naive_bayes)",
    "stream, own function": "a_stream(from_class_means)",
    "stream, classical": "conformal_predict_stream(X, labels)$summary",
    "stream, acceptance": "conformal_predict_stream(X, labels, acceptance = strangest_outside)$summary",
    "stream, adapting": "conjugate_predict_stream(X, labels, adapt = TRUE)$summary",
    "forecasts": "forecast_intervals(y)$intervals",
    "forecasts, 12 steps": "forecast_intervals(y, horizon = 12)$ahead",
    "forecasts, many series": "forecast_intervals(y, horizon = 12, by = (seq_along(y) - 1) %/% 100)$ahead",
    "forecasts, own function": "forecast_intervals(y, last_value, horizon = 12)$ahead",
    "drift_check": "drift_check(X)$steps",
}
# Jobs that carry the most for the work they do: an answer for every row, text, or a result made earlier.
CARRYING: dict[str, tuple[str, Callable[[Any], object]]] = {
    "every p-value": ("conformal_pvalues(X)", lambda v: cs.conformal_pvalues(v.X)),
    "regions": ("prediction_set(X)$regions", lambda v: cs.prediction_set(v.X).regions),
    "summary": ("prediction_set(X, 'mean')$summary", lambda v: cs.prediction_set(v.X, score="mean").summary),
    "contains": ("s$contains(X)", lambda v: v.s.contains(v.X)),
    "predict": ("predict(s, X)", lambda v: (v.s.pvalues(v.X), v.s.contains(v.X))),
    "one anomaly": ("detect_anomalies(X, first)", lambda v: cs.detect_anomalies(v.X, v.first)),
    "every band": ("predict(prediction_band(x, y), x)", lambda v: cs.prediction_band(v.x, v.y).predict(v.x)),
    "every interval": ("predict(centiles, X)", lambda v: v.centiles.predict(v.X)),
    "groups": (
        "prediction_set(X, 'mean', by = labels)$summary",
        lambda v: cs.prediction_set(v.X, score="mean", by=v.labels.to_numpy()).summary,
    ),
    "formula": (
        "prediction_set(~ x0 + I(2 * x1), X, 'mean')$pvalues(X)",
        lambda v: cs.prediction_set(v.X * [1, 2], score="mean").pvalues(v.X * [1, 2]),
    ),
    "learn, text labels": ("learn(X, words)", lambda v: cs.learn(v.X, v.words)),
    "every centile": (
        "centiles$quantiles(X, c(0.1, 0.5, 0.9))",
        lambda v: v.centiles.quantiles(v.X, [0.1, 0.5, 0.9]),
    ),
    "every selection": (
        "predict(selector, X)$frame",
        lambda v: v.selector.predict(v.X).frame,
    ),
    "every label": (
        "conjugate_predict_stream(X, NULL, state = state)$steps",
        lambda v: cs.conjugate_predict_stream(v.X, None, state=v.state).steps,
    ),
    "one more row": (
        "conjugate_predict_stream(first, labels[1], state = state)$state",
        lambda v: cs.conjugate_predict_stream(v.first, v.labels[:1], state=v.state).state,
    ),
}
# These call an R function, whose own time is in theirs, so they are reported with no target.
WITH_R_FUNCTIONS = {
    name for name, code in R_TWINS.items() if re.search("function|from_|outside|study|last_value", code)
}


def jobs() -> dict[str, tuple[str, Callable[[Any], object]]]:
    if unmatched := R_TWINS.keys() ^ bench_everywhere.JOBS.keys():
        raise LookupError(
            f"each job needs a Python call and an R twin, and these lack one: {sorted(unmatched)}"
        )
    return {name: (R_TWINS[name], job.call) for name, job in bench_everywhere.JOBS.items()} | CARRYING


def variables(n: int, d: int, named: bool, carrying: bool) -> SimpleNamespace:
    """bench_everywhere's numbers, in frames and factors as R's users hold them."""
    v = bench_everywhere.variables(n, d)
    columns = [f"x{at}" for at in range(d)]
    index = pd.Index([f"row {at}" for at in range(n)]) if named else None
    v.X = pd.DataFrame(v.X, index, columns)
    v.new = pd.DataFrame(v.new, columns=columns)
    v.first_column = columns[0]
    v.y = pd.Series(v.y, index)
    v.y_new = pd.Series(v.y_new)
    v.labels = pd.Series(pd.Categorical.from_codes(v.labels, ["low", "high"]), index)
    if carrying:
        v.x = v.X["x0"]
        v.first = v.X[:1]
        v.words = v.labels.astype(str)
        v.s = cs.prediction_set(v.X)
        v.centiles = cs.prediction_intervals(v.X, v.y)
        v.selector = cs.select(v.X, v.labels)
        v.state = cs.classify(v.X, v.labels, v.first, by_class=False).state
    return v
