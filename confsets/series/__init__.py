"""Rows whose order is data: forecasts, drift checks and control charts."""
