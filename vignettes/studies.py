"""The findings that a report shows, at full size or at the tests' size."""

import os

import pandas as pd

from validation.studies import computed, kept

# The tests' size: every line runs, but too few times to judge a Monte-Carlo claim.
SMALL = os.environ.get("VIGNETTES_SIZE") == "small"


def study(name: str) -> tuple[pd.DataFrame, ...]:
    """The tables of `validation.<name>`. Small runs are never kept, so that the tests run the code."""
    return (computed(name, quick=True) if SMALL else kept(name)).tables
