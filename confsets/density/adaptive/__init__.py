"""The default density of a set: an average of Gaussian mixtures. Start at `fit.py`."""
