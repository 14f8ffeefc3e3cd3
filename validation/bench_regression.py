"""Regression beside MAPIE and crepes. Each job fits on n rows and predicts n new ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from crepes import WrapRegressor
from crepes.extras import MondrianCategorizer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, LinearRegression

import confsets as cs
from validation.claims import report
from validation.regression_cases import band_sample, crepes_normalised, linear_sample, mapie_intervals
from validation.timing import SHAPES, sample, seconds, versus

BUDGET = 0.5
# By rows and columns. These jobs are mostly the splitting of the table and the checking of new rows.
STATED_LASSO = {(1000, 20): 1.0, (100_000, 20): 0.4, (1000, 300): 1.0}


def crepes_by_cell(x: Any, y: Any, new: Any) -> Any:
    """Boosted trees, with a width for each of six bins of the first covariate."""
    half, bins = len(x) // 2, MondrianCategorizer()
    model = WrapRegressor(HistGradientBoostingRegressor(random_state=0))
    model.fit(x[:half], y[:half])
    bins.fit(x[:half], f=lambda rows: rows[:, 0], no_bins=6)
    model.calibrate(x[half:], y[half:], mc=bins)
    return model.predict_int(new, confidence=0.9)


def bands(kind: str, n: int) -> list[dict]:
    rng = np.random.default_rng(n)
    (x, y), (new, _) = (band_sample(kind, n, rng) for _ in range(2))
    trees = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
    ours = seconds(lambda: cs.prediction_band(x, y).predict(new), BUDGET)
    peers = {
        "MAPIE quantile": seconds(lambda: mapie_intervals(trees, x, y, new, n // 2, quantile=True), BUDGET),
        "crepes Mondrian": seconds(lambda: crepes_by_cell(x, y, new), BUDGET),
    }
    return [versus(f"local band, n = {n}", kind, peer, ours, theirs, 2) for peer, theirs in peers.items()]


def _curved(shape: str, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight covariates, and two responses with curves, an interaction, and skewed noise that varies."""
    X, noise = sample(shape, n, 8), np.random.default_rng(n).gamma(3, size=(n, 2))
    middle = np.column_stack([3 * np.sin(X[:, 0]) + X[:, 1] * np.tanh(X[:, 2]), np.abs(X[:, 3]) + X[:, 0]])
    return X, middle + noise * (0.6 + 0.4 * np.sin(X[:, 4:6]))


def sets(shape: str, n: int) -> list[dict]:
    X, Y = _curved(shape, 2 * n)
    X, new, Y = X[:n], X[n:], Y[:n]
    trees = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
    one, two = (seconds(lambda y=y: cs.regression_set(X, y).predict(new), BUDGET) for y in (Y[:, 0], Y))
    peer = seconds(lambda: mapie_intervals(trees, X, Y[:, 0], new, n // 2, quantile=True), BUDGET)
    return [
        versus(f"regression set, n = {n}", shape, "MAPIE quantile", one, peer, 1),
        versus(
            f"two responses, n = {n}", shape, "one response", two, one, 1 / 4, 1 / 4.7 if n > 1000 else None
        ),
    ]


def around_a_fit(shape: str, n: int) -> dict:
    X, Y = _curved(shape, 3 * n)
    model, (X, new, y) = LinearRegression().fit(X[:n], Y[:n, 0]), (X[n:-n], X[-n:], Y[n:-n, 0])
    ours = seconds(lambda: cs.prediction_intervals(X, y, new, fitted=model).intervals, BUDGET)
    theirs = seconds(lambda: crepes_normalised(model, X, y, new), BUDGET)
    stated = 1.4 if n == 1000 else None
    return versus(f"around a fitted model, n = {n}", shape, "crepes normalised", ours, theirs, 2, stated)


def groups(count: int) -> dict:
    X, Y = _curved("clustered", 40 * count)
    y, by = Y[:, 0], np.arange(len(X)) % count
    ours = seconds(lambda: cs.regression_set(X, y, by=by).predict(X, by=by), BUDGET)
    loop = seconds(
        lambda: [cs.regression_set(X[k::count], y[k::count]).predict(X[k::count]) for k in range(count)]
    )
    return versus(f"{count:,} groups of 40 rows", "clustered", "a loop over the groups", ours, loop, 1 / 2)


def lasso(kind: str, n: int, p: int) -> dict:
    """One width for every row, as the peer gives."""
    X, y = linear_sample(kind, 2 * n, p, np.random.default_rng(n))
    X, y, new = X[:n], y[:n], X[n:]
    ours = seconds(
        lambda: cs.prediction_intervals(X, y, new, model="lasso", width="constant").intervals, BUDGET
    )
    theirs = seconds(lambda: mapie_intervals(LassoCV(), X, y, new, n // 2), BUDGET)
    return versus(
        f"lasso, n = {n}, p = {p}", kind, "MAPIE LassoCV", ours, theirs, 2, STATED_LASSO.get((n, p))
    )


def any_model(n: int) -> dict:
    X, y = linear_sample("dense", 2 * n, 20, np.random.default_rng(n))
    X, y, new = X[:n], y[:n], X[n:]
    model = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    pilot = cs.prediction_intervals(X, y, new, model=model, width="constant").pilot
    training, asked = (X[pilot], y[pilot]), np.vstack([np.delete(X, pilot, axis=0), new])
    ours = seconds(lambda: cs.prediction_intervals(X, y, new, model=model, width="constant").intervals, 2)
    bare = seconds(lambda: model.fit(*training).predict(asked), 2)
    return versus(f"boosted trees, n = {n}", "dense", "its bare fit and predictions", ours, bare, 1 / 1.2)


def questions(kind: str, n: int, method: str, m: int) -> dict:
    """No peer answers these, so the claim is a ceiling in microseconds for each new row."""
    rng = np.random.default_rng(n)
    (x, y), new = band_sample(kind, n, rng), band_sample(kind, m, rng)
    fit = seconds(lambda: cs.prediction_band(x, y, method=method).contains(x[:1], y[:1]), BUDGET)
    band = cs.prediction_band(x, y, method=method)
    band.predict(x[:1])
    predict, contains = (
        seconds(lambda: band.predict(new[0]), BUDGET),
        seconds(lambda: band.contains(*new), BUDGET),
    )
    ceiling = 3 if method == "local" else 10 if x.shape[1] == 1 else 200
    row = {"method": method, "shape": kind, "n": n, "new": m, "fit_s": fit}
    row |= {"predict_s": predict, "contains_s": contains, "ceiling_us": ceiling}
    return row | {"holds": 1e6 * max(predict, contains) / m <= ceiling}


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Whole jobs beside the peers, and questions to a fitted band."""
    sizes, kinds = ((1000,), slice(1)) if quick else ((1000, 100_000), slice(None))
    shapes = ("two branches", "heavy-tailed", "counts", "three covariates")[kinds]
    bands(shapes[0], 1000), lasso("dense", 100, 5)  # so that no timing includes compiling
    rows = [row for n in sizes for kind in shapes for row in bands(kind, n)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rows += [
            lasso(kind, n, 20) for n in sizes for kind in ("correlated", "heavy-tailed", "rounded")[kinds]
        ]
        rows += [] if quick else [lasso("correlated", 200, 2000), lasso("dense", 1000, 300)]
    rows += [row for n in sizes for shape in SHAPES[kinds] for row in sets(shape, n)]
    rows += [around_a_fit(shape, n) for n in sizes for shape in SHAPES[kinds]]
    rows += [groups(10 if quick else 1000)]
    rows += [any_model(n) for n in sizes]
    asked = [
        questions(kind, n, method, 100_000)
        for method in ("local", "marginal")
        for kind in ("two branches", "three covariates")[kinds]
        for n in sizes
        if (method, kind, n) != ("marginal", "three covariates", 100_000)
    ]
    return pd.DataFrame(rows), pd.DataFrame(asked)


if __name__ == "__main__":
    report(*run())
