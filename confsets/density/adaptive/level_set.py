"""Where a level set of the adaptive density lies, and the coordinates in which it is easiest to trace."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats, Ints
from confsets.density.adaptive.ensemble import Ensemble
from confsets.density.adaptive.warps import Warp
from confsets.geometry.field import Chart, Field

# In log density: room for a candidate to move the parts and the threshold, when boxing the set.
_SLACK = 4.0
# The parts' means are seeds too, so that few rows are needed as well.
_SEED_ROWS = 200
# In the chart's scales: the largest radius of any part, which bounds the cells in an outline.
_WIDEST = 30
# In radii of a part: margins are flat beyond this, or the ridge of a faint, long part would be searched too.
_FAR = 1.0


@dataclass(frozen=True, eq=False)
class LevelSet:
    fit: Ensemble
    standard: Standard
    log_level: float  # in standard units
    plain: bool = False  # whether to chart it with no warp

    def charted(self, field: Field) -> Field:
        """A field whose set is much like this one, with a box and a chart."""
        fit, parts = self.fit, np.arange(len(self.fit.means))
        # A member has some term of at least the level over the number of parts, and no Jacobian exceeds 1.
        room = math.log(len(parts)) + np.isfinite(fit.bounds).sum() * math.log(3) + _SLACK
        low, high = self._ends(self._squares + 2 * room)
        box = self._to_data(np.column_stack([low.min(axis=1), high.max(axis=1)]))

        def margin(warped: Floats) -> Floats:
            """As a difference of radii, which is nearly linear, so that roots are found in few steps."""
            gaps, square = 2 * field.margin(self._backward(warped)), max(self._typical_square, 1)
            return (gaps / (math.sqrt(square) + np.sqrt((square - gaps).clip(0)))).clip(-_FAR)

        centres = self._to_data(self._unwarped(fit.means, parts))[self._own_squares > -2 * room]
        seeds, (scale, shear) = np.vstack([centres, field.some_seeds(_SEED_ROWS)]), self._features()
        inner = Field(
            margin, self._forward(seeds), scale, box=self._forward(box), shear=shear, detail=field.detail
        )
        unbent = partial(replace(self, plain=True).charted, field) if self._warp.bent.any() else None
        return replace(field, box=box, chart=Chart(inner, self._forward, self._backward, self._draw, unbent))

    @cached_property
    def _squares(self) -> Floats:
        """The squared radius at which each part alone falls to the level, but for its Jacobian."""
        constant = len(self.standard.unit) * math.log(2 * math.pi)
        return -2 * self.log_level - self.fit.ellipsoids.offsets - constant

    @cached_property
    def _own_squares(self) -> Floats:
        """With the Jacobian at its mean, and as if its mixture were the only one."""
        fit = self.fit
        return self._squares - 2 * (
            np.log(fit.stretches).sum(axis=1) + np.log(fit.shares)[fit.mixture_of].clip(-2)
        )

    @cached_property
    def _typical_square(self) -> float:
        return float(self.fit.weights @ self._own_squares.clip(0))

    def _ends(self, squares: Floats) -> list[Floats]:
        """(column, part): the lowest and the highest standardised values in each part's ellipsoid."""
        reach = np.sqrt(squares.clip(0))[:, None] * self.fit.deviations
        return [self._unwarped(self.fit.means + side * reach, np.arange(len(reach))) for side in (-1, 1)]

    @cached_property
    def _warp(self) -> Warp:
        """The one in which the parts are most alike in size, and on their two sides."""
        fit = self.fit
        marks = [self._ends(np.full(len(fit.means), square)) for square in (0.0, 4.0)]
        # Plain parts spill past a logarithm's centre, so the chart bends on that side too.
        bends = [np.minimum(warp.below, warp.above) for warp in fit.warps]
        warps = [Warp(warp.centre, bend, bend) for warp, bend in zip(fit.warps, bends, strict=True)]

        def unevenness(warp: Warp) -> float:
            logs = np.log(np.abs(warp.forward(np.array(marks[1])) - warp.forward(marks[0][0])).clip(1e-300))
            return (np.square(logs - (logs.mean(axis=0) @ fit.weights)[:, None]) @ fit.weights).sum()

        # A thin plain part would be curved in a bent chart, so one is used only for its own mixtures' sake.
        plain = self.plain or fit.shares[fit.warp_of > 0].sum() <= 0.25
        return warps[0] if plain else min(warps, key=unevenness)

    def _features(self) -> tuple[Floats, Floats]:
        """The scale and the shear of half a typical part in the chart, widened if some part is far larger."""
        fit, squares = self.fit, (np.ones(len(self.fit.means)), self._own_squares)
        usual, whole = (
            np.diff(self._warp.forward(np.array(self._ends(each))), axis=0)[0].T / 2 for each in squares
        )
        scale = np.exp(fit.weights @ np.log(usual.clip(1e-300))) / 2
        correlations = fit.covariances / fit.deviations[:, :, None] / fit.deviations[:, None]
        large = whole / scale / _WIDEST
        # A geometric mean, since one thick part would dominate an arithmetic mean of thin ones.
        spectra, axes = np.linalg.eigh(correlations)
        logs = axes * np.log(spectra.clip(1e-16))[:, None] @ axes.transpose(0, 2, 1)
        spectrum, axes = np.linalg.eigh(np.tensordot(fit.weights, logs, 1))
        shape = axes * np.exp(spectrum) @ axes.T + np.einsum("ka,kab,kb->ab", large, correlations, large)
        widening = np.sqrt(shape.diagonal())
        return scale * widening, np.linalg.cholesky(shape / widening / widening[:, None])

    def _forward(self, points: Floats) -> Floats:
        return np.ascontiguousarray(self._warp.forward(self.standard.varied(points).T).T)

    def _backward(self, warped: Floats) -> Floats:
        return self._to_data(self._warp.backward(warped.T))

    def _to_data(self, columns: Floats) -> Floats:
        return np.ascontiguousarray(self.standard.origin + self.standard.unit * columns.T)

    def _unwarped(self, values: Floats, parts: Ints) -> Floats:
        """Standardised (column, row) values, from rows that are each in the warp of one of the `parts`."""
        columns, warp_of = np.empty(values.shape[::-1]), self.fit.warp_of[self.fit.mixture_of[parts]]
        for at, warp in enumerate(self.fit.warps):
            columns[:, warp_of == at] = warp.backward(values[warp_of == at].T)
        return columns

    @cached_property
    def _proposal(self) -> Ensemble:
        """A ball's volume is mostly near its rim, as are draws of a Gaussian of variance radius^2 / d."""
        fit, d = self.fit, len(self.standard.unit)
        covariances = fit.covariances * max(self._typical_square / d, 1)
        return replace(
            fit, covariances=covariances, sharpness=0 * fit.sharpness, bounds=np.full((2, d), np.inf)
        )

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        law = self._proposal
        parts = rng.choice(len(law.weights), size, p=law.weights)
        values = rng.normal(size=(size, law.means.shape[1]))
        for part in np.unique(parts):
            values[parts == part] = law.means[part] + values[parts == part] @ law.factors[part].T
        columns = self._unwarped(values, parts)
        logs = [law.log_density(columns[:, at : at + 1000].copy()) for at in range(0, size, 1000)]
        return self._to_data(columns), np.concatenate(logs) - np.log(self.standard.unit).sum()
