"""Any score of points, for columns that wrap: each circle is cut open at its widest gap.

The gap is that of the pilot, if there is one. Otherwise it is that of the augmented sample, so the score is
still a symmetric function of it. That needs a score that adding a constant to a column does not change.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from confsets.conformal.calibrate import Ranker, Scorer
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.geometry.field import Field
from confsets.geometry.wrap import Opening, WrappedField

# The two constants are part of the stored format, since a small table's set reads them for each candidate.
# A gap counts for up to this much more if it faces away from the mean direction, so that ties between the
# gaps of rounded angles are broken alike wherever zero is. The twist, in radians, breaks mirror images.
_FACING_AWAY = 0.5
_TWIST = 0.1


@saved("periodic")
@dataclass(frozen=True, eq=False)
class Periodic:
    """The score `inner`, where each of `columns` wraps with its period."""

    inner: Any
    columns: Ints
    periods: Floats

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return self.inner.pilot_size(n, d, spare)

    def fit(self, pilot: Floats, n: int, seed: int) -> "PeriodicFit | PeriodicRule":
        if len(pilot) == 0:
            return PeriodicRule(score=self, inner=self.inner.fit(pilot, n, seed))
        opening = self.opening_of(pilot)
        fit = PeriodicFit(opening=opening, inner=self.inner.fit(opening.opened(pilot), n, seed))
        return fit.within(np.outer([-np.inf, np.inf], np.ones(pilot.shape[1])))

    def opening_of(self, rows: Floats) -> Opening:
        """Each circle cut in the middle of these rows' widest gap, from which angles are then measured."""
        cuts = [circle.middle(circle.widest) for circle in self.circles(rows)]
        starts = np.zeros(len(cuts))
        return Opening(columns=self.columns, periods=self.periods, cuts=np.array(cuts), starts=starts)

    def circles(self, rows: Floats) -> list["_Circle"]:
        return [_Circle(rows[:, at], period) for at, period in zip(self.columns, self.periods, strict=True)]

    def on_columns(self, columns: list[int], inner: Any) -> Any:
        """The score `inner` on some of the columns, those among them that wrap still doing so."""
        is_kept = np.isin(self.columns, columns)
        places = np.array([columns.index(column) for column in self.columns[is_kept]], np.int64)
        return Periodic(inner=inner, columns=places, periods=self.periods[is_kept]) if len(places) else inner


class _Circle:
    """Angles, and the gaps between them. Gap j runs from the j-th distinct angle up to the next."""

    def __init__(self, angles: Floats, period: float) -> None:
        self.period = period
        self.n = len(angles)
        self.resultant = self._phasors(angles).sum()
        self.starts = np.unique(angles % period % period)  # twice, as round-off can give the period itself
        self.widths = np.diff(self.starts, append=self.starts[0] + period)
        self.widest = int(self._merits(self.starts, self.widths, self.resultant / self.n).argmax())

    def middle(self, gap: int) -> float:
        return float(self.starts[gap] + self.widths[gap] / 2)

    def widest_with(self, candidates: Floats) -> tuple[Ints, Floats]:
        """For each candidate, the gap in which its augmented sample is cut, and the candidate's distance
        along the opened circle from the middle of that gap. That of one inside the gap may be negative, or
        more than a period."""
        angles = candidates % self.period % self.period
        within = (np.searchsorted(self.starts, angles, side="right") - 1) % len(self.starts)
        before = (angles - self.starts[within]) % self.period
        mean = (self.resultant + self._phasors(angles)) / (self.n + 1)
        merit_before = self._merits(self.starts[within], before, mean)
        merit_after = self._merits(angles, self.widths[within] - before, mean)

        # Only a gap nearly as wide as the second widest can win, unless the candidate is in it.
        second_widest = np.sort(self.widths)[-2:][0]
        rivals = np.flatnonzero(self.widths >= second_widest * (1 - _FACING_AWAY) / (1 + _FACING_AWAY))
        gaps = within.copy()
        best = np.maximum(merit_before, merit_after)
        # Of gaps that tie, the one that starts nearest to zero wins, wherever the candidate is.
        cut_is_after = (merit_after > merit_before) | (
            (merit_after == merit_before) & (angles < self.starts[within])
        )
        best_start = np.where(cut_is_after, angles, self.starts[within])
        for rival in rivals:
            start = self.starts[rival]
            merit = self._merits(start, self.widths[rival], mean)
            wins = (within != rival) & ((merit > best) | ((merit == best) & (start < best_start)))
            gaps[wins] = rival
            best[wins] = merit[wins]
            best_start[wins] = start

        half_widths = self.widths[gaps] / 2
        distances = (angles - self.starts[gaps] - half_widths) % self.period
        # In its own gap, a candidate comes before all the rows if the cut is before it, and else after them.
        inside = before - half_widths + self.period * cut_is_after
        return gaps, np.where(gaps == within, inside, distances)

    def _phasors(self, angles: Any) -> Any:
        return np.exp(2j * np.pi * (angles % self.period) / self.period)

    def _merits(self, starts: Any, widths: Any, mean_phasor: Any) -> Floats:
        """A gap's share of the circle, times 1 - c R cos(its middle - the mean direction + the twist)."""
        facing = (self._phasors(starts + widths / 2) * np.exp(1j * _TWIST) * np.conj(mean_phasor)).real
        return (widths / self.period * (1 - _FACING_AWAY * facing)).round(12)


@saved("periodic_fit")
@dataclass(frozen=True, eq=False)
class PeriodicFit:
    """A fit to a pilot that was opened at its own widest gaps."""

    opening: Opening
    inner: Any

    def within(self, bounds: Floats) -> "PeriodicFit":
        """A density is corrected at the cut as at any edge, so that it does not dip there."""
        if not hasattr(self.inner, "within"):
            return self
        return replace(self, inner=self.inner.within(self.opening.box(bounds)))

    def scorer(self, rows: Floats) -> "_OpenedScorer":
        return _OpenedScorer(self.inner.scorer(self.opening.opened(rows)), self.opening)

    def ranker(self, rows: Floats, n_pilot: int) -> "_OpenedRanker | None":
        inner = self.inner.ranker(self.opening.opened(rows), n_pilot)
        return None if inner is None else _OpenedRanker(inner, self.opening)


@dataclass(frozen=True, eq=False)
class _Opened:
    """What a scorer or a ranker has to show, whatever its coordinates."""

    inner: Any
    opening: Opening

    @property
    def description(self) -> str | None:
        return getattr(self.inner, "description", None)

    @property
    def bandwidth(self) -> Floats | None:
        return getattr(self.inner, "bandwidth", None)

    @property
    def tuning(self) -> Any:
        return getattr(self.inner, "tuning", None)


class _OpenedScorer(_Opened):
    inner: Scorer

    def scores(self, points: Floats) -> Floats:
        return self.inner.scores(self.opening.opened(points))

    def own_scores(self) -> Floats:
        return self.inner.own_scores()

    def field(self, threshold: float) -> Field:
        return WrappedField.of(self.inner.field(threshold), self.opening)


class _OpenedRanker(_Opened):
    inner: Ranker

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self.inner.counts(self.opening.opened(new))

    def field(self, rank: int) -> Field:
        return WrappedField.of(self.inner.field(rank), self.opening)


@saved("periodic_rule")
@dataclass(frozen=True, eq=False)
class PeriodicRule:
    """With no pilot: each augmented sample is opened at its own widest gaps."""

    score: Periodic
    inner: Any

    def within(self, bounds: Floats) -> "PeriodicRule":
        """The cut moves with the candidate, so only the other columns' bounds are edges."""
        return replace(self, inner=self.inner.within(bounds)) if hasattr(self.inner, "within") else self

    def ranker(self, rows: Floats, n_pilot: int) -> "_RankerByGap":
        circles = self.score.circles(rows)
        rankers = _Rankers(rule=self, rows=rows, circles=circles)
        own = rankers.at(tuple(circle.widest for circle in circles))
        return _RankerByGap(inner=own.inner, opening=own.opening, rankers=rankers)


@dataclass(frozen=True, eq=False)
class _Rankers:
    """The rows' ranker for each choice of gaps to cut in, made when a candidate first calls for it."""

    rule: PeriodicRule
    rows: Floats
    circles: list[_Circle]
    made: dict[tuple[int, ...], _OpenedRanker] = field(default_factory=dict)

    def at(self, gaps: tuple[int, ...]) -> _OpenedRanker:
        if gaps not in self.made:
            score = self.rule.score
            cuts = np.array([circle.middle(gap) for circle, gap in zip(self.circles, gaps, strict=True)])
            # Centred on 0, so that no score takes the angles for positive quantities.
            medians = np.median((self.rows[:, score.columns] - cuts) % score.periods, axis=0)
            opening = Opening(columns=score.columns, periods=score.periods, cuts=cuts, starts=-medians)
            self.made[gaps] = _OpenedRanker(self.rule.inner.ranker(opening.opened(self.rows), 0), opening)
        return self.made[gaps]

    def answers(self, new: Floats, answer: Callable[[Ranker, Floats], Any], width: int) -> Floats:
        """(width, candidate): `answer(ranker, opened candidates)`, from each candidate's own ranker."""
        columns = self.rule.score.columns
        found = [circle.widest_with(new[:, at]) for circle, at in zip(self.circles, columns, strict=True)]
        gaps, distances = (np.column_stack(parts) for parts in zip(*found, strict=True))
        answers = np.empty((width, len(new)))
        for choice in np.unique(gaps, axis=0):
            chosen = (gaps == choice).all(axis=1)
            ranker = self.at(tuple(choice.tolist()))
            opened = new[chosen]
            opened[:, columns] = distances[chosen] + ranker.opening.starts
            answers[:, chosen] = answer(ranker.inner, opened)
        return answers


@dataclass(frozen=True, eq=False)
class _RankerByGap(_Opened):
    """`inner` and `opening` are those of the rows alone, in which the set is traced."""

    rankers: _Rankers

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        greater, equal = self.rankers.answers(new, lambda ranker, opened: ranker.counts(opened), 2)
        return greater.astype(np.int64), equal.astype(np.int64)

    def field(self, rank: int) -> Field:
        own = self.inner.field(rank)
        fields = {id(self.inner): own}

        def margin_under(ranker: Ranker, opened: Floats) -> Floats:
            if id(ranker) not in fields:
                fields[id(ranker)] = ranker.field(rank)
            return fields[id(ranker)].margin(opened)

        def margin(opened: Floats) -> Floats:
            return self.rankers.answers(self.opening.closed(opened), margin_under, 1)[0]

        # What the rows' own ranker knows of its set's extent does not hold for the others'.
        searched = Field(margin, own.seeds, own.scale, shear=own.shear, detail=own.detail)
        return WrappedField.of(replace(searched, everything=own.everything), self.opening)
