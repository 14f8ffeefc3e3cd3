"""The estimate of one response's law given X, from which intervals, limits and centiles all come.

A response's score is s = G((g(y) - g(centre)) / spread), where g is a power and G evens out the two tails.
It rises with y and is 0 at the estimated median, so it orders responses as F(y | x) does, and |s| orders
them as |F - 1/2| does. All of it is learnt from the pilot, so any ranking of it is valid.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.regression import frozen
from confsets.regression.rows import Rows
from confsets.regression.spread import Spread

# The shares of the pilot in each tail at which the two tails are matched, and the rows that one needs.
_TAIL_SHARES = np.array([0.25, 0.12, 0.05, 0.025, 0.01, 0.004])
_TAIL_ROWS = 4
# Tails count as unequal only beyond this many standard errors.
_TAIL_ERRORS = 2.0
_LARGEST = 1e307


@saved("response_power")
@dataclass(frozen=True, eq=False)
class Power:
    """Box and Cox's (u^power - 1) / power of u = (y + shift) / unit.

    It goes on straight below u = `low` and above u = `high`, so that it maps the whole line onto itself.
    """

    power: float
    shift: float
    unit: float
    low: float
    high: float

    def __call__(self, y: Floats) -> Floats:
        from scipy.special import boxcox

        with np.errstate(over="ignore"):
            u = (y + self.shift) / self.unit
            inner = u.clip(self.low, self.high)
            return (boxcox(inner, self.power) + (u - inner) * inner ** (self.power - 1)).clip(
                -_LARGEST, _LARGEST
            )

    def inverse(self, values: Floats) -> Floats:
        from scipy.special import boxcox, inv_boxcox

        inner = values.clip(*boxcox([self.low, self.high], self.power))
        u = inv_boxcox(inner, self.power)
        with np.errstate(over="ignore"):
            return (u + (values - inner) * u ** (1 - self.power)) * self.unit - self.shift


@saved("equal_tails")
@dataclass(frozen=True, eq=False)
class Tails:
    """G: the rising broken line that takes the pilot's quantiles at p and at 1 - p to opposite scores."""

    residuals: Floats
    scores: Floats

    def __call__(self, residuals: Floats) -> Floats:
        return broken_line(residuals, self.residuals, self.scores)

    def inverse(self, scores: Floats) -> Floats:
        return broken_line(scores, self.scores, self.residuals)


def broken_line(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Linear interpolation, which goes on straight beyond the first and the last knot."""
    first_slope = (values[1] - values[0]) / (knots[1] - knots[0])
    last_slope = (values[-1] - values[-2]) / (knots[-1] - knots[-2])
    with np.errstate(over="ignore"):
        beyond = first_slope * np.minimum(x - knots[0], 0) + last_slope * np.maximum(x - knots[-1], 0)
    return np.interp(x, knots, values) + beyond


def fit_tails(residuals: Floats) -> Tails | None:
    """From the pilot's standardised residuals; None unless they are clearly lopsided.

    The lopsidedness is shrunk by 1 - (2 / Z)^2, where Z is the largest of the sign tests of the residuals
    beyond each pair of quantiles.
    """
    shares = _TAIL_SHARES[_TAIL_SHARES * len(residuals) >= _TAIL_ROWS]
    sizes = np.abs(residuals)
    cuts = np.append(0, np.quantile(sizes, 1 - 2 * shares))
    signs = [np.sign(residuals[sizes > cut]) for cut in cuts]
    evidence = max(sign.sum() ** 2 / max(len(sign), 1) for sign in signs)
    if evidence <= _TAIL_ERRORS**2:
        return None
    # Never all of it, so that the line rises even where many residuals are equal.
    trust = min(1 - _TAIL_ERRORS**2 / evidence, 0.99)
    lower, upper = np.quantile(residuals, [np.append(0.5, shares), np.append(0.5, 1 - shares)])
    halves = (upper - lower) / 2
    middles = trust * (upper + lower) / 2
    rises = np.diff(halves, prepend=-1) > 1e-6
    if rises.sum() < 2:
        return None
    halves = halves[rises]
    middles = middles[rises]
    scores = np.concatenate([-halves[:0:-1], halves])
    return Tails(residuals=np.concatenate([middles[:0:-1], middles]) + scores, scores=scores)


class Located(Protocol):
    """A law at some rows. Each argument has a value for each of them."""

    def scores(self, y: Floats) -> Floats: ...

    def responses(self, scores: Floats, outwards: int) -> Floats:
        """The inverse of `scores`, with round-off taken upwards for 1 and downwards for -1."""

    def distances(self, y: Floats) -> Floats:
        """The two-sided score."""

    def ends(self, distances: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest response within each distance."""


@saved("response_law")
@dataclass(frozen=True, eq=False)
class Law:
    spread: Spread
    power: Power | None = None
    # Predicts k, by which the spread is exp(k) times as large above the centre and exp(-k) times below.
    skew: Any = None
    tails: Tails | None = None
    # The typical size of g(y), which sets the round-off that is ignored.
    level: float = 0.0

    def at(self, rows: Rows) -> Located:
        centre = rows.centre[:, 0] if self.power is None else self.power(rows.centre[:, 0])
        logs = self.spread.log_multiples(np.hstack([rows.features, rows.centre]))
        with np.errstate(over="ignore"):
            scale = (self.spread.unit * np.exp(logs)).clip(1e-307, _LARGEST)
        skew = 0.0 if self.skew is None else self.skew.predict(rows.features)
        return _LocatedLaw(law=self, centre=centre, scale=scale, skew=skew)


@dataclass(frozen=True, eq=False)
class _LocatedLaw:
    law: Law
    centre: Floats
    scale: Floats
    skew: Floats | float

    def scores(self, y: Floats) -> Floats:
        law = self.law
        with np.errstate(over="ignore"):
            residuals = (y if law.power is None else law.power(y)) - self.centre
            residuals = residuals - residuals.clip(-self._round_off, self._round_off)
            standardised = (residuals / self._scales(residuals)).clip(-_LARGEST, _LARGEST)
        return standardised if law.tails is None else law.tails(standardised)

    def responses(self, scores: Floats, outwards: int) -> Floats:
        law = self.law
        standardised = scores if law.tails is None else law.tails.inverse(scores)
        with np.errstate(over="ignore"):
            values = self.centre + standardised * self._scales(standardised)
            values += outwards * (1.1 * self._round_off + 1e-15 * np.abs(values).clip(max=_LARGEST))
        return values if law.power is None else law.power.inverse(values)

    def distances(self, y: Floats) -> Floats:
        return np.abs(self.scores(y))

    def ends(self, distances: Floats) -> tuple[Floats, Floats]:
        return self.responses(-distances, -1), self.responses(distances, 1)

    def _scales(self, residuals: Floats) -> Floats:
        """The spread on each residual's side of the centre."""
        return self.scale if self.law.skew is None else self.scale * np.exp(np.sign(residuals) * self.skew)

    @property
    def _round_off(self) -> Floats:
        return frozen.ROUND_OFF * np.abs(self.centre) + frozen.ROUND_OFF * self.law.level


@saved("quantile_law")
@dataclass(frozen=True, eq=False)
class QuantileLaw:
    """Around a user's model of two quantiles.

    An interval moves both by one amount, as in conformalised quantile regression (Romano, Patterson and
    Candes, 2019). A one-sided score is the distance from their middle, in half widths.
    """

    def at(self, rows: Rows) -> Located:
        lower, upper = rows.predictions.T
        centre = rows.centre[:, 0]
        # Two equal quantiles must not make a score infinite.
        scale = np.maximum(upper / 2 - lower / 2, 1e-9 * np.abs(centre) + 1e-150)
        return _LocatedQuantiles(
            law=Law(Spread()), centre=centre, scale=scale, skew=0.0, lower=lower, upper=upper
        )


@dataclass(frozen=True, eq=False)
class _LocatedQuantiles(_LocatedLaw):
    lower: Floats
    upper: Floats

    def distances(self, y: Floats) -> Floats:
        return np.maximum(self.lower - y, y - self.upper)

    def ends(self, distances: Floats) -> tuple[Floats, Floats]:
        reach = distances + frozen.ROUND_OFF * (np.abs(self.lower) + np.abs(self.upper))
        return self.lower - reach, self.upper + reach
