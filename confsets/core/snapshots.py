"""A trained model as it is now, out of reach of a later refit, even through a function that calls it."""

import copy
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import saved
from confsets.core.warnings import warn


def private_copy(model: Any) -> Any:
    """A deep copy. A function gets copies of the models and arrays that it names."""
    try:
        if not isinstance(model, FunctionType):
            return copy.deepcopy(model)
        if not _models_behind(model, set()):
            return model
        has_no_name = "<" in model.__qualname__
        return _with_copies(model, {}) if has_no_name else FrozenFunction(model)
    except (TypeError, RuntimeError, ValueError, copy.Error) as error:
        warn(
            f"fitted cannot be copied ({error}), so the result holds the model itself; do not train it again"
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
    vars(twin).update(vars(function))
    return twin
