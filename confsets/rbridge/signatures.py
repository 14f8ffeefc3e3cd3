"""What R's arguments mean to the Python function that they are for."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from confsets import StreamState
from confsets.core.classes import classes_of, read_classes
from confsets.core.frames import as_frame
from confsets.core.options import read_flag
from confsets.rbridge import values
from confsets.rbridge.channel import ask_r
from confsets.rbridge.records import changed
from confsets.rbridge.vectors import read_cells, read_index, read_labels
from confsets.scores import estimator

# Arguments that hold data, and so are vectors even at length one.
_ROWS = {"data", "new", "X", "X_new", "x", "x_new", "y", "y_new"}
_ROWS |= {"rows", "forecast", "readings", "pvalues", "classes"}
# Arguments whose names say which column each value is for.
_BY_NAME = {"bandwidth", "bounds", "period"}
# Functions that draw random numbers even when they do not smooth.
_ALWAYS_DRAW = {"drift_check", "rvs"}


def read(function: str, nodes: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """R has no scalars, so what a vector means depends on the argument that it was passed as."""
    labels = set() if function == "group" else {"label"}
    if "classes" in parameters or function == "evaluate" or nodes.get("label") is not None:
        labels |= {"classes", "y"}
    if function == "coverage_check" and _answers_with_labels(values.read(nodes.get("result"))):
        labels.add("y_new")
    arguments = {
        name: _argument(name, node, read_labels if name in labels else read_cells)
        for name, node in nodes.items()
    }
    alpha = nodes.get("alpha")
    if alpha and alpha[0] in ("vector", "list") and alpha[2]:
        arguments["alpha"] = _named_levels(alpha, function, arguments, "by_class" in parameters)
    for key in arguments.keys() & {"by", "subjects"}:
        arguments[key] = _as_key(key, arguments[key], arguments.get("data", arguments.get("X")))
    if function == "group":
        arguments = {name: _as_group(label) for name, label in arguments.items()}
    if "score" in arguments:
        arguments["score"] = changed(arguments["score"], lambda part: _with_class_weights(part, arguments))
    if "na.rm" in arguments:
        arguments["nan_policy"] = "omit" if read_flag(arguments.pop("na.rm"), "na.rm") else "raise"
    return _seeded(function, arguments, parameters)


def _answers_with_labels(result: Any) -> bool:
    return type(result).__module__.startswith("confsets.labels.")


def _argument(name: str, node: Any, cells: values.Reader) -> Any:
    if name == "bounds" and node is not None and node[0] == "raw":
        return shapely.from_wkb(node[1])
    if node is None or node[0] != "vector":
        return values.read(node, cells)
    if name in _ROWS:
        vector = cells(node[1])
        return pd.Series(vector, read_index(node[2]), vector.dtype, copy=False)
    if name == "sent" and len(vector := cells(node[1])) != 1:  # to `from_r`
        return pd.Series(vector, read_index(node[2]), vector.dtype, copy=False)
    if name in _BY_NAME and node[2] is not None:
        named = values.by_name(node[2], cells(node[1]).tolist())
        is_pair = name == "bounds" and named.keys() == {"lower", "upper"}
        return (named["lower"], named["upper"]) if is_pair else named
    return values.read(node, cells)


def _named_levels(node: Any, function: str, arguments: dict[str, Any], has_classes: bool) -> Any:
    """Levels with names: a level for each class, or else levels whose names mean nothing."""
    tag, content, names = node
    levels = values.read([tag, content, None])
    if has_classes and _are_classes(list(read_cells(names)), function, arguments):
        return values.by_name(names, np.ravel(levels).tolist())
    return levels


def _as_key(name: str, key: Any, rows: Any) -> Any:
    """`by` or `subjects`, where R may give several names as a vector, or a column's number counted from 1."""
    if isinstance(key, np.ndarray) and key.dtype == object and key.ndim == 1:
        return key.tolist()
    if type(key) is not int or np.ndim(rows) != 2:
        return key
    columns = as_frame(rows, "data").columns.tolist()
    if not 1 <= key <= len(columns):
        raise ValueError(f"{name} = {key}, but the data has {len(columns)} column(s)")
    return columns[key - 1]


def _as_group(label: Any) -> Any:
    """The group of several columns has a value from each."""
    return tuple(label) if isinstance(label, list | np.ndarray) else label


def _are_classes(names: list[str], function: str, arguments: dict[str, Any]) -> bool:
    """R's numbers pick up names in passing, as in `settings["alpha"]`. Only classes give them a meaning."""
    state = arguments.get("state")
    default = state.options.get("by_class") if isinstance(state, StreamState) else function == "classify"
    by_class = arguments.get("by_class", default) is True
    return len(names) > 1 or (by_class and names != ["alpha"]) or names[0] in _class_names(arguments)


def _class_names(arguments: dict[str, Any]) -> list[str]:
    """The classes of a call, from its state, its `classes` or its labels."""
    if isinstance(arguments.get("state"), StreamState):
        classes: Any = arguments["state"].classes
    elif arguments.get("classes") is not None:
        classes = read_classes(arguments["classes"])
    elif arguments.get("y") is not None:
        classes = classes_of(as_frame(arguments["y"], "y").iloc[:, 0].dropna())
    else:
        classes = []
    return [str(label) for label in classes]


def _with_class_weights(score: Any, arguments: dict[str, Any]) -> Any:
    """R names weights by class, but an estimator is fitted to the classes' positions."""
    if not isinstance(score, estimator):
        return score
    coded = {}
    for option, weights in score.model.get_params().items():
        if option.endswith("class_weight") and isinstance(weights, dict) and str in map(type, weights):
            classes = _class_names(arguments)
            if unknown := [name for name in weights if name not in classes]:
                raise ValueError(
                    f"class_weight names {unknown[0]!r}, which is not among the classes {classes}"
                )
            coded[option] = {at: weights.get(name, 1) for at, name in enumerate(classes)}
    return replace(score, model=deepcopy(score.model).set_params(**coded)) if coded else score


def _seeded(function: str, arguments: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """What Python would draw afresh is seeded by R's generator. Any other call leaves that alone."""
    state = arguments.get("state")
    state_smooths = isinstance(state, StreamState) and state.options.get("smooth")
    smooths = (arguments.get("smooth") is True or state_smooths) and arguments.get("tau") is None
    draws = smooths or function in _ALWAYS_DRAW
    # A stream that has its seed draws afresh only for rows that it does not learn.
    learns = arguments.get("y") is not None
    state_has_seed = state is not None and (function == "drift_check" or (state_smooths and learns))
    parameter = "rng" if "rng" in parameters else "random_state"
    if not draws or state_has_seed or arguments.get(parameter) is not None:
        return arguments
    seed = values.read(ask_r("seed"))
    return arguments | {parameter: np.random.default_rng(seed)}
