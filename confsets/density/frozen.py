"""Constants that an opened result reads when it answers. They are stored format, never to be tuned.

The "likelihood" bandwidth is chosen anew for each candidate, so a record holds only the rule's name. A rule
with other numbers needs a saved class of its own.
"""

import numpy as np

# The multiples of Scott's rule that are tried. Each is half the last, so that its kernel is the fourth power
# of the last one's.
LIKELIHOOD_MULTIPLES = np.array([2, 1, 0.5, 0.25, 0.125])
# The likelihood leaves out this share of rows, half of what a 90% set misses, so outliers cannot widen it.
LIKELIHOOD_LEFT_OUT = 0.05
# The log likelihood a row that each halving must gain, since the best density is rougher than the best set.
# It was tuned by the sets' volumes on the families in `confsets.distributions`.
HALVING_PENALTY = 0.07
# Log likelihoods within this much a row are tied, and the wider bandwidth wins.
LIKELIHOOD_TIE = 1e-9

# The rest move outlines within their stated error, and no p-value.

# Bandwidths that a candidate must move to change a log likelihood by one, roughly.
BANDWIDTHS_PER_NAT = 0.2
# The precisions between which an outline interpolates, as multiples of that of the data alone. A candidate
# mostly widens the bandwidth.
ANCHORS = (0.87, 0.95, 1.03)
# The vertices of an outline under the "likelihood" rule, each of which takes every pair of rows.
LIKELIHOOD_DETAIL = 250
# Well away from a kernel sum this high, one kernel value more or less changes nothing that geometry sees.
HIGH_SUM = 50.0
# From this many rows, an outline is drawn from a coarse grid.
FEWEST_COARSE_ROWS = 5000
