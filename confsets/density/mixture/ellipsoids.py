"""A score whose level sets are unions of ellipsoids."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.core.threads import fill_by_chunk
from confsets.density.mixture import loops
from confsets.geometry.field import Field

# Rows scored at a time, few enough to stay in the cache.
_CHUNK = 2048


@saved("ellipsoids")
@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The score is the least, over centres, of the squared Mahalanobis distance plus an offset."""

    weights: Floats
    centres: Floats
    whiteners: Floats  # by bands, as in `loops`
    offsets: Floats

    @classmethod
    def of(cls, weights: Floats, centres: Floats, factors: Floats) -> "Ellipsoids":
        """A Gaussian mixture, from the Cholesky factors of its covariances."""
        row, band = np.tril_indices(centres.shape[1])
        whiteners = np.zeros_like(factors)
        whiteners[:, row, band] = np.linalg.inv(factors)[:, row, row - band]
        return cls(
            weights, centres, whiteners, -2 * (np.log(weights) + np.log(whiteners[:, :, 0]).sum(axis=1))
        )

    def keep(self, which: np.ndarray) -> "Ellipsoids":
        return Ellipsoids(*(part[which] for part in vars(self).values()))

    def squares(self, columns: Floats) -> Floats:
        """Squared distances, (centre, row), of points laid out as (column, row)."""
        table = np.empty((len(self.centres), columns.shape[1]))
        loops.squares(columns, self.centres, self.whiteners, table)
        return table

    def _by_chunk(self, points: Floats, of_columns: Callable[[Floats], Floats]) -> Floats:
        found, cost = np.empty(len(points)), 2 + self.whiteners.size / 4
        return fill_by_chunk(found, lambda chunk: of_columns(points[chunk].T.copy()), _CHUNK, cost)

    def column_scores(self, columns: Floats) -> Floats:
        return (self.squares(columns) + self.offsets[:, None]).min(axis=0)

    def scores(self, points: Floats) -> Floats:
        return self._by_chunk(points, self.column_scores)

    def within(self, threshold: float) -> tuple["Ellipsoids", Floats]:
        """Those that make up the set of scores up to `threshold`, and their radii."""
        present = self.keep(self.offsets <= threshold)
        return present, np.sqrt(threshold - present.offsets)

    def factors(self) -> Floats:
        """The Cholesky factor of each covariance."""
        k, d, bands = self.whiteners.shape
        row, band = np.nonzero(np.arange(d)[:, None] >= np.arange(bands))
        whiteners = np.zeros((k, d, d))
        whiteners[:, row, row - band] = self.whiteners[:, row, band]
        return np.tril(np.linalg.inv(whiteners))

    def field(self, threshold: float) -> Field:
        present, radii = self.within(threshold)
        radii = np.maximum(radii, 1e-6)
        axes = present.factors() * radii[:, None, None]
        reach = np.linalg.norm(axes, axis=2)
        shares = present.weights / present.weights.sum()
        scale = np.exp(shares @ np.log(reach))
        tilts = axes / reach[:, :, None]
        shear = np.linalg.cholesky(np.tensordot(shares, tilts @ tilts.transpose(0, 2, 1), 1))
        scale /= 2
        standard = np.linalg.solve(shear, axes / scale[:, None])
        # A step in standard coordinates changes a Mahalanobis distance most along the shortest axis.
        strides = (np.linalg.svd(standard, compute_uv=False)[:, -1] / radii)[:, None]

        def margin(points: Floats) -> Floats:
            return present._by_chunk(
                points,
                lambda columns: (strides * (radii[:, None] - np.sqrt(present.squares(columns)))).max(axis=0),
            )

        box = np.stack(
            [(present.centres - 1.01 * reach).min(axis=0), (present.centres + 1.01 * reach).max(0)]
        )
        return Field(margin, present.centres, scale, slope=1.0, box=box, shear=shear)

    def log_volume(self, threshold: float, ball: Floats) -> float:
        """The union's log volume over the unit ball's, given points (column, row) spread through that ball.

        A point in several ellipsoids is shared among them, so the answer is exact when they are disjoint.
        """
        present, radii = self.within(threshold)
        present, radii = present.keep(radii > 0), radii[radii > 0]
        if len(radii) == 0:
            return -math.inf
        logs = len(ball) * np.log(radii) - np.log(present.whiteners[:, :, 0]).sum(axis=1)
        diagonal = present.whiteners.shape[2] == 1
        spokes = ball / present.whiteners if diagonal else present.factors() @ ball
        points = present.centres[:, :, None] + radii[:, None, None] * spokes
        table = present.squares(np.hstack(list(points))) + present.offsets[:, None]
        covers = (table <= threshold).sum(axis=0).clip(1).reshape(len(radii), -1)
        return float(np.logaddexp.reduce(logs + np.log((1 / covers).mean(axis=1))))

    def from_zero(self) -> "Ellipsoids":
        """The same ranks from scores that start at 0, so that ties are judged on a sound scale."""
        return replace(self, offsets=self.offsets - self.offsets.min())
