"""A model that its owner trained: a private copy of it, and the signs that it has seen the rows to rank."""

import copy
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.gaps import take_rows
from confsets.core.record import saved
from confsets.core.warnings import warn
from confsets.regression.model.user_models import name_of

# With fewer distinct responses, two samples may agree by chance.
_FEWEST_DISTINCT = 10
# A forest's memory is tested on this many rows and trees.
_MOST_ROWS = 500
_MOST_TREES = 10


def private_copy(model: Any) -> Any:
    """The model as it is now, whatever its owner does to it later."""
    try:
        if not isinstance(model, FunctionType):
            return copy.deepcopy(model)
        if not _models_behind(model, set()):
            return model
        has_no_name = "<" in model.__qualname__
        return _with_copies(model, {}) if has_no_name else FrozenFunction(model)
    except (TypeError, RuntimeError, NotImplementedError, copy.Error) as error:
        warn(
            f"fitted: this {name_of(model)} cannot be copied ({error}), so do not refit it while you use the "
            "result: the guarantee would be lost"
        )
        return model


@saved("frozen_function")
@dataclass(frozen=True, eq=False)
class FrozenFunction:
    """A named function that calls a model, with copies of the models and arrays that it uses.

    Python saves a function by its name, so an opened one uses what those names hold when it is opened.
    """

    function: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "_copy", _with_copies(self.function, {}))

    def __call__(self, X: Any) -> Any:
        return self._copy(X)  # type: ignore[attr-defined]


def _is_state(value: Any) -> bool:
    """Whether a value is a model or its coefficients, or holds one."""
    if isinstance(value, type | ModuleType | FunctionType):
        return False
    if isinstance(value, MethodType):
        return _is_state(value.__self__)
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(hasattr(item, "predict") for item in items)
    is_model = any(callable(getattr(value, method, None)) for method in ("predict", "fit", "state_dict"))
    return is_model or isinstance(value, np.ndarray | pd.Series)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _named_by(function: FunctionType) -> list[Any]:
    """The values of a function's globals, free variables and defaults."""
    values = [function.__globals__.get(name) for name in sorted(_names_in(function.__code__))]
    values += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    return [*values, *(function.__defaults__ or ())]


def _is_helper(value: Any, function: FunctionType) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is function.__globals__


def _models_behind(function: FunctionType, visited: set[int]) -> list[Any]:
    """The models and arrays that a function or its helpers name."""
    visited.add(id(function))
    found = []
    for value in _named_by(function):
        if _is_state(value):
            found.append(value)
        elif _is_helper(value, function) and id(value) not in visited:
            found += _models_behind(value, visited)
    return found


def _with_copies(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    """`copies` is `copy.deepcopy`'s memory of what has been copied."""

    def copied(value: Any) -> Any:
        if _is_helper(value, function):
            return copies.get(id(value)) or _with_copies(value, copies)
        return copy.deepcopy(value, copies) if _is_state(value) else value

    old_cells = function.__closure__ or ()
    cells = tuple(CellType() for _ in old_cells)
    twin = FunctionType(function.__code__, dict(function.__globals__), function.__name__, None, cells)
    copies[id(function)] = twin
    for name in _names_in(function.__code__) & function.__globals__.keys():
        twin.__globals__[name] = copied(function.__globals__[name])
    for cell, old in zip(cells, old_cells, strict=True):
        if old != CellType():
            cell.cell_contents = copied(old.cell_contents)
    twin.__defaults__ = tuple(map(copied, function.__defaults__ or ()))
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def check_unseen(model: Any, X: Any, y: Floats, predictions: Floats) -> None:
    """Refuse a model that shows that it was trained on these rows. `y` and `predictions` are of one response.

    Every sign is an equality that fresh rows would meet with next to no chance.
    """
    if len(np.unique(y)) < _FEWEST_DISTINCT:
        return
    inner = _models_behind(model, set()) if isinstance(model, FunctionType) else [model]
    inner = [getattr(each, "__self__", each) for each in inner]
    inner = [each for each in inner if hasattr(each, "predict")]
    seen = bool(inner) and _residuals_cancel(y, predictions)
    for each in inner:
        last, steps = _last_step(each)
        seen = seen or _stores_responses(last, y) or _leaves_hold_responses(last, steps, X, y)
    if seen:
        raise ValueError(
            f"fitted: this {name_of(inner[0])} was trained on these very rows, so its errors on them are too "
            "small, and its intervals would miss far more often than they say. Give rows that it has not "
            "seen, or pass the untrained model as model=, with method='cv+' if every row should train"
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


def _residuals_cancel(y: Floats, predictions: Floats) -> bool:
    """Least squares with an intercept, penalised or not, leaves residuals that sum to 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        residuals = y - predictions
        size = np.abs(residuals).mean()
        if not 1e-6 * np.abs(y).mean() < size < np.inf:
            return False
    # Recorded responses less recorded predictions may cancel by chance, or by design.
    is_continuous = len(np.unique(np.abs(residuals / size).round(7))) > 0.75 * len(np.unique(y))
    is_recorded = np.allclose(residuals, residuals.round(6), rtol=0, atol=1e-9 * size)
    return bool(is_continuous and not is_recorded and abs(residuals.mean()) < 1e-10 * size)


def _stores_responses(model: Any, y: Floats) -> bool:
    """Whether a model keeps these responses, as neighbours and statsmodels do, or their exact moments."""
    kept = [getattr(model, name, None) for name in ("_y", "y_train_")]
    kept.append(getattr(getattr(model, "model", None), "endog", None))
    for values in kept:
        if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and _holds_run(values.ravel(), y):
            return True
    trees = _trees_of(model)
    if trees and trees[0].weighted_n_node_samples[0] == len(y):
        drawn = getattr(model, "estimators_samples_", [slice(None)])[0]
        moments = [trees[0].value[0, 0, 0], trees[0].impurity[0]]
        return bool(np.allclose(moments, [y[drawn].mean(), y[drawn].var()], rtol=1e-9, atol=0))
    # Boosting starts from the mean. That of recorded responses may recur by chance.
    starts = [
        getattr(model, "_baseline_prediction", None),
        getattr(getattr(model, "init_", 0), "constant_", None),
    ]
    is_rare = abs(y.mean() - round(y.mean(), 2)) > 1e-9 * abs(y.mean())
    return is_rare and any(
        start is not None and np.isclose(np.ravel(start)[0], y.mean(), rtol=1e-12, atol=0) for start in starts
    )


def _holds_run(kept: Floats, y: Floats) -> bool:
    """Whether `kept` is y in any order, or has most of y though few of its values recur."""
    if len(kept) == len(y) and np.array_equal(np.sort(kept), np.sort(y)):
        return True
    # By Good and Turing, a fresh response is among them about as often as one of theirs recurs.
    counts = np.unique(kept, return_counts=True)[1]
    chance = 1 - (counts == 1).sum() / len(kept)
    share = np.isin(y, kept).mean()
    return bool(share > chance + max(0.25, 4 / np.sqrt(min(len(y), len(kept)))))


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
