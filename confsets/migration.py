"""Version 1 records, as today's results.

Version 1 stored rows, options and seeds, so its results are fitted again here, by the rules that it named.
Each function takes a kind's version 1 fields by name. A kind with no function has the fields that it had.
"""

# Sets


# Scores for points


# Regression


# Scores for labelled rows


# Streams


# Drift and diagnostics
