"""The data and the peers that the regression studies and benchmark share."""

import logging
from typing import Any

import numpy as np

BAND_KINDS = ("two branches", "heavy-tailed", "counts", "three covariates")


def branches(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lei and Wasserman's example: the middle, each branch's distance from it, and their deviation."""
    return (x - 1) ** 2 * (x + 1), 2 * np.sqrt(np.maximum(x + 0.5, 0)), np.sqrt(0.25 + np.abs(x))


def band_sample(kind: str, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    match kind:
        case "heavy-tailed":
            x = rng.lognormal(size=(n, 1))
            return x, 3 * x[:, 0] + np.sqrt(x[:, 0]) * rng.standard_t(2, n)
        case "counts":
            x = rng.integers(0, [8, 2], size=(n, 2)).astype(float)
            return x, rng.poisson(0.5 + x[:, 0] * (1 + x[:, 1])).astype(float)
        case "three covariates":
            x = rng.normal(size=(n, 3))
            noise = 0.3 * (1 + np.abs(x[:, 1])) * rng.normal(size=n)
            return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise
    x = rng.uniform(-1.5, 1.5, n)
    middle, gap, deviation = branches(x)
    return x[:, None], middle + gap * rng.choice([-1, 1], n) + deviation * rng.normal(size=n)


def linear_sample(kind: str, n: int, p: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Five columns matter, or all if "dense". Otherwise `kind` says what is awkward."""
    X = rng.normal(size=(n, p))
    if kind == "correlated":
        X = 0.6 * X + 0.8 * rng.normal(size=(n, 1))
    slopes = 2 / np.arange(1, p + 1) if kind == "dense" else 1.0 * (np.arange(p) < 5)
    y = X @ slopes + (rng.standard_t(3, n) if kind == "heavy-tailed" else rng.normal(size=n))
    return (X.round(), y.round()) if kind == "rounded" else (X, y)


def mapie_intervals(model: Any, X: Any, y: Any, new: Any, train: int, quantile: bool = False) -> np.ndarray:
    """MAPIE's 90% (lower, upper), trained on the first rows and conformalised on the rest."""
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    logging.disable(logging.INFO)  # it logs each crossing of its quantiles
    wrapper = (ConformalizedQuantileRegressor if quantile else SplitConformalRegressor)(model, prefit=False)
    wrapper.fit(X[:train], y[:train]).conformalize(X[train:], y[train:])
    return wrapper.predict_interval(new)[1][:, :, 0]


def crepes_normalised(model: Any, X: Any, y: Any, new: Any) -> Any:
    """Widths from the nearest neighbours' residuals in one half of the rows, ranked on the other."""
    from crepes import WrapRegressor
    from crepes.extras import DifficultyEstimator

    half, wrapper = len(X) // 2, WrapRegressor(model)
    difficulty = DifficultyEstimator().fit(X[:half], residuals=y[:half] - model.predict(X[:half]))
    wrapper.calibrate(X[half:], y[half:], de=difficulty)
    return wrapper.predict_int(new, confidence=0.9)
