"""Why a point is outside a set: which columns are to blame, and the nearest point that is inside."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import PointScore, Ranking
from confsets.conformal.design import Subjects
from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.core.gaps import Gaps
from confsets.core.inputs import Table
from confsets.core.progress import progress_bar
from confsets.scores import kde
from confsets.scores.points.periodic import Periodic
from confsets.sets.arguments import rank_rows

Margin = Callable[[Floats], Floats]

# The members from which a search starts, the halvings of a segment, and the turns towards the normal.
_STARTS, _HALVINGS, _TURNS = 4, 12, 20
# How far each turn tries to swing the line of sight towards the boundary's normal.
_SWINGS = 2.0 ** -np.arange(8)
# The points searched for at a time, and in standard deviations how far out a search may start.
_BLOCK, _FURTHEST = 100, 1e6
# Explaining refits the score twice for each column.
MOST_EXPLAINED = 50
# Those fits are kept for the next question while their copies of the data come to at most this many cells.
MOST_KEPT = 1_000_000
FINDINGS = ("p_alone", "p_without", "nearest")


def on_columns(ranking: Ranking, columns: list[int], bounds: Floats | None) -> Ranking:
    """The same rows and pilot in some of the columns, within `bounds` on those.

    A user's own score may need every column, so the default takes its place.
    """
    data, score, subjects = ranking.data, ranking.score, None
    score = kde() if getattr(ranking.fit, "calls_user", False) else _score_on(score, columns)
    if ranking.weights is not None:
        # Subjects are not saved. But the pilot starts with a row of each of its own, and has about as many
        # as are ranked, so taking only that many as distinct keeps repeated measures out of the fit.
        codes, weights = np.arange(len(data.values)), np.ones(len(data.values))
        weights[np.delete(codes, ranking.pilot)] = ranking.weights
        codes[ranking.pilot[max(round(ranking.weights.sum()), 1) :]] = ranking.pilot[0]
        subjects = Subjects(codes, weights)
    table = Table(data.values.take(columns, axis=1), data.index, data.columns[columns], data.named)
    return rank_rows(table, score, ranking.method, ranking.pilot, ranking.seed, subjects, bounds)


def _score_on(score: PointScore, columns: list[int]) -> PointScore:
    if isinstance(score, Periodic):
        return score.on_columns(columns, _score_on(score.inner, columns))
    if isinstance(score, kde) and (axes := np.ndim(score.bandwidth)):
        return replace(score, bandwidth=score.bandwidth[np.ix_(*[columns] * axes)])
    return score


def explanation(gaps: Gaps, asked: Table, columns: pd.Index, findings: Floats) -> pd.DataFrame:
    """A row for each new row and column, from (row, column, finding) values for the complete rows."""
    values = gaps.restore(np.dstack([asked.values, findings]))
    index, d = asked.index if gaps.index is None else gaps.index, len(columns)
    names = {"row": index.to_flat_index().repeat(d), "column": columns.tolist() * len(index)}
    return pd.DataFrame(names | dict(zip(("value", *FINDINGS), values.reshape(-1, 4).T, strict=True)))


def nearest_members(unbounded: Margin, points: Floats, rows: Floats, bounds: Floats | None) -> Floats:
    """For points within `bounds`: the closest member of {unbounded >= 0} there that a local search finds.

    Distances are in the standard deviations of the `rows`, and searches start towards the nearest few inside.
    At a closest point the boundary's normal lies along the line of sight, so each turn swings towards it.
    """

    def held(trials: Floats) -> Floats:
        return trials if bounds is None else trials.clip(*bounds)

    def margin(trials: Floats) -> Floats:
        return unbounded(held(trials))

    rows, found = np.ascontiguousarray(rows[:: 1 + len(rows) // 2000]), np.full_like(points, np.nan)
    unit, members = Standard.of(rows).unit, rows[margin(rows) >= 0]
    with progress_bar(len(points)) as advance:
        for at in range(0, len(points) if len(members) else 0, _BLOCK):
            # Absurd values are brought within reach of the halvings, and a constant column to its one value.
            block = points[at : at + _BLOCK].clip(
                members[0] - _FURTHEST * unit, members[0] + _FURTHEST * unit
            )
            gaps = np.array([_lengths((members - point) / unit.clip(1e-300)) for point in block])
            starts = members[np.argsort(gaps, axis=1, kind="stable")[:, :_STARTS]]
            targets = block.repeat(starts.shape[1], axis=0)
            ends = _search(margin, targets, starts.reshape(targets.shape), unit)
            best = _lengths((ends - targets) / unit.clip(1e-300)).reshape(len(block), -1).argmin(axis=1)
            found[at : at + _BLOCK] = ends.reshape(starts.shape)[np.arange(len(block)), best]
            advance(len(block))
    return held(found)


def _lengths(vectors: Floats) -> Floats:
    return np.hypot.reduce(vectors, axis=-1, initial=0.0)


def _search(margin: Margin, targets: Floats, inside: Floats, unit: Floats) -> Floats:
    d, going = targets.shape[1], np.arange(len(targets))
    inside = _approach(margin, targets, inside, 4 * _HALVINGS)
    for _ in range(_TURNS if d > 1 else 0):
        target, here = targets[going, None], inside[going, None]
        sight = (here - target) / unit.clip(1e-300)
        distance = _lengths(sight)[..., None]
        probes = here + 1e-5 * unit * np.vstack([np.eye(d), -np.eye(d)])
        rise, fall = np.split(
            margin(probes.reshape(-1, d)).clip(-1e100, 1e100).reshape(-1, 1, 2 * d), 2, axis=2
        )
        normal = (rise - fall) / _lengths(rise - fall)[..., None].clip(1e-300)
        # Swinging by a share of the distance would overshoot a set that is small beside it.
        swings = _SWINGS[:, None] * np.minimum(1, 4 / distance.clip(1e-300))
        trials = sight + swings * (distance * normal - sight)
        trials = target + unit * trials * distance / _lengths(trials)[..., None].clip(1e-300)
        margins = margin(trials.reshape(-1, d)).reshape(len(going), -1)
        deeper = margins.max(axis=1) > 0
        deepest, going = trials[np.arange(len(going)), margins.argmax(axis=1)][deeper], going[deeper]
        if len(going) == 0:
            break
        inside[going] = _approach(margin, targets[going], deepest, _HALVINGS)
    return _approach(margin, targets, inside, 3 * _HALVINGS)


def _approach(margin: Margin, outside: Floats, inside: Floats, halvings: int) -> Floats:
    """A member next to the boundary, on the segment between each pair."""
    for _ in range(halvings):
        middle = inside + (outside - inside) / 2
        held = (margin(middle) >= 0)[:, None]
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return inside
