"""The k-means score."""

from dataclasses import dataclass

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.scores.adapters import FixedRanks, split_ranks
from confsets.scores.clusters.fits import KMeans
from confsets.scores.clusters.trained import Clusters, cluster_pilot, read_cluster_count, train_clusters


@saved("kmeans")
@dataclass(frozen=True)
class kmeans:
    """Distance to the nearest k-means centre of the pilot rows.

    Each column is measured in its standard deviation within clusters, so units do not matter. The set is a
    union of equal balls in those units, listed in `s.ellipsoids`. It takes up to 1,000 columns.

    Parameters
    ----------
    clusters : int or "volume"
        How many to fit. "volume" tries up to 30 and takes the fewest whose 90% set, cross-validated on the
        pilot, is about the smallest; `s.tuning` lists them. The guarantee holds after tuning.

    Notes
    -----
    The pilot is half the rows, up to 2,000 (more with many columns or clusters), and the rest are ranked
    in linear time. Pilot rows far from all others are left out of the fit.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> blobs = rng.normal(size=(600, 2)) + 12 * rng.integers(3, size=(600, 1))
    >>> s = cs.prediction_set(blobs, score=cs.scores.kmeans())
    >>> s.tuning.query("chosen").clusters.item()
    3
    """

    clusters: int | str = "volume"

    def __post_init__(self) -> None:
        object.__setattr__(self, "clusters", read_cluster_count(self.clusters, "clusters"))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return cluster_pilot(n, d, spare, self.clusters)

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> FixedRanks:
        return split_ranks(self.train(rows[:n_pilot], seed), rows[n_pilot:])

    def train(self, rows: Floats, seed: int) -> Clusters:
        return train_clusters(rows, KMeans, "clusters", self.clusters, seed)
