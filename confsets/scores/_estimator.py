"""Cross-fitted probabilities from any scikit-learn classifier."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count, read_flag
from confsets.core.record import saved
from confsets.kernels.hashing import row_keys
from confsets.scores.bags import distinct_rows
from confsets.scores.classifier import Classifier
from confsets.scores.refitted import RefittedLearner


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
        `predict_proba`, the softmax of its `decision_function` is used, or else its prediction.
    folds : int, default 5
        The number of folds.
    standardise : bool, default True
        Standardise the columns on each fit's training rows, unless the model takes only non-negative
        features. This takes the place of the stream's `scale`, and needs no pilot.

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
        self, classifier: Classifier, classes: int, seed: int, X: Floats, y: Ints, shared: dict[int, Floats]
    ) -> Floats:
        """The bag's scores. The last row's fold does not learn from its label, so is kept in `shared`."""
        # A row seen before may fall in another fold, and sort elsewhere, under each label.
        shared = {} if np.equal(X[:-1], X[-1]).all(axis=1).any() else shared
        keys = row_keys(X, seed)
        first, which, copies = distinct_rows(keys, X, y)
        rows, labels = X[first] + 0.0, y[first]  # adding 0 turns -0.0 into 0.0
        home = (keys[first] % np.uint64(self.folds)).astype(np.int64)
        chances = np.zeros((len(first), classes))
        for fold in range(self.folds):
            # Copy j of a row is j folds on from its home.
            held = (copies - (fold - home) % self.folds + self.folds - 1) // self.folds
            inside, training = held > 0, np.repeat(np.arange(len(first)), copies - held)
            if not inside.any():
                continue
            fitted = shared.get(fold)
            if fitted is None:
                fitted = classifier.probabilities(rows[training], labels[training], rows[inside])
            if fold == home[which[-1]]:
                shared[fold] = fitted
            chances[inside] += fitted * held[inside, None]
        return (1 - chances / copies[:, None])[which]
