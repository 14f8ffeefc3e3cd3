"""A stream under `adapt=True`: it forgets the rows before each change, and its levels follow its errors."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.labels.answers import Answers, answer, smoothing_draws
from confsets.labels.call import MISSING, Call, with_classes
from confsets.labels.frozen import HEAVY_TIES
from confsets.labels.levels import Adaptation, Adapted
from confsets.labels.plan import plans_of
from confsets.labels.predictions import Predictions
from confsets.labels.settings import Options, checked_options
from confsets.labels.state import StreamState

# An adapting stream is ranked ahead by as many rows as it holds, within these limits, and what lies past a
# change is ranked again. So at most about half of the work is lost.
_LEAST_AHEAD = 128
_MOST_AHEAD = 65_536


def with_options(state: StreamState, chosen: dict[str, Any]) -> StreamState:
    """An adapting stream's levels start once all its options are known."""
    state = state if len(chosen) == len(state.options) else state.changed(options=chosen)
    if not chosen["adapt"] or state.adaptation is not None:
        return state
    return state.changed(
        adaptation=Adaptation.start(np.array(checked_options(chosen).group_levels, dtype=float))
    )


def adapt(
    state: StreamState, after: StreamState, options: Options, rule: str, call: Call, taus: Floats | None
) -> tuple[StreamState, Answers, Adapted]:
    """The p-values do not depend on the level, so they come first, and the level then follows them."""
    if call.y is None or not len(call.y):
        answers = answer(plans_of(state, options, call.X, y=None), rule, taus)
        forgotten = np.full(len(call.X), state.forgotten)
    else:
        state, answers, forgotten = _answer_forgetting(state, after, options, rule, call.X, call.y, taus)
    adaptation = state.adaptation
    tied = (np.diff(answers.classical)[..., 0] > HEAVY_TIES) & (not options.smooth)
    assert adaptation is not None
    if call.y is None:
        level = adaptation.in_use(len(call.X))
    else:
        at_true_label = np.arange(len(call.y)), call.y
        adaptation, level = adaptation.following(
            options.label_groups[call.y], answers.p[at_true_label], tied[at_true_label]
        )
    answers = answers._replace(kept=adaptation.kept(answers.p, tied, level))
    adapted = Adapted(level=level, forgotten=forgotten, classical=answers.classical, tied=tied)
    return state.changed(adaptation=adaptation), answers, adapted


def issuer_of(call: Call, issued: Predictions) -> StreamState:
    """The call's state, with any options that were first given when these sets were issued."""
    state = call.state
    then = issued.state
    if issued.adapted is None or then.adaptation is None:
        raise ValueError("issued= moves the level of a stream with adapt=True, and this result has none")
    if issued.unlearnt is None:
        raise ValueError("issued was predicted with its labels, so its state has already learnt from it")
    if issued.unlearnt.shape != call.X.shape or not np.allclose(
        issued.unlearnt, call.X, rtol=1e-6, atol=0, equal_nan=True
    ):
        raise ValueError(
            "X must be the rows that issued predicted, in their order; where a label has not come, leave it "
            "missing in y"
        )
    if state.classes[: len(then.classes)].equals(then.classes) and _led_to(then, state):
        state = with_options(state, with_classes(then, state.classes).options | state.options)
        if state.options["by_class"] == then.options["by_class"] and _continues(
            then.adaptation, state.adaptation
        ):
            return state
    raise ValueError("issued must have been predicted from this state, or from one that led to it")


def _continues(then: Adaptation, now: Adaptation | None) -> bool:
    """Whether the earlier groups have the same alphas now, and have followed at least as many labels."""
    groups = len(then.followed)
    if now is None or not np.array_equal(now.alpha[:, :groups], then.alpha):
        return False
    return bool((now.followed[:groups] >= then.followed).all())


def _led_to(then: StreamState, now: StreamState) -> bool:
    """Judged by the last row learnt by then, unless it has since been forgotten."""
    last = then.forgotten + then.n - 1 - now.forgotten
    return last < now.n and (last < 0 or np.array_equal(then.X[-1:], now.X[last : last + 1], equal_nan=True))


def follow_issued(state: StreamState, options: Options, issued: Predictions, y: Ints) -> StreamState:
    """`state` already holds the rows that have labels. A set cannot answer for a class named after it."""
    sets = issued.adapted
    now = state.adaptation
    then = issued.state.adaptation
    assert sets is not None and now is not None and then is not None and issued.p is not None
    rows = np.flatnonzero((y != MISSING) & (y < sets.tied.shape[1]))
    groups = options.label_groups[y[rows]]
    at_true_label = (rows, y[rows])
    now = now.following_late(
        groups, issued.p[at_true_label], sets.tied[at_true_label], sets.level[:, rows], then
    )
    if then.forgotten < now.forgotten:  # these p-values tell of a change that has already been seen
        return state.changed(adaptation=now)
    now, n_watched, n_since_change = _watch(state.changed(adaptation=now), sets.classical, rows, y[rows])
    state = state.changed(adaptation=now)
    if not n_since_change:
        return state
    later = int((y[rows[n_watched - 1] + 1 :] != MISSING).sum())
    return state.forgetting(state.n - later - n_since_change)


def _answer_forgetting(
    state: StreamState,
    after: StreamState,
    options: Options,
    rule: str,
    X: Floats,
    y: Ints,
    taus: Floats | None,
) -> tuple[StreamState, Answers, Ints]:
    """Answers up to each detected change; the stream then starts again from the rows since it began.

    `after` is `state` with all the rows. Using it spares a short call a copy of the earlier ones.
    """
    parts = []
    forgotten = np.empty(len(X), np.int64)
    done = 0
    with progress_bar(len(X)) as advance:
        while done < len(X):
            assert state.adaptation is not None
            block = slice(done, done + int(np.clip(state.n, _LEAST_AHEAD, _MOST_AHEAD)))
            ahead = after if len(y[block]) == len(y) else state.extended(X[block], y[block])
            plans = plans_of(ahead, options, X[block], y[block])
            answers = answer(plans, rule, None if taus is None else taus[block])
            adaptation, n_watched, n_since_change = _watch(
                state, answers.classical, np.arange(len(y[block])), y[block]
            )
            parts.append([values[:n_watched] for values in answers[1:]])
            block = slice(done, done + n_watched)
            done = done + n_watched
            forgotten[block] = state.forgotten
            if n_since_change:
                state = state.extended(X[block], y[block]).forgetting(state.n + n_watched - n_since_change)
            else:
                state = ahead.changed(adaptation=adaptation)
            advance(n_watched)
    # The sets are made later, from the levels, so only the fields after `kept` are joined.
    joined = map(np.concatenate, zip(*parts, strict=True))
    return state, Answers(answers.kept, *joined), forgotten


def _watch(state: StreamState, classical: Floats, rows: Ints, y: Ints) -> tuple[Adaptation, int, int]:
    """Ties are broken by draws that repeat, and that do not depend on how the stream is cut."""
    assert state.adaptation is not None
    first = state.forgotten + state.adaptation.watch.n
    return state.adaptation.watching(classical[rows, y], smoothing_draws(state.seed, first, len(rows)))
