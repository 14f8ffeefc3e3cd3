"""How a call's rows, labels and options join a state, or start one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.classes import classes_of, read_classes, read_codes, read_labels
from confsets.core.features import Encoding, read_features
from confsets.core.randomness import generator
from confsets.core.warnings import warn
from confsets.stream.options import merge_options
from confsets.stream.state import StreamState

_MOST_CLASSES = 1000


@dataclass(frozen=True)
class Call:
    """A call's checked rows, and the state before them with the call's options merged in."""

    state: StreamState
    X: Floats
    y: Ints | None
    index: pd.Index
    checked: int = 0  # how many of the state's rows have been checked under these options


def read_call(X: Any, y: Any, state: Any, classes: Any, rng: Any, name: str = "X", **given: Any) -> Call:
    if state is None:
        rows, index, encoding = read_features(X, name)
        labels = None if y is None else read_labels(y, len(rows), against=name)
        state = empty_state(encoding, _first_classes(labels, classes), rng)
    elif not isinstance(state, StreamState):
        raise ValueError(
            f"state must come from learn() or a result's .state, not be a {type(state).__name__}"
        )
    else:
        rows, index = state.encoding.encode(X, name)
        if classes is not None and read_classes(classes).tolist() != state.classes.tolist():
            raise ValueError(f"classes contradicts the state, whose classes are {state.classes.tolist()}")
    if rng is not None and not state.seeded:
        state = state.changed(**_seeds(rng))
    codes = None if y is None else read_codes(y, len(rows), state.classes, against=name)
    options = merge_options(state.options, given, state.classes)
    if len(options) == len(state.options):
        return Call(state, rows, codes, index, checked=state.n)
    return Call(state.changed(options=options), rows, codes, index)


def empty_state(encoding: Encoding, classes: pd.Index, rng: Any) -> StreamState:
    rows, labels = np.empty((0, encoding.width)), np.empty(0, dtype=np.int64)
    return StreamState(rows, labels, classes, encoding, {}, **_seeds(rng))


def _seeds(rng: Any) -> dict[str, Any]:
    tau_seed, seed = generator(rng).integers(2**53, size=2).tolist()
    return {"seed": 0 if rng is None else seed, "tau_seed": tau_seed, "seeded": rng is not None}


def _first_classes(labels: pd.Series | None, classes: Any) -> pd.Index:
    if classes is not None:
        known = read_classes(classes)
    elif labels is None:
        raise ValueError("y=None predicts from what has been learnt, so it needs state=")
    else:
        known = classes_of(labels)
    if len(known) < 2:
        raise ValueError(
            f"a stream needs at least two classes, not {known.tolist()}; name them all in classes="
        )
    if len(known) > _MOST_CLASSES:
        raise ValueError(
            f"y has {len(known):,} classes and the limit is {_MOST_CLASSES:,}; is it a measurement?"
        )
    if classes is None and labels is not None and not isinstance(labels.dtype, pd.CategoricalDtype):
        lone = labels.drop_duplicates(keep=False).tolist()
        if lone:
            warn(
                f"y: the class {lone[0]!r} has a single row, so other classes may not have appeared yet, and "
                "a label never seen cannot be covered. Name every class in classes=."
            )
    return known
