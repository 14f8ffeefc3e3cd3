"""Judging a set: its coverage, the oracle, the difference from it, and simulation studies."""
