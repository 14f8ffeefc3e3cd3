"""The ellipsoids of a mixture or k-means set, as a frame."""

import numpy as np
import pandas as pd

from confsets.core.memory import check_memory
from confsets.scores.adapters import FixedRanks
from confsets.scores.clusters.trained import Clusters
from confsets.sets.ranking import Ranking


def ellipsoid_frame(ranking: Ranking, ranks: dict[float, int]) -> pd.DataFrame | None:
    fitted, columns = ranking.fitted, ranking.data.columns
    if not (isinstance(fitted, FixedRanks) and isinstance(fitted.trained, Clusters)):
        return None
    descending = np.append(np.inf, np.sort(fitted.ranked_scores())[::-1])
    d, frames = len(columns), []
    for alpha, rank in ranks.items():
        number, weight, radius, centre, covariance = fitted.trained.describe(descending[rank])
        check_memory(2 * len(ranks) * covariance.size, f"the ellipsoids of {len(ranks):,} levels")
        described = {
            "alpha": alpha,
            "ellipsoid": number.repeat(d),
            "weight": weight.repeat(d),
            "radius": radius.repeat(d),
            "column": columns.tolist() * len(number),
            "centre": centre.ravel(),
        }
        matrices = pd.DataFrame(covariance.reshape(-1, d), columns=[f"covariance_{c}" for c in columns])
        frames.append(pd.concat([pd.DataFrame(described), matrices], axis=1))
    return pd.concat(frames, ignore_index=True)
