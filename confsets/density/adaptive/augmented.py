"""The adaptive density of an augmented sample, at each of its rows with that row left out.

The pilot's mixtures absorb the ranked rows and the candidate alike. With u = (1, z), a part's moments are a
matrix A = prior + sum of w u u', so adding the candidate and leaving out a row are two changes of rank one
(Sherman and Morrison), and a candidate costs time linear in the rows. The mixtures are then averaged with
the shares that maximise the likelihood of those held-out densities (stacking: Smyth and Wolpert, 1999).
Every step is symmetric in the ranked rows and the candidate, which is all that full conformal validity needs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.density.adaptive import frozen
from confsets.density.adaptive.ensemble import Ensemble

# What is known of a point under each part, followed by its whitened coordinates. They share one table so that
# the compiled loop reads a part's rows from one stretch of memory.
_LEVERAGE, _WEIGHT, _MEMBERSHIP, _LOG_FACTOR, _WHITE = range(5)


def stacking_charge(n: int) -> float:
    """The rows that a mixture of several parts forfeits at each step, when there are n ranked rows."""
    return min(max(frozen.CHARGE_RATE * (n - frozen.CHARGE_FROM), 0.0), frozen.MOST_CHARGE)


class _Points(NamedTuple):
    facts: Floats  # (fact, part, point)
    warped: Floats  # (warp, column, point)
    references: Floats  # the log density that each point's terms are divided by, lest they underflow


class _Parts(NamedTuple):
    """With the ranked rows absorbed."""

    mixture_of: Ints
    warp_of: Ints
    masses: Floats
    counts: Floats
    prior_rows: Floats
    log_constants: Floats
    means: Floats
    whiteners: Floats  # of the scatter matrices


class _Stacking(NamedTuple):
    first_shares: Floats
    charges: Floats
    steps: int


@dataclass(frozen=True, eq=False)
class Augmented:
    pilot: Ensemble
    columns: Floats  # the ranked rows
    steps: int = frozen.STACKING_STEPS

    @cached_property
    def absorbed(self) -> Ensemble:
        return self.pilot.absorb(self.columns)

    def refit(self, new: Floats) -> tuple[Floats, Floats]:
        """For each (column, row) candidate: the held-out log densities, its own last; and the shares."""
        rows, references = self._ranked
        candidates = self._describe(new)
        d, n = self.columns.shape
        is_several = np.bincount(self.pilot.mixture_of) > 1
        stacking = _Stacking(
            first_shares=self.pilot.shares,
            charges=np.where(is_several, stacking_charge(n), 0.0),
            steps=self.steps,
        )
        parts = self._parts
        densities = np.empty((new.shape[1], n + 1))
        shares = np.empty((new.shape[1], len(is_several)))

        def fill(start: int, stop: int) -> None:
            _refit(rows.copy(), start, candidates, parts, stacking, densities[start:stop], shares[start:stop])

        map_blocks(fill, len(shares), len(is_several) * n * (6 + d / 4) + len(rows) * (30 + d * d))
        logs = np.log(densities, out=densities)
        logs[:, :-1] += references
        logs[:, -1] += candidates.references
        return logs, shares

    def _describe(self, columns: Floats) -> _Points:
        placed = self.pilot.place(columns)
        references = self.pilot.log_terms(placed).max(axis=0)
        facts = np.empty((_WHITE, *placed.squares.shape))
        facts[_MEMBERSHIP], facts[_WEIGHT] = self.pilot.assign(placed)
        facts[_LOG_FACTOR] = placed.log_factors - references
        facts[_LEVERAGE] = self.absorbed.squares(placed.warped) / self._freedom[:, None]
        facts[_LEVERAGE] += 1 / self.absorbed.counts[:, None]
        return _Points(facts=facts, warped=np.array(placed.warped), references=references)

    @cached_property
    def _freedom(self) -> Floats:
        return self.absorbed.counts + self.absorbed.prior_rows

    @cached_property
    def _parts(self) -> _Parts:
        fit = self.absorbed
        d, n = self.columns.shape
        whiteners = np.linalg.inv(fit.factors) / np.sqrt(self._freedom)[:, None, None]
        log_whiteners = np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return _Parts(
            mixture_of=np.array(fit.mixture_of),
            warp_of=fit.warp_of[fit.mixture_of],
            masses=np.array(fit.masses),
            counts=np.array(fit.counts),
            prior_rows=np.array(fit.prior_rows),
            log_constants=log_whiteners - np.log(self.pilot.rows + n) - d / 2 * math.log(2 * math.pi),
            means=np.array(fit.means),
            whiteners=whiteners,
        )

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats]:
        """(part, fact, row), with room for a candidate and padded to whole lanes; and the references."""
        points = self._describe(self.columns)
        parts = self._parts
        d, n = self.columns.shape
        rows = np.zeros((len(parts.means), _WHITE + d, lanes.WIDTH * (n // lanes.WIDTH + 1)))
        rows[:, :_WHITE, :n] = points.facts.transpose(1, 0, 2)
        rows[:, _WHITE:, :n] = parts.whiteners @ (points.warped[parts.warp_of] - parts.means[:, :, None])
        return rows, points.references


@kernel()
def _refit(
    rows: Floats,
    start: int,
    candidates: _Points,
    parts: _Parts,
    stacking: _Stacking,
    densities: Floats,
    shares: Floats,
) -> None:
    """Fill the densities and shares of the candidates from `start` on.

    Each candidate takes the slot after the ranked rows, and so goes through the same arithmetic.
    """
    n_parts, depth, width = rows.shape
    slot = densities.shape[1] - 1
    d = depth - _WHITE
    facts = candidates.facts
    # For each part, its terms when the candidate is no member of it, and when it is one.
    terms = np.empty((2 * n_parts, width))
    has_unmoved_terms = np.zeros(n_parts)
    table = np.empty((len(stacking.charges), width))
    total = np.empty(width)
    present = np.zeros(width)
    for at in range(slot + 1):
        present[at] = 1.0
    for point in range(start, start + len(densities)):
        for at in range(0, table.size, lanes.WIDTH):
            lanes.store(table, at, lanes.full(0.0))
        for part in range(n_parts):
            for fact in range(_WHITE):
                rows[part, fact, slot] = facts[fact, part, point]
        for part in range(n_parts):
            membership = facts[_MEMBERSHIP, part, point]
            weight = facts[_WEIGHT, part, point]
            moved = membership > 0
            if moved:
                for a in range(d):
                    white = 0.0
                    for b in range(a + 1):
                        offset = candidates.warped[parts.warp_of[part], b, point] - parts.means[part, b]
                        white += parts.whiteners[part, a, b] * offset
                    rows[part, _WHITE + a, slot] = white
            mass = parts.masses[part] + membership
            count = parts.counts[part] + weight
            freedom = count + parts.prior_rows[part]
            growth = 1 + weight * facts[_LEVERAGE, part, point]
            # The covariance is the scatter over `freedom`, and det(scatter) = det(A) / count.
            constant = parts.log_constants[part] + freedom / count / 2 + d / 2 * math.log(freedom)
            if moved:
                constant -= math.log(growth * parts.counts[part] / count) / 2
            terms_at = (2 * part + moved) * width
            facts_at = part * depth * width
            table_at = parts.mixture_of[part] * width
            # A part that the candidate leaves alone keeps its terms from the last such candidate.
            first = width - lanes.WIDTH if has_unmoved_terms[part] and not moved else 0
            has_unmoved_terms[part] += not moved
            for at in range(first, width, lanes.WIDTH):
                leverage = lanes.load(rows, facts_at + _LEVERAGE * width + at)
                if moved:
                    cross = lanes.full(1 / parts.counts[part])
                    for a in range(_WHITE, depth):
                        cross = cross + lanes.load(rows, facts_at + a * width + at) * rows[part, a, slot]
                    leverage = leverage - cross * cross * (weight / growth)
                inflation = 1.0 / (1.0 - lanes.load(rows, facts_at + _WEIGHT * width + at) * leverage)
                exponent = lanes.load(rows, facts_at + _LOG_FACTOR * width + at) + constant
                exponent = exponent - leverage * inflation * (freedom / 2)
                exponent = lanes.minimum(lanes.maximum(exponent, -frozen.LOG_RANGE), frozen.LOG_RANGE)
                others = mass - lanes.load(rows, facts_at + _MEMBERSHIP * width + at)
                lanes.store(terms, terms_at + at, others * lanes.sqrt(inflation) * lanes.exp(exponent))
            for at in range(0, width, lanes.WIDTH):
                summed = lanes.load(table, table_at + at) + lanes.load(terms, terms_at + at)
                lanes.store(table, table_at + at, summed)
        _stack(table, present, stacking, shares[point - start], total)
        for at in range(slot + 1):
            densities[point - start, at] = total[at]


@kernel()
def _stack(table: Floats, present: Floats, stacking: _Stacking, shares: Floats, total: Floats) -> None:
    """EM for the shares of the (mixture, row) densities. Fills `total` with their average at each row.

    In the last step a row's own vote is left out, or a candidate would favour whichever mixture likes it.
    """
    mixtures, width = table.shape
    support = np.empty(mixtures)
    for m in range(mixtures):
        support[m] = stacking.first_shares[m]
    for _ in range(stacking.steps):
        for m in range(mixtures):
            shares[m] = support[m]
        for at in range(0, width, lanes.WIDTH):
            average = lanes.full(0.0)
            for m in range(mixtures):
                average = average + lanes.load(table, m * width + at) * shares[m]
            lanes.store(total, at, lanes.load(present, at) / average)
        for m in range(mixtures):
            votes = lanes.full(0.0)
            for at in range(0, width, lanes.WIDTH):
                votes = votes + lanes.load(table, m * width + at) * lanes.load(total, at)
            support[m] = max(shares[m] * lanes.total(votes) - stacking.charges[m], frozen.LEAST_SUPPORT)
    whole = 0.0
    for m in range(mixtures):
        whole += support[m]
    for at in range(0, width, lanes.WIDTH):
        average = lanes.full(0.0)
        for m in range(mixtures):
            density = lanes.load(table, m * width + at)
            others = support[m] - density * lanes.load(total, at) * shares[m]
            average = average + density * lanes.maximum(others, frozen.LEAST_SUPPORT)
        lanes.store(total, at, average * (1 / whole))
    for m in range(mixtures):
        shares[m] = support[m] / whole
