"""How often a classifier will refuse, and how often its decisions will be right, from its ranked rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from confsets.conformal.units import standardised
from confsets.core.arrays import Bools, Floats, Ints
from confsets.labels.answers import apply_rule
from confsets.labels.learners import learner_for, start_learner
from confsets.labels.plan import AUGMENTED, next_plans
from confsets.labels.settings import Options
from confsets.labels.state import StreamState
from confsets.labels.weighting import Weighting


def ranked_summary(state: StreamState, options: Options, rule: str) -> pd.DataFrame:
    """Each ranked row is given a set by the others, from its scores under a fit that has not seen it.

    A class may have given more of its rows to the pilot than another, so each is weighed back to its share
    of the table.
    """
    table, labels = _ranked_scores(state, options)
    weighting = Weighting.of(table, labels, options.label_groups)
    ranks, totals = weighting.ranks(table, options.label_groups, candidate_weights=1.0)
    # Under its own label a row has been counted twice: as a ranked row, and as the candidate.
    is_true_label = labels[:, None] == np.arange(len(state.classes))
    ranks = ranks._replace(equal=ranks.equal - is_true_label)
    none = np.zeros(len(labels), bool)
    kept = apply_rule(
        ranks, totals - is_true_label, replace(options, adapt=False), rule, taus=None, refused=none
    ).kept

    n_ranked = is_true_label.sum(axis=0)
    weights = np.bincount(state.y, minlength=len(state.classes))[labels] / n_ranked[labels]
    frames = []
    for levels, sets in zip(options.levels, kept, strict=True):
        sizes = sets.sum(axis=1, keepdims=True)
        columns = {
            "alpha": np.array(levels, dtype=float),
            "label": pd.Categorical.from_codes(np.arange(len(state.classes)), state.classes),
            "n": n_ranked,
            "refusal_rate": _share(sizes > 1, is_true_label, weights),
            "precision": _share(is_true_label, sets & (sizes == 1), weights),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _share(flags: Bools, among: Bools, weights: Floats) -> Floats:
    """For each column of `among`: the weighted share of its rows that are flagged, or NaN if it has none."""
    totals = weights @ among
    return weights @ (flags & among) / np.where(totals > 0, totals, np.nan)


def _ranked_scores(state: StreamState, options: Options) -> tuple[Floats, Ints]:
    """The ranked rows' (rows, classes) scores, and their labels."""
    plan = next_plans(state, options)[0]
    stage = plan.stage_at(0)
    if AUGMENTED in stage.pilot:
        learner = start_learner(plan, plan.score, standardised(state.X, state.X, resistant=True))
    else:
        learner = learner_for(plan, stage, state.n)
    is_ranked = plan.ranked_groups(stage.pilot, state.n) >= 0
    return np.ascontiguousarray(learner.scores[is_ranked], dtype=float), state.y[is_ranked]
