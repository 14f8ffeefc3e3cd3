"""A density for rows that hold categories: f(x, c) = f(x) P(c | x).

The first factor is the kernel density score of the numeric columns. The second is a kernel estimate in the
manner of Aitchison and Aitken (1976): each pilot row votes for its own combination of categories, the more
the nearer it is in x, and hands a share of each column's vote to that column's overall frequencies.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.conformal.calibrate import PointScore, Scorer
from confsets.conformal.scales import Standard
from confsets.conformal.split import half_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.density.likelihood import scott

# The pilot rows that vote, and those of them whose likelihood tunes the votes. More would only cost time.
_VOTERS, _JUDGES = 2000, 250
# Bandwidths in x, as multiples of Scott's rule, from one that ignores x; and the shares handed over.
_MULTIPLES = (math.inf, 4.0, 2.0, 1.0, 0.5)
_SHARES = (1.0, 0.3, 0.03, 1e-3)
# Tuning a share for each column takes time quadratic in the columns, so more than this many have one share.
_MOST_SHARES = 40
# No row's vote falls below this share of the nearest one's, so P(c | x) is never 0.
_FAINTEST = 1e-6


@dataclass(frozen=True, eq=False)
class WithCategories:
    """`source` has, for each column of 0/1 marks, the categorical that it came from; -1 for a number."""

    numeric: PointScore
    source: Ints

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return min(half_pilot(n, spare), 4 * _VOTERS)

    def fit(self, pilot: Floats, n: int, seed: int) -> "_Fit":
        x, codes = _parts(pilot, self.source)
        numeric = self.numeric.fit(x, len(x), seed) if x.shape[1] else None
        voters = np.random.default_rng(seed).permutation(len(pilot))[:_VOTERS]
        # Half a row for a category that the pilot lacks, as under Jeffreys' prior.
        frequencies = (pilot.sum(axis=0, where=self.source >= 0) + 0.5) / (len(pilot) + 1)
        votes = _Votes(
            x[voters], codes[voters], frequencies, Standard.of(x), 0.0, np.full(codes.shape[1], 0.03)
        )
        return _Fit(numeric, _tuned(votes), voters, self.source)


def _parts(rows: Floats, source: Ints) -> tuple[Floats, Ints]:
    """The numbers, and for each categorical the column that is marked."""
    blocks = [np.flatnonzero(source == which) for which in np.unique(source[source >= 0])]
    codes = np.column_stack([block[rows[:, block].argmax(axis=1)] for block in blocks])
    return np.ascontiguousarray(rows[:, source < 0]), codes.astype(np.int64)


@dataclass(frozen=True, eq=False)
class _Votes:
    x: Floats
    codes: Ints
    frequencies: Floats
    standard: Standard
    inverse: float  # one over the bandwidth
    shares: Floats

    def surprise(self, x: Floats, codes: Ints, own: Ints) -> Floats:
        """-log P(c | x). `own` is each row's place among the voters, so that it is left out, or -1."""
        points, voters = (np.ascontiguousarray(self.standard.varied(v) * self.inverse) for v in (x, self.x))
        found, rule = np.empty(len(x)), (voters, self.codes, self.frequencies, self.shares)
        cost = len(voters) * (10 + x.shape[1] + codes.shape[1])
        map_blocks(lambda a, b: _surprise(points[a:b], codes[a:b], own[a:b], *rule, found[a:b]), len(x), cost)
        return found


def _tuned(votes: _Votes) -> _Votes:
    """By leave-one-out likelihood: the bandwidth, then each column's share in turn."""
    judges = np.arange(min(len(votes.x), _JUDGES))

    def loss(tried: _Votes) -> float:
        return float(tried.surprise(votes.x[judges], votes.codes[judges], judges).sum().round(6))

    reference = scott(*votes.x.shape)
    votes = min((replace(votes, inverse=1 / (reference * multiple)) for multiple in _MULTIPLES), key=loss)
    width = len(votes.shares)
    for column in np.eye(width, dtype=bool) if width <= _MOST_SHARES else [np.ones(width, bool)]:
        tries = (replace(votes, shares=np.where(column, share, votes.shares)) for share in _SHARES)
        votes = min(tries, key=loss)
    return votes


@kernel()
def _surprise(
    points: Floats,
    codes: Ints,
    own: Ints,
    voters: Floats,
    voted: Ints,
    frequencies: Floats,
    shares: Floats,
    found: Floats,
) -> None:
    squares = np.empty(len(voters))
    for i in range(len(points)):
        nearest = np.inf
        for row in range(len(voters)):
            squares[row] = np.inf if row == own[i] else 0.0
            for column in range(points.shape[1]):
                squares[row] += (points[i, column] - voters[row, column]) ** 2
            nearest = min(nearest, squares[row])
        votes, weights = 1e-300, 1e-300
        for row in range(len(voters)):
            if row != own[i]:
                weight = max(math.exp((nearest - squares[row]) / 2), _FAINTEST)
                weights += weight
                for column in range(len(shares)):
                    agrees = codes[i, column] == voted[row, column]
                    weight *= (1 - shares[column]) * agrees + shares[column] * frequencies[codes[i, column]]
                votes += weight
        found[i] = math.log(weights) - math.log(votes)


@dataclass(frozen=True, eq=False)
class _Fit:
    numeric: Any
    votes: _Votes
    voters: Ints  # positions in the pilot
    source: Ints

    def scorer(self, rows: Floats) -> "_Scorer":
        return _Scorer(self, rows, self.numeric and self.numeric.scorer(_parts(rows, self.source)[0]))

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None


@dataclass(frozen=True, eq=False)
class _Scorer:
    fit: _Fit
    rows: Floats
    numeric: Scorer | None  # minus a log density, but for a constant

    def scores(self, points: Floats) -> Floats:
        x, codes = _parts(points, self.fit.source)
        surprise = self.fit.votes.surprise(x, codes, np.full(len(x), -1))
        return surprise + (self.numeric.scores(x) if self.numeric else 0)

    def own_scores(self) -> Floats:
        own = np.full(len(self.rows), -1)
        own[self.fit.voters] = np.arange(len(self.fit.voters))
        surprise = self.fit.votes.surprise(*_parts(self.rows, self.fit.source), own)
        return surprise + (self.numeric.own_scores() if self.numeric else 0)
