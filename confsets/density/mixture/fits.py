"""Fits of k-means and of Gaussian mixtures. Rows are standardised, and laid out as (column, row)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.density.mixture import loops
from confsets.density.mixture.ellipsoids import Ellipsoids


@dataclass(frozen=True)
class FitSettings:
    """How hard a fit tries. Results store what was fitted, so these are free to change."""

    # Random starts of k-means, beside the one that divides the last fit's clusters.
    random_starts: int
    most_steps: int
    # A refit starts close to where it will end.
    refit_steps: int
    # A fit stops once a step gains less than this in deviance for each row and column.
    lloyd_gain: float
    em_gain: float
    # Another cluster is worth trying only with this many rows for each. A mixture in d columns also needs
    # one row for every `entries_a_row` of its d^2 covariance entries.
    rows_a_cluster: int
    entries_a_row: int
    # A component's covariance is drawn to the pooled one by at least this many rows for each column.
    prior_rows_a_column: float
    # Box's statistic counts for at least this many times its expectation, which keeps the prior finite.
    least_over_chance: float


SETTINGS = FitSettings(
    random_starts=2,
    most_steps=100,
    refit_steps=3,
    lloyd_gain=1e-3,
    em_gain=3e-3,
    rows_a_cluster=5,
    entries_a_row=30,
    prior_rows_a_column=0.25,
    least_over_chance=1.02,
)


class _Partition(NamedTuple):
    loss: float  # the log determinant of the diagonal covariance within clusters
    model: Ellipsoids
    labels: Ints


class KMeans:
    """Columns are measured in their spread within clusters.

    Their overall spread would squash round clusters along the very columns that tell them apart.
    """

    score_name = "kmeans"
    most_columns = 1000

    def __init__(
        self, columns: Floats, floor: Floats, rng: np.random.Generator, settings: FitSettings | None = None
    ) -> None:
        """`floor` is added to each column's variance within a cluster."""
        self._columns = columns
        self._floor = floor
        self._rng = rng
        self._settings = settings or SETTINGS
        d = len(columns)
        self._last = self._lloyd(columns, np.zeros((1, d)), np.ones((1, d, 1)), self._settings.most_steps)

    def rows_a_cluster(self) -> int:
        """The fewest with which another cluster is worth trying."""
        return self._settings.rows_a_cluster

    def fit(self, k: int) -> Ellipsoids:
        """Each fit builds on the last, so ask for counts in rising order."""
        return self.partition(k).model

    def partition(self, k: int) -> _Partition:
        """The best of several runs of k-means; the first, among those that tie."""
        if k == 1:
            return self._last
        starts = [self._divided_centres(k)]
        starts += [self._random_centres(k) for _ in range(self._settings.random_starts)]
        whitener = self._last.model.whiteners[:1]
        runs = [
            self._lloyd(self._columns, start, whitener.repeat(len(start), 0), self._settings.most_steps)
            for start in starts
        ]
        least = min(run.loss for run in runs)
        self._last = next(run for run in runs if run.loss <= least + 1e-6)
        return self._last

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        """The fit to other rows that lies nearest to `model`."""
        return self._lloyd(
            columns, model.centres.copy(), model.whiteners.copy(), self._settings.refit_steps
        ).model

    def _divided_centres(self, k: int) -> Floats:
        """The last centres, with those doubled whose clusters fall most clearly in two along one column.

        Random starts seldom find the few columns that matter among many.
        """
        centres = self._last.model.centres
        labels = self._last.labels
        sizes = np.bincount(labels)
        # Each cluster's mean absolute deviation in each column.
        spreads = np.empty(centres.shape)
        for column, values in enumerate(self._columns):
            spreads[:, column] = np.bincount(labels, np.abs(values - centres[labels, column])) / sizes
        gains = sizes[:, None] * (spreads * self._last.model.whiteners[:, :, 0]) ** 2
        gains = gains.round(6)  # so that round-off cannot choose between equal gains
        divided = np.argsort(-gains.max(axis=1), kind="stable")[: k - len(centres)]
        along = gains[divided].argmax(axis=1)
        steps = np.zeros_like(centres)
        steps[divided, along] = spreads[divided, along]
        return np.vstack([centres - steps, (centres + steps)[divided]])

    def _random_centres(self, k: int) -> Floats:
        """By greedy k-means++, with 2 + log k trials for each centre."""
        centres = np.zeros((k, len(self._columns)))
        draws = self._rng.random((k, 2 + int(math.log(k))))
        loops.seed_centres(self._columns, self._last.model.whiteners[:1], draws, centres)
        return centres

    def _lloyd(self, columns: Floats, centres: Floats, whiteners: Floats, steps: int) -> _Partition:
        """Lloyd's algorithm, which moves `centres` and `whiteners` in place. Empty clusters are dropped."""
        labels = np.zeros(columns.shape[1], np.int64)
        loss = math.inf
        for _ in range(steps):
            before = loss
            loss = loops.lloyd_step(columns, self._floor, centres, whiteners, labels)
            if before - loss < self._settings.lloyd_gain * len(columns):
                break
        weights = np.bincount(labels, minlength=len(centres)) / len(labels)
        model = Ellipsoids(
            weights=weights, centres=centres, whiteners=whiteners, offsets=np.zeros(len(centres))
        )
        if not weights.all():
            model = model.keep(weights > 0)
            labels = (np.cumsum(weights > 0) - 1)[labels]
        return _Partition(loss=loss, model=model, labels=labels)


class GaussianEM(KMeans):
    """EM from the k-means partition, with covariances drawn to the pooled one as far as they look alike.

    `shares` is (component, row): the chance that each row came from each component.
    """

    score_name = "mixture"
    most_columns = 200
    # What the pooled covariance was worth, in rows, to each component of the last fit.
    _prior_rows = 1.0

    def rows_a_cluster(self) -> int:
        return max(super().rows_a_cluster(), len(self._columns) ** 2 // self._settings.entries_a_row)

    def fit(self, k: int) -> Ellipsoids:
        partition = self.partition(k)
        components = np.arange(len(partition.model.centres))
        shares = (partition.labels == components[:, None]).astype(float)
        pooled = self._pooled_covariance(self._columns, shares)
        fewest = max(1.0, len(pooled) * self._settings.prior_rows_a_column)
        self._prior_rows = max(fewest, self._rows_worth_of_pooled(shares, pooled))
        return self._em(self._columns, shares, pooled, self._settings.most_steps)

    def refit(self, model: Ellipsoids, columns: Floats) -> Ellipsoids:
        shares = model.squares(columns)
        loops.expect(shares, model.offsets)
        return self._em(columns, shares, self._pooled_covariance(columns, shares), self._settings.refit_steps)

    def _pooled_covariance(self, columns: Floats, shares: Floats) -> Floats:
        centres = columns @ shares.T / shares.sum(axis=1).clip(1e-100)
        residuals = columns - centres @ shares
        # One row's worth of k-means' variances keeps it invertible.
        scatter = residuals @ residuals.T + np.diag(self._last.model.whiteners[0, :, 0] ** -2)
        return scatter / (columns.shape[1] + 1)

    def _rows_worth_of_pooled(self, shares: Floats, pooled: Floats) -> float:
        """What the pooled covariance is worth to a component: (m / k) / (r^2 - 1) rows, where r is Box's
        statistic for equal covariances over its degrees of freedom.

        With a noisy shape each, a few small clusters would take more room than one ellipsoid around them all.
        """
        k, m = shares.shape
        d = len(pooled)
        if k == 1:
            return 0.0
        separate = self._m_step(self._columns, shares, pooled, prior_rows=1.0)
        mean_log_determinant = separate.weights @ (separate.offsets + 2 * np.log(separate.weights))
        pooled_log_determinant = np.linalg.slogdet(pooled + np.diag(self._floor))[1]
        statistic = m * (pooled_log_determinant - mean_log_determinant)
        freedom = (k - 1) * d * (d + 1) / 2
        over_chance = max(statistic / freedom, self._settings.least_over_chance)
        return float(m / k / (over_chance**2 - 1))

    def _m_step(self, columns: Floats, shares: Floats, pooled: Floats, prior_rows: float) -> Ellipsoids:
        k = len(shares)
        d = len(columns)
        model = Ellipsoids(
            weights=np.empty(k), centres=np.empty((k, d)), whiteners=np.zeros((k, d, d)), offsets=np.empty(k)
        )
        outputs = (model.weights, model.centres, model.whiteners, model.offsets)
        loops.maximise(columns, shares, pooled, prior_rows, self._floor, *outputs)
        return model

    def _em(self, columns: Floats, shares: Floats, pooled: Floats, steps: int) -> Ellipsoids:
        model = self._m_step(columns, shares, pooled, self._prior_rows)
        deviance = math.inf
        for _ in range(steps - 1):
            before = deviance
            shares = model.squares(columns)
            deviance = loops.expect(shares, model.offsets)
            if before - deviance < self._settings.em_gain * len(columns):
                break
            model = self._m_step(columns, shares, pooled, self._prior_rows)
        return model.keep(model.weights > 1e-9)


class LooseMixture(GaussianEM):
    """Each component keeps its own shape, for an average of mixtures that gains by their variety."""

    def _rows_worth_of_pooled(self, shares: Floats, pooled: Floats) -> float:
        return 0.0
