"""Constants that an opened result reads when it answers. They are stored format, never to be tuned."""

# With too few rows to tune on, the bandwidth is this multiple of the median distance between rows.
UNTUNED_MULTIPLE = 0.25
# Distances under this share of the largest, or of 1, are round-off between identical curves.
ROUND_OFF = 1e-12
# In standard deviations, how far it is to leave the value of a constant column.
MISMATCH = 1e3
# A row this many of its columns' units from the median is left out of a Mahalanobis covariance. No normal or
# exponential row comes near it, and a code such as -9999 is far beyond.
WILD = 30.0
# Above ALL_ROWS, sums run over KERNEL_ROWS of them only, so that time is linear. A pilot of that size marks
# a score that no candidate joins.
ALL_ROWS = 5000
KERNEL_ROWS = 1250
