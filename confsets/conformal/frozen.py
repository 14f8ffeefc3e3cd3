"""Constants that stored martingales go on with. To change one needs a migration."""

import numpy as np

# Each bet's mean and standard deviation of z: small, moderate and large shifts, then changes of spread.
# After a large shift the ranks crowd into one tail, so their spread narrows. Chosen by simulated delays.
BET_MEANS = np.array([0.35, 1.0, 2.0, -0.35, -1.0, -2.0, 0.0, 0.0])
BET_SPREADS = np.array([1.0, 0.75, 0.6, 1.0, 0.75, 0.6, 1.6, 0.55])
# After t rows the reserve is (1 + t / 30)^-1/2: enough is staked early, and a late change still finds some.
EARLY_ROWS = 30
# Capping capital keeps it finite, and can only make a false alarm rarer.
LARGEST_CAPITAL = 1e250
