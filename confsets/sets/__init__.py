"""The engine for prediction sets and p-values of points."""
