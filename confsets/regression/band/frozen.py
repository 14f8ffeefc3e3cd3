"""Constants that an opened marginal band reads when it is sliced. They are stored format, never to be tuned.

They trade time against the precision of `predict` and `summary`, and move no p-value. Lengths are in a
field's scales.
"""

# Lines that are searched together. With one covariate and more lines than this, most are interpolated.
LINES = 4000
# The longest and the shortest step along a line that is not known to be safe.
LONGEST_STEP = 0.5
SHORTEST_STEP = 1e-3
# When interpolating: the lines searched first, the widest gap between searched ones, and the error allowed.
FIRST_LINES = 129
WIDEST_GAP = 1 / 8
ERROR = 1e-4
# The most rows at which the summary is read.
SUMMARY_ROWS = 1000
