"""Kernel densities: their sums, their bandwidths and their conformal ranks."""

from collections.abc import Callable

from confsets.scores.density.epanechnikov import EpanechnikovSums
from confsets.scores.density.gaussian import GaussianSums
from confsets.scores.density.sums import Sums

KERNELS: dict[str, Callable[..., Sums]] = {"gaussian": GaussianSums, "epanechnikov": EpanechnikovSums}
