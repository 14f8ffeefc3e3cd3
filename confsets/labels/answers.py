"""From ranks to p-values and sets, under the classical rule, the conjugate rule or an acceptance set."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from confsets.conformal.rank import accepted, p_values, warn_of_few_rows
from confsets.conformal.running import ALL_ROWS, MISCLASSIFIED_ROWS, RankCounts
from confsets.core.arrays import Bools, Floats
from confsets.labels.acceptance import accept_stream
from confsets.labels.frozen import STAND_IN_CATEGORIES
from confsets.labels.novel_steps import far_steps, seen_categories, unseen_steps
from confsets.labels.plan import Plan, joint_pilots, ranked_rows
from confsets.labels.ranks import pilot_scores, rank_stream
from confsets.labels.report import refuses_novel
from confsets.labels.settings import Options


class Answers(NamedTuple):
    """The fields of a result that ranking gives. An acceptance set gives no p-values, so those are None."""

    kept: Bools  # (levels, rows, classes)
    label_scores: Floats  # (rows, classes): each row's score under each label
    p: Any  # (rows, classes)
    credibility: Any  # (rows,): the largest classical p-value
    novel: Bools  # (rows,)
    classical: Any  # under `adapt`, (rows, classes, 2): the classical p-values without ties and with them


def answer(plans: list[Plan], rule: str, taus: Floats | None, weights: Any = 1.0) -> Answers:
    """Algorithm 1 of Kocak, Erkip and Shasha (2016), their conjugate rule, or a user's acceptance set."""
    plan = plans[0]  # there are several only for an acceptance set of several scores
    far = far_steps(plan.state, plan.X, plan.history)
    unseen = unseen_steps(plan.state, plan.X, plan.history)
    novel = far | unseen
    widened = novel & refuses_novel(plan.state, plan.options)
    if plan.options.acceptance is not None:
        kept, label_scores = accept_stream(plans, taus)
        return Answers(
            kept=kept | widened[:, None],
            label_scores=label_scores,
            p=None,
            credibility=None,
            novel=novel,
            classical=None,
        )

    # A stream that is learning has no fixed fit in which to try other categories, so it refuses instead.
    is_classifier = plan.state.began_as_table and not plan.learns
    tried_as_others = widened & ~far & is_classifier
    ranks, totals = _ranks(plan, weights)
    answers = apply_rule(ranks, totals, plan.options, rule, taus, refused=widened & ~tried_as_others)
    if tried_as_others.any():
        _widen_over_categories(answers, tried_as_others, plan, rule, taus, weights)
    return answers._replace(novel=novel)


def _ranks(plan: Plan, weights: Any) -> tuple[RankCounts, Any]:
    """Each row's ranks under each label, and the (rows, classes) totals that they are out of."""
    weighting = plan.state.weighting
    if weighting is None:
        return rank_stream(plan), plan.totals(plan.pilots)
    table = pilot_scores(plan.state, plan.options, weighting.pilot, plan.X)
    return weighting.ranks(table, plan.label_groups, weights)


def apply_rule(
    ranks: RankCounts, totals: Any, options: Options, rule: str, taus: Floats | None, refused: Bools
) -> Answers:
    """p = (greater + tau equal) / total, and a label is kept if p > alpha.

    The conjugate rule counts misclassified rows alone, and gives p = 1 to a label that fits the row better
    than any other. So does either rule to every label of a `refused` row.
    """
    tau = 1 if taus is None else taus[:, None]
    greater = ranks.greater[ALL_ROWS]
    equal = ranks.equal[ALL_ROWS]
    credibility = p_values(greater, equal, totals, tau).max(axis=1)
    classical = None
    if options.adapt:
        classical = np.stack([p_values(greater, equal, totals, ties) for ties in (0, 1)], axis=2)

    is_kept_anyway = refused[:, None]
    if rule == "conjugate":
        greater = ranks.greater[MISCLASSIFIED_ROWS]
        equal = ranks.equal[MISCLASSIFIED_ROWS]
        is_kept_anyway = is_kept_anyway | ~ranks.misclassified
    greater = np.where(is_kept_anyway, totals, greater)
    equal = np.where(is_kept_anyway, 0, equal)

    kept = np.empty((len(options.levels), *totals.shape), dtype=bool)
    for at, levels in enumerate(options.levels):
        for label, level in enumerate(levels):
            counts = (greater[:, label], equal[:, label], totals[:, label])
            kept[at, :, label] = accepted(*counts, level, 1 if taus is None else taus)
    p = p_values(greater, equal, totals, tau)
    return Answers(
        kept=kept, label_scores=ranks.scores, p=p, credibility=credibility, novel=refused, classical=classical
    )


def _widen_over_categories(
    answers: Answers, rows: Bools, plan: Plan, rule: str, taus: Floats | None, weights: Any
) -> None:
    """Add to these rows' sets, in place, the labels that they would get under categories that have rows.

    So a set stays small only where the category makes no difference.
    """
    seen = seen_categories(plan.state)
    taus = None if taus is None else taus[rows]
    weights = np.broadcast_to(weights, len(rows))[rows]
    for choice in range(min(seen.most_seen, STAND_IN_CATEGORIES)):
        stand_ins = seen.with_stand_ins(plan.X[rows], plan.state.X, choice)
        ranks, totals = _ranks(replace(plan, X=stand_ins), weights)
        other = apply_rule(ranks, totals, plan.options, rule, taus, refused=np.zeros(len(stand_ins), bool))
        answers.kept[:, rows] |= other.kept
        answers.p[rows] = np.maximum(answers.p[rows], other.p)


def smoothing_draws(seed: int, first: int, n: int) -> Floats:
    """The draws for n steps from `first` on, which do not depend on how the stream is cut."""
    return np.random.Generator(np.random.PCG64(seed).advance(first)).random(n)


def warn_if_few(plans: list[Plan]) -> None:
    """Every stream starts with full sets, so warn only if its last set still had to be full."""
    plan = plans[0]
    options = plan.options
    if not len(plan.X):
        return
    if plan.state.weighting is None:
        sizes = plan.group_sizes[-1]
        ranked = sizes - joint_pilots(plans)[-1]
    else:
        ranked = ranked_rows(plan.state, options)
        sizes = ranked
    short = [group for group, needed in enumerate(options.needed) if ranked[group] < needed]
    if not short:
        return

    design = plan.state.design
    unit = {
        "plain": "rows" if plan.state.began_as_table else "earlier rows",
        "subjects": "subjects outside the pilot",
        "weights": "effective rows outside the pilot",
    }[design]
    # A new row that weighs little beside the ranked ones can lose a label however few they are.
    outcome = "a set may have to hold" if design == "weights" else "every set holds"
    if options.by_class:
        names = plan.state.classes.tolist()
        unit += " of each class"
        shortage = ", ".join(f"class {names[label]!r} has {sizes[label]:.3g}" for label in short[:20])
        shortage += ", and others have too few" if len(short) > 20 else ""
        outcome += " that class" if len(short) == 1 else " those classes"
        outcome += ". Pass by_class=False, or a larger alpha for rare classes, or merge or drop them."
    else:
        shortage = "there are fewer"
        outcome += " every class"
    alpha = min(levels[short[0]] for levels in options.levels)
    warn_of_few_rows(alpha, options.needed[short[0]], unit, shortage, outcome)
