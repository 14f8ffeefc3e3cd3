"""Classifiers that may refuse, for tables and for streams."""
