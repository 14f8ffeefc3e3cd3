"""Constants that an opened classifier or stream reads. They are stored format, never to be tuned.

To change one, store the new value in a field, and give earlier records this one in their migration.
"""

# Novel rows

# Fewer rows say too little about how far apart rows lie.
FEWEST_FOR_NOVELTY = 16
# Enough rows to place the 2% and 98% points of a column.
WIDTH_ROWS = 256
# A row is compared with at most this many others, which hold a kind as rare as 1 in 1,000 99% of the time.
COMPARED_ROWS = 5000
# On real tables, about 1 ordinary row in 1,000 is this many times further from the rest than they are apart.
FAR = 2.0
# A category with no rows is tried as at most this many of those that have some. Each costs a prediction.
STAND_IN_CATEGORIES = 16

# Column scales

# From 32 rows, a standard deviation is off by about an eighth.
SCALING_ROWS = 32

# Streams that adapt

# About this many errors in a row take the level from alpha to 0. Fewer would hold the rate over shorter
# stretches, but make the level wander, which costs refusals; see `python -m validation.adaptive_streams`.
FEWEST_STEPS = 10
# At most one exchangeable stream in this many ever forgets.
ALARM = 1000
# Ties that weigh more than this make a plain stream err well under alpha. A level above alpha would undo
# that, so it does not apply to a label with such ties.
HEAVY_TIES = 0.02
