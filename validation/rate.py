"""The symmetric difference from the oracle set falls as n grows, at about the slides' rate."""

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import report

SIZES = (100, 300, 1000, 3000, 10_000, 30_000, 100_000)


def run(quick: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean difference at each size, and the slope of its logarithm on log n."""
    sizes = np.array(SIZES[::2][:3] if quick else SIZES)
    curves, slopes = [], []
    for name in ("bimodal", "l_shape"):
        distribution = getattr(cs.distributions, name)
        options = {"repeats": 4 if quick else 40, "test_size": 2000, "n_jobs": 1 if quick else -1}
        summary = cs.coverage_study({name: cs.kde_prediction_set}, distribution, n=sizes, **options).summary
        curve = summary[["method", "n", "symmetric_difference", "symmetric_difference_se"]]
        curve = curve.rename(columns={"method": "distribution"})
        curves.append(curve.assign(holds=~(curve.symmetric_difference.diff() >= 0)))
        # The slides' bound, for a twice differentiable density that is not flat at the level.
        bound = (np.log(sizes) / sizes) ** (2 / (4 + distribution.d))
        ours, slides = np.polyfit(
            np.log(sizes), np.log(np.column_stack([curve.symmetric_difference, bound])), 1
        )[0]
        slopes.append(
            {
                "distribution": name,
                "d": distribution.d,
                "slope": ours,
                "slides": slides,
                "holds": ours < 0.8 * slides,
            }
        )
    return pd.concat(curves, ignore_index=True), pd.DataFrame(slopes)


if __name__ == "__main__":
    report(*run())
