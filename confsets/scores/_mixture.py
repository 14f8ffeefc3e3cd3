"""The Gaussian mixture score."""

from dataclasses import dataclass

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.scores.adapters import FixedRanks, split_ranks
from confsets.scores.clusters.fits import Mixture
from confsets.scores.clusters.trained import Clusters, cluster_pilot, read_cluster_count, train_clusters


@saved("mixture")
@dataclass(frozen=True)
class mixture:
    """Minus the largest weighted component density of a Gaussian mixture fitted to pilot rows.

    The set is a union of ellipsoids, each of its own shape, listed in `s.ellipsoids`. It takes up to 200
    columns.

    Parameters
    ----------
    components : int or "volume"
        How many to fit. "volume" tries up to 30 and takes the fewest whose 90% set, cross-validated on the
        pilot, is about the smallest; `s.tuning` lists them. The guarantee holds after tuning.

    Notes
    -----
    The pilot is half the rows, up to 2,000 (more with many columns or components), and the rest are ranked
    in linear time. Pilot rows far from all others are left out of the fit.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> blobs = rng.normal(size=(600, 2)) + 12 * rng.integers(3, size=(600, 1))
    >>> s = cs.prediction_set(blobs, score=cs.scores.mixture())
    >>> s.tuning.query("chosen").components.item()
    3
    """

    components: int | str = "volume"

    def __post_init__(self) -> None:
        object.__setattr__(self, "components", read_cluster_count(self.components, "components"))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return cluster_pilot(n, d, spare, self.components)

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> FixedRanks:
        return split_ranks(self.train(rows[:n_pilot], seed), rows[n_pilot:])

    def train(self, rows: Floats, seed: int) -> Clusters:
        return train_clusters(rows, Mixture, "components", self.components, seed)
