"""Prediction bands and intervals."""
