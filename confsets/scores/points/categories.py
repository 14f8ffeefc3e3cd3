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
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.density.adaptive.unsplit.ranker import UnsplitRanker
from confsets.density.likelihood import scott
from confsets.scores.points.kde import kde
from confsets.scores.points.unsplit_categories import FAINTEST, MULTIPLES, SHARES, CategoriesRanker

# The pilot rows that vote, and those of them whose likelihood tunes the votes. More would only cost time.
_VOTERS = 2000
_JUDGES = 250
# Tuning a share for each column takes time quadratic in the columns, so more than this many have one share.
_MOST_SHARES = 40


@dataclass(frozen=True, eq=False)
class WithCategories:
    """For rows of numbers and of codes: whole numbers from 0, of which only equality matters."""

    numeric: PointScore
    is_code: Bools

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        if isinstance(self.numeric, kde) and self.numeric.is_unsplit(n, int((~self.is_code).sum()), spare):
            return 0
        return min(half_pilot(n, spare), 4 * _VOTERS)

    def fit(self, pilot: Floats, n: int, seed: int) -> "_Fit | _UnsplitFit":
        if len(pilot) == 0:
            return _UnsplitFit(self.is_code)
        x, codes = _parts(pilot, self.is_code)
        numeric = self.numeric.fit(x, len(x), seed) if x.shape[1] else None
        voters = np.random.default_rng(seed).permutation(len(pilot))[:_VOTERS]
        votes = _Votes(
            x=x[voters],
            codes=codes[voters],
            frequencies=tuple(map(_frequencies, codes.T)),
            standard=Standard.of(x),
            inverse=0.0,
            shares=np.full(codes.shape[1], 0.03),
        )
        return _Fit(numeric=numeric, votes=_tuned(votes), voters=voters, is_code=self.is_code)


@dataclass(frozen=True, eq=False)
class _UnsplitFit:
    is_code: Bools

    def ranker(self, rows: Floats, n_pilot: int) -> CategoriesRanker:
        x = _parts(rows, self.is_code)[0]
        numeric = UnsplitRanker(rows=x, bounds=None) if x.shape[1] else None
        return CategoriesRanker(rows=rows, is_code=self.is_code, numeric=numeric)


def _parts(rows: Floats, is_code: Bools) -> tuple[Floats, Ints]:
    """The numbers, and the codes."""
    return np.ascontiguousarray(rows[:, ~is_code]), np.ascontiguousarray(rows[:, is_code], np.int64)


def _frequencies(codes: Ints) -> Floats:
    """Each code's share of the rows, and last that of any higher code.

    Half a row is added to each count, as under Jeffreys' prior, so a category that the rows lack has some.
    """
    return (np.append(np.bincount(codes), 0) + 0.5) / (len(codes) + 1)


@dataclass(frozen=True, eq=False)
class _Votes:
    x: Floats
    codes: Ints
    frequencies: tuple[Floats, ...]  # for each categorical
    standard: Standard
    inverse: float  # one over the bandwidth
    shares: Floats

    def surprise(self, x: Floats, codes: Ints, own: Ints) -> Floats:
        """-log P(c | x). `own` is each row's place among the voters, so that it is left out, or -1."""
        points, voters = (np.ascontiguousarray(self.standard.varied(v) * self.inverse) for v in (x, self.x))
        pairs = zip(self.frequencies, codes.T, strict=True)
        overall = np.column_stack([frequencies.take(column, mode="clip") for frequencies, column in pairs])
        found = np.empty(len(x))

        def fill(start: int, stop: int) -> None:
            at = slice(start, stop)
            _surprise(points[at], codes[at], overall[at], own[at], voters, self.codes, self.shares, found[at])

        map_blocks(fill, len(x), len(voters) * (10 + x.shape[1] + codes.shape[1]))
        return found


def _tuned(votes: _Votes) -> _Votes:
    """By leave-one-out likelihood: the bandwidth, then each column's share in turn."""
    judges = np.arange(min(len(votes.x), _JUDGES))

    def loss(tried: _Votes) -> float:
        return float(tried.surprise(votes.x[judges], votes.codes[judges], judges).sum().round(6))

    reference = scott(*votes.x.shape)
    votes = min((replace(votes, inverse=1 / (reference * multiple)) for multiple in MULTIPLES), key=loss)
    width = len(votes.shares)
    for column in np.eye(width, dtype=bool) if width <= _MOST_SHARES else [np.ones(width, bool)]:
        tries = (replace(votes, shares=np.where(column, share, votes.shares)) for share in SHARES)
        votes = min(tries, key=loss)
    return votes


@kernel()
def _surprise(
    points: Floats,
    codes: Ints,
    frequencies: Floats,
    own: Ints,
    voters: Floats,
    voted: Ints,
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
        votes = 1e-300
        weights = 1e-300
        for row in range(len(voters)):
            if row != own[i]:
                weight = max(math.exp((nearest - squares[row]) / 2), FAINTEST)
                weights += weight
                for column in range(len(shares)):
                    agrees = codes[i, column] == voted[row, column]
                    weight *= (1 - shares[column]) * agrees + shares[column] * frequencies[i, column]
                votes += weight
        found[i] = math.log(weights) - math.log(votes)


@dataclass(frozen=True, eq=False)
class _Fit:
    numeric: Any
    votes: _Votes
    voters: Ints  # positions in the pilot
    is_code: Bools

    def scorer(self, rows: Floats) -> "_Scorer":
        return _Scorer(self, rows, self.numeric and self.numeric.scorer(_parts(rows, self.is_code)[0]))

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None


@dataclass(frozen=True, eq=False)
class _Scorer:
    fit: _Fit
    rows: Floats
    numeric: Scorer | None  # minus a log density, but for a constant

    def scores(self, points: Floats) -> Floats:
        x, codes = _parts(points, self.fit.is_code)
        surprise = self.fit.votes.surprise(x, codes, np.full(len(x), -1))
        return surprise + (self.numeric.scores(x) if self.numeric else 0)

    def own_scores(self) -> Floats:
        own = np.full(len(self.rows), -1)
        own[self.fit.voters] = np.arange(len(self.fit.voters))
        surprise = self.fit.votes.surprise(*_parts(self.rows, self.fit.is_code), own)
        return surprise + (self.numeric.own_scores() if self.numeric else 0)
