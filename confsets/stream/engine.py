"""One call of a stream, from checked rows to its result."""

from functools import partial
from typing import Any

import numpy as np

from confsets.conformal.rank import accepted, p_values
from confsets.core.arrays import Floats
from confsets.core.randomness import generator, read_tau
from confsets.stream.acceptance import accept_stream
from confsets.stream.call import Call
from confsets.stream.checks import check_rows, warn_if_few
from confsets.stream.options import Options, settle, with_defaults
from confsets.stream.plan import Plan
from confsets.stream.ranks import rank_stream
from confsets.stream.result import StreamResult
from confsets.stream.state import StreamState


def predict(call: Call, rule: str, tau: Any, rng: Any) -> StreamResult:
    state, chosen = call.state, with_defaults(call.state.options, call.state.classes)
    if len(chosen) > len(state.options):
        state = state.changed(options=chosen)
    options = settle(state.options)
    if rule == "conjugate" and options.acceptance is not None:
        raise ValueError("state has an acceptance set; continue it with conformal_predict_stream")
    taus = _taus(state, options, call, tau, rng)
    if tau is not None and np.ndim(tau) == 0 and not options.smooth:
        state = state.changed(tau=float(tau))
    if call.y is not None:
        state = state.extended(call.X, call.y)
    check_rows(state, options, call)
    plan = Plan(state, options, call.X, call.y)
    totals = plan.totals()
    if taus is None:
        warn_if_few(plan, totals)
    result = partial(
        StreamResult, state, rule, call.index, call.y, None if call.y is not None else call.X, taus
    )
    if options.acceptance is not None:
        return result(*accept_stream(plan, taus), None, None)
    ranks = rank_stream(plan)
    weight = 1 if taus is None else taus[:, None]
    greater, equal = ranks.greater[0], ranks.equal[0]
    credibility = p_values(greater, equal, totals, weight).max(axis=1)
    if rule == "conjugate":
        greater, equal = np.where(ranks.contested, ranks.greater[1], totals), ranks.equal[1] * ranks.contested
    kept = np.empty((len(options.levels), *totals.shape), dtype=bool)
    for at, levels in enumerate(options.levels):
        for c, level in enumerate(levels):
            kept[at, :, c] = accepted(
                greater[:, c], equal[:, c], totals[:, c], level, 1 if taus is None else taus
            )
    return result(kept, ranks.own, p_values(greater, equal, totals, weight), credibility)


def learnt(call: Call) -> StreamState:
    """The state after a call's labelled rows, with nothing fitted yet."""
    if call.y is None:
        raise ValueError("y is None; only labelled rows can be learnt")
    state = call.state.extended(call.X, call.y)
    check_rows(state, settle(with_defaults(state.options, state.classes)), call)
    return state


def smoothing_draws(seed: int, first: int, n: int) -> Floats:
    """The draws for n steps from `first` on, which do not depend on how the stream is cut."""
    return np.random.Generator(np.random.PCG64(seed).advance(first)).random(n)


def _taus(state: StreamState, options: Options, call: Call, tau: Any, rng: Any) -> Floats | None:
    tau = state.tau if tau is None else tau
    if tau is not None or not options.smooth:
        return read_tau(False, tau, None, len(call.X))
    # Rows that are not learnt leave t where it is, so the stream's seed would repeat its draws.
    afresh = call.y is None and (rng is not None or not state.seeded)
    seed = int(generator(rng).integers(2**53)) if afresh else state.tau_seed
    return smoothing_draws(seed, state.n, len(call.X))
