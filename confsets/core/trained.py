"""Signs that a model given as `fitted=` was trained on the very rows that are to calibrate it."""

import warnings
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints

# The attributes in which scikit-learn's neighbours, support vector machines and kernel models keep rows.
_STORED_ROWS = ("_fit_X", "support_vectors_", "X_fit_", "X_train_")
# Fewer matches than this, of rows or of leaves, may be chance.
_FEWEST_MATCHES = 10


def refuse_if_trained_on(model: Any, X: Any, y: Any) -> None:
    """Raise if the model itself shows that it has seen these rows, whose errors would then be too small.

    X is as the model takes it, and y holds the labels or responses. Many models show nothing either way.
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            sign = _sign_of_training(model, X, np.asarray(y))
        except (AttributeError, LookupError, TypeError, ValueError):
            # These are guesses at a model's insides. If X does not suit the model, predicting will say so.
            return
    if sign is not None:
        raise ValueError(
            f"fitted was trained on these very rows ({sign}), so the guarantee would be lost. Train it on "
            "other rows, or leave it out. If they really are other rows, pass a function that calls it."
        )


def _sign_of_training(model: Any, X: Any, y: np.ndarray) -> str | None:
    model = getattr(model, "__self__", model)  # as for `model.predict`
    library = type(model).__module__.partition(".")[0]
    if library == "statsmodels":
        return "it holds them" if _shares_rows(model.model.endog, y) else None
    if library != "sklearn":
        return None
    if type(model).__name__ == "FrozenEstimator":
        return _sign_of_training(model.estimator, X, y)
    if hasattr(model, "best_estimator_"):
        return _sign_of_training(model.best_estimator_, X, y)
    if hasattr(model, "steps"):
        return _sign_of_training(model[-1], model[:-1].transform(X) if len(model) > 1 else X, y)

    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if any(_shares_rows(getattr(model, name), X) for name in _STORED_ROWS if hasattr(model, name)):
        return "it holds them"
    if _leaves_hold_rows(model, X, y):
        return "the leaves of its trees hold them"
    if not hasattr(model, "classes_") and _residuals_sum_to_zero(model, X, y):
        return "its residuals on them sum to zero"
    return None


def _shares_rows(stored: Any, X: Any) -> bool:
    """Whether far more rows are in both tables than their repeats within each would explain."""
    tables = [np.asarray(table, float).reshape(len(table), -1) for table in (stored, X)]
    _, codes = np.unique(np.vstack(tables), axis=0, return_inverse=True)
    in_stored, in_X = (np.bincount(part, minlength=len(codes)) for part in np.split(codes, [len(stored)]))
    shared = np.count_nonzero((in_stored == 1) & (in_X == 1))
    # If the two are samples of one law, the two copies of a row fall in either table at random.
    together = np.count_nonzero((in_stored + in_X == 2) & (in_stored != 1))
    odds = 2 * len(stored) * len(X) / (len(stored) ** 2 + len(X) ** 2)
    return bool(shared >= _FEWEST_MATCHES + 10 * odds * together)


def _residuals_sum_to_zero(model: Any, X: Any, y: np.ndarray) -> bool:
    """As those of least squares do. On other rows, the sum is this small once in 100,000 samples."""
    residuals = (y.astype(float) - np.reshape(model.predict(X), y.shape)).ravel()
    is_continuous = len(np.unique(np.abs(residuals).round(12))) > max(len(residuals) / 2, _FEWEST_MATCHES)
    is_inexact = residuals.std() > 1e-6 * y.astype(float).std()
    return bool(is_continuous and is_inexact and abs(residuals.sum()) < 1e-5 * np.linalg.norm(residuals))


def _leaves_hold_rows(model: Any, X: Any, y: np.ndarray) -> bool:
    """Judged by the first tree of a tree, a forest or a boosted model."""
    is_classifier = hasattr(model, "classes_")
    y = y if y.ndim == 1 else y[:, 0]
    target = (y == model.classes_[0] if is_classifier else y).astype(float)
    if hasattr(model, "_predictors"):
        nodes = model._predictors[0][0].nodes
        leaves = _histogram_leaves(nodes, np.asarray(X, float))
        return _regrows(leaves, target, nodes["count"] * nodes["is_leaf"], nodes["value"])

    is_forest = hasattr(model, "bootstrap") and hasattr(model, "apply")
    if hasattr(model, "tree_"):
        tree = model.tree_
    elif hasattr(model, "estimators_") and hasattr(model, "apply"):
        tree = (model.estimators_[0] if is_forest else model.estimators_[0, 0]).tree_
    else:
        return False
    leaves = tree.apply(np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float32))
    sizes = tree.weighted_n_node_samples * (tree.children_left < 0)
    values = tree.value[:, 0, 0]
    drawn = model.estimators_samples_[0] if is_forest else np.arange(len(y))
    if drawn.max() < len(y) and _regrows(leaves[drawn], target[drawn], sizes, values):
        return True
    return _fills_pure_leaves(tree, leaves, target)


def _regrows(leaves: Ints, target: Floats, sizes: Any, values: Floats) -> bool:
    """Whether each leaf gets as many rows as it was grown from, and its value is affine in their mean."""
    counts = np.bincount(leaves, minlength=len(sizes))
    used = counts > 0
    if used.sum() < 5 or not np.array_equal(counts, sizes):
        return False
    means = np.bincount(leaves, target, len(sizes))[used] / counts[used]
    return bool(abs(np.corrcoef(means, values[used])[0, 1]) > 1 - 1e-9)


def _fills_pure_leaves(tree: Any, leaves: Ints, target: Floats) -> bool:
    """Whether every leaf grown from one row gets a row of that very value, in whatever order they come.

    Of other rows, a leaf gets about as many as of its own, so each is left empty with a fair chance.
    """
    is_single = (tree.children_left < 0) & (tree.n_node_samples == 1)
    agrees = np.isclose(target, tree.value[leaves, 0, 0], rtol=1e-12, atol=0)
    is_filled = np.bincount(leaves[agrees], minlength=len(is_single)) > 0
    # With r other rows for each training row, a leaf gets none with a chance of roughly 1 / (1 + r).
    evidence = is_single.sum() / (1 + len(leaves) / tree.n_node_samples[0])
    return bool(evidence >= 2 * _FEWEST_MATCHES and is_filled[is_single].all())


def _histogram_leaves(nodes: np.ndarray, X: Floats) -> Ints:
    """Where each row ends in a tree of scikit-learn's histogram boosting, which has no `apply`."""
    leaves = np.zeros(len(X), np.int64)
    while len(moving := np.flatnonzero(nodes["is_leaf"][leaves] == 0)):
        at = nodes[leaves[moving]]
        cells = X[moving, at["feature_idx"]]
        goes_left = np.where(np.isnan(cells), at["missing_go_to_left"], cells <= at["num_threshold"])
        leaves[moving] = np.where(goes_left, at["left"], at["right"])
    return leaves
