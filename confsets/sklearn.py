"""confsets as scikit-learn estimators, for pipelines and searches. They hold no statistics of their own."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from confsets.conformal.keys import cells_of
from confsets.conformal.split import shuffle
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import read_labels
from confsets.core.frames import as_frame, as_pandas
from confsets.core.inputs import check_paired
from confsets.core.options import read_level
from confsets.core.randomness import repeatable_seed, seeded_clone
from confsets.labels.predict import classify, conformal_predict_stream, conjugate_predict_stream
from confsets.labels.result import StreamResult
from confsets.regression.intervals import prediction_intervals
from confsets.sets.build import prediction_set

__all__ = ["ConformalClassifier", "ConformalOutlierDetector", "ConformalRegressor"]


class _Conformal(BaseEstimator):
    alpha: Any
    estimator: Any
    random_state: Any

    def _rows(self, X: Any, fitting: bool = False) -> Any:
        """A frame as it is, with its categories and text, and anything else as a checked array."""
        if not fitting:
            check_is_fitted(self)
        if hasattr(X, "compute") or hasattr(X, "collect"):  # a lazy frame has no rows to count or pick
            X = as_pandas(X)
        if hasattr(X, "columns") or (self._has_model and _is_documents(X)):
            return validate_data(self, X, reset=fitting, skip_check_array=True)
        if np.ma.isMaskedArray(X):  # scikit-learn would read the values under the mask
            X = as_frame(X, "X").to_numpy().reshape(X.shape)
        # The user's own model may take gaps and text.
        lenient = {"dtype": None, "ensure_all_finite": False} if self._has_model else {}
        return validate_data(self, X, reset=fitting, ensure_min_samples=1 + fitting, **lenient)

    def _responses(self, X: Any, y: Any) -> pd.Series:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        check_paired(X, y, "X", "y")
        frame = as_frame(y := as_pandas(y), "y")
        if np.asarray(y).ndim > 1:  # scikit-learn's warning for one column, and its error for several
            column_or_1d(np.empty(frame.shape), warn=True)
        return frame.iloc[:, 0]

    @property
    def _has_model(self) -> bool:
        return hasattr(self.estimator, "get_params")

    def _options(self) -> dict[str, Any]:
        """One level, or one for each class, since scikit-learn's answers have no room for several."""
        if np.ndim(self.alpha) and not isinstance(self.alpha, pd.Series):
            raise ValueError(f"alpha must be one level, not {self.alpha!r}")
        seeded = self.random_state is not None
        return {
            "alpha": self.alpha,
            "rng": check_random_state(self.random_state).randint(2**31 - 1) if seeded else None,
        }


def _is_documents(X: Any) -> bool:
    """Whether X is one text for each row, as a pipeline that starts with a vectoriser takes."""
    X = as_pandas(X)
    return isinstance(X, list | tuple | np.ndarray | pd.Series) and isinstance(next(iter(X), None), str)


class ConformalClassifier(ClassifierMixin, _Conformal):
    """Sets of labels that lack a new row's own with probability at most `alpha`, by `confsets.classify`.

    Parameters
    ----------
    estimator : str, score or classifier, default "auto"
        A score for labelled rows. Or a scikit-learn classifier: a clone is trained on a random half of the
        rows, and the rest calibrate it. A `FrozenEstimator` was trained on other rows, so all calibrate.
    alpha : float or mapping, default 0.1
        The error rate allowed. A mapping gives each class its own.
    by_class : bool, default True
        Bound the error within each class, not only over all rows.
    rule : {"conjugate", "conformal"}, default "conjugate"
        The conjugate rule refuses less. The classical rule may give an empty set.
    random_state : int or RandomState, optional
        For pilots and fits. If None, results are repeatable.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_set`.
    state_ : StreamState
        What was learnt, from which a stream can go on.

    Examples
    --------
    >>> from confsets.sklearn import ConformalClassifier
    >>> from sklearn.datasets import load_iris
    >>> ConformalClassifier().fit(*load_iris(return_X_y=True)).predict_set([[5.0, 3.3, 1.5, 0.3]])
    array([[ True, False, False]])
    """

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        alpha: Any = 0.1,
        by_class: bool = True,
        rule: str = "conjugate",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.random_state = random_state
        self.by_class = by_class
        self.rule = rule

    def fit(self, X: Any, y: Any) -> Self:
        """Learn and calibrate."""
        y = self._responses(X, y)
        X = self._rows(X, fitting=True)
        y = read_labels(y, len(X)).to_numpy()
        check_classification_targets(y)
        options = self._options()
        options |= {"by_class": self.by_class, "rule": self.rule, "classes": np.unique(y)}
        if self._has_model and is_regressor(self.estimator):
            raise ValueError(f"estimator must be a classifier, not the regressor {self.estimator!r}")
        if isinstance(self.estimator, FrozenEstimator):
            options["fitted"] = self.estimator
            options["classes"] = _with_classes_of(self.estimator, options["classes"])
        elif self._has_model:
            options["fitted"], X, y = _trained_on_half(self.estimator, X, y, repeatable_seed(options["rng"]))
        else:
            options["score"] = self.estimator
        self.state_ = classify(X, y, **options).state
        self.classes_ = options["classes"]
        return self

    def predict_result(self, X: Any) -> StreamResult:
        """The whole result for these rows, with p-values, refusals and novel rows."""
        X = self._rows(X)
        stream = conjugate_predict_stream if self.rule == "conjugate" else conformal_predict_stream
        return stream(X, None, state=self.state_)

    def predict_set(self, X: Any) -> Bools:
        """(rows, classes): whether each label is in each row's set."""
        return self.predict_result(X).sets()[self.classes_.tolist()].to_numpy()

    def predict(self, X: Any) -> Any:
        """Each row's best label, whether or not its set holds others."""
        best = self.predict_result(X).steps["prediction"]
        return self.classes_[pd.Index(self.classes_).get_indexer(pd.Index(best.tolist()))]


def _with_classes_of(model: Any, labels: Any) -> Any:
    if not set(labels) & set(model.classes_):
        raise ValueError(f"y has none of the model's classes, {model.classes_.tolist()}")
    return np.union1d(labels, model.classes_)


def _trained_on_half(model: Any, X: Any, y: Any, seed: int) -> tuple[Any, Any, Any]:
    """The trained clone, and the rows that it has not seen.

    If the half has only one class, it runs on to the first row of another. That choice reads no later row, so
    the later rows stay exchangeable with new ones.
    """
    order = shuffle(cells_of(X, y), seed)
    first_other = int((y[order] != y[order[0]]).argmax())
    pilot = order[: min(max(len(y) // 2, first_other + 1), len(y) - 1)]
    rest = np.delete(np.arange(len(y)), pilot)
    trained = seeded_clone(model, seed).fit(_safe_indexing(X, pilot), y[pilot])
    return trained, _safe_indexing(X, rest), y[rest]


class ConformalRegressor(RegressorMixin, _Conformal):
    """Intervals that miss a new response with probability at most `alpha`, by `prediction_intervals`.

    Parameters
    ----------
    estimator : "auto", "lasso" or regressor, default "auto"
        What to train. A `FrozenEstimator` was trained on other rows, and is not refitted.
    alpha : float, default 0.1
        The chance of a miss.
    side : {"both", "upper", "lower"}, default "both"
        "upper" gives an upper limit, and leaves the lower end open.
    confidence : float, optional
        Make tolerance intervals, which cover at least 1 - alpha in this share of samples.
    method : {"auto", "split", "cv+"}, default "auto"
        "cv+" trains the estimator without each fold in turn. Its proven coverage is near 1 - 2 alpha.
    folds : int, optional
        Only for "cv+": the number of folds, by default 10.
    width : {"adaptive", "constant"}, default "adaptive"
        "adaptive" lets the width follow X, if the data show that it should.
    bounds : (lower, upper), optional
        The values that the response can take.
    random_state : int or RandomState, optional
        For pilots and fits. If None, results are repeatable.

    Attributes
    ----------
    result_ : PredictionIntervals
        The function's result.

    Examples
    --------
    >>> from confsets.sklearn import ConformalRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ConformalRegressor().fit(X[:420], y[:420]).predict_interval(X[420:]).shape
    (22, 2)
    """

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        alpha: float = 0.1,
        side: str = "both",
        confidence: float | None = None,
        method: str = "auto",
        folds: Any = None,
        width: str = "adaptive",
        bounds: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.side = side
        self.confidence = confidence
        self.method = method
        self.folds = folds
        self.width = width
        self.bounds = bounds
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """One that an earlier confsets pickled lacks the later parameters."""
        super().__setstate__({"side": "both", "confidence": None, "method": "auto", "folds": None} | state)

    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Train and calibrate. `subjects` says which rows are repeated measures, and keeps them together."""
        y = self._responses(X, y)
        self.result_ = prediction_intervals(
            self._rows(X, fitting=True),
            y,
            side=self.side,
            confidence=self.confidence,
            model=self.estimator,
            method=self.method,
            folds=self.folds,
            width=self.width,
            bounds=self.bounds,
            subjects=subjects,
            **self._options(),
        )
        return self

    def predict_quantiles(self, X: Any, q: Any) -> Floats:
        """(rows, q): the calibrated quantiles of each row's response."""
        X = self._rows(X)
        quantiles = self.result_.quantiles(X, q)
        distinct = pd.Index(pd.unique(np.ravel(q)))
        values = quantiles["value"].to_numpy().reshape(len(distinct), -1)
        return values[distinct.get_indexer(pd.Index(np.ravel(q)))].T

    def predict_cdf(self, X: Any, y: Any) -> Floats:
        """The centile of each response, given its row, from 0 to 1."""
        X = self._rows(X)
        return self.result_.cdf(X, y).to_numpy()

    def predict(self, X: Any) -> Floats:
        """The model's own predictions."""
        return self._predicted(X)["fit"].to_numpy()

    def predict_interval(self, X: Any) -> Floats:
        """(rows, 2): the lower and upper ends."""
        return self._predicted(X)[["lower", "upper"]].to_numpy()

    def _predicted(self, X: Any) -> pd.DataFrame:
        X = self._rows(X)
        return self.result_.predict(X)


class ConformalOutlierDetector(_Conformal):
    """Flags a new, ordinary row with probability at most `alpha`, by `confsets.prediction_set`.

    The guarantee is for new rows, so there is no `fit_predict`. To bound the share of false flags in a whole
    batch, use `confsets.detect_anomalies`.

    Parameters
    ----------
    estimator : str, score or outlier detector, default "kde"
        A score for points, which may be a scikit-learn model such as `IsolationForest()`.
    alpha : float, default 0.1
        The chance of flagging an ordinary row.
    random_state : int or RandomState, optional
        For pilots and fits. If None, results are repeatable.

    Attributes
    ----------
    result_ : PredictionSet
        The set outside which rows are flagged.
    offset_ : float
        The smallest p-value that is not flagged.

    Examples
    --------
    >>> import numpy as np
    >>> from confsets.sklearn import ConformalOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(99, 2))
    >>> ConformalOutlierDetector().fit(X).predict([[0, 0], [9, 9]])
    array([ 1, -1])
    """

    _has_model = False  # points are always finite numbers

    def __init__(self, estimator: Any = "kde", *, alpha: float = 0.1, random_state: Any = None) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from ordinary rows, and calibrate. `y` is ignored."""
        self.result_ = prediction_set(self._rows(X, fitting=True), score=self.estimator, **self._options())
        self.offset_ = float(np.nextafter(float(read_level(self.alpha)), 1))
        return self

    def score_samples(self, X: Any) -> Floats:
        """Each row's conformal p-value: the lower, the stranger."""
        X = self._rows(X)
        return self.result_.pvalues(X).to_numpy()

    def decision_function(self, X: Any) -> Floats:
        """Negative for the rows that are flagged."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for a row that is flagged, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)
