"""Kernel densities: their sums, their bandwidths and their conformal ranks."""
