"""A user's scikit-learn regressor, as a repeatable fit to the pilot."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.randomness import seeded_clone


def read_regressor(model: Any, seed: int) -> Any:
    """A private, seeded copy."""
    from sklearn.base import BaseEstimator, is_regressor

    if not (isinstance(model, BaseEstimator) and is_regressor(model)):
        raise ValueError(f"model must be 'lasso' or a scikit-learn regressor, such as Ridge(), not {model!r}")
    return seeded_clone(model, seed)


def picks_columns(model: Any) -> bool:
    """Whether it holds a ColumnTransformer, and so expects the frame as the user has it."""
    return any(hasattr(part, "transformers") for part in model.get_params().values())


def fit_and_predict(model: Any, X: Any, y: Floats, *asked: Any) -> list[Floats]:
    name = type(model).__name__
    try:
        model.fit(X, y)
        fits = [np.array(model.predict(rows), dtype=float).ravel() if len(rows) else y[:0] for rows in asked]
    except ValueError as error:
        raise ValueError(f"model: {name} failed, with {len(y)} pilot rows to learn from: {error}") from error
    if not all(np.isfinite(fit).all() for fit in fits):
        raise ValueError(f"model: {name} predicted a missing or infinite value")
    return fits
