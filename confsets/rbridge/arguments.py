"""What R's arguments mean to the Python function that they are for."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from confsets import StreamState
from confsets.core.options import read_flag
from confsets.rbridge import values
from confsets.rbridge.channel import ask_r
from confsets.rbridge.vectors import read_cells, read_index, read_labels

# Arguments that hold data, and so are vectors even at length one.
_ROWS = {
    "data",
    "new",
    "X",
    "X_new",
    "x",
    "x_new",
    "y",
    "y_new",
    "rows",
    "forecast",
    "readings",
    "pvalues",
    "classes",
}
# Arguments whose names say which class or column each value is for.
_BY_NAME = {"alpha", "bandwidth", "bounds"}
_ALWAYS_DRAW = {"drift_check", "rvs"}


def read(function: str, nodes: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """R has no scalars, so what a vector means depends on the argument that it was passed as."""
    has_labels = "classes" in parameters or function == "evaluate"
    labels = {"classes", "label", "y"} if has_labels else {"label"}
    if (alpha := nodes.get("alpha")) and alpha[0] in ("vector", "list") and alpha[2]:
        # R's numbers pick up names in passing, as in `settings["alpha"]`. Only classes give them a meaning.
        for_classes = len(read_cells(alpha[2])) > 1 or values.read(nodes.get("by_class")) is True
        if not (for_classes and "by_class" in parameters):
            nodes = nodes | {"alpha": [*alpha[:2], None]}
    arguments = {
        name: _argument(name, node, read_labels if name in labels else read_cells)
        for name, node in nodes.items()
    }
    if "na.rm" in arguments:
        arguments["nan_policy"] = "omit" if read_flag(arguments.pop("na.rm"), "na.rm") else "raise"
    return _seeded(function, arguments, parameters)


def _argument(name: str, node: Any, cells: values.Reader) -> Any:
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


def _seeded(function: str, arguments: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """What Python would draw afresh is seeded by R's generator. Any other call leaves that alone."""
    state = arguments.get("state")
    carried = isinstance(state, StreamState) and state.options.get("smooth")
    smooths = (arguments.get("smooth") is True or carried) and arguments.get("tau") is None
    slot = "rng" if "rng" in parameters else "random_state"
    # A stream that has its seed draws afresh only for rows that it does not learn.
    labelled = arguments.get("y") is not None
    resumed = state is not None and (function == "drift_check" or (carried and labelled))
    if resumed or arguments.get(slot) is not None or not (smooths or function in _ALWAYS_DRAW):
        return arguments
    seed = values.read(ask_r("seed"))
    return arguments | {slot: np.random.default_rng(seed)}
