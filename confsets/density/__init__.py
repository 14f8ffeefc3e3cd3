"""Kernel densities and mixtures: their sums, their bandwidths and their conformal ranks."""

from collections.abc import Callable

from confsets.density.epanechnikov import EpanechnikovSums
from confsets.density.gaussian import GaussianSums
from confsets.density.sums import Sums

KERNELS: dict[str, Callable[..., Sums]] = {"gaussian": GaussianSums, "epanechnikov": EpanechnikovSums}
