"""How a call's rows, labels and options join a state, or start one, and what is refused."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Sample, read_new_rows, read_sample, read_weights
from confsets.conformal.units import LIMIT, standardised
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import classes_of, codes_of, label_codes, read_classes, read_labels
from confsets.core.features import read_features
from confsets.core.frames import as_frame, collected, match_columns
from confsets.core.gaps import Gaps, read_nan_policy
from confsets.core.inputs import check_paired
from confsets.core.memory import check_memory
from confsets.core.randomness import generator
from confsets.core.trained import refuse_if_trained_on
from confsets.core.warnings import warn
from confsets.labels.probabilities import (
    ProbabilityColumns,
    as_table,
    count_rows,
    probabilities,
    read_probabilities,
)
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
    """A call's complete rows as numbers, and the state before them with the call's options merged in."""

    state: StreamState
    X: Floats
    y: Ints | None  # None if the rows are only to be predicted
    index: pd.Index
    # How many of the state's rows have been checked under these options.
    checked: int = 0
    gaps: Gaps = field(default_factory=Gaps)
    # Each row's weight, if the state was made with `weights=`.
    weights: Any = 1.0
    # In a first call, the rows as they were given, and their design.
    sample: Sample | None = None
    # Whether the call names classes that the state it continues did not have.
    adds_classes: bool = False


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
    subjects: Any = None,
    **options: Any,
) -> Call:
    """The rows and options of any call. If labels may be `late`, a missing one is no gap, but MISSING."""
    if not isinstance(state, StreamState | None):
        raise ValueError(
            f"state must come from learn() or a result's .state, not be a {type(state).__name__}"
        )
    if state is not None and state.weighting is not None:
        _check_only_predicts(state, adds=y is not None or classes is not None or options.get("adapt") is True)
    if isinstance(nan_policy, Default):
        nan_policy = nan_policy.value if state is None else state.nan_policy
    fitted = _trained_model(fitted, options.get("score"))
    if fitted is not None:
        options["score"] = "probabilities"

    X = collected(X)
    check_paired(X, y, name, "y")
    reader = _Reader(
        name=name, classes=classes, fitted=fitted, late=late, nan_policy=read_nan_policy(nan_policy)
    )
    if state is None:
        call = reader.first_call(X, y, rng, options.get("score"), subjects, weights)
    else:
        call = reader.later_call(X, y, _seeded(state, rng), options.get("alpha"), weights)
    return _with_options(_counting_gaps(call, nan_policy), options)


@dataclass(frozen=True)
class _Reader:
    """The arguments that say how a call's rows and labels are read."""

    name: str
    classes: Any
    fitted: Any
    late: bool
    nan_policy: str

    def first_call(self, X: Any, y: Any, rng: Any, score: Any, subjects: Any, weights: Any) -> Call:
        """The first rows fix the encoding and name the classes."""
        if y is None and self.classes is None and not hasattr(self.fitted, "classes_"):
            raise ValueError("y=None predicts from what has been learnt, so it needs state=")
        frame = as_frame(X, self.name) if self.fitted is None else as_table(X, _count_rows(X, y))
        sample = read_sample(
            X,
            self.name,
            y=self._labels_that_must_come(y, len(frame)),
            subjects=subjects,
            weights=weights,
            nan_policy=self.nan_policy,
            frame=frame,
        )
        gaps = sample.design.gaps
        y = gaps.drop(y)

        scores = () if isinstance(score, Default | None) else read_scores(score)
        if any(map(_is_probabilities, scores)):
            rows, index, encoding, classes = self._first_probabilities(sample, y, scores)
        else:
            rows, index, encoding, classes = self._first_features(sample, y, scores)
        call = self._call(empty_state(encoding, classes, rng), rows, y, index, gaps)
        self._refuse_training_rows(call, sample.given)
        return replace(call, sample=sample)

    def later_call(self, X: Any, y: Any, state: StreamState, alpha: Any, density_ratio: Any) -> Call:
        """Later rows are matched to the state's columns, and may bring new classes."""
        if state.weighting is not None:
            X = without_column(X, state.weighting.column, self.name)
            density_ratio = state.weighting.function
        given = X
        complete = X
        gaps = Gaps()
        if self.nan_policy == "omit":
            frame = match_columns(X, state.encoding.columns, state.encoding.named, self.name)
            labels = self._labels_that_must_come(y, len(frame))
            new = read_new_rows(X, frame, self.name, y=labels, nan_policy="omit")
            given = new.given
            complete = new.frame
            gaps = new.gaps

        rows, index = state.encoding.encode(complete if model_of(state) is None else given, self.name)
        if self.fitted is not None:
            self._check_same_model(state, given, rows)
        if self.classes is not None:
            state = with_classes(state, self.classes, alpha)
        call = self._call(state, rows, gaps.drop(y), index, gaps)
        if state.n == 0:
            self._refuse_training_rows(call, given)
        if density_ratio is None:
            return call
        return replace(call, weights=read_weights(density_ratio, given, len(rows), self.name))

    def _call(self, state: StreamState, rows: Floats, y: Any, index: pd.Index, gaps: Gaps) -> Call:
        codes = None if y is None else read_codes(y, len(rows), state.classes, self.name, self.late)
        index = index if gaps.index is None else gaps.index[gaps.keep]
        return Call(state=state, X=rows, y=codes, index=index, checked=state.n, gaps=gaps)

    def _labels_that_must_come(self, y: Any, rows: int) -> Any:
        """The labels, if a missing one makes its row incomplete; else None."""
        if y is None or self.nan_policy == "raise":
            return None
        labels = read_labels(y, rows, against=self.name, allow_missing=True)
        return None if self.late else labels.array

    def _first_features(
        self, sample: Sample, y: Any, scores: tuple[Any, ...]
    ) -> tuple[Floats, pd.Index, Any, pd.Index]:
        """The rows, their index, their encoding and the classes."""
        # A stream whose classes are named may begin with a call that has no complete row.
        may_be_empty = sample.design.gaps.count > 0 and self.classes is not None
        is_users = any(isinstance(base_of(score), estimator | LabelFunction) for score in scores)
        rows, index, encoding = read_features(sample.frame, self.name, may_be_empty, compact=not is_users)
        classes = _check_classes(self._first_classes(y, len(rows)))
        if self.classes is None:
            _warn_of_lone_classes(y)
        return rows, index, encoding, classes

    def _first_probabilities(
        self, sample: Sample, y: Any, scores: tuple[Any, ...]
    ) -> tuple[Floats, pd.Index, Any, pd.Index]:
        """The same, when the rows are a model's probabilities or are turned into them."""
        if not all(map(_is_probabilities, scores)):
            raise ValueError("score='probabilities' takes X as probabilities, so no other score can join it")
        known = pd.Index([])
        if y is not None or self.classes is not None:
            known = self._first_classes(y, None)
        X = sample.frame if self.fitted is None else sample.given
        rows, index, encoding, of_columns = read_probabilities(X, self.fitted, known, self.name)
        classes = of_columns if self.classes is None else _joined(of_columns, known)
        return rows, index, encoding, _check_classes(classes)

    def _first_classes(self, y: Any, rows: int | None) -> pd.Index:
        if self.classes is not None:
            return read_classes(self.classes)
        rows = len(as_frame(y, "y")) if rows is None else rows
        return classes_of(read_labels(y, rows, against=self.name, allow_missing=True).dropna())

    def _refuse_training_rows(self, call: Call, given: Any) -> None:
        model = model_of(call.state)
        if model is not None and call.y is not None and len(call.y):
            refuse_if_trained_on(model, given, call.state.classes[call.y])

    def _check_same_model(self, state: StreamState, given: Any, rows: Floats) -> None:
        """The state holds a copy of its model, so the model is known by its answers."""
        if model_of(state) is not None:
            again, _ = replace(state.encoding, model=self.fitted).encode(given, self.name)
            if np.allclose(again, rows, rtol=1e-9, atol=0, equal_nan=True):
                return
        raise ValueError("fitted= is given once, when a stream starts; its state then carries the model")


def _count_rows(X: Any, y: Any) -> int:
    """A model may take rows that cannot be counted, but their labels can."""
    rows = count_rows(X)
    if rows is not None:
        return rows
    try:
        return len(as_frame(X, "X"))
    except ValueError:
        return 0 if y is None else len(as_frame(y, "y"))


def _check_only_predicts(state: StreamState, adds: bool) -> None:
    if adds:
        which = "without its rows" if state.design == "plain" else "made with subjects= or weights="
        raise ValueError(f"a state {which} only predicts; to add to it, call classify")


def _trained_model(fitted: Any, score: Any) -> Any:
    """`fitted`; or a score that is a `FrozenEstimator`, which is scikit-learn's way to say the same."""
    if fitted is None:
        model = score.model if isinstance(score, estimator) else score
        return model if type(model).__name__ == "FrozenEstimator" else None
    if not isinstance(score, Default):
        raise ValueError("give score= or fitted=, not both: a fitted model's probabilities are the score")
    return fitted


def _seeded(state: StreamState, rng: Any) -> StreamState:
    """The first `rng` that a stream is given seeds it, in whichever call."""
    if rng is None or state.seeded:
        return state
    seeds = _seeds(rng)
    if state.weighting is not None:  # its ranked rows are already scored, so its score must stay as it is
        del seeds["seed"]
    return state.changed(**seeds)


def _counting_gaps(call: Call, nan_policy: str) -> Call:
    state = call.state
    if nan_policy == state.nan_policy == "raise":
        return call
    omitted = state.omitted + (0 if call.y is None else call.gaps.count)
    return replace(call, state=state.changed(nan_policy=nan_policy, omitted=omitted))


def _with_options(call: Call, given: dict[str, Any]) -> Call:
    state = call.state
    options = merge_options(state.options, given, state.classes)
    if len(options) == len(state.options):  # options are only ever added, so none is new
        return call
    wants_probabilities = any(map(_is_probabilities, options.get("score", ())))
    if wants_probabilities != isinstance(state.encoding, ProbabilityColumns):
        raise ValueError("score='probabilities' says what the columns of X are, so give it in the first call")
    return replace(call, state=state.changed(options=options), checked=0)


def without_column(X: Any, column: Any, name: str) -> Any:
    """New rows may name their subjects too, which are no feature."""
    if column is None:
        return X
    frame = as_frame(X, name)
    return frame.drop(columns=[column]) if column in frame else X


def read_codes(y: Any, rows: int, classes: pd.Index, against: str, late: bool) -> Ints:
    """One label for each row, as its position among the classes."""
    return label_codes(read_labels(y, rows, against=against, allow_missing=late), classes)


def read_late_labels(y: Any, index: pd.Index, gaps: Gaps, classes: pd.Index) -> Ints | None:
    """From a label for each row of a result, the codes of its complete rows; None if none has come."""
    every_row = index if gaps.index is None else gaps.index
    check_paired(every_row, y, "X", "y")
    labels = read_codes(y, len(every_row), classes, "the result", late=True)
    if gaps.keep is not None:
        labels = labels[gaps.keep]
    return None if len(labels) and (labels == MISSING).all() else labels


def no_new_rows(table: Call) -> Call:
    return Call(state=table.state, X=table.X[:0].copy(), y=None, index=pd.RangeIndex(0))


def empty_state(encoding: Any, classes: pd.Index, rng: Any) -> StreamState:
    return StreamState(
        X=np.empty((0, encoding.width)),
        y=np.empty(0, dtype=np.int64),
        classes=classes,
        encoding=encoding,
        options={},
        **_seeds(rng),
    )


def with_classes(state: StreamState, classes: Any, alpha: Any = None) -> StreamState:
    """The state with any new classes after its own. They take the smallest alpha, unless `alpha` says."""
    listed = read_classes(classes)
    if (codes_of(state.classes.array, listed) < 0).any():
        raise ValueError(
            f"classes contradicts the state: it may add to the classes {state.classes.tolist()}, not drop one"
        )
    every = _joined(state.classes, listed)
    n_old = len(state.classes)
    if len(every) == n_old:
        return state
    state = replace(state, classes=_check_classes(every), epochs=())
    if "alpha" not in state.options:
        return state

    old_levels = state.options["alpha"]
    by_class = state.options.get("by_class", False)
    levels = tuple(each + (min(each),) * (len(every) - n_old) for each in old_levels)
    if not isinstance(alpha, Default | None):
        asked = read_alpha(alpha, every, by_class)
        if tuple(each[:n_old] for each in asked) == old_levels:
            levels = asked
    adaptation = state.adaptation
    if adaptation is not None and by_class:
        adaptation = adaptation.with_groups(np.array(levels, dtype=float))
    return replace(state, options=state.options | {"alpha": levels}, adaptation=adaptation)


def check_rows(state: StreamState, options: Options, call: Call) -> None:
    """Refuse at once what a score cannot hold or be trusted with. `state` has the call's labelled rows."""
    for score in options.distinct_scores:
        _check_size(state, score, n_unlabelled=len(call.X) if call.y is None else 0)
        if score.needs_scaling and options.scale is None:
            _check_magnitudes(state, call)
        if isinstance(score, LabelFunction) and call.checked < _CHECKED_ROWS and state.n > 1:
            picked = np.linspace(0, state.n - 1, min(state.n, _CHECKED_ROWS)).astype(np.int64)
            rows = state.X[picked]
            rows = standardised(rows, rows) if options.scale else rows
            check_symmetric(partial(score.table, classes=len(state.classes)), rows, state.y[picked])


def _check_size(state: StreamState, score: Any, n_unlabelled: int) -> None:
    if score.row_limit is not None and state.n > score.row_limit:
        raise ValueError(
            f"score {type(score).__name__} holds at most {score.row_limit:,} rows, and this stream would "
            f"have {state.n:,}; use score='auto'"
        )
    rows = state.n + n_unlabelled
    k = getattr(score, "k", 1)
    cause = f"X: {rows:,} rows of {len(state.classes):,} classes" + (f" with k={k}" if k > 1 else "")
    # The k neighbours of each class are copied before they grow, and the ranks take the rest.
    check_memory(rows * len(state.classes) * (2 * k + 8), cause)


def _check_magnitudes(state: StreamState, call: Call) -> None:
    """The squares of unscaled values must neither overflow nor all vanish."""
    largest = max(np.abs(rows).max(initial=0) for rows in (call.X, call.state.X[call.checked :]))
    all_vanish = 0 < largest < 1 / LIMIT and not (np.abs(state.X) >= 1 / LIMIT).any()
    if largest > LIMIT or all_vanish:
        raise ValueError(
            f"X: values of size {largest:.3g} are too extreme for distances; rescale them, or leave "
            "scale at its default"
        )


def _check_classes(known: pd.Index) -> pd.Index:
    if len(known) < 2:
        raise ValueError(f"y needs at least two classes, not {known.tolist()}; name them all in classes=")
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
