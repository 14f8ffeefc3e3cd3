"""Constants of the unsplit density. A saved set is refitted with them, so they are part of its format.

Those marked "tuned" were chosen on the laws of `validation/set_sizes.py`, and on the outlines of
20 pairs of columns from R's datasets and MASS.
"""

import numpy as np

# The share of a column's cells at each end that its inner range leaves out, and so the most that can be wild.
TRIMMED_SHARE = 1 / 6
# In inner ranges beyond the inner range: where a cell starts to be wild, and where it is wholly so.
# For a normal column these are 7 and 13 standard deviations from the mean.
WILD_FROM = 3.0
WILD_AT = 6.0
# Standardised values are held within this, so that their squares stay finite.
FURTHEST = 1e100

# In standard units, a variance that even copies of one value have.
LEAST_VARIANCE = 1e-12
# When a part's only row is taken out, it keeps this count, and this share of its determinant.
LEAST_COUNT = 0.01
LEAST_DETERMINANT = 1e-12

# Warps

# The bends that are tried for each column: from hardly any to that of a lognormal law with sigma 3.
_SIZES = np.array([0.35, 0.8, 1.4, 2.1, 3.0, 4.2, 6.0])
BENDS = np.concatenate([[0.0], _SIZES, -_SIZES])
# The power to which a bend's likelihood is raised, which keeps the outline smooth; and minus the log prior of
# each. Tuned.
BEND_TEMPERING = 0.7
BEND_CHARGES = 1.5 * (BENDS != 0) + np.abs(BENDS)
# A logarithm starts at least as far beyond the short end as this many more rows lie within it. Tuned.
END_ROWS = 3
# A smaller bend is linear to three digits, and would lose precision.
LEAST_BEND = 1e-3
# In standard units: added to the distance from the median to the short end, which is 0 if most rows are
# there.
END_MARGIN = 0.25
# Warped mixtures start to count when the largest bend is the first of these, and count in full at the second.
# Even a slight bend matters to a thin, curved cloud.
BEND_TO_MATTER = (0.01, 0.05)
# The share of its variance added to each column, so that a regression on collinear columns has a solution.
PREDICTOR_RIDGE = 1e-3

# Mixtures. All tuned.

# Degrees of freedom: of one part with heavy tails, plain and warped; of one with light tails; of the others.
HEAVY_DF = 5.0
WARPED_HEAVY_DF = 20.0
LIGHT_DF = 100.0
PART_DF = 30.0
# Steps of EM. One part with light tails takes a single step, from the fit with heavy ones.
HEAVY_STEPS = 3
PART_STEPS = 4
# Shares of a covariance's diagonal that are added to it: always; when the rows outnumber the columns by at
# most SPARE_ROWS; and in two further fits of one part.
LEAST_SHRINKAGE = 1e-11
WIDE_SHRINKAGE = 0.02
SPARE_ROWS = 3
DIAGONAL_SHRINKAGES = (0.05, 1.5)
# In rows for each column: a part's ridge, and the pooled covariance. With less ridge, a part of a few rows is
# thin by chance, and gives the outline a beak.
RIDGE_ROWS = 2.5
POOLED_ROWS = 0.3
# In rows: how far a part's size is drawn towards the pooled one.
SIZE_ROWS = 2.0
# A part's first rows count for nothing, so that a far candidate is not made ordinary by one neighbour.
IDLE_ROWS = 1.5
# In standard deviations of a squared distance: beyond this a row's weight falls faster than Student's.
REACH = 15.0
# In log likelihood: a mixture that gains less than the first ends the doubling, and from the second on it
# goes on.
GAIN_TO_GO_ON = (-1.5, 1.5)
MOST_PARTS = 16
MOST_WARPED_PARTS = 4
# A part needs this many rows on average, and half a row more for each column.
ROWS_A_PART = 5.0
# The rounds of the power method that find a part's axis, and the slope of the logistic cut across it.
POWER_ROUNDS = 16
CUT_SHARPNESS = 6.0

# Averaging. All tuned.

# In log likelihood: a mixture of k parts in d columns forfeits (d + 1) (d + 6) sqrt(k - 1) times this.
OPTIMISM = 1 / 8
# Minus the log prior of a mixture of several parts. It costs 2% of volume, and spares outlines many bumps.
PARTS_CHARGE = 4.0
# The power to which a mixture's likelihood is raised, so that a candidate shifts the weights gently.
TEMPERING = 0.7
# In log likelihood: the most that one row can count against a mixture.
ROW_INFLUENCE = 2.5
# The mixtures' densities are averaged at this power. At 1, a mixture of little weight would set the boundary
# wherever its tail is the longest, such as below zero in a skewed column.
MEAN_POWER = 0.15

# Far rows

# Too small to move an ordinary boundary, and large enough to outlast any mixture's tail.
BACKGROUND_SHARE = 1e-4
KERNEL_DF = 4.0
NEAREST_KERNEL_SHARE = 0.01

# Roughly the vertices of an outline, each of which costs several fits.
OUTLINE_DETAIL = 150
# A volume takes from 5 to 20 times this many draws.
VOLUME_DETAIL = 200
