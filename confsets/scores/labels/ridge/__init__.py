"""Kernel ridge regression on the labels' indicators: the score, its kernels, and its updates."""
