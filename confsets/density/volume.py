"""The "volume" bandwidth: the one whose conformal set on the pilot is smallest (Lei, Robins and
Wasserman, 2013)."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import inverse_of, sample_scales
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats
from confsets.density import KERNELS
from confsets.density.likelihood import scott
from confsets.density.ranker import Density
from confsets.geometry.sampling import SharedDraws
from confsets.geometry.tree import build_tree


@dataclass(frozen=True)
class VolumeSettings:
    """How the bandwidth is searched for. Results store the bandwidth, so these are free to change."""

    # The multiples of Scott's rule, widest first.
    multiples: tuple[float, ...]
    # One order statistic of a small pilot is noisy, so volumes are averaged over these values of alpha.
    alphas: tuple[float, ...]
    # The search stops after this many multiples in a row do no better.
    patience: int
    # Heavy tails inflate one column's deviation at random, which would distort the kernel's shape. So it
    # counts for at most this many interquartile ranges.
    most_quartile_ranges: float
    # A small pilot can favour a narrow kernel by luck. On m rows, one that is h halvings below Scott's must
    # win by min(h, this)^2 / m in log volume.
    most_charged_halvings: float


SETTINGS = VolumeSettings(
    multiples=tuple(2 ** np.arange(2, -20, -0.5)),
    alphas=tuple(np.linspace(0.05, 0.25, 11)),
    patience=4,
    most_quartile_ranges=1.5,
    most_charged_halvings=3,
)


def smallest_bandwidth(
    pilot: Floats, n: int, kernel: str, seed: int, settings: VolumeSettings | None = None
) -> tuple[Floats, pd.DataFrame]:
    """The bandwidth for a density of n rows, and the volumes tried."""
    settings = settings or SETTINGS
    m, d = pilot.shape
    scales = sample_scales(pilot)
    varied = scales.deviation > 0
    if not varied.any():
        return scales.deviation, smallest("multiple", [1.0], lambda multiple: -math.inf)[1]

    lower, upper = np.quantile(pilot, [0.25, 0.75], axis=0)
    capped = np.minimum(scales.deviation, settings.most_quartile_ranges * (upper - lower))
    spread = np.where(upper > lower, capped, scales.deviation)
    rows = np.ascontiguousarray(pilot[:, varied])
    scott_bandwidth = spread[varied] * scott(m, d)
    step = scales.step[varied]
    tree = build_tree(rows, inverse_of(scott_bandwidth))
    sampler = SharedDraws(seed)
    ranks = tuning_ranks(np.array(settings.alphas), m) - 1

    def log_volume(multiple: float) -> float:
        bandwidth = np.maximum(multiple * scott_bandwidth, step)
        sums = KERNELS[kernel](rows, bandwidth, tree)
        levels = np.sort(sums.leave_one_out)[ranks]
        if math.isinf(sums.reach(levels[0])):
            return math.inf

        def share_of_sets(points: Floats) -> Floats:
            return np.searchsorted(levels, sums.at(points), "right") / len(levels)

        middle_set = Density(sums, bandwidth).above(levels[len(levels) // 2])
        return sampler.log_volume(middle_set, share_of_sets)

    def handicap(multiple: float) -> float:
        return np.clip(math.log2(multiple), -settings.most_charged_halvings, 0) ** 2 / m

    # Multiples that fall below the recording step in every column give one bandwidth, so one is tried.
    multiples = np.array(settings.multiples)
    below_step = (multiples[:, None] * scott_bandwidth <= step).all(axis=1)
    distinct = multiples[: np.count_nonzero(~below_step) + 1].tolist()
    multiple, tuning = smallest(
        "multiple", distinct, log_volume, patience=settings.patience, handicap=handicap
    )
    return np.maximum(multiple * spread * scott(n, d), scales.step), tuning
