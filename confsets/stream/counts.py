"""The counts behind a block of p-values, from the scores before it and the changes that it causes."""

from typing import NamedTuple

import numpy as np

from confsets.conformal.rank import TIE, tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.kernels.stream_ranks import LOWEST, cells_of, contested_pairs, count_above
from confsets.scores.labels.learner import Trials


class Ranks(NamedTuple):
    """Arrays that end in (steps, classes). A row is contested unless its own score is below its rival."""

    greater: Ints  # among all ranked rows, then among the contested ones
    equal: Ints  # likewise, the candidate included; the contested counts mean nothing unless it is contested
    own: Floats
    contested: Bools

    def fill(self, steps: slice, part: "Ranks") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[..., steps, :] = values


def is_contested(pairs: Floats) -> Bools:
    return contested_pairs(pairs.reshape(-1, 2), TIE).reshape(pairs.shape[:-1])


def rank_trials(before: Floats, tried: Trials, groups: Ints, pools: Ints, labels: Ints) -> Ranks:
    """Rank each trial among the rows whose pairs are `before`, and the tried rows that `labels` add to them.

    Row i is in `groups[i]`, negative if unranked, and a trial of label c is ranked in the group `pools[c]`.
    """
    pairs = np.concatenate([before, tried.candidates, tried.pairs])
    contested = is_contested(pairs)
    candidates, shape = slice(len(before), len(before) + len(tried.candidates)), (-1, len(pools))
    own = tried.candidates[:, 0]
    # A score matters only through its place among the ends of its group's bands of ties.
    lowest, highest = tie_band(np.where(own == -np.inf, LOWEST, own))
    ends = np.concatenate([highest, np.nextafter(lowest, -np.inf)])
    edges = ends.reshape(-1, pools[-1] + 1).T.copy()
    edges.sort()
    asking = np.arange(len(ends)) % len(edges)
    asked = cells_of(edges, ends[:, None].copy(), asking).reshape(2, -1)
    found = cells_of(
        edges, pairs, np.concatenate([groups[: len(before)], asking[: len(lowest)], groups[tried.rows]])
    )
    above = count_above(
        edges.shape[1], asked, groups, pools, labels, found, contested, tried.trials, tried.rows
    )
    return Ranks(
        above[:, 0].reshape(2, *shape),
        (above[:, 1] - above[:, 0] + 1).reshape(2, *shape),
        own.reshape(shape),
        contested[candidates].reshape(shape),
    )
