"""What a regression set learns from its pilot: a fixed score of X and y, and the sets that thresholds cut.

Residuals are standardised as z = L^-1 (A (y - centre(x)) / scale(x) - shift). The score is |z|, or else
says how little of z's density given x is lower. Each stage is kept only if it helps on held-out pilot rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import shapely

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_blocks, serial_blas
from confsets.regression import frozen
from confsets.regression.law import Power
from confsets.regression.model.centre import fit_centre
from confsets.regression.model.predictor import Predictor
from confsets.regression.pieces import Pieces, around
from confsets.regression.response import FEWEST_FITTED, atoms_of, finest_bandwidth
from confsets.regression.rows import Rows
from confsets.regression.shape.level_sets import LevelSets, polygons_of
from confsets.regression.shape.mixture import Mixture, fit_mixture
from confsets.regression.spread import (
    FURTHEST_FITTED,
    MOST_FOR_SCALE,
    Spread,
    fit_spread,
    typical_response,
    typical_size,
)

Part = TypeVar("Part")

# The share of a residual's deviation that is left at a multiple correlation of 0.9.
_NEARLY_FIXED = 0.436
# A response is logged if its 95% point is this many times further from its median than its 5% point is. A
# lognormal one then has a log deviation of 1, and an exponential one falls short.
_SKEWED = 5.0
# In logarithms. A chord this long strays from its curve by under 0.2%.
_LONGEST_EDGE = 0.1


class HeldOut(NamedTuple):
    """Pilot rows in the order of their keys, each with a centre that was fitted without it or its subject."""

    features: Floats
    centre: Floats
    y: Floats
    # Ascending: each row's subject, or its own number.
    units: Ints

    def take(self, which: Any) -> "HeldOut":
        return HeldOut(*(values[which] for values in self))

    @property
    def inputs(self) -> Floats:
        """What a spread is fitted to."""
        return np.hstack([self.features, self.centre])

    @property
    def residuals(self) -> Floats:
        with np.errstate(over="ignore"):
            return (self.y - self.centre).clip(-1e308, 1e308)


class _Densities(NamedTuple):
    """For each row: the scales, the kernels' weights, and -log of the chance of a response at no atom."""

    scale: Floats
    weights: Floats
    atom_penalty: Floats


@saved("regression_fit")
@dataclass(frozen=True, eq=False)
class DensityScore:
    # A, transposed: from `shear_of`.
    shear: Floats
    # One for each response.
    spreads: list[Spread]
    # The typical size of a response.
    level: float = 0.0
    # Without a mixture the score is |y - centre| / scale, and nothing below is used.
    mixture: Mixture | None = None
    sets: LevelSets | None = None
    shift: Floats = field(default_factory=lambda: np.zeros(1))
    factor: Floats = field(default_factory=lambda: np.ones((1, 1)))
    # Responses that take no length to cover, and so are in every set; and the chance of one of them.
    atoms: Floats | None = None
    atom_chance: Predictor | None = None
    # For each of several responses, any logarithm that it is fitted under. Centres are in those units.
    logarithms: tuple[Power | None, ...] = ()

    @property
    def stages(self) -> list[str]:
        """What follows X, beside the centre."""
        follows = {
            "scale": any(spread.varies for spread in self.spreads) or self.atom_chance,
            "shape": self.mixture and self.mixture.forest,
        }
        return [name for name, does in follows.items() if does]

    def scores(self, rows: Rows, y: Floats) -> Floats:
        y = logged(y, self.logarithms)

        def work(part: Rows, densities: _Densities, at: slice) -> Floats:
            with np.errstate(over="ignore"):
                residuals = y[at] - part.centre
                if self.sets is None:
                    return ((np.abs(residuals) - self._round_off(part)).clip(0) / densities.scale)[:, 0]
                scaled = residuals.clip(-1e300, 1e300) @ self.shear / densities.scale
            z = (scaled.clip(-frozen.FURTHEST, frozen.FURTHEST) - self.shift) @ np.linalg.inv(self.factor).T
            return self.sets.scores(densities.weights, z) + densities.atom_penalty

        scores = np.concatenate(self._in_blocks(rows, work))
        return scores if self.atoms is None else np.where(np.isin(y[:, 0], self.atoms), -np.inf, scores)

    def pieces(self, rows: Rows, thresholds: Floats) -> Pieces:
        """For one response: where each row's score is at most its threshold."""

        def work(part: Rows, densities: _Densities, at: slice) -> Pieces:
            if self.sets is None:
                with np.errstate(over="ignore"):
                    radii = thresholds[at, None] * densities.scale + self._round_off(part)
                return Pieces(np.ones(len(radii), np.int64), around(part.centre[:, 0], radii * [-1, 1]))
            pieces = self.sets.pieces(densities.weights, self._cutoffs(densities, thresholds[at]))
            ends = (self.shift + self.factor * pieces.ends) * densities.scale[pieces.owners]
            ends[thresholds[at][pieces.owners] == np.inf] = -np.inf, np.inf
            return Pieces(pieces.sizes, around(part.centre[pieces.owners, 0], ends))

        pieces = Pieces(*map(np.concatenate, zip(*self._in_blocks(rows, work), strict=True)))
        if self.atoms is None:
            return pieces
        owners = np.arange(len(rows)).repeat(len(self.atoms))
        return pieces.with_points(owners, np.tile(self.atoms, len(rows)))

    def polygons(self, rows: Rows, thresholds: Floats) -> tuple[Ints, Any]:
        """For two responses and finite thresholds: each piece's row, and the pieces."""
        unshear = inverse_shear(self.shear)

        def work(part: Rows, densities: _Densities, at: slice) -> tuple[Ints, Any]:
            sizes, z, starts = self._sets.rings(densities.weights, self._cutoffs(densities, thresholds[at]))
            residuals = (self.shift[:, None] + self.factor @ z.T) * densities.scale.T.repeat(sizes, axis=1)
            vertices = part.centre.repeat(sizes, axis=0) + residuals.T @ unshear
            ring_starts, polygon_starts = starts
            row = sizes.cumsum().searchsorted(ring_starts[polygon_starts[:-1]], "right")
            shapes = polygons_of(vertices, starts)
            return at.start + row, self._unlogged(shapes) if any(self.logarithms) else shapes

        owners, polygons = map(np.concatenate, zip(*self._in_blocks(rows, work, effort=10), strict=True))
        return owners, polygons

    def volumes(self, rows: Rows, thresholds: Floats, bounds: Floats) -> Floats:
        """For more responses and finite thresholds, by quadrature."""
        offsets = self.shift + self._sets.points @ self.factor.T
        unshear = inverse_shear(self.shear)

        def work(part: Rows, densities: _Densities, at: slice) -> Floats:
            held = self._sets.holds(densities.weights, self._cutoffs(densities, thresholds[at]))
            for column, (low, high) in enumerate(bounds.T):
                values = part.centre[:, [column]] + (densities.scale * unshear[:, column]) @ offsets.T
                if self.logarithms and (logarithm := self.logarithms[column]):
                    values = logarithm.inverse(values)
                    held = (
                        held * (values / logarithm.unit).clip(logarithm.low, logarithm.high) * logarithm.unit
                    )
                held = held * ((low <= values) & (values <= high))
            jacobians = (densities.scale * self.factor.diagonal()).prod(axis=1)
            return (held * self._sets.volumes).sum(axis=1) * jacobians

        return np.concatenate(self._in_blocks(rows, work, effort=30))

    def _unlogged(self, shapes: Any) -> Any:
        """Straight edges become curves, so they are first cut short in the logged directions."""
        stretch = np.array(
            [
                1 / _LONGEST_EDGE if logarithm else 2.0**-40 / spread.unit
                for logarithm, spread in zip(self.logarithms, self.spreads, strict=True)
            ]
        )
        shapes = shapely.segmentize(shapely.transform(shapes, lambda points: points * stretch), 1)
        inverses = tuple(logarithm and logarithm.inverse for logarithm in self.logarithms)
        return shapely.transform(shapes, lambda points: logged(points / stretch, inverses))

    @property
    def _sets(self) -> LevelSets:
        assert self.sets is not None
        return self.sets

    def _round_off(self, rows: Rows) -> Floats:
        return frozen.ROUND_OFF * np.abs(rows.centre) + frozen.ROUND_OFF * self.level

    def _cutoffs(self, densities: _Densities, thresholds: Floats) -> Floats:
        """The log density at which each row's score is its threshold; never so high that `exp` overflows."""
        return self._sets.cutoffs(densities.weights, thresholds - densities.atom_penalty).clip(max=700)

    def _densities(self, rows: Rows) -> _Densities:
        inputs = np.hstack([rows.features, rows.centre])
        logs = np.column_stack([spread.log_multiples(inputs) for spread in self.spreads])
        chances = np.zeros(len(rows))
        if self.atom_chance:
            chances = self.atom_chance.predict(_without_centre(inputs)).clip(0, frozen.MOST_ATOM_CHANCE)
        return _Densities(
            scale=np.array([spread.unit for spread in self.spreads]) * np.exp(logs),
            weights=self.mixture.weights(np.hstack([inputs, logs])) if self.mixture else logs,
            atom_penalty=-np.log1p(-chances),
        )

    def _in_blocks(
        self, rows: Rows, work: Callable[[Rows, _Densities, slice], Part], effort: int = 1
    ) -> list[Part]:
        """A row's density takes far more memory than its answer. `effort` is the time over a score's."""

        def block(start: int, stop: int) -> Part:
            part = rows.take(slice(start, stop))
            return work(part, self._densities(part), slice(start, stop))

        nanoseconds = 3 * effort * self.sets.cost if self.sets else 20.0 + 500 * ("scale" in self.stages)
        with serial_blas():
            return map_blocks(block, len(rows), nanoseconds)


def atoms_in(y: Floats) -> Floats | None:
    """The values at which a pilot's one response piles up, if any."""
    atoms = atoms_of(y[:, 0]) if y.shape[1] == 1 else np.empty(0)
    return atoms if len(atoms) else None


def logarithms_for(y: Floats) -> tuple[Power | None, ...]:
    """For each of a pilot's responses, the logarithm if it is positive and very skewed.

    Round kernels could not follow such a law, which hugs the axes.
    """
    found: list[Power | None] = []
    for column in y.T:
        lowest, low, median, high, highest = np.quantile(column, [0, 0.05, 0.5, 0.95, 1]).tolist()
        if lowest > 0 and high - median > _SKEWED * (median - low) > 0:
            limits = {"low": max(1e-6 * lowest / median, 1e-100), "high": min(1e3 * highest / median, 1e100)}
            found.append(Power(power=0.0, shift=0.0, unit=median, **limits))
        else:
            found.append(None)
    return tuple(found)


def logged(y: Floats, logarithms: tuple[Any, ...]) -> Floats:
    """Each column under its function, if it has one."""
    if not any(logarithms):
        return y
    return np.column_stack([f(column) if f else column for f, column in zip(logarithms, y.T, strict=True)])


def fit_density(
    pilot: HeldOut, atoms: Floats | None, logarithms: tuple[Power | None, ...], seed: int
) -> DensityScore:
    """In turn: the chance of an atom, the shear, each response's spread, and the shape of what is left.

    The pilot's responses are already under the `logarithms`.
    """
    pilot = pilot.take(slice(MOST_FOR_SCALE))
    level = typical_response(pilot.y)
    atom_chance = None
    at_atom = np.isin(pilot.y[:, 0], [] if atoms is None else atoms)
    if atoms is not None and (~at_atom).sum() >= FEWEST_FITTED:
        inputs = _without_centre(pilot.inputs)
        atom_chance = fit_centre(inputs, at_atom.astype(float), pilot.units, True, seed, for_mean=True)[0]
        pilot = pilot.take(~at_atom)
    inputs = pilot.inputs
    d = pilot.y.shape[1]
    shear = shear_of(pilot.residuals, pilot.y)
    with np.errstate(over="ignore"):
        residuals = pilot.residuals @ shear
    fits = [fit_spread(inputs, d, residuals[:, at], pilot.y[:, at], pilot.units, seed) for at in range(d)]
    spreads = [spread for spread, _ in fits]
    logs = np.column_stack([held_out for _, held_out in fits])
    units = np.array([spread.unit for spread in spreads])
    with np.errstate(over="ignore"):
        scaled = (residuals / units).clip(-FURTHEST_FITTED, FURTHEST_FITTED) / np.exp(logs)
    shift, factor = _whitening(scaled)
    steps = np.array([finest_bandwidth(column) for column in pilot.y.T])
    typical_scales = units * np.exp(np.median(logs, axis=0))
    finest = (steps / typical_scales / np.linalg.norm(factor, axis=1)).max()
    # One row of each subject, or the forest would take a subject's own luck for a law.
    firsts = np.flatnonzero(np.diff(pilot.units, prepend=-1))
    z = (scaled[firsts] - shift) @ np.linalg.inv(factor).T
    mixture = fit_mixture(np.hstack([inputs, logs])[firsts], z, finest / 2, seed)
    score = DensityScore(shear=shear, spreads=spreads, level=level)
    if d == len(mixture.overall) == 1 and atom_chance is None:
        return score
    tilt = None
    if any(logarithms):
        is_logged = np.array([logarithm is not None for logarithm in logarithms], float)
        tilt = factor.T @ (typical_scales * (inverse_shear(shear) @ is_logged))
    return replace(
        score,
        logarithms=logarithms,
        mixture=mixture,
        sets=LevelSets.of(mixture.kernels, tilt),
        shift=shift,
        factor=factor,
        atoms=None if atom_chance is None else atoms,
        atom_chance=atom_chance,
    )


def shear_of(residuals: Floats, y: Floats) -> Floats:
    """A matrix that takes from each response its regression on the earlier ones, if they nearly fix it.

    Otherwise each would get a centre and a scale with errors of their own, which would blur a thin set.
    """
    d = residuals.shape[1]
    if d == 1:
        return np.ones((1, 1))
    unit = np.array([typical_size(*pair) for pair in zip(residuals.T, y.T, strict=True)])
    with np.errstate(over="ignore"):
        factor = _whitening((residuals / unit).clip(-FURTHEST_FITTED, FURTHEST_FITTED))[1]
    fixed = factor.diagonal() < _NEARLY_FIXED * np.linalg.norm(factor, axis=1)
    taken = np.where(fixed, np.triu(np.linalg.inv(factor / factor.diagonal()).T, 1), 0)
    return np.eye(d) + taken / unit[:, None] * unit


def inverse_shear(shear: Floats) -> Floats:
    from scipy.linalg import solve_triangular

    return solve_triangular(shear, np.eye(len(shear)), unit_diagonal=True)


def _without_centre(features: Floats) -> Floats:
    """Rows at an atom get their centre from another fit than the others do, which would give them away."""
    return np.column_stack([features[:, :-1], np.zeros(len(features))])


def _whitening(z: Floats) -> tuple[Floats, Floats]:
    """The mean and the Cholesky factor of the covariance, with outliers pulled in.

    The correlations are shrunk by (d / m)^3, which matters only when there are barely more rows than columns.
    """
    m, d = z.shape
    middle = np.median(z, axis=0)
    reach = 3 * np.quantile(np.abs(z - middle), 0.9, axis=0, method="lower") + 1e-3
    pulled = middle + (z - middle) / (np.abs(z - middle) / reach).max(axis=1, keepdims=True).clip(1)
    covariance = np.atleast_2d(np.cov(pulled.T))
    shrink = min((d / m) ** 3 + 1e-12, 1)
    variances = np.diag(shrink * covariance.diagonal() + 1e-6 * (covariance.diagonal() < 1e-6))
    return pulled.mean(axis=0), np.linalg.cholesky((1 - shrink) * covariance + variances)
