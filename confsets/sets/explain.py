"""Why a point is outside a set: which columns are to blame, and the nearest point that is inside."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from confsets.conformal.abilities import HasRoughMargin, RanksMargins
from confsets.conformal.calibrate import PointScore, Ranking
from confsets.conformal.design import Subjects
from confsets.conformal.rank import Calibration
from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.core.gaps import Gaps
from confsets.core.inputs import Table
from confsets.core.memory import check_memory
from confsets.core.progress import progress_bar
from confsets.density.adaptive.fit import AdaptiveFit
from confsets.density.adaptive.margins import margin_scores
from confsets.scores import kde
from confsets.scores.points.periodic import Periodic
from confsets.sets.nearest_member import Margin, approached, nearest_members, within_bounds
from confsets.sets.ranking import rank_rows
from confsets.sets.support import PointSupport

# A score that has no margins is fitted again twice for each column, for at most this many.
MOST_EXPLAINED = 50
# Fits to some of the columns are kept for the next question while their copies of the data have at most this
# many cells.
MOST_KEPT = 1_000_000
# A refit seldom moves a point by more than this many ranks.
_STRICTER = 3
FINDINGS = ("p_alone", "p_without", "nearest")


def column_pvalues(ranking: Ranking, points: Floats, bounds: Floats | None) -> Floats:
    """(point, column, 2): the p-value of that column alone, and that of all the other columns.

    Each is 0 if one of its columns is outside `bounds`. With one column there are no others, so it is NaN.
    """
    d = points.shape[1]
    inner = points if bounds is None else points.clip(*bounds)
    if (ranker := ranking.if_able(RanksMargins)) is not None:
        greater, equal = ranker.margin_counts(inner)
        pvalues = ranking.pvalues(greater, equal).T
    elif isinstance(ranking.fit, AdaptiveFit):
        pvalues = _by_fixed_margins(ranking, inner)
    else:
        pvalues = _by_refitting(ranking, inner, bounds)

    is_outside = inner != points
    others_outside = is_outside.sum(axis=1, keepdims=True) > is_outside
    pvalues[np.stack([is_outside, others_outside], axis=2)] = 0
    if d == 1:
        pvalues[..., 1] = np.nan
    return pvalues


def _by_fixed_margins(ranking: Ranking, points: Floats) -> Floats:
    """Split conformal ranks by the margins of the pilot's mixtures, which have not seen the ranked rows."""
    d = points.shape[1]
    check_memory(4 * ranking.n_ranked * d, f"explain: {ranking.n_ranked:,} ranked rows of {d:,} columns")
    all_scores = margin_scores(ranking.fit, np.vstack([ranking.ranked_rows, points]))
    ranked_scores, scores = np.split(all_scores, [ranking.n_ranked])
    pvalues = np.empty_like(scores)
    for column, finding in product(range(d), range(2)):
        calibration = Calibration.of(ranked_scores[:, column, finding], ranking.weights)
        pvalues[:, column, finding] = calibration.pvalues(scores[:, column, finding])
    return pvalues


def _by_refitting(ranking: Ranking, points: Floats, bounds: Floats | None) -> Floats:
    n, d = points.shape
    if d > MOST_EXPLAINED:
        raise ValueError(
            f"explain takes at most {MOST_EXPLAINED} columns, not {d:,}, unless the set is a mixture of the "
            "default score: any other is fitted again twice for each column"
        )

    def pvalues_in(columns: list[int]) -> Floats:
        refitted = ranking
        if len(columns) < d:
            refitted = on_columns(ranking, columns, None if bounds is None else bounds[:, columns])
        return refitted.pvalues(*refitted.counts(points.take(columns, axis=1)))

    pvalues = np.full((n, d, 2), np.nan)
    with progress_bar(d, "column") as advance:
        for column in range(d):
            pvalues[:, column, 0] = pvalues_in([column])
            if others := [other for other in range(d) if other != column]:
                pvalues[:, column, 1] = pvalues_in(others)
            advance(1)
    return pvalues


def nearest_in_set(ranking: Ranking, rank: int, points: Floats, support: PointSupport) -> Floats:
    """For points within the support's box but outside the set of this cutoff rank, the closest member found.

    Where each trial would need a refit, the search runs on a slightly smaller set that needs none, and only
    the last step, straight towards the point, is on the set itself.
    """
    rows = ranking.data.values
    bounds = support.box
    # With too few rows to rule anything out, only a polygon can have left a point outside.
    margin = ranking.ranker.field(rank).margin if rank else lambda trials: np.ones(len(trials))
    margin = within_bounds(support.limiting(margin), bounds)
    if isinstance(ranking.score, Periodic):
        rows, points = _unwrapped(ranking.score, rows, points, margin)
    nearest = np.full_like(points, np.nan)
    is_found = np.zeros(len(points), bool)
    if rank and (ranker := ranking.if_able(HasRoughMargin)) is not None:
        guide = partial(ranker.rough_margin, rank=min(rank + _STRICTER, ranking.n_ranked))
        nearest = nearest_members(support.limiting(guide), points, rows, bounds)
        is_found = ~np.isnan(nearest[:, 0])
        is_found[is_found] = margin(nearest[is_found]) >= 0
        nearest[is_found] = approached(margin, points[is_found], nearest[is_found])
    if not is_found.all():
        nearest[~is_found] = nearest_members(margin, points[~is_found], rows, bounds)
    return support.shown(nearest if bounds is None else nearest.clip(*bounds))


def _unwrapped(score: Periodic, rows: Floats, points: Floats, margin: Margin) -> tuple[Floats, Floats]:
    """The rows and the points, moved by whole periods so that a straight search takes the short way round.

    The rows then run on from their widest gap, and each point is next to the closest of those in the set.
    """
    opening = score.opening_of(rows)
    rows = opening.closed(opening.opened(rows))
    members = rows[margin(rows) >= 0]
    if len(members) == 0:
        return rows, points
    unit = Standard.of(rows).unit
    unit = np.where(unit > 0, unit, np.inf)
    moved = points.copy()
    for at, point in enumerate(points):
        copies = np.tile(point, (len(members), 1))
        turns = np.round((members - point)[:, score.columns] / score.periods)
        copies[:, score.columns] += turns * score.periods
        distances = np.hypot.reduce((copies - members) / unit, axis=1, initial=0.0)
        moved[at] = copies[distances.argmin()]
    return rows, moved


def on_columns(ranking: Ranking, columns: list[int], bounds: Floats | None) -> Ranking:
    """The same rows and pilot in some of the columns, within `bounds` on those.

    A user's own score may need every column, so the default takes its place.
    """
    data = ranking.data
    score = kde() if getattr(ranking.fit, "calls_user", False) else _score_on(ranking.score, columns)
    table = Table(
        values=data.values.take(columns, axis=1),
        index=data.index,
        columns=data.columns[columns],
        named=data.named,
    )
    return rank_rows(table, score, ranking.method, ranking.pilot, ranking.seed, _subjects_of(ranking), bounds)


def _score_on(score: PointScore, columns: list[int]) -> PointScore:
    if isinstance(score, Periodic):
        return score.on_columns(columns, _score_on(score.inner, columns))
    if isinstance(score, kde) and (axes := np.ndim(score.bandwidth)):
        return replace(score, bandwidth=score.bandwidth[np.ix_(*[columns] * axes)])
    return score


def _subjects_of(ranking: Ranking) -> Subjects | None:
    """Stand-ins for the subjects, which are not saved, that give the same weights and as large a fit.

    The pilot starts with a row of each of its subjects, and has about as many as are ranked. So taking only
    that many of its rows as distinct keeps repeated measures out of the fit.
    """
    if ranking.weights is None:
        return None
    codes = np.arange(len(ranking.data.values))
    weights = np.ones(len(codes))
    weights[np.delete(codes, ranking.pilot)] = ranking.weights
    n_subjects = max(round(ranking.weights.sum()), 1)
    codes[ranking.pilot[n_subjects:]] = ranking.pilot[0]
    return Subjects(codes=codes, weights=weights)


def explanation(gaps: Gaps, asked: Table, columns: pd.Index, findings: Floats) -> pd.DataFrame:
    """A row for each new row and column, from (row, column, finding) values for the complete rows."""
    names = ["value", *FINDINGS]
    values = gaps.restore(np.dstack([asked.values, findings]))
    index = asked.index if gaps.index is None else gaps.index
    labels = {"row": index.to_flat_index().repeat(len(columns)), "column": columns.tolist() * len(index)}
    return pd.DataFrame(labels | dict(zip(names, values.reshape(-1, len(names)).T, strict=True)))
