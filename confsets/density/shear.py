"""A bandwidth matrix as a change of coordinates, in which the kernel is round."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.geometry.field import Field, box_around


class Shear:
    """x -> L^-1 (x - origin) / deviation, where L is the Cholesky factor of the kernel's correlation."""

    def __init__(self, covariance: Floats, rows: Floats) -> None:
        self.deviation = np.sqrt(covariance.diagonal())
        self.factor = np.linalg.cholesky(covariance / self.deviation / self.deviation[:, None])
        self._origin = np.median(rows[:: 1 + len(rows) // 1000], axis=0)
        self._rows = rows

    def whiten(self, points: Floats) -> Floats:
        """By forward substitution, since a matrix product may round equal rows differently."""
        white = (points - self._origin) / self.deviation
        for column in range(white.shape[1]):
            for earlier in range(column):
                white[:, column] -= self.factor[column, earlier] * white[:, earlier]
            white[:, column] /= self.factor[column, column]
        return white

    def restore(self, white: Field) -> Field:
        """A field on whitened points, for the data's own."""
        # Whitened, the box is the rows' plus one reach all round.
        reach = 0.0 if white.box is None else (white.box[1] - white.seeds.max(axis=0)).max()
        return replace(
            white,
            margin=lambda points: white.margin(self.whiten(points)),
            membership=lambda points: white.contains(self.whiten(points)),
            seeds=self._rows,
            scale=white.scale * self.deviation,
            shear=self.factor,
            box=box_around(self._rows, reach * self.deviation),
        )


@dataclass(frozen=True, eq=False)
class Sheared:
    """A scorer or ranker of whitened rows, seen from the data's coordinates."""

    inner: Any
    shear: Shear

    @property
    def description(self) -> str:
        return self.inner.description

    @property
    def bandwidth(self) -> Floats:
        return self.shear.deviation

    def heights(self, points: Floats) -> Floats:
        return self.inner.heights(self.shear.whiten(points)) / self.bandwidth[0]

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self.inner.counts(self.shear.whiten(new))

    def scores(self, points: Floats) -> Floats:
        return self.inner.scores(self.shear.whiten(points))

    def own_scores(self) -> Floats:
        return self.inner.own_scores()

    def field(self, rank_or_threshold: float) -> Field:
        return self.shear.restore(self.inner.field(rank_or_threshold))
