"""Fits of k-means and of Gaussian mixtures. Rows are standardised, and laid out as (column, row)."""

import math

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.kernels import clusters
from confsets.scores.clusters.ellipsoids import Ellipsoids

_STARTS = 3
_STEPS = 100
# A fit stops once a step gains less than this in deviance for each row.
_GAIN = 2e-3


class KMeans:
    """Columns are measured in their spread within clusters.

    Their overall spread would squash round clusters along the very columns that tell them apart.
    """

    def __init__(self, columns: Floats, floor: Floats, rng: np.random.Generator) -> None:
        self._columns, self._floor, self._rng = columns, floor, rng
        self._whitener = np.ones((1, len(columns), 1))

    def fit(self, k: int) -> Ellipsoids:
        """Each fit starts from the scales of the last, so ask for counts in rising order."""
        return self._partition(k)[0]

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        """The fit to other rows that lies nearest to `model`."""
        return self._lloyd(columns, model.centres.copy(), model.whiteners.copy())[1]

    def _partition(self, k: int) -> tuple[Ellipsoids, Ints]:
        trials = []
        for _ in range(_STARTS if k > 1 else 1):
            centres, draws = np.zeros((k, len(self._columns))), self._rng.random((k, 2 + int(math.log(k))))
            clusters.seed_centres(self._columns, self._whitener, draws, centres)
            trials.append(self._lloyd(self._columns, centres, self._whitener.repeat(k, axis=0)))
        least = min(trial[0] for trial in trials)
        _, model, labels = next(trial for trial in trials if trial[0] <= least + 1e-6)
        self._whitener = model.whiteners[:1]
        return model, labels

    def _lloyd(self, columns: Floats, centres: Floats, whiteners: Floats) -> tuple[float, Ellipsoids, Ints]:
        labels, loss = np.zeros(columns.shape[1], np.int64), math.inf
        for _ in range(_STEPS):
            before, loss = loss, clusters.lloyd_step(columns, self._floor, centres, whiteners, labels)
            if before - loss < _GAIN:
                break
        weights = np.bincount(labels, minlength=len(centres)) / len(labels)
        return loss, Ellipsoids(weights, centres, whiteners, np.zeros(len(centres))).keep(weights > 0), labels


class Mixture(KMeans):
    """EM from the k-means partition, whose variances also steady components that have few rows."""

    def fit(self, k: int) -> Ellipsoids:
        labels = self._partition(k)[1]
        return self._em(self._columns, (labels == np.unique(labels)[:, None]).astype(float))

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        shares = model.squares(columns)
        clusters.expect(shares, model.offsets)
        return self._em(columns, shares)

    def _em(self, columns: Floats, shares: Floats) -> Ellipsoids:
        k, d, loss = len(shares), len(columns), math.inf
        model = Ellipsoids(np.empty(k), np.empty((k, d)), np.zeros((k, d, d)), np.empty(k))
        prior = self._whitener[0, :, 0] ** -2
        for _ in range(_STEPS):
            clusters.maximise(columns, shares, prior, self._floor, *vars(model).values())
            shares = model.squares(columns)
            before, loss = loss, clusters.expect(shares, model.offsets)
            if before - loss < _GAIN:
                break
        return model.keep(model.weights > 1e-9)
