"""Constants that give a stored forecast state its meaning. To change one needs a migration."""

# The fewest errors whose median survives one wild value, which spoils two errors around the previous value.
FIRST_ERRORS = 5
# A size never falls below this share of its first value: a floor that has no units.
FLOOR = 1e-9

# Pooled ratios are counted in bins about 2% wide, from 2^-12 to 2^20. The edges avoid round numbers, on which
# the ratios of whole numbers would fall to one side or the other by rounding error.
BINS = 1024
BINS_PER_DOUBLING = 32
LOWEST_POWER = -12.01
