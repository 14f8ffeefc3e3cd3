"""From ranks to p-values and sets, under the classical rule, the conjugate rule or an acceptance set."""

from typing import Any, NamedTuple

import numpy as np

from confsets.conformal.rank import accepted, p_values
from confsets.core.arrays import Bools, Floats
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.labels.acceptance import accept_stream
from confsets.labels.novel_steps import novel_rows
from confsets.labels.plan import Plan, joint_pilots, ranked_rows
from confsets.labels.ranks import pilot_scores, rank_stream
from confsets.labels.report import refuses_novel


class Answers(NamedTuple):
    """The fields of a result that ranking gives, and what `adapt` watches for a change."""

    kept: Bools
    own: Floats
    p: Any
    credibility: Any
    novel: Bools
    classical: Any


def answer(plans: list[Plan], rule: str, taus: Floats | None, weights: Any = 1.0) -> Answers:
    """Algorithm 1 of Kocak, Erkip and Shasha (2016), their conjugate rule, or a user's acceptance set."""
    plan, options = plans[0], plans[0].options
    novel = novel_rows(plan.state, plan.X, plan.history)
    refused = novel[:, None] & refuses_novel(plan.state, options)
    if options.acceptance is not None:
        kept, own = accept_stream(plans, taus)
        return Answers(kept | refused, own, None, None, novel, None)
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
    return Answers(kept, ranks.own, p_values(greater, equal, totals, weight), credibility, novel, classical)


def smoothing_draws(seed: int, first: int, n: int) -> Floats:
    """The draws for n steps from `first` on, which do not depend on how the stream is cut."""
    return np.random.Generator(np.random.PCG64(seed).advance(first)).random(n)


def warn_if_few(plans: list[Plan]) -> None:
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
    # A new row that weighs little beside the ranked ones can lose a label however few they are.
    sets = "a set may have to hold" if weighting and weighting.function is not None else "every set holds"
    if options.by_class:
        names = plan.state.classes.tolist()
        counts = ", ".join(f"class {names[c]!r} has {held[c]:.3g}" for c in short[:20])
        message += f" of each class, but {counts}{', and others have too few' * (len(short) > 20)}"
        message += f". So {sets} {'that class' if len(short) == 1 else 'those classes'}. Pass "
        message += "by_class=False, or a larger alpha for rare classes, or merge or drop them."
    else:
        message += f"; with fewer, {sets} every class"
    warn(message, SmallSampleWarning)
