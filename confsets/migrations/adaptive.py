"""Stored adaptive densities."""

from confsets.core.record import renames

renames("ensemble", version=2, imagined="prior_rows")
