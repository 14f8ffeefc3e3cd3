"""Centiles, CV+ and single rows, beside gamlss, crepes, MAPIE and the bare model."""

import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression

import confsets as cs
from validation import centiles
from validation.claims import FIGURE, report
from validation.regression_cases import linear_sample
from validation.timing import seconds, versus

BUDGET = 0.5


def beside_gamlss(name: str, stated: float | None = None) -> dict:
    rows = centiles.read_pairs(name)
    centiles.by_confsets(rows)  # so that nothing is compiled while it is timed
    ours = centiles.by_confsets(rows)[1]
    theirs = centiles.by_gamlss(rows)[1]
    return versus(f"centiles, {len(rows):,} rows", name, "gamlss", ours, theirs, 50, stated)


def beside_crepes(n: int) -> dict:
    """Five quantiles and the centile of each of n new rows. Both learn their widths from half the rows."""
    X, y = linear_sample("heavy-tailed", 3 * n, 8, np.random.default_rng(0))
    trained, known, new = (slice(start, start + n) for start in (0, n, 2 * n))
    model = LinearRegression().fit(X[trained], y[trained])

    def ours() -> None:
        result = cs.prediction_intervals(X[known], y[known], fitted=model)
        result.quantiles(X[new], centiles.QS)
        result.cdf(X[new], y[new])

    def theirs() -> None:
        first, second = np.array_split(np.arange(n, 2 * n), 2)
        difficulty = DifficultyEstimator().fit(X[first], residuals=y[first] - model.predict(X[first]))
        peer = WrapRegressor(model)
        peer.calibrate(X[second], y[second], de=difficulty, cps=True)
        peer.predict_cps(X[new], y=y[new], higher_percentiles=list(100 * centiles.QS))

    return versus(
        f"quantiles and cdf, n = {n:,}", "heavy-tailed", "crepes", seconds(ours, BUDGET), _once(theirs), 2
    )


def _once(job: Callable[[], object]) -> float:
    return timeit.timeit(job, number=1)


def cv_plus(n: int) -> list[dict]:
    X, y = linear_sample("heavy-tailed", 2 * n, 8, np.random.default_rng(0))
    X, new, y = X[:n], X[n:], y[:n]

    def ours() -> cs.PredictionIntervals:
        return cs.prediction_intervals(X, y, model=LinearRegression(), method="cv+")

    def theirs() -> CrossConformalRegressor:
        return CrossConformalRegressor(LinearRegression(), cv=10).fit_conformalize(X, y)

    result, peer = ours(), theirs()
    fits = seconds(ours, BUDGET), seconds(theirs, BUDGET)
    predictions = seconds(lambda: result.predict(new), BUDGET), _once(lambda: peer.predict_interval(new))
    return [
        versus(f"cv+, fit and predict, n = {n:,}", "heavy-tailed", "MAPIE", *np.add(fits, predictions), 1),
        versus(f"cv+, predict, n = {n:,}", "heavy-tailed", "MAPIE", *predictions, 5 if n >= 10_000 else 1),
    ]


def one_row(holder: str) -> dict:
    """The milliseconds that one new row takes beyond the bare model's prediction."""
    X, y = linear_sample("heavy-tailed", 3001, 8, np.random.default_rng(0))
    y = y * np.exp(X[:, 0] / 2)
    X = pd.DataFrame(X, columns=list("abcdefgh")) if holder == "frame" else X
    model = LinearRegression().fit(X[:1000], y[:1000])
    result = cs.prediction_intervals(X[1000:-1], y[1000:-1], fitted=model)
    new = X[-1:]
    added = seconds(lambda: result.predict(new), BUDGET) - seconds(lambda: model.predict(new), BUDGET)
    return {
        "job": "one new row",
        "shape": holder,
        "added_ms": 1000 * added,
        "kind": FIGURE,
        "holds": added <= 1e-3,
    }


def run() -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = [
        beside_gamlss("GAGurine", stated=8),  # an unsplit table refits for each new row
        beside_gamlss("abdom"),
        beside_gamlss("flchain"),
        beside_crepes(30_000),
        *cv_plus(200),
        *cv_plus(10_000),
    ]
    return pd.DataFrame(rows), pd.DataFrame(map(one_row, ("array", "frame")))


if __name__ == "__main__":
    report(*run())
