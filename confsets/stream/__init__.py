"""Classified streams and tables, drift checks and forecast intervals."""
