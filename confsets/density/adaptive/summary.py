"""What a result shows of the mixtures in an average."""

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints

# Mixtures with a smaller share go unmentioned in print.
_NOTABLE_SHARE = 0.1


def tuning_frame(sizes: Ints, warped: Bools, shares: Floats) -> pd.DataFrame:
    """A row for each number of components, plain and warped, with the total share of such mixtures."""
    kinds, kind_of = np.unique(np.column_stack([sizes, warped]), axis=0, return_inverse=True)
    totals = np.bincount(kind_of, shares)
    chosen = np.arange(len(kinds)) == totals.argmax()
    return pd.DataFrame(
        {"components": kinds[:, 0], "warped": kinds[:, 1] > 0, "share": totals, "chosen": chosen}
    )


def describe_mixtures(tuning: pd.DataFrame, family: str, bent_columns: int) -> str:
    """Such as "Gaussian mixtures of 2 to 4 components, with 1 column warped"."""
    notable = tuning[(tuning.share >= _NOTABLE_SHARE) | tuning.chosen]
    fewest = notable.components.min()
    most = notable.components.max()
    span = f"{fewest} to {most}" if fewest < most else f"{most}"
    model = f"one {family} density" if most == 1 else f"{family} mixtures of {span} components"
    if not notable.warped.any():
        return model
    return f"{model}, with {bent_columns} column{'s' * (bent_columns > 1)} warped"
