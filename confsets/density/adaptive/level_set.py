"""Where a level set of the adaptive density lies, and the coordinates in which it is easiest to trace."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats, Ints
from confsets.density.adaptive import frozen
from confsets.density.adaptive.ensemble import Ensemble
from confsets.density.adaptive.warps import Warp
from confsets.geometry.field import Chart, Field

_UNMATCHED = "it must hold rows that differ from the rest in a column that has no other spread"
# The draws whose density is computed at a time.
_DRAW_CHUNK = 1000


def field_of_flat_columns(margin: Callable[[Floats], Floats], rows: Floats, standard: Standard) -> Field:
    """The field of a set fitted to a constant column. It is flat there, if its members must match."""
    seeds = np.ascontiguousarray(rows[:: 1 + len(rows) // 500])
    flat = standard.unit == 0
    smallest_steps = np.abs(np.spacing(standard.origin)).clip(1e-300)
    nudged = seeds + smallest_steps * (np.arange(len(flat)) == flat.argmax())
    if (margin(nudged) < 0).all():
        return Field(margin=margin, seeds=rows, scale=standard.unit)
    scale = np.where(flat, np.abs(standard.origin) + 1, standard.unit) / 5
    return Field(margin=margin, seeds=rows, scale=scale, detail=frozen.REFITTED_DETAIL, endless=_UNMATCHED)


@dataclass(frozen=True, eq=False)
class LevelSet:
    """A set that is much like a union of ellipsoids, one for each part of a density, each in its own warp."""

    fit: Ensemble
    standard: Standard
    squares: Floats  # the squared radius of each part's ellipsoid; negative if it has none
    box: Floats | None  # that holds the set, in the data's units; None if it must be searched for
    # A part whose square is under this is too faint for a piece of the set to lie at its mean.
    faintest: float = 0.0
    may_bend: bool = True

    @classmethod
    def at_level(cls, fit: Ensemble, standard: Standard, log_level: float) -> "LevelSet":
        """Where the density exceeds a level, which is in standard units."""
        d = len(standard.unit)
        # The squared radius at which each part alone falls to the level, but for its Jacobian.
        squares = -2 * log_level - fit.ellipsoids.offsets - d * math.log(2 * math.pi)
        # A member has some term of at least the level over the number of parts, no Jacobian exceeds 1, and
        # each bound at most triples a term.
        room = math.log(len(squares)) + np.isfinite(fit.bounds).sum() * math.log(3) + frozen.BOX_SLACK
        low, high = _ends(fit, squares + 2 * room)
        box = _to_data(standard, np.column_stack([low.min(axis=1), high.max(axis=1)]))
        # With the Jacobian at each mean, and as if each mixture were the only one.
        log_factors = np.log(fit.stretches).sum(axis=1) + np.log(fit.shares)[fit.mixture_of].clip(-2)
        return cls(fit=fit, standard=standard, squares=squares - 2 * log_factors, box=box, faintest=-2 * room)

    def charted(self, field: Field) -> Field:
        """A field whose margin is a difference of log densities, with this set's box and chart."""
        square = max(self._typical_square, 1)

        def margin(warped: Floats) -> Floats:
            """As a difference of radii, which is nearly linear, so that roots are found in few steps."""
            gaps = 2 * field.margin(self._backward(warped))
            return (gaps / (math.sqrt(square) + np.sqrt((square - gaps).clip(0)))).clip(-frozen.FLAT_BEYOND)

        fit = self.fit
        centres = _to_data(self.standard, _unwarped(fit, fit.means, np.arange(len(fit.means))))
        seeds = np.vstack([centres[self.squares > self.faintest], field.some_seeds(frozen.SEED_ROWS)])
        scale, shear = self._features()
        in_chart = Field(
            margin=margin,
            seeds=self._forward(seeds),
            scale=scale,
            box=None if self.box is None else self._forward(self.box),
            shear=shear,
            detail=field.detail,
        )
        unbent = partial(replace(self, may_bend=False).charted, field) if self._warp.bent.any() else None
        chart = Chart(
            field=in_chart, forward=self._forward, backward=self._backward, draw=self._draw, unbent=unbent
        )
        return replace(field, box=self.box, chart=chart)

    @cached_property
    def _typical_square(self) -> float:
        return float(self.fit.weights @ self.squares.clip(0))

    @cached_property
    def _warp(self) -> Warp:
        """The chart's: the one in which the parts are most alike in size, and on their two sides."""
        fit = self.fit
        # Plain parts spill past a logarithm's centre, so the chart bends on that side too.
        warps = [warp.two_sided() for warp in fit.warps]
        if not self.may_bend or fit.shares[fit.warp_of > 0].sum() <= frozen.BENT_CHART_SHARE:
            return warps[0]
        centres = _ends(fit, np.zeros(len(fit.means)))[0]
        two_deviations_out = _ends(fit, np.full(len(fit.means), 4.0))

        def unevenness(warp: Warp) -> float:
            """The weighted variance of the log half-widths, over the parts and their sides."""
            logs = np.log(np.abs(warp.forward(two_deviations_out) - warp.forward(centres)).clip(1e-300))
            means = logs.mean(axis=0) @ fit.weights
            return (np.square(logs - means[:, None]) @ fit.weights).sum()

        return min(warps, key=unevenness)

    def _half_widths(self, squares: Floats) -> Floats:
        """(part, column): in the chart, of the ellipsoids with these squared radii."""
        low, high = self._warp.forward(_ends(self.fit, squares))
        return (high - low).T / 2

    def _features(self) -> tuple[Floats, Floats]:
        """The scale and the shear of half a typical part in the chart, widened if some part is far larger."""
        fit = self.fit
        deviations = self._half_widths(np.ones(len(fit.means)))
        scale = np.exp(fit.weights @ np.log(deviations.clip(1e-300))) / 2
        correlations = fit.covariances / fit.deviations[:, :, None] / fit.deviations[:, None]
        # A geometric mean, since one thick part would dominate an arithmetic mean of thin ones.
        spectra, axes = np.linalg.eigh(correlations)
        logs = axes * np.log(spectra.clip(1e-16))[:, None] @ axes.transpose(0, 2, 1)
        spectrum, axes = np.linalg.eigh(np.tensordot(fit.weights, logs, 1))
        typical = axes * np.exp(spectrum) @ axes.T
        oversize = self._half_widths(self.squares) / scale / frozen.WIDEST_PART
        shape = typical + np.einsum("ka,kab,kb->ab", oversize, correlations, oversize)
        widening = np.sqrt(shape.diagonal())
        return scale * widening, np.linalg.cholesky(shape / widening / widening[:, None])

    def _forward(self, points: Floats) -> Floats:
        return np.ascontiguousarray(self._warp.forward(self.standard.varied(points).T).T)

    def _backward(self, warped: Floats) -> Floats:
        return _to_data(self.standard, self._warp.backward(warped.T))

    @cached_property
    def _proposal(self) -> Ensemble:
        """A ball's volume is mostly near its rim, as are draws of a Gaussian of variance radius^2 / d."""
        d = len(self.standard.unit)
        return replace(
            self.fit,
            covariances=self.fit.covariances * max(self._typical_square / d, 1),
            sharpness=np.zeros_like(self.fit.sharpness),
            bounds=np.full((2, d), np.inf),
        )

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points spread over the set, and their log density."""
        law = self._proposal
        parts = rng.choice(len(law.weights), size, p=law.weights)
        values = rng.normal(size=(size, law.means.shape[1]))
        for part in np.unique(parts):
            values[parts == part] = law.means[part] + values[parts == part] @ law.factors[part].T
        columns = _unwarped(law, values, parts)
        logs = [
            law.log_density(columns[:, at : at + _DRAW_CHUNK].copy()) for at in range(0, size, _DRAW_CHUNK)
        ]
        return _to_data(self.standard, columns), np.concatenate(logs) - np.log(self.standard.unit).sum()


def _ends(fit: Ensemble, squares: Floats) -> Floats:
    """(2, column, part): the lowest and the highest standardised values in each part's ellipsoid."""
    reach = np.sqrt(squares.clip(0))[:, None] * fit.deviations
    return np.array([_unwarped(fit, fit.means + side * reach, np.arange(len(reach))) for side in (-1, 1)])


def _unwarped(fit: Ensemble, values: Floats, parts: Ints) -> Floats:
    """Standardised (column, row) values, from rows that are each in the warp of one of the `parts`."""
    columns = np.empty(values.shape[::-1])
    warp_of = fit.warp_of[fit.mixture_of[parts]]
    for at, warp in enumerate(fit.warps):
        columns[:, warp_of == at] = warp.backward(values[warp_of == at].T)
    return columns


def _to_data(standard: Standard, columns: Floats) -> Floats:
    """Points in the data's units. A search outwards stops at the largest float."""
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(standard.origin + standard.unit * columns.T).clip(-largest, largest)
