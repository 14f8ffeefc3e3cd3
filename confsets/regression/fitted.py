"""What a trained model shows of the rows that it has seen."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.gaps import take_rows
from confsets.core.trained import refuse_if_trained_on

# With fewer distinct responses, two samples may agree by chance.
_FEWEST_DISTINCT = 10
# A forest's memory is tested on this many rows and trees.
_MOST_ROWS = 500
_MOST_TREES = 10


def check_unseen(model: Any, X: Any, y: Floats) -> None:
    """Refuse a model that shows that it was trained on these rows, or a forest that has met many of them."""
    refuse_if_trained_on(model, X, y)
    if _leaves_hold_responses(*_last_step(getattr(model, "__self__", model)), X, y[:, 0]):
        raise ValueError(
            "fitted was trained on many of these very rows (the leaves of its trees hold them), so the "
            "guarantee would be lost. Train it on other rows, or pass it untrained as model="
        )


def _last_step(model: Any) -> tuple[Any, list[Any]]:
    """The model inside any searches, frozen estimators and pipelines; and the transformers before it."""
    steps: list[Any] = []
    while True:
        if type(model).__name__ == "FrozenEstimator":
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "named_steps"):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
        else:
            return model, steps


def _trees_of(model: Any) -> list[Any]:
    """The scikit-learn trees of a tree or a forest, whose leaves hold mean responses."""
    members = getattr(model, "estimators_", None) if hasattr(model, "bootstrap") else [model]
    if hasattr(model, "estimators_features_") or not isinstance(members, list):
        return []
    return [member.tree_ for member in members[:_MOST_TREES] if hasattr(member, "tree_")]


def _leaves_hold_responses(model: Any, steps: list[Any], X: Any, y: Floats) -> bool:
    """Whether a third of the rows with a response of their own mostly fall in leaves of just that response.

    A forest that was trained on a row has it in 63% of its trees.
    """
    trees = _trees_of(model)
    _, firsts, counts = np.unique(y, return_index=True, return_counts=True)
    rows = firsts[counts == 1][:_MOST_ROWS]
    if not trees or len(rows) < _FEWEST_DISTINCT:
        return False
    features = take_rows(X, rows)
    try:
        for step in steps:
            features = step.transform(features)
        leaves = np.reshape(model.apply(features), (len(rows), -1))
    except (ValueError, TypeError, KeyError):  # a function prepares other columns for it
        return False
    in_leaves = np.column_stack([tree.value[leaves[:, at], 0, 0] for at, tree in enumerate(trees)])
    matches = np.isclose(in_leaves, y[rows, None], rtol=1e-12, atol=0).mean(axis=1)
    return bool((matches >= 0.4).mean() > max(1 / 3, 5 / len(rows)))


def keeps_rows(model: Any) -> bool:
    """Whether a trained model holds the rows that it learnt from, as neighbours and kernel methods do."""
    last = _last_step(model)[0]
    names = ("_fit_X", "X_train_", "X_fit_", "support_vectors_")
    return any(hasattr(last, name) for name in names) or hasattr(getattr(last, "model", None), "endog")
