"""One call of a stream, from checked rows to its result."""

from functools import partial
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.randomness import generator, read_tau
from confsets.core.rank import accepted, p_values
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.kernels.standardise import LIMIT, standardised
from confsets.scores._forest import forest
from confsets.scores.label_function import LabelFunction
from confsets.scores.symmetry import check_symmetric
from confsets.stream.acceptance import accept_stream
from confsets.stream.options import Options, settle, with_defaults
from confsets.stream.plan import Plan
from confsets.stream.ranks import rank_stream
from confsets.stream.result import StreamResult
from confsets.stream.state import Call, StreamState

# A user's function is checked on at most this many rows, in each call until it has seen as many.
_CHECKED_ROWS = 64
_MOST_CELLS = 2**31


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
        _warn_if_few(plan, totals)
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


def check_rows(state: StreamState, options: Options, call: Call) -> None:
    """Refuse at once what a score cannot hold or be trusted with. `state` has the call's labelled rows."""
    for score in options.fitted_scores:
        if score.row_limit is not None and state.n > score.row_limit:
            remedy = "knn or fewer trees" if isinstance(score, forest) else "knn or forest"
            raise ValueError(
                f"score {type(score).__name__} holds at most {score.row_limit:,} rows, and this stream would "
                f"have {state.n:,}; use {remedy}"
            )
        size = state.n + len(call.X) * (call.y is None)
        if size * len(state.classes) * (getattr(score, "k", 1) + 8) > _MOST_CELLS:
            raise ValueError(
                f"X: {size:,} rows of {len(state.classes):,} classes under {score!r} need more than "
                f"{_MOST_CELLS * 8 // 2**30} GB; use fewer rows, classes or neighbours"
            )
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
            rows = standardised(rows, rows) if options.scaled else rows
            check_symmetric(partial(score.table, classes=len(state.classes)), rows, state.y[picked])


def _warn_if_few(plan: Plan, totals: Ints) -> None:
    """Every stream starts with full sets, so warn only if its last set still had to be full."""
    short = [c for c, need in enumerate(plan.needed) if len(totals) and totals[-1, c] <= need]
    if short:
        c = short[0]
        alpha = min(levels[c] for levels in plan.options.levels)
        name = f"class {plan.state.classes.tolist()[c]!r}"
        rows, outcome = (f" of {name}", "that class") if plan.options.by_class else ("", "every class")
        warn(
            f"alpha={float(alpha):g} needs at least {plan.needed[c]} earlier rows{rows}; "
            f"with fewer, every set holds {outcome}",
            SmallSampleWarning,
        )
