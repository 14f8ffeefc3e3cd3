"""One call of a stream, from checked rows to its result or its next state."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from confsets.conformal.design import Subjects
from confsets.conformal.rank import accepted, p_values
from confsets.conformal.split import half_pilot, shuffle
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.inputs import check_paired
from confsets.core.progress import progress_bar
from confsets.core.randomness import generator, read_tau
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.stream.acceptance import accept_stream
from confsets.stream.adapt import HEAVY_TIES, Adaptation, Adapted
from confsets.stream.call import MISSING, Call, check_rows, read_codes, with_classes
from confsets.stream.novelty import novel_rows
from confsets.stream.options import Options, settle, with_defaults
from confsets.stream.plan import (
    Plan,
    joint_pilots,
    plans_of,
    ranked_rows,
    with_next_epochs,
    with_pilot_epochs,
)
from confsets.stream.probabilities import ProbabilityColumns
from confsets.stream.ranks import pilot_scores, rank_stream
from confsets.stream.report import refuses_novel
from confsets.stream.result import StreamResult
from confsets.stream.state import StreamState
from confsets.stream.weighting import Weighting

# An adapting stream is ranked ahead by as many rows as it holds, within these limits, and what lies past a
# change is ranked again. So at most about half of the work is lost.
_AHEAD = 128, 65_536


class _Answers(NamedTuple):
    """The fields of a result that ranking gives, and what `adapt` watches for a change."""

    kept: Bools
    own: Floats
    p: Any
    credibility: Any
    novel: Bools
    classical: Any


def predict(call: Call, rule: str, tau: Any, rng: Any) -> StreamResult:
    state = _with_options(call.state, with_defaults(call.state.options, call.state.classes))
    options = settle(state.options)
    state = _with_tau_seed(state, options)
    if rule == "conjugate" and options.acceptance is not None:
        raise ValueError("state has an acceptance set; continue it with conformal_predict_stream")
    taus = _taus(state, options, call, tau, rng)
    if tau is not None and np.ndim(tau) == 0 and not options.smooth:
        state = state.changed(tau=float(tau))
    after = state if call.y is None else state.extended(call.X, call.y)
    check_rows(after, options, call)
    if options.adapt:
        after, answers, adapted = _adapt(state, after, options, rule, call, taus)
    else:
        plans, adapted = plans_of(after, options, call.X, call.y), None
        if taus is None:
            _warn_if_few(plans)
        answers = _answer(plans, rule, taus, call.weights)
    unlearnt, after = call.X if call.y is None else None, with_next_epochs(after, options)
    rows, (kept, own, p, credibility, novel, _) = (call.index, call.gaps, call.y, unlearnt, taus), answers
    return _checked(StreamResult(after, rule, *rows, kept, own, p, credibility, novel, adapted))


def learnt(call: Call, issued: StreamResult | None) -> StreamState:
    """The state after those of a call's rows that have labels."""
    if call.y is None:
        raise ValueError("y is None; only labelled rows can be learnt")
    state = call.state if issued is None else _issuer_of(call, issued)
    options, known = settle(with_defaults(state.options, state.classes)), call.y != MISSING
    state = _with_tau_seed(state, options).extended(call.X[known], call.y[known])
    check_rows(state, options, call)
    if issued is not None:
        state = _follow_issued(state, options, issued, call.y)
    return with_next_epochs(state, options)


def learnt_table(table: Call, subjects: Subjects | None, column: Any, weights: Any) -> StreamState:
    """The state of a table that may be sorted. Its first rows become the pilot, so it is shuffled."""
    assert table.y is not None
    state = table.state.changed(options=with_defaults(table.state.options, table.state.classes))
    options, order = settle(state.options), shuffle(table.X, state.seed)
    if subjects is None and weights is None:
        return learnt(
            replace(table, state=state.changed(table_rows=len(order)), X=table.X[order], y=table.y[order]),
            None,
        )
    if options.scale == "all":
        raise ValueError("with subjects= or weights= only pilot rows may shape the score; drop scale='all'")
    units = len(order) if subjects is None else subjects.count
    # A trained model needs no pilot. Any other score gets at least a quarter, or it would be of no use.
    spare = max(units - sum(options.needed), units // 4)
    size = 0 if isinstance(state.encoding, ProbabilityColumns) else half_pilot(units, spare)
    pilot = order[:size] if subjects is None else subjects.draw_pilot(table.X, size, state.seed)
    ranked = order[~np.isin(order, pilot)]
    order = np.concatenate([pilot, ranked])
    state = _with_tau_seed(state, options).extended(table.X[order], table.y[order])
    check_rows(state, options, table)
    state = with_pilot_epochs(state, options, len(pilot))
    scores = pilot_scores(state, options, len(pilot), table.X[ranked])
    pools = np.arange(len(state.classes)) * options.by_class
    row_weights = (table.weights if subjects is None else subjects.weights)[ranked]
    weighting = Weighting.of(weights, column, len(pilot), scores, table.y[ranked], pools, row_weights)
    return state.changed(weighting=weighting)


def evaluated(result: StreamResult, y: Any, classes: Any) -> StreamResult:
    if classes is not None:
        result = _with_absent_classes(result, with_classes(result.state, classes))
    complete = result.gaps.keep
    index = result.index if result.gaps.index is None else result.gaps.index
    check_paired(index, y, "X", "y")
    labels = read_codes(y, len(index), result.state.classes, "the result", late=True)
    labels = labels if complete is None else labels[complete]
    return _checked(replace(result, labels=None if len(labels) and (labels == MISSING).all() else labels))


def smoothing_draws(seed: int, first: int, n: int) -> Floats:
    """The draws for n steps from `first` on, which do not depend on how the stream is cut."""
    return np.random.Generator(np.random.PCG64(seed).advance(first)).random(n)


def _with_options(state: StreamState, chosen: dict[str, Any]) -> StreamState:
    """An adapting stream's levels start once its options are settled."""
    state = state if len(chosen) == len(state.options) else state.changed(options=chosen)
    if not chosen["adapt"] or state.adaptation is not None:
        return state
    return state.changed(adaptation=Adaptation.start(np.array(settle(chosen).group_levels, dtype=float)))


def _with_tau_seed(state: StreamState, options: Options) -> StreamState:
    """Without `rng` it is 0 until the stream smooths, so that equal calls give equal states."""
    if state.seeded or options.smooth == bool(state.tau_seed):
        return state
    return state.changed(tau_seed=int(generator(None).integers(1, 2**53)) * options.smooth)


def _taus(state: StreamState, options: Options, call: Call, tau: Any, rng: Any) -> Floats | None:
    tau = state.tau if tau is None else tau
    if tau is not None or not options.smooth:
        taus = read_tau(False, tau, None, len(call.X) + call.gaps.count)
        return taus if taus is None or call.gaps.keep is None else taus[call.gaps.keep]
    # Rows that are not learnt leave t where it is, so the stream's seed would repeat its draws.
    afresh = call.y is None and (rng is not None or not state.seeded)
    seed = int(generator(rng).integers(2**53)) if afresh else state.tau_seed
    return smoothing_draws(seed, state.forgotten + state.n, len(call.X))


def _answer(plans: list[Plan], rule: str, taus: Floats | None, weights: Any = 1.0) -> _Answers:
    """Algorithm 1 of Kocak, Erkip and Shasha (2016), their conjugate rule, or a user's acceptance set."""
    plan, options = plans[0], plans[0].options
    novel = novel_rows(plan.state, plan.X, plan.history)
    refused = novel[:, None] & refuses_novel(plan.state, options)
    if options.acceptance is not None:
        kept, own = accept_stream(plans, taus)
        return _Answers(kept | refused, own, None, None, novel, None)
    totals: np.ndarray
    if (weighting := plan.state.weighting) is None:
        ranks, totals = rank_stream(plan), plan.totals(plan.pilots)
    else:
        table = pilot_scores(plan.state, options, weighting.pilot, plan.X)
        ranks, totals = weighting.ranks(table, plan.pools, weights)
    weight = 1 if taus is None else taus[:, None]
    greater, equal = ranks.greater[0], ranks.equal[0]
    credibility = p_values(greater, equal, totals, weight).max(axis=1)
    classical = np.stack([p_values(greater, equal, totals, t) for t in (0, 1)], 2) if options.adapt else None
    if rule == "conjugate":
        greater, equal = np.where(ranks.contested, ranks.greater[1], totals), ranks.equal[1] * ranks.contested
    greater, equal = np.where(refused, totals, greater), equal * ~refused
    kept = np.empty((len(options.levels), *totals.shape), dtype=bool)
    for at, levels in enumerate(options.levels):
        for c, level in enumerate(levels):
            kept[at, :, c] = accepted(
                greater[:, c], equal[:, c], totals[:, c], level, 1 if taus is None else taus
            )
    return _Answers(kept, ranks.own, p_values(greater, equal, totals, weight), credibility, novel, classical)


def _adapt(
    state: StreamState, after: StreamState, options: Options, rule: str, call: Call, taus: Floats | None
) -> tuple[StreamState, _Answers, Adapted]:
    """The p-values do not depend on the level, so they come first, and the level then follows them."""
    if call.y is None or not len(call.y):
        answers = _answer(plans_of(state, options, call.X, None), rule, taus)
        forgotten = np.full(len(call.X), state.forgotten)
    else:
        state, answers, forgotten = _answer_forgetting(state, after, options, rule, call.X, call.y, taus)
    adaptation, tied = (
        state.adaptation,
        (np.diff(answers.classical)[..., 0] > HEAVY_TIES) & (not options.smooth),
    )
    assert adaptation is not None
    if call.y is None:
        level = adaptation.in_use(len(call.X))
    else:
        own = np.arange(len(call.y)), call.y
        adaptation, level = adaptation.following(call.y * options.by_class, answers.p[own], tied[own])
    answers = answers._replace(kept=adaptation.kept(answers.p, tied, level))
    return state.changed(adaptation=adaptation), answers, Adapted(level, forgotten, answers.classical, tied)


def _answer_forgetting(
    state: StreamState,
    after: StreamState,
    options: Options,
    rule: str,
    X: Floats,
    y: Ints,
    taus: Floats | None,
) -> tuple[StreamState, _Answers, Ints]:
    """Answers up to each detected change; the stream then starts again from the rows since it began.

    `after` is `state` with all the rows. Using it spares a short call a copy of the earlier ones.
    """
    parts, forgotten, done = [], np.empty(len(X), np.int64), 0
    with progress_bar(len(X)) as advance:
        while done < len(X):
            assert state.adaptation is not None
            block = slice(done, done + int(np.clip(state.n, *_AHEAD)))
            ahead = after if len(y[block]) == len(y) else state.extended(X[block], y[block])
            plans = plans_of(ahead, options, X[block], y[block])
            answers = _answer(plans, rule, None if taus is None else taus[block])
            adaptation, watched, since = _watch(state, answers.classical, np.arange(len(y[block])), y[block])
            parts.append([values[:watched] for values in answers[1:]])
            block, done = slice(done, done + watched), done + watched
            forgotten[block] = state.forgotten
            if since:
                state = state.extended(X[block], y[block]).forgetting(state.n + watched - since)
            else:
                state = ahead.changed(adaptation=adaptation)
            advance(watched)
    return state, _Answers(answers.kept, *map(np.concatenate, zip(*parts, strict=True))), forgotten


def _watch(state: StreamState, classical: Floats, rows: Ints, y: Ints) -> tuple[Adaptation, int, int]:
    """Ties are broken by draws that repeat, and that do not depend on how the stream is cut."""
    assert state.adaptation is not None
    first = state.forgotten + state.adaptation.watch.n
    return state.adaptation.watching(classical[rows, y], smoothing_draws(state.seed, first, len(rows)))


def _issuer_of(call: Call, issued: StreamResult) -> StreamState:
    """The call's state, with any options that were first given when these sets were issued."""
    state, then = call.state, issued.state
    if issued.adapted is None or then.adaptation is None:
        raise ValueError("issued= moves the level of a stream with adapt=True, and this result has none")
    if issued.unlearnt is None:
        raise ValueError("issued was predicted with its labels, so its state has already learnt from it")
    if issued.unlearnt.shape != call.X.shape or not np.allclose(issued.unlearnt, call.X, 1e-6, 0, True):
        raise ValueError(
            "X must be the rows that issued predicted, in their order; where a label has not come, leave it "
            "missing in y"
        )
    held = len(then.classes)
    if state.classes[:held].equals(then.classes):
        state = _with_options(state, with_classes(then, state.classes).options | state.options)
        now, groups = state.adaptation, len(then.adaptation.followed)
        alike = now is not None and np.array_equal(now.alpha[:, :groups], then.adaptation.alpha)
        if alike and state.options["by_class"] == then.options["by_class"]:
            assert now is not None
            if (now.followed[:groups] >= then.adaptation.followed).all():
                return state
    raise ValueError("issued must have been predicted from this state, or from one that led to it")


def _follow_issued(state: StreamState, options: Options, issued: StreamResult, y: Ints) -> StreamState:
    """`state` already holds the rows that have labels. A set cannot answer for a class named after it."""
    sets, now, then = issued.adapted, state.adaptation, issued.state.adaptation
    assert sets is not None and now is not None and then is not None and issued.p is not None
    rows = np.flatnonzero((y != MISSING) & (y < len(issued.state.classes)))
    groups, own = y[rows] * options.by_class, (rows, y[rows])
    now = now.following_late(groups, issued.p[own], sets.tied[own], sets.level[:, rows], then)
    if then.forgotten < now.forgotten:  # these p-values tell of a change that has already been seen
        return state.changed(adaptation=now)
    now, watched, since = _watch(state.changed(adaptation=now), sets.classical, rows, y[rows])
    state = state.changed(adaptation=now)
    if not since:
        return state
    later = int((y[rows[watched - 1] + 1 :] != MISSING).sum())
    return state.forgetting(state.n - later - since)


def _with_absent_classes(result: StreamResult, state: StreamState) -> StreamResult:
    """The same sets, with a column for each of the state's classes that they never held."""

    def widened(values: Any, fill: Any) -> Any:
        added = [(0, 0)] * (np.ndim(values) - 1) + [(0, len(state.classes) - len(result.state.classes))]
        return None if values is None else np.pad(values, added, constant_values=fill)

    adapted = result.adapted
    if adapted is not None and state.options["by_class"]:
        adapted = replace(adapted, level=widened(adapted.level, np.nan))
    fields = {
        "kept": widened(result.kept, False),
        "own": widened(result.own, np.inf),
        "p": widened(result.p, 0),
    }
    return replace(result, state=state, adapted=adapted, **fields)


def _checked(result: StreamResult) -> StreamResult:
    if excess := next(filter(None, result._excesses()), None):
        remedy = "Shuffle a table that is sorted, and use adapt=True on a stream that drifts."
        remedy = remedy if result.unlearnt is None else "These rows differ from those that were learnt."
        warn(" ".join([*excess.splitlines(), remedy]))
    return result


def _warn_if_few(plans: list[Plan]) -> None:
    """Every stream starts with full sets, so warn only if its last set still had to be full."""
    plan, options = plans[0], plans[0].options
    if not len(plan.X):
        return
    if (weighting := plan.state.weighting) is None:
        held, rows = plan.held[-1], "earlier rows"
        ranked = held - joint_pilots(plans)[-1]
    else:
        held = ranked = ranked_rows(plan.state, options)
        rows = (
            "subjects outside the pilot" if weighting.function is None else "effective rows outside the pilot"
        )
    short = [group for group, need in enumerate(options.needed) if ranked[group] < need]
    if not short:
        return
    alpha = min(levels[short[0]] for levels in options.levels)
    message = f"alpha={float(alpha):g} needs at least {options.needed[short[0]]} {rows}"
    if options.by_class:
        names = plan.state.classes.tolist()
        counts = ", ".join(f"class {names[c]!r} has {held[c]:.3g}" for c in short[:20])
        message += f" of each class, but {counts}{', and others have too few' * (len(short) > 20)}"
        message += f". So every set holds {'that class' if len(short) == 1 else 'those classes'}. Pass "
        message += "by_class=False, or a larger alpha for rare classes, or merge or drop them."
    else:
        message += "; with fewer, every set holds every class"
    warn(message, SmallSampleWarning)
