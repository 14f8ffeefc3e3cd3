"""Smooth centile curves in one numeric covariate, and perhaps a few categories.

As in Cole and Green's (1992) LMS method, a power of the response has a centre and a log spread that are
smooth in x. Each is a P-spline (Eilers and Marx, 1996), with a stiffer one added for each category. Fits are
averaged over the penalty and over a few warps of x, weighted by restricted likelihood, so nothing flips.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.scales import middle_of, spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression.law import Law, Power, fit_tails
from confsets.regression.novelty import tame_range
from confsets.regression.spread import FEWEST_FOR_SCALE, Spread

# All of these were tuned on the tables of `validation.centiles` that are not set aside.
_MOST_CATEGORIES = 12
_MOST_ROWS = 15_000
# The rows on which the power is chosen.
_POWER_ROWS = 2000
_POWERS = np.linspace(-1.5, 1, 11)
# With x from 0 to 1, a warp log(1 + c x) stretches the low end, where growth is fastest; with -c, the high.
_WARPS = (0.0, 10.0, 100.0, -10.0, -100.0)
# A warp that is this much less likely than the best, in log likelihood, is not tried again.
_HOPELESS = 8.0
_PENALTIES = 10 ** np.arange(-4, 7.1, 0.5)
_CATEGORY_SEGMENTS = 5
# Huber's constant, and the most that one residual counts towards a spread, in mean absolute residuals.
_HUBER = 2.0
_LARGEST_SIZE = 5.0
# The points of each warp at which a curve is stored.
_GRID_POINTS = 120


@saved("smooth_curve")
@dataclass(frozen=True, eq=False)
class Curve:
    """A function of one column, plus another for each 0/1 column that is 1. It goes on straight."""

    column: int
    indicators: Ints
    # The two values of each of those columns.
    indicator_values: Floats
    grid: Floats
    # A row for the common curve and one for each indicator: its values on the grid, and its two end slopes.
    values: Floats
    slopes: Floats

    def predict(self, X: Floats) -> Floats:
        x = X[:, self.column]
        total = np.zeros(len(X))
        multipliers = _multipliers(X[:, self.indicators], self.indicator_values)
        with np.errstate(over="ignore", invalid="ignore"):
            before = (x - self.grid[0]).clip(-1e300, 0)
            after = (x - self.grid[-1]).clip(0, 1e300)
            for multiplier, values, (first, last) in zip(
                multipliers.T, self.values, self.slopes, strict=True
            ):
                total += multiplier * (np.interp(x, self.grid, values) + first * before + last * after)
        return np.nan_to_num(total).clip(-1e300, 1e300)


@saved("median_curve")
@dataclass(frozen=True, eq=False)
class MedianCurve:
    """The centre, in the response's units."""

    curve: Curve
    power: Power

    @property
    def name(self) -> str:
        return "centile curves"

    def predict(self, X: Floats) -> Floats:
        return self.power.inverse(self.curve.predict(X)).clip(-1e308, 1e308)


def curve_column(X: Floats) -> int | None:
    """The pilot's one column of over two values, if it has just one and few others."""
    if len(X) < FEWEST_FOR_SCALE or X.shape[1] > 1 + _MOST_CATEGORIES:
        return None
    X = X[:_MOST_ROWS]
    is_numeric = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    if is_numeric.sum() != 1:
        return None
    column = int(is_numeric.argmax())
    low, high = tame_range(X[:, [column]])[:, 0]
    return column if low < high else None


def fit_curves(X: Floats, column: int, y: Floats, units: Ints) -> tuple[MedianCurve, Law]:
    """From pilot rows in the order of their keys. A subject's rows count as one."""
    low, high = tame_range(X[:_MOST_ROWS, [column]])[:, 0]
    used = np.flatnonzero((low <= X[:, column]) & (X[:, column] <= high))[:_MOST_ROWS]
    X = X[used]
    y = y[used]
    weights = 1 / np.bincount(units[used])[units[used]]
    power = _power_for(X, column, y, weights)
    values = power(y)
    centre, log_spread = _centre_and_log_spread(X, column, values, weights, rounds=3)
    standardised = (values - centre.predict(X)) / np.exp(log_spread.predict(X))
    # The spread stays level beyond the data.
    log_spread = Curve(**vars(log_spread) | {"slopes": 0 * log_spread.slopes})
    level = 1 + abs(power.shift / power.unit)
    law = Law(spread=Spread(model=log_spread), power=power, tails=fit_tails(standardised), level=level)
    return MedianCurve(curve=centre, power=power), law


def _power_for(X: Floats, column: int, y: Floats, weights: Floats) -> Power:
    """The power of a response that is never negative under which its residuals are most like Student's t."""
    from scipy.special import boxcox

    if y.min() < 0 or y.min() == y.max():
        unit = float(spread_of(y)) or 1.0
        return Power(power=1.0, shift=-float(middle_of(y)), unit=unit, low=1.0, high=1.0)
    positive = y[y > 0]
    shift = 0.0 if y.min() > 0 else float(np.quantile(positive, 0.1, method="lower"))
    unit = float(middle_of(positive))
    u = (y + shift) / unit
    limits = {"low": max(float(u.min()) / 10, 1e-9), "high": min(float(u.max()) * 2, 1e9)}
    first = slice(_POWER_ROWS)
    logs = np.log(u[first])
    centre, log_spread = _centre_and_log_spread(X[first], column, logs, weights[first], rounds=1)
    log_ratios = (logs - centre.predict(X[first])).clip(-50, 50)
    spreads = np.exp(log_spread.predict(X[first]))
    log_likelihoods = []
    for power in _POWERS:
        z = boxcox(np.exp(log_ratios), power) / spreads
        z = z - middle_of(z)
        scale = float(spread_of(z)) or 1.0
        # Of Student's t with 8 degrees of freedom, with the Jacobian of the power.
        each = power * log_ratios - np.log(scale) - 4.5 * np.log1p((z / scale) ** 2 / 8)
        log_likelihoods.append(each @ weights[first])
    power = float(_posterior(np.array(log_likelihoods)) @ _POWERS)
    # With little skew to go by, the power also straightens the curve, and none is then the safest guess.
    if log_likelihoods[-1] > max(log_likelihoods) - 2:
        power = 1.0
    return Power(power=power, shift=shift, unit=unit, **limits)


def _centre_and_log_spread(
    X: Floats, column: int, y: Floats, weights: Floats, rounds: int
) -> tuple[Curve, Curve]:
    """In turn: Huber's regression weighted by the spread, and a gamma regression of the residuals' sizes."""
    splines = _Splines(X, column, weights)
    of_centre = _Smoother(splines)
    of_spread = _Smoother(splines)
    # Wild responses are pulled in for the first fit.
    low, high = np.quantile(y, [0.02, 0.98])
    centre = of_centre.fit(y.clip(2 * low - high, 2 * high - low), np.ones(len(y)))
    least = 1e-12 * max(abs(low), abs(high)) + 1e-150
    sizes = np.abs(y - centre.predict(X)) + least
    logs = np.full(len(y), np.log(sizes.clip(max=_LARGEST_SIZE * np.quantile(sizes, 0.9)).mean()))
    log_spread = of_spread.fit(_working_logs(sizes, logs), np.ones(len(y)))
    for _ in range(rounds):
        logs = log_spread.predict(X)
        # Where responses hardly vary, as at an atom, they must not take all the weight.
        spreads = np.exp(logs - logs.max()).clip(1e-3)
        huber = np.minimum(_HUBER * np.exp(logs) / sizes, 1)
        fitted = centre.predict(X)
        centre = of_centre.fit(fitted + huber * (y - fitted), 1 / spreads**2)
        sizes = np.abs(y - centre.predict(X)) + least
        log_spread = of_spread.fit(_working_logs(sizes, logs), np.ones(len(y)))
    return centre, log_spread


def _working_logs(sizes: Floats, logs: Floats) -> Floats:
    """The working response of a step of Fisher scoring for the log of the mean size."""
    return logs + np.minimum(sizes / np.exp(logs), _LARGEST_SIZE) - 1


def _posterior(log_likelihoods: Floats) -> Floats:
    weights = np.exp(log_likelihoods - log_likelihoods.max())
    return weights / weights.sum()


def _multipliers(columns: Floats, values: Floats) -> Floats:
    """A column of ones, and then each two-valued column as 0 and 1."""
    with np.errstate(over="ignore"):
        shares = ((columns - values[0]) / (values[1] - values[0])).clip(-1e8, 1e8)
    return np.column_stack([np.ones(len(columns)), shares])


def _warped(x: Floats, warp: float) -> Floats:
    if warp < 0:
        return 1 - _warped(1 - x, -warp)
    return np.log1p(warp * x) / np.log1p(warp) if warp else x


def _unwarped(t: Floats, warp: float) -> Floats:
    if warp < 0:
        return 1 - _unwarped(1 - t, -warp)
    return np.expm1(t * np.log1p(warp)) / warp if warp else t


def _b_splines(t: Floats, segments: int) -> Floats:
    """The cubic B-splines on equal segments of [0, 1], a column for each."""
    segment = (t * segments).astype(int).clip(0, segments - 1)
    s = t * segments - segment
    r = 1 - s
    basis = np.zeros((len(t), segments + 3))
    pieces = (r * r * r, (3 * s - 6) * s * s + 4, (3 * r - 6) * r * r + 4, s * s * s)
    for offset, piece in enumerate(pieces):
        basis[np.arange(len(t)), segment + offset] = piece / 6
    return basis


class _Splines:
    """The bases of some rows under each warp, and the penalty on their coefficients' second differences."""

    def __init__(self, X: Floats, column: int, weights: Floats) -> None:
        from scipy.linalg import block_diag

        self.column = column
        self.weights = weights
        varies = X.min(axis=0) < X.max(axis=0)
        self.indicators = np.flatnonzero(varies & (np.arange(X.shape[1]) != column))
        two_valued = X[:, self.indicators]
        self.indicator_values = np.array([two_valued.min(axis=0), two_valued.max(axis=0)])
        self.low = X[:, column].min()
        self.range = np.ptp(X[:, column]) or 1.0
        self.segments = [int(np.clip(len(X) // 8, 5, 30))] + [_CATEGORY_SEGMENTS] * len(self.indicators)
        # Scaled so that each approximates the integral of the squared second derivative.
        differences = [
            np.diff(np.eye(count + 3), 2, axis=0) * (count / self.segments[0]) ** 1.5
            for count in self.segments
        ]
        self.penalty = block_diag(*(each.T @ each for each in differences))
        self.rank = sum(len(each) for each in differences)
        x = (X[:, column] - self.low) / self.range
        multipliers = _multipliers(two_valued, self.indicator_values)
        self.designs = {}
        for warp in _WARPS:
            bases = self._bases(x, warp)
            self.designs[warp] = np.hstack([basis * multipliers[:, [at]] for at, basis in enumerate(bases)])

    def curve(self, coefficients: dict[float, Floats]) -> Curve:
        """The sum of the splines that have these coefficients under each warp."""
        even = np.linspace(0, 1, _GRID_POINTS)
        x = np.unique(np.concatenate([_unwarped(even, warp) for warp in coefficients]).round(9))
        values = np.zeros((len(self.segments), len(x)))
        for warp, of_warp in coefficients.items():
            parts = np.split(of_warp, np.cumsum(np.add(self.segments, 3))[:-1])
            values += [basis @ part for basis, part in zip(self._bases(x, warp), parts, strict=True)]
        # The slopes over the outer tenths are steadier than those at the very ends.
        ends = np.array([np.interp([0, 0.1, 0.9, 1], x, row) for row in values])
        return Curve(
            column=self.column,
            indicators=self.indicators,
            indicator_values=self.indicator_values,
            grid=self.low + self.range * x,
            values=values,
            slopes=(ends[:, 1::2] - ends[:, ::2]) / (0.1 * self.range),
        )

    def _bases(self, x: Floats, warp: float) -> list[Floats]:
        bases = {count: _b_splines(_warped(x, warp), count) for count in set(self.segments)}
        return [bases[count] for count in self.segments]


class _Smoother:
    """Fits one curve again and again, and remembers which warps are worth trying."""

    def __init__(self, splines: _Splines) -> None:
        self.splines = splines
        self.warps = list(_WARPS)
        self.fits = 0

    def fit(self, y: Floats, precisions: Floats) -> Curve:
        weights = self.splines.weights * precisions / precisions.mean()
        mean = weights @ y / weights.sum()
        fits = [self._fit_under(warp, y - mean, weights) for warp in self.warps]
        evidence = np.array([log_likelihood for _, log_likelihood in fits])
        shares = _posterior(evidence)
        coefficients = {
            warp: share * fit[0] for warp, share, fit in zip(self.warps, shares, fits, strict=True)
        }
        self.fits += 1
        if self.fits > 1:  # the first fit knew no spread
            self.warps = np.array(self.warps)[evidence > evidence.max() - _HOPELESS].tolist()
        curve = self.splines.curve(coefficients)
        curve.values[0] += mean
        return curve

    def _fit_under(self, warp: float, y: Floats, weights: Floats) -> tuple[Floats, float]:
        """The coefficients averaged over the penalties, and the log of their summed restricted likelihoods.

        With V'(B'WB + P)V = I and V'PV = diag(e), a penalty p has B'WB + pP = diag(1 - e + p e) in V's terms.
        """
        from scipy.linalg import eigh
        from scipy.special import logsumexp

        splines = self.splines
        root = np.sqrt(weights)
        design = splines.designs[warp] * root[:, None]
        # The ridge settles what categories have in common with the main curve.
        gram = design.T @ design + splines.penalty + 1e-7 * np.eye(design.shape[1])
        roughness, directions = eigh(splines.penalty, gram, check_finite=False)
        roughness = np.where(np.arange(len(roughness))[::-1] < splines.rank, roughness.clip(0, 1), 0)
        moments = directions.T @ (design.T @ (root * y))
        diagonals = 1 - roughness + _PENALTIES[:, None] * roughness
        total = weights @ y**2
        unexplained = (total - (moments**2 / diagonals).sum(axis=1)).clip(1e-14 * total + 1e-300)
        log_determinants = np.log(diagonals).sum(axis=1) + np.linalg.slogdet(gram)[1]
        freedom = max(splines.weights.sum() - 2, 1)
        log_likelihoods = (
            splines.rank * np.log(_PENALTIES) - log_determinants - freedom * np.log(unexplained)
        ) / 2
        coefficients = directions @ (_posterior(log_likelihoods) @ (moments / diagonals))
        return coefficients, float(logsumexp(log_likelihoods))
