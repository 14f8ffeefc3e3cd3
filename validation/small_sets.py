"""Default sets of small tables are small, and exact.

Volumes are geometric means over samples. The laws are those of `set_sizes.py`, on which the constants were
chosen, though from other samples.
"""

import numpy as np
import pandas as pd
from scipy import stats

import confsets as cs
from validation.claims import GOAL, GUARANTEE, report
from validation.set_sizes import LAWS

# The volume over the oracle's that is aimed at, for each number of rows.
GOALS = {29: 2.2, 49: 1.58}


def volume(rows: np.ndarray) -> float:
    return cs.prediction_set(rows).summary.volume.item()


def sizes(samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = []
    for name, (law, *_) in LAWS.items():
        oracle = law.oracle_volume()
        for n in GOALS:
            volumes = [volume(law.bend(law.latent(n, seed))) for seed in range(samples)]
            rows.append({"law": name, "n": n, "over_oracle": stats.gmean(volumes) / oracle})
    by_law = pd.DataFrame(rows)
    overall = by_law.groupby("n").over_oracle.agg(stats.gmean).reset_index()
    goals = overall.n.map(GOALS)
    return by_law, overall.assign(goal=goals, kind=GOAL, holds=overall.over_oracle <= goals)


def exactness() -> pd.DataFrame:
    """Of 30 rows, each held out in turn, exactly 27 are in the 90% set of the others."""
    rows = []
    for name, (law, *_) in LAWS.items():
        bag = law.bend(law.latent(30, 0))
        inside = [
            cs.prediction_set(np.delete(bag, at, axis=0)).contains(bag[[at]]).item() for at in range(30)
        ]
        rows.append({"law": name, "inside": sum(inside), "kind": GUARANTEE, "holds": sum(inside) == 27})
    return pd.DataFrame(rows)


def run(quick: bool = False) -> tuple[pd.DataFrame, ...]:
    return *sizes(1 if quick else 6), exactness()


if __name__ == "__main__":
    report(*run())
