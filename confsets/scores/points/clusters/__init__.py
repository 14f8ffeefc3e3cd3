"""The scores whose sets are unions of ellipsoids: Gaussian mixtures and k-means."""
