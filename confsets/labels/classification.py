"""One call of a stream, from checked rows to its result or its next state."""

from dataclasses import replace
from typing import Any

import numpy as np

from confsets.conformal.design import Subjects
from confsets.conformal.split import half_pilot, shuffle, shuffle_subjects
from confsets.core.arrays import Floats
from confsets.core.inputs import check_paired
from confsets.core.randomness import generator, read_tau
from confsets.core.warnings import warn
from confsets.labels.adapt import adapt, follow_issued, issuer_of, with_options
from confsets.labels.answers import answer, smoothing_draws, warn_if_few
from confsets.labels.call import MISSING, Call, check_rows, read_codes, with_classes
from confsets.labels.plan import plans_of, with_next_epochs, with_pilot_epochs
from confsets.labels.probabilities import ProbabilityColumns
from confsets.labels.ranks import pilot_scores
from confsets.labels.result import StreamResult
from confsets.labels.settings import Options, settle, with_defaults
from confsets.labels.state import StreamState
from confsets.labels.weighting import Weighting


def predict(call: Call, rule: str, tau: Any, rng: Any) -> StreamResult:
    state = with_options(call.state, with_defaults(call.state.options, call.state.classes))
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
        after, answers, adapted = adapt(state, after, options, rule, call, taus)
    else:
        plans, adapted = plans_of(after, options, call.X, call.y), None
        if taus is None:
            warn_if_few(plans)
        answers = answer(plans, rule, taus, call.weights)
    unlearnt, after = call.X if call.y is None else None, with_next_epochs(after, options)
    rows, (kept, own, p, credibility, novel, _) = (call.index, call.gaps, call.y, unlearnt, taus), answers
    return _checked(StreamResult(after, rule, *rows, kept, own, p, credibility, novel, adapted))


def learnt(call: Call, issued: StreamResult | None) -> StreamState:
    """The state after those of a call's rows that have labels."""
    if call.y is None:
        raise ValueError("y is None; only labelled rows can be learnt")
    state = call.state if issued is None else issuer_of(call, issued)
    options, known = settle(with_defaults(state.options, state.classes)), call.y != MISSING
    state = _with_tau_seed(state, options).extended(call.X[known], call.y[known])
    check_rows(state, options, call)
    if issued is not None:
        state = follow_issued(state, options, issued, call.y)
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
    pilot = order[:size] if subjects is None else shuffle_subjects(table.X, subjects, size, state.seed)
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
