"""Constants that an opened classifier reads when it scores rows. They are stored format, never to be tuned.

To change one, store the new value in a field, and give earlier records this one in their migration. The same
holds for the hashes of `hashing` and the rules by which `forest` grows, since a forest is regrown on opening.
"""

# "ridge" and "auto"

# A score is this minus a margin. Ties are relative to a score's size, so must be wider than its round-off.
OFFSET = 10.0

# "ridge". The widths were chosen on the five tables of Kocak, Erkip and Shasha (2016).

# With d columns, the kernel's width is the larger of the first times sqrt(d), and d over the second.
RIDGE_WIDTHS = (5, 3)
# With less, round-off among thousands of repeated rows would grow past the width of a tie.
LEAST_RIDGE_PENALTY = 0.03

# "auto"

# asinh(10): a cell beyond ten standard deviations counts as ten.
FURTHEST = 3.0
# As a share of the kernel's height. With less, round-off among repeated rows would pass the width of a tie.
LEAST_AUTO_PENALTY = 0.003
# From this many columns on, the kernel's widths grow as distances do, and not as their square root.
MANY_COLUMNS = 225
# Rows enough to show which columns are nearly collinear, and the fewest in which chance seldom makes them so.
PAIRING_ROWS = (10, 256)
# Only the first columns are paired, so that their correlations fit in 32 MB.
MOST_PAIRED_COLUMNS = 2000
# Only the closest pairs get a column, so that a wide table of near copies is not doubled with noise.
MOST_DIFFERENCES = 16
# A cell this many standard deviations out is wild, and says nothing of how two columns are related.
WILD = 10
# A difference under this many standard deviations is round-off.
LEAST_DIFFERENCE = 1e-9
# A linear discriminant's log probabilities count down to this, so that a poor one cannot outvote the rest.
LEAST_LOG_CHANCE = -30
