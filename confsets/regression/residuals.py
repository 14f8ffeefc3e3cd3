"""What a regression learns from its pilot: a fixed score of X and y, and the sets that its thresholds cut.

Residuals are standardised as z = L^-1 (A (y - centre(x)) / scale(x) - shift). The score is |z|, or else
says how little of z's density given x is lower. Each stage is kept only if it helps on held-out pilot rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_blocks, serial_blas
from confsets.regression.model.centre import fit_centre
from confsets.regression.model.predictor import Predictor
from confsets.regression.model.scale import fit_log_scale
from confsets.regression.pieces import Pieces, around
from confsets.regression.response import FEWEST_FITTED, atoms_of, finest_bandwidth
from confsets.regression.shape.level_sets import LevelSets, polygons_of
from confsets.regression.shape.mixture import Mixture, fit_mixture

Part = TypeVar("Part")

# The pilot rows that a scale needs to be seen at all, and beyond which a scale and a shape gain little.
FEWEST_FOR_SCALE, MOST_FOR_SCALE = 40, 30_000
# A model's round-off, as a share of the response. It must not break the ties of a perfect fit.
_ROUND_OFF = 1e-14
# The share of a residual's deviation that is left at a multiple correlation of 0.9.
_NEARLY_FIXED = 0.436
# In scales: further residuals are all alike, and their squares stay finite.
_FURTHEST = 1e100


def is_wide(X: Floats) -> bool:
    """Whether there are so many columns for the rows that only the lasso can choose among them."""
    return X.shape[1] > max(100, len(X) / 4)


class Rows(NamedTuple):
    """Rows as numbers, with the centre of each one's responses, its group or -1, and its weight."""

    features: Floats
    centre: Floats
    group: Ints
    weight: Floats

    def take(self, which: Any) -> "Rows":
        return Rows(self.features[which], self.centre[which], self.group[which], self.weight[which])


class _Laws(NamedTuple):
    """For each row: the scales, the kernels' weights, and -log of the chance of a response at no atom."""

    scale: Floats
    weights: Floats
    rarity: Floats


@saved("regression_fit")
@dataclass(frozen=True, eq=False)
class Fit:
    # A, transposed: from `shear_of`.
    shear: Floats
    # For each response: a typical residual, and the log of its multiple at x if that varies.
    unit: Floats
    scales: list[Predictor | None]
    # The typical size of a response.
    level: float = 0.0
    # Without a mixture the score is |y - centre| / scale, and nothing below is used.
    mixture: Mixture | None = None
    sets: LevelSets | None = None
    shift: Floats = field(default_factory=lambda: np.zeros(1))
    factor: Floats = field(default_factory=lambda: np.ones((1, 1)))
    # Responses that take no length to cover, and so are in every set; and the chance of one of them.
    atoms: Floats | None = None
    piled: Predictor | None = None

    @property
    def stages(self) -> list[str]:
        """What follows X, beside the centre."""
        kept = {"scale": any(self.scales) or self.piled, "shape": self.mixture and self.mixture.forest}
        return [name for name, follows in kept.items() if follows]

    def scores(self, rows: Rows, y: Floats) -> Floats:
        def work(part: Rows, laws: _Laws, at: slice) -> Floats:
            with np.errstate(over="ignore"):
                residuals = y[at] - part.centre
                if self.sets is None:
                    return ((np.abs(residuals) - self._slack(part)).clip(0) / laws.scale)[:, 0]
                z = (residuals.clip(-1e300, 1e300) @ self.shear / laws.scale).clip(
                    -_FURTHEST, _FURTHEST
                ) - self.shift
            return self.sets.scores(laws.weights, z @ np.linalg.inv(self.factor).T) + laws.rarity

        scores = np.concatenate(self._blocks(rows, work))
        return scores if self.atoms is None else np.where(np.isin(y[:, 0], self.atoms), -np.inf, scores)

    def pieces(self, rows: Rows, thresholds: Floats) -> Pieces:
        """For one response: where each row's score is at most its threshold."""

        def work(part: Rows, laws: _Laws, at: slice) -> Pieces:
            if self.sets is None:
                with np.errstate(over="ignore"):
                    radii = thresholds[at, None] * laws.scale + self._slack(part)
                return Pieces(np.ones(len(radii), np.int64), around(part.centre[:, 0], radii * [-1, 1]))
            pieces = self.sets.pieces(laws.weights, self._cutoffs(laws, thresholds[at]))
            ends = (self.shift + self.factor * pieces.ends) * laws.scale[pieces.owners]
            ends[thresholds[at][pieces.owners] == np.inf] = -np.inf, np.inf
            return Pieces(pieces.sizes, around(part.centre[pieces.owners, 0], ends))

        pieces = Pieces(*map(np.concatenate, zip(*self._blocks(rows, work), strict=True)))
        if self.atoms is None:
            return pieces
        return pieces.with_points(
            np.arange(len(thresholds)).repeat(len(self.atoms)), np.tile(self.atoms, len(thresholds))
        )

    def polygons(self, rows: Rows, thresholds: Floats) -> tuple[Ints, Any]:
        """For two responses and finite thresholds: each piece's row, and the pieces."""
        unshear = inverse_shear(self.shear)

        def work(part: Rows, laws: _Laws, at: slice) -> tuple[Ints, Any]:
            sizes, z, starts = self._sets.rings(laws.weights, self._cutoffs(laws, thresholds[at]))
            residuals = (self.shift[:, None] + self.factor @ z.T) * laws.scale.T.repeat(sizes, axis=1)
            vertices = part.centre.repeat(sizes, axis=0) + residuals.T @ unshear
            row = sizes.cumsum().searchsorted(starts[0][starts[1][:-1]], "right")
            return at.start + row, polygons_of(vertices, starts)

        owners, polygons = map(np.concatenate, zip(*self._blocks(rows, work, 10), strict=True))
        return owners, polygons

    def volumes(self, rows: Rows, thresholds: Floats, bounds: Floats | None) -> Floats:
        """For more responses and finite thresholds, by quadrature."""
        offsets, unshear = self.shift + self._sets.points @ self.factor.T, inverse_shear(self.shear)

        def work(part: Rows, laws: _Laws, at: slice) -> Floats:
            held = self._sets.holds(laws.weights, self._cutoffs(laws, thresholds[at]))
            for column, (low, high) in enumerate(() if bounds is None else bounds.T):
                values = part.centre[:, [column]] + (laws.scale * unshear[:, column]) @ offsets.T
                held &= (low <= values) & (values <= high)
            return (held * self._sets.volumes).sum(axis=1) * (laws.scale * self.factor.diagonal()).prod(
                axis=1
            )

        return np.concatenate(self._blocks(rows, work, 30))

    @property
    def _sets(self) -> LevelSets:
        assert self.sets is not None
        return self.sets

    def _slack(self, rows: Rows) -> Floats:
        return _ROUND_OFF * np.abs(rows.centre) + _ROUND_OFF * self.level

    def _cutoffs(self, laws: _Laws, thresholds: Floats) -> Floats:
        return self._sets.cutoffs(laws.weights, thresholds - laws.rarity).clip(max=700)

    def _blocks(self, rows: Rows, work: Callable[[Rows, _Laws, slice], Part], effort: int = 1) -> list[Part]:
        """In blocks, since a row's density takes far more memory than its answer."""

        def block(start: int, stop: int) -> Part:
            part = rows.take(slice(start, stop))
            features = np.hstack([part.features, part.centre])
            logs = np.column_stack(
                [own.predict(features) if own else 0 * part.centre[:, 0] for own in self.scales]
            )
            weights = self.mixture.weights(np.hstack([features, logs])) if self.mixture else logs
            piled = self.piled.predict(_without_centre(features)) if self.piled else np.zeros(len(logs))
            laws = _Laws(self.unit * np.exp(logs), weights, -np.log1p(-piled.clip(0, 0.99)))
            return work(part, laws, slice(start, stop))

        cost = 3 * effort * self.sets.cost if self.sets else 20.0 + 500 * any(self.scales)
        with serial_blas():
            return map_blocks(block, len(rows.centre), cost)


def atoms_in(y: Floats) -> Floats | None:
    """The values at which a pilot's one response piles up, if any."""
    atoms = atoms_of(y[:, 0]) if y.shape[1] == 1 else np.empty(0)
    return atoms if len(atoms) else None


def fit_residuals(
    features: Floats,
    centre: Floats,
    y: Floats,
    units: Ints,
    atoms: Floats | None,
    scaled: bool,
    shaped: bool,
    seed: int,
) -> Fit:
    """From pilot rows in random order, each with a centre that was fitted without it or its subject."""
    first = slice(MOST_FOR_SCALE)
    features, centre, y, units = (
        np.hstack([features[first], centre[first]]),
        centre[first],
        y[first],
        units[first],
    )
    piled, level = None, float(np.sort(np.abs(y), axis=None)[y.size // 2])
    if atoms is not None and (smooth := ~np.isin(y[:, 0], atoms)).sum() >= FEWEST_FITTED:
        piled = fit_centre(
            _without_centre(features), (~smooth).astype(float), units, True, seed, for_mean=True
        )[0]
        features, centre, y, units = features[smooth], centre[smooth], y[smooth], units[smooth]
    else:
        atoms = None
    with np.errstate(over="ignore"):
        residuals = (y - centre).clip(-1e308, 1e308)
        shear = shear_of(residuals, y)
        residuals = residuals @ shear
        unit = np.array([_typical_size(*pair) for pair in zip(residuals.T, y.T, strict=True)])
        residuals = (residuals / unit).clip(-1e8, 1e8)
    fits: list[tuple[Predictor | None, Floats]] = [
        fit_log_scale(features, features.shape[1] - y.shape[1], np.abs(own), units, seed)
        if scaled and len(y) >= FEWEST_FOR_SCALE
        else (None, 0 * own)
        for own in residuals.T
    ]
    fit = Fit(shear, unit, [model for model, _ in fits], level)
    if not shaped:
        return fit
    logs = np.column_stack([own for _, own in fits])
    z = residuals / np.exp(logs)
    shift, factor = _whitening(z)
    steps = np.array([finest_bandwidth(column) for column in y.T])
    finest = (steps / unit / np.exp(np.median(logs, axis=0)) / np.linalg.norm(factor, axis=1)).max()
    # One row of each subject, or the forest would take a subject's own luck for a law.
    firsts = np.flatnonzero(np.diff(units, prepend=-1))
    white = (z[firsts] - shift) @ np.linalg.inv(factor).T
    mixture = fit_mixture(np.hstack([features, logs])[firsts], white, finest / 2, seed)
    if y.shape[1] == len(mixture.overall) == 1 and atoms is None:
        return fit
    sets = LevelSets.of(mixture.kernels)
    return replace(fit, mixture=mixture, sets=sets, shift=shift, factor=factor, atoms=atoms, piled=piled)


def shear_of(residuals: Floats, y: Floats) -> Floats:
    """A matrix that takes from each response its regression on the earlier ones, if they nearly fix it.

    Otherwise each would get a centre and a scale with errors of their own, which would blur a thin set.
    """
    d = residuals.shape[1]
    if d == 1:
        return np.ones((1, 1))
    unit = np.array([_typical_size(*pair) for pair in zip(residuals.T, y.T, strict=True)])
    with np.errstate(over="ignore"):
        factor = _whitening((residuals / unit).clip(-1e8, 1e8))[1]
    fixed = factor.diagonal() < _NEARLY_FIXED * np.linalg.norm(factor, axis=1)
    taken = np.where(fixed, np.triu(np.linalg.inv(factor / factor.diagonal()).T, 1), 0)
    return np.eye(d) + taken / unit[:, None] * unit


def inverse_shear(shear: Floats) -> Floats:
    from scipy.linalg import solve_triangular

    return solve_triangular(shear, np.eye(len(shear)), unit_diagonal=True)


def _without_centre(features: Floats) -> Floats:
    """Rows at an atom get their centre from another fit than the others do, which would give them away."""
    return np.column_stack([features[:, :-1], np.zeros(len(features))])


def _typical_size(residuals: Floats, y: Floats) -> float:
    """A normal sample's deviation, read past any spike of exact fits, and never below round-off."""
    sizes = np.sort(np.abs(residuals))
    least = 100 * _ROUND_OFF * np.sort(np.abs(y))[len(y) // 2]
    return float(max(sizes[len(y) * 68 // 100], sizes[len(y) * 9 // 10] / 20, least) or sizes[-1] or 1e-150)


def _whitening(z: Floats) -> tuple[Floats, Floats]:
    """The mean and the Cholesky factor of the covariance, with outliers pulled in.

    The correlations are shrunk by (d / m)^3, which matters only when there are barely more rows than columns.
    """
    (m, d), middle = z.shape, np.median(z, axis=0)
    reach = 3 * np.quantile(np.abs(z - middle), 0.9, axis=0, method="lower") + 1e-3
    pulled = middle + (z - middle) / (np.abs(z - middle) / reach).max(axis=1, keepdims=True).clip(1)
    covariance, shrink = np.atleast_2d(np.cov(pulled.T)), min((d / m) ** 3 + 1e-12, 1)
    variances = np.diag(shrink * covariance.diagonal() + 1e-6 * (covariance.diagonal() < 1e-6))
    return pulled.mean(axis=0), np.linalg.cholesky((1 - shrink) * covariance + variances)
