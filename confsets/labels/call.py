"""How a call's rows, labels and options join a state, or start one, and what is refused."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import read_weights, without_keys
from confsets.conformal.scales import LIMIT, standardised
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import classes_of, codes_of, label_codes, read_classes, read_labels
from confsets.core.features import read_features
from confsets.core.frames import as_frame, match_columns
from confsets.core.gaps import Gaps, find_gaps, read_nan_policy, some_rows
from confsets.core.inputs import check_paired
from confsets.core.memory import check_memory
from confsets.core.randomness import generator
from confsets.core.warnings import warn
from confsets.labels.probabilities import ProbabilityColumns, probabilities, read_probabilities
from confsets.labels.settings import RAISE, Default, Options, base_of, merge_options, read_alpha, read_scores
from confsets.labels.state import StreamState, model_of
from confsets.scores.labels.estimator import estimator
from confsets.scores.labels.function import LabelFunction
from confsets.scores.symmetry import check_symmetric

_MOST_CLASSES = 1000
# A user's function is checked on at most this many rows, in each call until it has seen as many.
_CHECKED_ROWS = 64
# The code of a label that has not arrived.
MISSING = -1


@dataclass(frozen=True)
class Call:
    """A call's checked rows, and the state before them with the call's options merged in."""

    state: StreamState
    X: Floats
    y: Ints | None
    index: pd.Index
    checked: int = 0  # how many of the state's rows have been checked under these options
    gaps: Gaps = field(default_factory=Gaps)  # the other fields hold the complete rows alone
    weights: Any = 1.0  # each row's, under `weights=`


def read_call(
    X: Any,
    y: Any,
    state: Any,
    classes: Any,
    rng: Any,
    name: str = "X",
    *,
    fitted: Any = None,
    late: bool = False,
    nan_policy: Any = RAISE,
    weights: Any = None,
    subjects: pd.Series | None = None,
    **given: Any,
) -> Call:
    """If labels may be `late`, a missing one is coded MISSING."""
    if not isinstance(state, StreamState | None):
        raise ValueError(
            f"state must come from learn() or a result's .state, not be a {type(state).__name__}"
        )
    if isinstance(nan_policy, Default):
        nan_policy = nan_policy.value if state is None else state.nan_policy
    if state is not None and (weighting := state.weighting) is not None:
        if y is not None or classes is not None or given.get("adapt") is True:
            raise ValueError(
                "a state made with subjects= or weights= only predicts; to add to it, call classify"
            )
        X, weights = without_column(X, weighting.column, name), weighting.function
    if fitted is None and (fitted := _frozen_model(given.get("score"))) is not None:
        given["score"] = "probabilities"
    elif fitted is not None:
        if not isinstance(given["score"], Default):
            raise ValueError("give score= or fitted=, not both: a fitted model's probabilities are the score")
        given["score"] = "probabilities"
    X, as_given, y, gaps = _complete_rows(X, y, state, name, late, nan_policy, subjects)
    if fitted is not None or (state is not None and model_of(state) is not None):
        X = as_given
    if state is None:
        # A stream whose classes are named may begin with a call that has no complete row.
        may_be_empty = gaps.count > 0 and classes is not None
        rows, index, state = _first_rows(X, y, classes, rng, name, fitted, given.get("score"), may_be_empty)
    else:
        if fitted is not None and fitted is not model_of(state):
            raise ValueError("fitted= is given once, when a stream starts; its state then carries the model")
        rows, index = state.encoding.encode(X, name)
        if classes is not None:
            state = with_classes(state, classes, given.get("alpha"))
    if rng is not None and not state.seeded:
        # A weighted state's ranked rows are already scored, so its score must stay as it is.
        state = state.changed(**_seeds(rng) | ({} if state.weighting is None else {"seed": state.seed}))
    if nan_policy == "omit" or state.nan_policy == "omit":
        state = state.changed(nan_policy=nan_policy, omitted=state.omitted + gaps.count * (y is not None))
    codes = None if y is None else read_codes(y, len(rows), state.classes, name, late)
    index = index if gaps.index is None else gaps.index[gaps.keep]
    options = merge_options(state.options, given, state.classes)
    own_weights = 1.0 if weights is None else read_weights(weights, as_given, len(rows), name)
    if len(options) == len(state.options):
        return Call(state, rows, codes, index, state.n, gaps, own_weights)
    holds_probabilities = isinstance(state.encoding, ProbabilityColumns)
    if any(map(_is_probabilities, options.get("score", ()))) != holds_probabilities:
        raise ValueError("score='probabilities' says what the columns of X are, so give it in the first call")
    return Call(state.changed(options=options), rows, codes, index, 0, gaps, own_weights)


def without_column(X: Any, column: Any, name: str) -> Any:
    """New rows may name their subjects too, which are no feature."""
    return X if column is None or column not in as_frame(X, name) else without_keys(X, column)


def read_codes(y: Any, rows: int, classes: pd.Index, against: str, late: bool) -> Ints:
    """One label for each row, as its position among the classes."""
    return label_codes(read_labels(y, rows, against=against, allow_missing=late), classes)


def empty_state(encoding: Any, classes: pd.Index, rng: Any) -> StreamState:
    rows, labels = np.empty((0, encoding.width)), np.empty(0, dtype=np.int64)
    return StreamState(rows, labels, classes, encoding, {}, **_seeds(rng))


def with_classes(state: StreamState, classes: Any, alpha: Any = None) -> StreamState:
    """The state with any new classes after its own. They take the smallest alpha, unless `alpha` says."""
    listed = read_classes(classes)
    if (codes_of(state.classes.array, listed) < 0).any():
        raise ValueError(
            f"classes contradicts the state: it may add to the classes {state.classes.tolist()}, not drop one"
        )
    every, held = _joined(state.classes, listed), len(state.classes)
    if len(every) == held:
        return state
    _check_classes(every)
    options, adaptation = dict(state.options), state.adaptation
    if "alpha" in options:
        levels = tuple((*each, *[min(each)] * (len(every) - held)) for each in options["alpha"])
        if not isinstance(alpha, Default | None):
            asked = read_alpha(alpha, every, options.get("by_class", False))
            levels = asked if tuple(each[:held] for each in asked) == options["alpha"] else levels
        options["alpha"] = levels
        if adaptation is not None and options["by_class"]:
            adaptation = adaptation.with_groups(np.array(levels, dtype=float))
    return replace(state, classes=every, options=options, epochs=(), adaptation=adaptation)


def check_rows(state: StreamState, options: Options, call: Call) -> None:
    """Refuse at once what a score cannot hold or be trusted with. `state` has the call's labelled rows."""
    for score in options.distinct_scores:
        if score.row_limit is not None and state.n > score.row_limit:
            raise ValueError(
                f"score {type(score).__name__} holds at most {score.row_limit:,} rows, and this stream would "
                f"have {state.n:,}; use score='auto'"
            )
        size, k = state.n + len(call.X) * (call.y is None), getattr(score, "k", 1)
        cause = f"X: {size:,} rows of {len(state.classes):,} classes" + f" with k={k}" * (k > 1)
        # The k neighbours of each class are copied before they grow, and the ranks take the rest.
        check_memory(size * len(state.classes) * (2 * k + 8), cause)
        if score.needs_scaling and options.scale is None:
            largest = max(np.abs(rows).max(initial=0) for rows in (call.X, call.state.X[call.checked :]))
            if largest > LIMIT or (0 < largest < 1 / LIMIT and not (np.abs(state.X) >= 1 / LIMIT).any()):
                raise ValueError(
                    f"X: values of size {largest:.3g} are too extreme for distances; rescale them, or leave "
                    "scale at its default"
                )
        if isinstance(score, LabelFunction) and call.checked < _CHECKED_ROWS and state.n > 1:
            picked = np.linspace(0, state.n - 1, min(state.n, _CHECKED_ROWS)).astype(np.int64)
            rows = state.X[picked]
            rows = standardised(rows, rows) if options.scale else rows
            check_symmetric(partial(score.table, classes=len(state.classes)), rows, state.y[picked])


def _complete_rows(
    X: Any, y: Any, state: StreamState | None, name: str, late: bool, nan_policy: Any, subjects: Any
) -> tuple[Any, Any, Any, Gaps]:
    """The complete rows of X; the same in X's own container, for the user's code; their labels; the gaps."""
    check_paired(X, y, name, "y")
    if read_nan_policy(nan_policy) == "raise":
        return X, X, y, Gaps()
    used = X if state is None else match_columns(X, state.encoding.columns, state.encoding.named, name)
    if y is not None:
        y = read_labels(y, len(as_frame(used, name)), against=name, allow_missing=True)
    gaps = find_gaps(
        nan_policy, **{name: used, "y": None if y is None or late else y.array}, subjects=subjects
    )
    frame, keep = as_frame(X if isinstance(X, pd.DataFrame) else used, name), gaps.keep
    as_given = some_rows(X, frame, keep) if keep is not None and gaps.count else X
    return gaps.drop(used), as_given, gaps.drop(y), gaps


def _first_rows(
    X: Any, y: Any, classes: Any, rng: Any, name: str, fitted: Any, score: Any, may_be_empty: bool
) -> tuple[Floats, pd.Index, StreamState]:
    if y is None and classes is None and not hasattr(fitted, "classes_"):
        raise ValueError("y=None predicts from what has been learnt, so it needs state=")
    given = () if isinstance(score, Default | None) else read_scores(score)
    if not any(map(_is_probabilities, given)):
        rows, index, features = read_features(X, name, may_be_empty)
        known = _first_classes(y, classes, len(rows), name)
        state = empty_state(features, _check_classes(known), rng)
        if classes is None:
            _warn_of_lone_classes(y)
        return rows, index, state
    if not all(map(_is_probabilities, given)):
        raise ValueError("score='probabilities' takes X as probabilities, so no other score can join it")
    known = pd.Index([]) if y is None and classes is None else _first_classes(y, classes, None, name)
    rows, index, encoding, columns = read_probabilities(X, fitted, known, name)
    every = columns if classes is None else _joined(columns, known)
    return rows, index, empty_state(encoding, _check_classes(every), rng)


def _frozen_model(score: Any) -> Any:
    """scikit-learn's way to say that a model is trained, which is what `fitted=` says."""
    model = score.model if isinstance(score, estimator) else score
    return model if type(model).__name__ == "FrozenEstimator" else None


def _first_classes(y: Any, classes: Any, rows: int | None, name: str) -> pd.Index:
    if classes is not None:
        return read_classes(classes)
    labels = read_labels(y, len(as_frame(y, "y")) if rows is None else rows, against=name, allow_missing=True)
    return classes_of(labels.dropna())


def _check_classes(known: pd.Index) -> pd.Index:
    if len(known) < 2:
        raise ValueError(
            f"a stream needs at least two classes, not {known.tolist()}; name them all in classes="
        )
    if len(known) > _MOST_CLASSES:
        raise ValueError(
            f"y has {len(known):,} classes and the limit is {_MOST_CLASSES:,}; is it a measurement?"
        )
    return known


def _warn_of_lone_classes(y: Any) -> None:
    labels = as_frame(y, "y").iloc[:, 0].dropna()
    lone = labels.drop_duplicates(keep=False).tolist()
    if lone and not isinstance(labels.dtype, pd.CategoricalDtype):
        which = f"class {lone[0]!r} has" if len(lone) == 1 else f"classes {str(lone[:20])[1:-1]} each have"
        warn(
            f"y: the {which} a single row, so other classes may not have appeared yet, and a label never "
            "seen cannot be covered. Name every class in classes=."
        )


def _joined(classes: pd.Index, others: pd.Index) -> pd.Index:
    return pd.Index([*classes.tolist(), *others[codes_of(others.array, classes) < 0].tolist()])


def _is_probabilities(score: Any) -> bool:
    return isinstance(base_of(score), probabilities)


def _seeds(rng: Any) -> dict[str, Any]:
    tau_seed, seed = generator(rng).integers(2**53, size=2).tolist()
    return {"seed": 0 if rng is None else seed, "tau_seed": tau_seed, "seeded": rng is not None}
