"""One call of a stream, from checked rows to its answers or its next state."""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.randomness import generator, read_tau
from confsets.labels.adapt import adapt, follow_issued, issuer_of, with_options
from confsets.labels.answers import answer, smoothing_draws, warn_if_few
from confsets.labels.call import MISSING, Call, check_rows
from confsets.labels.plan import plans_of, with_next_epochs
from confsets.labels.predictions import Predictions
from confsets.labels.settings import Options, checked_options, with_defaults
from confsets.labels.state import StreamState


def predict(call: Call, rule: str, tau: Any, rng: Any) -> Predictions:
    """A set for each of the call's rows. Those that have labels are then learnt."""
    state = with_options(call.state, with_defaults(call.state.options, call.state.classes))
    options = checked_options(state.options)
    state = state.with_tau_seed(options.smooth)
    if rule == "conjugate" and options.acceptance is not None:
        raise ValueError("state has an acceptance set; continue it with conformal_predict_stream")
    taus = _taus(state, options, call, tau, rng)
    if tau is not None and np.ndim(tau) == 0 and not options.smooth:
        state = state.changed(tau=float(tau))
    # The labelled rows all join the state at once. The plans then show each step only the rows before it.
    after = state if call.y is None else state.extended(call.X, call.y)
    check_rows(after, options, call)

    adapted = None
    if options.adapt:
        after, answers, adapted = adapt(state, after, options, rule, call, taus)
    else:
        plans = plans_of(after, options, call.X, call.y)
        if taus is None and not _ranks_as_classify_did(call):
            warn_if_few(plans)
        answers = answer(plans, rule, taus, call.weights)
    return Predictions(
        state=with_next_epochs(after, options),
        rule=rule,
        index=call.index,
        gaps=call.gaps,
        labels=call.y,
        unlearnt=call.X if call.y is None else None,
        tau=taus,
        kept=answers.kept,
        label_scores=answers.label_scores,
        p=answers.p,
        credibility=answers.credibility,
        novel=answers.novel,
        adapted=adapted,
    )


def learn_rows(call: Call, issued: Predictions | None) -> StreamState:
    """The state after those of a call's rows that have labels."""
    if call.y is None:
        raise ValueError("y is None; only labelled rows can be learnt")
    state = call.state if issued is None else issuer_of(call, issued)
    options = checked_options(with_defaults(state.options, state.classes))
    is_known = call.y != MISSING
    state = state.with_tau_seed(options.smooth).extended(call.X[is_known], call.y[is_known])
    check_rows(state, options, call)
    if issued is not None:
        state = follow_issued(state, options, issued, call.y)
    return with_next_epochs(state, options)


def _ranks_as_classify_did(call: Call) -> bool:
    """Whether the call's rows meet just the table and the classes of `classify`, which warned if too few."""
    is_table_alone = call.state.began_as_table and call.state.n_learnt == call.state.table_rows
    return is_table_alone and call.y is None and not call.adds_classes


def _taus(state: StreamState, options: Options, call: Call, tau: Any, rng: Any) -> Floats | None:
    """Each complete row's weight for ties, or None if ties count in full."""
    tau = state.tau if tau is None else tau
    if tau is not None or not options.smooth:
        n_rows = len(call.X) + call.gaps.count
        taus = read_tau(False, tau, None, n_rows)
        return taus if taus is None or call.gaps.keep is None else taus[call.gaps.keep]
    # Rows that are not learnt leave t where it is, so the stream's seed would repeat its draws.
    draws_afresh = call.y is None and (rng is not None or not state.seeded)
    seed = int(generator(rng).integers(2**53)) if draws_afresh else state.tau_seed
    return smoothing_draws(seed, state.n_learnt, len(call.X))
