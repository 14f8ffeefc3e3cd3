"""The kernel density score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.scales import sample_scales
from confsets.conformal.split import REFIT_LIMIT, REFIT_ROWS, SMALLEST_PILOT, quarter_pilot
from confsets.core.arrays import Floats
from confsets.core.inputs import Table
from confsets.core.options import read_choice
from confsets.core.record import saved
from confsets.scores.density import KERNELS
from confsets.scores.density.likelihood import LikelihoodRanks, likeliest, scott
from confsets.scores.density.options import for_columns, read_bandwidth
from confsets.scores.density.ranks import Density, FullRanks
from confsets.scores.density.shear import Shear, Sheared
from confsets.scores.density.volume import smallest_bandwidth

PILOT_CAP = 2000


@saved("kde")
@dataclass(frozen=True, eq=False)
class kde:
    """Minus the kernel density of the augmented sample.

    Parameters
    ----------
    bandwidth : str, number, vector or matrix
        The kernel's standard deviation: one number, one for each column, or a covariance matrix. Or a
        rule: "likelihood" picks it anew for each candidate, at a cost quadratic in the rows; "volume"
        picks the smallest set on pilot rows; "auto" is the first up to 300 rows and the second above.
    kernel : {"gaussian", "epanechnikov"}
        The Epanechnikov kernel is radial, and reaches sqrt(d + 4) bandwidths.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues([0, 1, 2, 3], [1.5, 9], score=cs.scores.kde(1.0)).p_value.tolist()
    [1.0, 0.2]
    """

    bandwidth: Any = "auto"
    kernel: str = "gaussian"

    def __post_init__(self) -> None:
        object.__setattr__(self, "bandwidth", read_bandwidth(self.bandwidth))
        read_choice(self.kernel, "kernel", KERNELS)

    @property
    def rule(self) -> str | None:
        return self.bandwidth if isinstance(self.bandwidth, str) else None

    def for_table(self, data: Table) -> "kde":
        """With any names in its options resolved against the data's."""
        if self.rule == "likelihood" and len(data.values) > REFIT_LIMIT:
            raise ValueError(
                f"bandwidth='likelihood' takes at most {REFIT_LIMIT:,} rows; use 'auto' for more"
            )
        return replace(self, bandwidth=for_columns(self.bandwidth, data))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        tunes = self.rule == "volume" or (self.rule == "auto" and n > REFIT_ROWS)
        return quarter_pilot(n, spare, PILOT_CAP) if tunes else 0

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> FullRanks | LikelihoodRanks | Sheared:
        if self.rule and n_pilot == 0:
            return LikelihoodRanks(rows, self.kernel)
        density = self.density(rows, rows[:n_pilot], seed)
        if isinstance(density, Sheared):
            return replace(density, inner=FullRanks(density.inner, n_pilot))
        return FullRanks(density, n_pilot)

    def train(self, rows: Floats, seed: int) -> Density | Sheared:
        large = len(rows) > PILOT_CAP and self.rule in ("auto", "volume")
        return self.density(
            rows, np.random.default_rng(seed).choice(rows, PILOT_CAP, False) if large else rows, seed
        )

    def density(self, rows: Floats, pilot: Floats, seed: int) -> Density | Sheared:
        """The density of `rows`, at a bandwidth learnt from `pilot` alone."""
        if np.ndim(self.bandwidth) == 2:
            shear = Shear(self.bandwidth, rows)
            return Sheared(replace(self, bandwidth=1.0).density(shear.whiten(rows), pilot, seed), shear)
        bandwidth, tuning = self._choose(pilot, len(rows), seed)
        return Density(KERNELS[self.kernel](rows, bandwidth), bandwidth, tuning)

    def _choose(self, pilot: Floats, n: int, seed: int) -> tuple[Floats, pd.DataFrame | None]:
        d = pilot.shape[1]
        if not self.rule:
            return np.full(d, self.bandwidth), None
        if (
            self.rule == "likelihood"
            or (self.rule == "auto" and n <= REFIT_ROWS)
            or len(pilot) < SMALLEST_PILOT
        ):
            bandwidth, tuning = likeliest(pilot, self.kernel)
            return np.maximum(
                bandwidth * scott(n, d) / scott(len(pilot), d), sample_scales(pilot).step
            ), tuning
        return smallest_bandwidth(pilot, n, self.kernel, seed)
