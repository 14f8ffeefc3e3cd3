"""Prediction sets, p-values and anomalies, for points."""
