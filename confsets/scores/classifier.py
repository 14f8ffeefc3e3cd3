"""A scikit-learn classifier as a repeatable function from training rows to probabilities."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.randomness import seeded_clone
from confsets.core.warnings import warn
from confsets.kernels.standardise import standardised

# With this many rows in every class, and two for each feature, a failure is not for want of rows.
_AMPLE = 100


class Classifier:
    """A private, seeded copy of the model. Where rows are too few to fit it, the classes' shares stand in."""

    def __init__(self, model: Any, standardise: bool, d: int, classes: int, seed: int) -> None:
        from sklearn.utils import get_tags

        self._model, self._d, self._classes = seeded_clone(model, seed), d, classes
        self._ample = max(_AMPLE, 2 * d)
        self._takes_counts = get_tags(model).input_tags.positive_only
        self._standardise = standardise and not self._takes_counts
        for name in self._model.get_params():
            if name.rpartition("__")[2] == "decision_function_shape":
                self._model.set_params(**{name: "ovr"})

    def probabilities(self, X: Floats, y: Ints, new: Floats) -> Floats:
        """(len(new), classes), from a fit to X and y."""
        name = type(self._model).__name__
        if self._takes_counts and new.min() < 0:
            raise ValueError(f"X holds the value {new.min():g}, but {name} takes no negative features")
        counts = np.bincount(y, minlength=self._classes)
        shares = np.tile(counts / max(len(y), 1), (len(new), 1))
        if np.count_nonzero(counts) < 2:
            return shares
        scarce = counts[counts > 0].min() < self._ample
        try:
            fitted = self._fit(X, y, new, quiet=len(y) < self._ample)
        except (ValueError, IndexError) as error:
            if not scarce or self._failure_on_ample_rows:
                hint = "; its features were standardised" if self._standardise else ""
                raise ValueError(f"estimator: {name} failed on {len(y)} rows{hint}: {error}") from error
            if len(y) >= self._ample:
                warn(f"estimator: the classes' shares stand in wherever {name} cannot be fitted")
            return shares
        return np.where(np.isfinite(fitted).all(axis=1, keepdims=True), fitted, shares)

    def _fit(self, X: Floats, y: Ints, new: Floats, quiet: bool) -> Floats:
        from sklearn.base import clone

        if self._standardise:  # trees take only what single precision can hold
            X, new = standardised(X, X), standardised(new, X).clip(-1e30, 1e30)
        with warnings.catch_warnings(action="ignore" if quiet else None):
            model = clone(self._model).fit(X, y)
            table = np.zeros((len(new), self._classes))
            table[:, model.classes_] = _beliefs(model, new)
        return table

    @cached_property
    def _failure_on_ample_rows(self) -> bool:
        """Whether the model fails on plenty of made-up rows too, so that waiting for more cannot help."""
        y = np.arange(self._ample * self._classes) % self._classes
        X = np.random.default_rng(0).uniform(0, 5, size=(len(y), self._d))
        try:
            self._fit(X, y, X[:2].copy(), quiet=True)
        except (ValueError, IndexError):
            return True
        return False


def _beliefs(model: Any, new: Floats) -> Floats:
    from scipy.special import softmax

    if hasattr(model, "predict_proba"):
        return model.predict_proba(new)
    if hasattr(model, "decision_function"):
        margins = model.decision_function(new)
        return softmax(
            np.column_stack([np.zeros(len(new)), margins]) if margins.ndim == 1 else margins, axis=1
        )
    return model.predict(new)[:, None] == model.classes_
