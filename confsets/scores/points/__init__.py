"""Scores for points without labels, one to a file or folder. `conformal.calibrate` has their protocol."""
