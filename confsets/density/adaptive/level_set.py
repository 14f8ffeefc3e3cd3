"""Where a level set of the adaptive density lies, and the coordinates in which it is easiest to trace."""

import math
from dataclasses import replace

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.density.adaptive.ensemble import Ensemble
from confsets.geometry.field import Chart, Field

# In log density: room for a candidate to move the parts and the threshold, when boxing the set.
_SLACK = 4.0
# The parts' means are seeds too, so that few rows are needed as well.
_SEED_ROWS = 200


def level_set(field: Field, fit: Ensemble, standard: Standard, log_level: float) -> Field:
    """`field`, whose set is about {log density >= log_level} in standard units, with a box and a chart."""
    d, warp_of = len(standard.unit), fit.warp_of[fit.mixture_of]
    main = int(np.bincount(fit.warp_of, fit.shares).argmax())
    warp, own = fit.warps[main], fit.spans[main]

    def forward(points: Floats) -> Floats:
        return np.ascontiguousarray(warp.forward(standard.varied(points).T).T)

    def to_data(columns: Floats) -> Floats:
        return np.ascontiguousarray(standard.origin + standard.unit * columns.T)

    def backward(warped: Floats) -> Floats:
        return to_data(warp.backward(warped.T))

    def unwarped(values: Floats, parts: np.ndarray) -> Floats:
        """Standardised columns, from rows that are each in the warp of one of the `parts`."""
        columns = np.empty((d, len(values)))
        for at, each in enumerate(fit.warps):
            columns[:, warp_of[parts] == at] = each.backward(values[warp_of[parts] == at].T)
        return columns

    # The squared radius at which each part alone falls to the level, before its Jacobian.
    squares, parts = (
        -2 * log_level - fit.ellipsoids.offsets - d * math.log(2 * math.pi),
        np.arange(len(warp_of)),
    )
    # A member has some term of at least the level over the number of parts, and dx / dz is least at z = 0.
    most = np.array([-np.log(each.scale).sum() for each in fit.warps])[warp_of]
    most += math.log(len(parts)) + np.isfinite(fit.bounds).sum() * math.log(3) + _SLACK
    reach = np.sqrt((squares + 2 * most).clip(0))[:, None] * fit.deviations
    low, high = (to_data(unwarped(fit.means + side * reach, parts)) for side in (-1, 1))
    box = np.stack([low.min(axis=0), high.max(axis=0)])

    # Most of a ball's volume is near its rim, as are most draws of a Gaussian of variance radius^2 / d.
    typical = fit.weights @ (squares - 2 * np.log(fit.stretches).sum(axis=1)).clip(0)
    wide = replace(fit, covariances=fit.covariances * max(typical / d, 1), bounds=np.full((2, d), np.inf))

    def draw(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        counts = rng.multinomial(size, wide.weights)
        noise = [
            rng.normal(size=(count, d)) @ root.T for count, root in zip(counts, wide.factors, strict=True)
        ]
        columns = unwarped(wide.means.repeat(counts, axis=0) + np.vstack(noise), parts.repeat(counts))
        columns = columns.take(rng.permutation(size), axis=1)
        logs = [wide.log_density(columns[:, at : at + 1000].copy()) for at in range(0, size, 1000)]
        return to_data(columns), np.concatenate(logs) - np.log(standard.unit).sum()

    def margin(warped: Floats) -> Floats:
        """As a difference of radii, which is nearly linear, so that roots are found in few steps."""
        gaps, square = 2 * field.margin(backward(warped)), max(typical, 1)
        return gaps / (math.sqrt(square) + np.sqrt((square - gaps).clip(0)))

    weights = fit.weights[own] / fit.weights[own].sum()
    tilts = fit.factors[own] / fit.deviations[own, :, None]
    centres = to_data(unwarped(fit.means, parts))[fit.weights > 1e-3 / len(parts)]
    charted = Field(
        margin,
        forward(np.vstack([centres, field.some_seeds(_SEED_ROWS)])),
        np.exp(weights @ np.log(fit.deviations[own])) / 2,
        box=forward(box),
        shear=np.linalg.cholesky(np.tensordot(weights, tilts @ tilts.transpose(0, 2, 1), 1)),
        detail=field.detail,
    )
    return replace(field, box=box, chart=Chart(charted, forward, backward, draw))
