"""Constants that a stored drift check goes on with. To change one needs a migration."""

import numpy as np

# A score for points is trained once, on this many first rows.
TRAINING_ROWS = 100

# A column is named once its martingale has grown this much: "strong" evidence on Jeffreys' scale.
STRONG_GROWTH = 10
# Failing that, it is named if it shifted where whole rows did, at this level after Bonferroni's correction.
NAMING_LEVEL = 0.01

# The bets on extreme ranks, chosen by simulating wild codes and rare categories that set in after 500 rows.
# Their share of alpha; the rates at which extreme cells may come; and each rate's share of a stake.
EXTREME_SHARE = 0.5
EXTREME_RATES = np.array([0.05, 0.012])
RATE_SHARES = np.array([0.8, 0.2])
# How many cells may count as extreme, each about 1.3 times the last; the prior on that number k is 1 / k^2.
EXTREME_COUNTS = np.unique(np.round(1.3 ** np.arange(31)))
COUNT_SHARES = np.diff(EXTREME_COUNTS, prepend=0) / EXTREME_COUNTS**2
COUNT_SHARES /= COUNT_SHARES.sum()
# Nothing is rare among a few rows, so these bets keep their reserve for longer than the others.
EXTREME_EARLY_ROWS = 250
