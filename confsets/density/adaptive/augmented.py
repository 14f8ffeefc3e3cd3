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
from typing import Any

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.density.adaptive.ensemble import Ensemble

# Steps of EM for the mixtures' shares. Stopping early keeps several in the average, which smooths it.
STACKING_STEPS = 12
# No mixture's support falls below this many rows, so that no row depends on a single one.
LEAST_SUPPORT = 0.1
# A term is held within this many units of log density of the pilot's largest at that row.
LOG_RANGE = 300.0
# What is known of a point under each part, followed by its whitened coordinates.
_LEVERAGE, _WEIGHT, _SHARE, _LOG_FACTOR, _WHITE = range(5)


def stacking_charge(n: int) -> float:
    """The rows that a mixture of several parts forfeits at each step, so that a needless one drops out.

    Twenty rows cannot tell which those are.
    """
    return min(max(0.01 * (n - 20), 0.0), 0.3)


@dataclass(frozen=True, eq=False)
class Augmented:
    pilot: Ensemble
    columns: Floats  # the ranked rows
    steps: int = STACKING_STEPS

    @cached_property
    def absorbed(self) -> Ensemble:
        return self.pilot.absorb(self.columns)

    def _describe(self, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """(fact, part, row) facts, (warp, column, row) values, and the log density that terms are over."""
        placed = self.pilot.place(columns)
        reference = self.pilot.log_terms(placed).max(axis=0)
        facts = np.empty((_WHITE, *placed.squares.shape))
        facts[_SHARE], facts[_WEIGHT] = self.pilot.assign(placed)
        facts[_LOG_FACTOR] = placed.log_factors - reference
        facts[_LEVERAGE] = self.absorbed.squares(placed.warped) / self._freedom[:, None]
        facts[_LEVERAGE] += 1 / self.absorbed.counts[:, None]
        return facts, np.array(placed.warped), reference

    @cached_property
    def _freedom(self) -> Floats:
        return self.absorbed.counts + self.absorbed.imagined

    @cached_property
    def _whiteners(self) -> Floats:
        """Of each part's scatter matrix."""
        return np.linalg.inv(self.absorbed.factors) / np.sqrt(self._freedom)[:, None, None]

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats]:
        """(part, fact, row), with room for a candidate and padded to whole lanes; and the references."""
        facts, warped, reference = self._describe(self.columns)
        fit, (d, n) = self.absorbed, self.columns.shape
        rows = np.zeros((len(fit.means), _WHITE + d, lanes.WIDTH * (n // lanes.WIDTH + 1)))
        rows[:, :_WHITE, :n] = facts.transpose(1, 0, 2)
        rows[:, _WHITE:, :n] = self._whiteners @ (warped[fit.warp_of[fit.mixture_of]] - fit.means[:, :, None])
        return rows, reference

    @cached_property
    def _parts(self) -> tuple[Any, ...]:
        fit, (d, n) = self.absorbed, self.columns.shape
        rows = self.pilot.rows + n
        log_whiteners = np.log(self._whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        constants = log_whiteners - np.log(rows) - d / 2 * math.log(2 * math.pi)
        numbers = np.column_stack([fit.masses, fit.counts, fit.imagined, constants])
        charges = stacking_charge(n) * (np.bincount(fit.mixture_of) > 1)
        places = np.column_stack([fit.mixture_of, fit.warp_of[fit.mixture_of]])
        return places, numbers, fit.means, self._whiteners, fit.shares, charges, self.steps

    def refit(self, new: Floats) -> tuple[Floats, Floats]:
        """For each (column, row) candidate: the held-out log densities, its own last; and the shares."""
        (rows, reference), (facts, warped, own_reference) = self._ranked, self._describe(new)
        densities = np.empty((new.shape[1], len(reference) + 1))
        shares = np.empty((new.shape[1], len(self.pilot.shares)))
        inputs = (facts, warped, *self._parts)
        cost = len(shares.T) * len(reference) * (6 + len(new) / 4) + len(rows) * (30 + len(new) ** 2)
        map_blocks(
            lambda a, b: _refit(rows.copy(), a, *inputs, densities[a:b], shares[a:b]), len(shares), cost
        )
        logs = np.log(densities, out=densities)
        logs[:, :-1] += reference
        logs[:, -1] += own_reference
        return logs, shares


@kernel()
def _refit(
    rows: Floats,
    start: int,
    facts: Floats,
    warped: Floats,
    places: Ints,
    numbers: Floats,
    means: Floats,
    whiteners: Floats,
    prior_shares: Floats,
    charges: Floats,
    steps: int,
    densities: Floats,
    shares: Floats,
) -> None:
    """Each candidate takes the slot after the ranked rows, and so goes through the same arithmetic."""
    (parts, depth, width), slot = rows.shape, densities.shape[1] - 1
    d, last = depth - _WHITE, width - lanes.WIDTH
    terms, table = np.empty((2 * parts, width)), np.empty((len(charges), width))
    present, total, rested = np.zeros(width), np.empty(width), np.zeros(parts)
    for at in range(slot + 1):
        present[at] = 1.0
    for point in range(start, start + len(densities)):
        for at in range(0, table.size, lanes.WIDTH):
            lanes.store(table, at, lanes.full(0.0))
        for part in range(parts):
            for fact in range(_WHITE):
                rows[part, fact, slot] = facts[fact, part, point]
        for part in range(parts):
            share, weight = facts[_SHARE, part, point], facts[_WEIGHT, part, point]
            moved = share > 0
            if moved:
                for a in range(d):
                    white = 0.0
                    for b in range(a + 1):
                        white += whiteners[part, a, b] * (warped[places[part, 1], b, point] - means[part, b])
                    rows[part, _WHITE + a, slot] = white
            mass, count = numbers[part, 0] + share, numbers[part, 1] + weight
            freedom, growth = count + numbers[part, 2], 1 + weight * facts[_LEVERAGE, part, point]
            # The covariance is the scatter over `freedom`, and det(scatter) = det(A) / count.
            constant = numbers[part, 3] + freedom / count / 2 + d / 2 * math.log(freedom)
            if moved:
                constant -= math.log(growth * numbers[part, 1] / count) / 2
            # A part that the candidate leaves alone keeps its terms from the last such candidate.
            kept, row, into = (2 * part + moved) * width, part * depth * width, places[part, 0] * width
            first = last if rested[part] and not moved else 0
            rested[part] += not moved
            for at in range(first, width, lanes.WIDTH):
                leverage = lanes.load(rows, row + _LEVERAGE * width + at)
                if moved:
                    cross = lanes.full(1 / numbers[part, 1])
                    for a in range(_WHITE, depth):
                        cross = cross + lanes.load(rows, row + a * width + at) * rows[part, a, slot]
                    leverage = leverage - cross * cross * (weight / growth)
                inflation = 1.0 / (1.0 - lanes.load(rows, row + _WEIGHT * width + at) * leverage)
                exponent = lanes.load(rows, row + _LOG_FACTOR * width + at) + constant
                exponent = exponent - leverage * inflation * (freedom / 2)
                exponent = lanes.minimum(lanes.maximum(exponent, -LOG_RANGE), LOG_RANGE)
                left = mass - lanes.load(rows, row + _SHARE * width + at)
                lanes.store(terms, kept + at, left * lanes.sqrt(inflation) * lanes.exp(exponent))
            for at in range(0, width, lanes.WIDTH):
                lanes.store(table, into + at, lanes.load(table, into + at) + lanes.load(terms, kept + at))
        _stack(table, present, prior_shares, charges, steps, shares[point - start], total)
        for at in range(slot + 1):
            densities[point - start, at] = total[at]


@kernel()
def _stack(
    table: Floats, present: Floats, prior: Floats, charges: Floats, steps: int, shares: Floats, total: Floats
) -> None:
    """EM for the shares of the (mixture, row) densities. Fills `total` with their average at each row.

    In the last step a row's own vote is left out, or a candidate would favour whichever mixture likes it.
    """
    mixtures, width = table.shape
    support = np.empty(mixtures)
    for m in range(mixtures):
        support[m] = prior[m]
    for _ in range(steps):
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
            support[m] = max(shares[m] * lanes.total(votes) - charges[m], LEAST_SUPPORT)
    whole = 0.0
    for m in range(mixtures):
        whole += support[m]
    for at in range(0, width, lanes.WIDTH):
        average = lanes.full(0.0)
        for m in range(mixtures):
            density = lanes.load(table, m * width + at)
            others = support[m] - density * lanes.load(total, at) * shares[m]
            average = average + density * lanes.maximum(others, LEAST_SUPPORT)
        lanes.store(total, at, average * (1 / whole))
    for m in range(mixtures):
        shares[m] = support[m] / whole
