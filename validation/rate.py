"""The symmetric difference from the oracle set falls as n grows, at about the slides' rate."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, report

SIZES = (100, 500, 3000, 20_000, 100_000)


def is_falling(differences: pd.Series) -> pd.Series:
    """Whether each difference is below the one before. One that was not measured, or is infinite, is not."""
    return differences < differences.shift(fill_value=np.inf)


def curve(name: str, bandwidth: str, quick: bool) -> pd.DataFrame:
    options = {"repeats": 2 if quick else 10, "test_size": 2000, "n_jobs": 1 if quick else -1}
    methods = {bandwidth: partial(cs.kde_prediction_set, bandwidth=bandwidth)}
    sizes = SIZES[1:3] if quick else SIZES
    summary = cs.coverage_study(methods, getattr(cs.distributions, name), n=sizes, **options).summary
    found = summary[["method", "n", "symmetric_difference", "symmetric_difference_se"]]
    facts = {
        "distribution": name,
        "repeats": options["repeats"],
        "over_oracle": summary.volume / summary.oracle_volume,
    }
    return found.assign(**facts, kind=FIGURE, holds=is_falling(found.symmetric_difference))


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean difference at each size, and the slope of its logarithm on log n."""
    curves, slopes = [], []
    for name, bandwidth in product(("bimodal", "l_shape"), ("auto", "diagonal")):
        curves.append(found := curve(name, bandwidth, quick))
        d = getattr(cs.distributions, name).d
        # The slides' bound, for a twice differentiable density that is not flat at the level.
        bound = (np.log(found.n) / found.n) ** (2 / (4 + d))
        logs = np.log(np.column_stack([found.symmetric_difference, bound]))
        slope, slides = np.polyfit(np.log(found.n), logs, 1)[0]
        row = {"distribution": name, "method": bandwidth, "d": d, "slope": slope, "slides": slides}
        slopes.append(row | {"kind": FIGURE, "holds": slope < 0.8 * slides})
    return pd.concat(curves, ignore_index=True), pd.DataFrame(slopes)


if __name__ == "__main__":
    report(*run())
