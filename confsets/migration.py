"""Version 1 records, as today's results.

Version 1 stored rows, options and seeds, so its results are fitted again here, by the rules that it named.
Each function takes a kind's version 1 fields by name. A kind with no function has the fields that it had.
"""

from typing import Any

from confsets.core.record import migrates
from confsets.regression.band import PredictionBand
from confsets.regression.band_fit import fit_band

# Sets


# Scores for points


# Regression

migrates("band_plan")(fit_band)


@migrates("prediction_band")
def _band(levels: Any, _plan: Any, _progress: Any) -> PredictionBand:
    return PredictionBand(levels, _plan, _progress)


# Scores for labelled rows


# Streams


# Drift and diagnostics
