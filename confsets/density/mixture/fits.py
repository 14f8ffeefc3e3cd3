"""Fits of k-means and of Gaussian mixtures. Rows are standardised, and laid out as (column, row)."""

import math

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.density.mixture import loops
from confsets.density.mixture.ellipsoids import Ellipsoids

_STARTS = 2
_STEPS = 100
# A refit starts close to where it will end.
_REFIT_STEPS = 3
# A fit stops once a step gains less than this in deviance for each row and column.
_LLOYD_GAIN, _EM_GAIN = 1e-3, 3e-3


class KMeans:
    """Columns are measured in their spread within clusters.

    Their overall spread would squash round clusters along the very columns that tell them apart.
    """

    most_columns = 1000

    def __init__(self, columns: Floats, floor: Floats, rng: np.random.Generator) -> None:
        self._columns, self._floor, self._rng = columns, floor, rng
        d = len(columns)
        _, self._last, self._labels = self._lloyd(columns, np.zeros((1, d)), np.ones((1, d, 1)))

    def rows_a_cluster(self) -> int:
        """The fewest with which another cluster is worth trying."""
        return 5

    def fit(self, k: int) -> Ellipsoids:
        """Each fit builds on the last, so ask for counts in rising order."""
        if k > 1:
            starts = [self._divided(k), *(self._seeded(k) for _ in range(_STARTS))]
            whitener = self._last.whiteners[:1]
            trials = [self._lloyd(self._columns, start, whitener.repeat(len(start), 0)) for start in starts]
            least = min(trial[0] for trial in trials)
            _, self._last, self._labels = next(trial for trial in trials if trial[0] <= least + 1e-6)
        return self._last

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        """The fit to other rows that lies nearest to `model`."""
        return self._lloyd(columns, model.centres.copy(), model.whiteners.copy(), _REFIT_STEPS)[1]

    def _divided(self, k: int) -> Floats:
        """The last centres, with those doubled whose clusters fall most clearly in two along one column.

        Random starts seldom find the few columns that matter among many.
        """
        centres, sizes = self._last.centres, np.bincount(self._labels)
        spreads = (
            np.array(
                [
                    np.bincount(self._labels, np.abs(x - c[self._labels]))
                    for x, c in zip(self._columns, centres.T, strict=True)
                ]
            ).T
            / sizes[:, None]
        )
        # Rounded, so that round-off cannot choose between equal gains.
        gains = (sizes[:, None] * (spreads * self._last.whiteners[:, :, 0]) ** 2).round(6)
        chosen = np.argsort(-gains.max(axis=1), kind="stable")[: k - len(centres)]
        column, steps = gains[chosen].argmax(axis=1), np.zeros_like(centres)
        steps[chosen, column] = spreads[chosen, column]
        return np.vstack([centres - steps, (centres + steps)[chosen]])

    def _seeded(self, k: int) -> Floats:
        centres, draws = np.zeros((k, len(self._columns))), self._rng.random((k, 2 + int(math.log(k))))
        loops.seed_centres(self._columns, self._last.whiteners[:1], draws, centres)
        return centres

    def _lloyd(
        self, columns: Floats, centres: Floats, whiteners: Floats, steps: int = _STEPS
    ) -> tuple[float, Ellipsoids, Ints]:
        labels, loss = np.zeros(columns.shape[1], np.int64), math.inf
        for _ in range(steps):
            before, loss = loss, loops.lloyd_step(columns, self._floor, centres, whiteners, labels)
            if before - loss < _LLOYD_GAIN * len(columns):
                break
        weights = np.bincount(labels, minlength=len(centres)) / len(labels)
        model = Ellipsoids(weights, centres, whiteners, np.zeros(len(centres)))
        if weights.all():
            return loss, model, labels
        return loss, model.keep(weights > 0), (np.cumsum(weights > 0) - 1)[labels]


class Mixture(KMeans):
    """EM from the k-means partition, with covariances drawn to the pooled one as far as they look alike."""

    most_columns = 200
    # The rows with the pooled covariance that each component of the last fit is given.
    _imagined = 1.0

    def rows_a_cluster(self) -> int:
        return max(super().rows_a_cluster(), len(self._columns) ** 2 // 30)

    def fit(self, k: int) -> Ellipsoids:
        found = len(super().fit(k).centres)
        shares = (self._labels == np.arange(found)[:, None]).astype(float)
        pooled = self._pooled(self._columns, shares)
        self._imagined = max(1.0, len(pooled) / 4, self._likeness(shares, pooled))
        return self._em(self._columns, shares, pooled, _STEPS)

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        shares = model.squares(columns)
        loops.expect(shares, model.offsets)
        return self._em(columns, shares, self._pooled(columns, shares), _REFIT_STEPS)

    def _pooled(self, columns: Floats, shares: Floats) -> Floats:
        centres = columns @ shares.T / shares.sum(axis=1).clip(1e-100)
        residuals = columns - centres @ shares
        # One row's worth of k-means' variances keeps it invertible.
        scatter = residuals @ residuals.T + np.diag(self._last.whiteners[0, :, 0] ** -2)
        return scatter / (columns.shape[1] + 1)

    def _likeness(self, shares: Floats, pooled: Floats) -> float:
        """In rows, what the pooled covariance is worth to a component, by Box's test of equal covariances.

        With a noisy shape each, a few small clusters would take more room than one ellipsoid around them all.
        """
        (k, m), d = shares.shape, len(pooled)
        if k == 1:
            return 0.0
        apart = self._maximised(self._columns, shares, pooled, 1.0)
        own = apart.weights @ (apart.offsets + 2 * np.log(apart.weights))
        statistic = m * (np.linalg.slogdet(pooled + np.diag(self._floor))[1] - own)
        over_chance = max(statistic / ((k - 1) * d * (d + 1) / 2), 1.02)
        return float(m / k / (over_chance**2 - 1))

    def _maximised(self, columns: Floats, shares: Floats, pooled: Floats, imagined: float) -> Ellipsoids:
        k, d = len(shares), len(columns)
        model = Ellipsoids(np.empty(k), np.empty((k, d)), np.zeros((k, d, d)), np.empty(k))
        loops.maximise(columns, shares, pooled, imagined, self._floor, *vars(model).values())
        return model

    def _em(self, columns: Floats, shares: Floats, pooled: Floats, steps: int) -> Ellipsoids:
        model, loss = self._maximised(columns, shares, pooled, self._imagined), math.inf
        for _ in range(steps - 1):
            shares = model.squares(columns)
            before, loss = loss, loops.expect(shares, model.offsets)
            if before - loss < _EM_GAIN * len(columns):
                break
            model = self._maximised(columns, shares, pooled, self._imagined)
        return model.keep(model.weights > 1e-9)


class LooseMixture(Mixture):
    """Each component keeps its own shape, for an average of mixtures that gains by their variety."""

    def _likeness(self, shares: Floats, pooled: Floats) -> float:
        return 0.0
