"""Long frames of pieces that also answer for incomplete rows."""

from fractions import Fraction

import numpy as np
import pandas as pd

from confsets.core.gaps import Gaps


def with_incomplete_rows(regions: pd.DataFrame, gaps: Gaps, levels: tuple[Fraction, ...]) -> pd.DataFrame:
    """The complete rows' regions, with a row of missing values for each level and other row."""
    if gaps.keep is None:
        return regions
    absent = np.flatnonzero(~gaps.keep)
    alphas = np.array(levels, float)
    regions = regions.astype({name: "Int64" for name in ("component", "ring") if name in regions})
    regions["row"] = np.flatnonzero(gaps.keep)[regions["row"]]
    blank = pd.DataFrame({"row": np.tile(absent, len(levels)), "alpha": alphas.repeat(len(absent))})
    regions = pd.concat([regions, blank])
    return regions.iloc[np.lexsort((regions["row"], pd.Index(alphas).get_indexer(regions["alpha"])))]
