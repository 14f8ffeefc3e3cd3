"""Gaussian mixtures and k-means: the one routine behind their scores and the adaptive density."""
