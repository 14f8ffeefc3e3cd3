"""Cross-fitted probabilities from any scikit-learn classifier."""

import re
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from confsets.conformal.units import standardised
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count, read_flag
from confsets.core.randomness import seeded_clone
from confsets.core.record import saved
from confsets.core.warnings import warn
from confsets.scores.labels.hashing import distinct_rows, row_keys
from confsets.scores.labels.learner import RefittedLearner


@saved("estimator")
@dataclass(frozen=True, eq=False)
class estimator:
    """One minus a label's probability under a scikit-learn classifier fitted on the other folds.

    A row's fold is a hash of the seed and its features, and the model sees its rows in the order of that
    hash, so the guarantee is exact for any model. Identical rows are dealt round the folds and share their
    mean probability. While the rows are too few for the model to fit, the classes' shares stand in.

    A step costs ``folds - 1`` fits for each class and one more, so prefer a model that fits in milliseconds.

    Parameters
    ----------
    model : scikit-learn classifier
        It is cloned and never changed; each `random_state` left at None is set from the stream's seed. It
        sees an array of floats, and the labels as 0, 1, ... in the order of `classes`. Without
        `predict_proba`, the softmax of its `decision_function` is used, or else its prediction. A
        `FrozenEstimator` is never refitted, and is the same as the stream's `fitted=`.
    folds : int, default 5
        The number of folds.
    standardise : bool, default True
        Standardise the columns on each fit's training rows, unless a part of the model is frozen or
        takes only non-negative features. This takes the place of the stream's `scale`.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> state = cs.learn(X, y, score=cs.scores.estimator(GaussianNB(), folds=3))
    >>> cs.conjugate_predict_stream([[5.0, 3.3, 1.5, 0.3]], None, state=state).sets()
          0      1      2
    0  True  False  False
    """

    model: Any
    folds: int = 5
    standardise: bool = True

    # The hash must see raw features: rescaled ones differ in their last bits with the order of the rows.
    needs_scaling: ClassVar[bool] = False
    is_random: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        from sklearn.base import BaseEstimator, clone, is_classifier

        if not (isinstance(self.model, BaseEstimator) and is_classifier(self.model)):
            raise ValueError(
                f"model must be a scikit-learn classifier, such as LogisticRegression(), not {self.model!r}"
            )
        object.__setattr__(self, "model", clone(self.model))
        object.__setattr__(self, "folds", read_count(self.folds, "folds", 2))
        object.__setattr__(self, "standardise", read_flag(self.standardise, "standardise"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, estimator) and (self is other or self._settings() == other._settings())

    def __hash__(self) -> int:
        return hash((type(self.model), self.folds))

    def _settings(self) -> tuple[Any, ...]:
        """Models are equal only to themselves, so compare how their parameters print, addresses aside."""
        printed = re.sub(r" at 0x\w+", "", repr(self.model.get_params()))
        return type(self.model), printed, self.folds, self.standardise

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> RefittedLearner:
        classifier = Classifier(self.model, self.standardise, X.shape[1], classes, seed)
        return RefittedLearner(partial(self._table, classifier, classes, seed), X, y, classes)

    def _table(
        self, classifier: "Classifier", classes: int, seed: int, X: Floats, y: Ints, shared: dict[int, Floats]
    ) -> Floats:
        """The bag's scores. The last row's fold does not learn from its label, so is kept in `shared`."""
        # A row seen before may fall in another fold, and sort elsewhere, under each label.
        shared = {} if np.equal(X[:-1], X[-1]).all(axis=1).any() else shared
        keys = row_keys(X, seed)
        first, which, copies = distinct_rows(keys, X, y)
        rows = X[first] + 0.0  # adding 0 turns -0.0 into 0.0
        labels = y[first]
        home = (keys[first] % np.uint64(self.folds)).astype(np.int64)
        chances = np.zeros((len(first), classes))
        for fold in range(self.folds):
            # Copy j of a row is j folds on from its home.
            copies_in_fold = (copies - (fold - home) % self.folds + self.folds - 1) // self.folds
            inside = copies_in_fold > 0
            training = np.repeat(np.arange(len(first)), copies - copies_in_fold)
            if not inside.any():
                continue
            fitted = shared.get(fold)
            if fitted is None:
                fitted = classifier.probabilities(rows[training], labels[training], rows[inside])
            if fold == home[which[-1]]:
                shared[fold] = fitted
            chances[inside] += fitted * copies_in_fold[inside, None]
        return (1 - chances / copies[:, None])[which]


# With this many rows in every class, and two for each feature, a failure is not for want of rows.
_AMPLE = 100


class Classifier:
    """A private, seeded copy of the model. Where rows are too few to fit it, the classes' shares stand in."""

    def __init__(self, model: Any, standardise: bool, d: int, classes: int, seed: int) -> None:
        from sklearn.utils import get_tags

        self._model = seeded_clone(model, seed)
        self._d = d
        self._classes = classes
        self._ample = max(_AMPLE, 2 * d)
        self._takes_counts = get_tags(model).input_tags.positive_only
        self._standardise = standardise and not _needs_raw_columns(model)
        self._curable: dict[bool, bool] = {}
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
            if not (scarce and self._more_rows_would_help(X)):
                hint = ", whose columns it got standardised (see standardise=)" if self._standardise else ""
                raise ValueError(f"estimator: {name} failed on {len(y)} rows{hint}: {error}") from error
            if len(y) >= self._ample:
                warn(f"estimator: the classes' shares stand in wherever {name} cannot be fitted")
            return shares
        return np.where(np.isfinite(fitted).all(axis=1, keepdims=True), fitted, shares)

    def _fit(self, X: Floats, y: Ints, new: Floats, quiet: bool) -> Floats:
        from sklearn.base import clone

        if self._standardise:  # trees take only what single precision can hold
            X, new = (standardised(rows, X, resistant=True).clip(-1e30, 1e30) for rows in (X, new))
        with warnings.catch_warnings(action="ignore" if quiet else None):
            model = clone(self._model).fit(X, y)
            table = np.zeros((len(new), self._classes))
            table[:, model.classes_] = _beliefs(model, new)
        return table

    def _more_rows_would_help(self, X: Floats) -> bool:
        """Whether the model can be fitted to plenty of made-up rows, with negative cells if X has any."""
        negative = bool(X.min() < 0)
        if negative not in self._curable:
            y = np.arange(self._ample * self._classes) % self._classes
            rows = np.random.default_rng(0).uniform(-5 * negative, 5, size=(len(y), self._d))
            try:
                self._fit(rows, y, rows[:2].copy(), quiet=True)
                self._curable[negative] = True
            except (ValueError, IndexError):
                self._curable[negative] = False
        return self._curable[negative]


def _needs_raw_columns(part: Any) -> bool:
    """Whether anything in a model, a search's candidates included, is already trained or takes counts."""
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import chi2
    from sklearn.frozen import FrozenEstimator
    from sklearn.utils import get_tags

    if isinstance(part, BaseEstimator):
        if isinstance(part, FrozenEstimator) or get_tags(part).input_tags.positive_only:
            return True
        part = part.get_params(deep=False)
    if isinstance(part, dict | list | tuple):
        return any(map(_needs_raw_columns, part.values() if isinstance(part, dict) else part))
    return part is chi2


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
