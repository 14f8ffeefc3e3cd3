"""The nearest-neighbour score for unlabelled points. Sums of k distances stand in for their means."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from confsets.conformal.scales import augmented_scales, distance_scales, inverse_of
from confsets.conformal.split import REFIT_ROWS
from confsets.core.arrays import Floats, Ints
from confsets.core.memory import check_memory
from confsets.core.threads import map_blocks
from confsets.geometry.field import Field, box_around
from confsets.geometry.tree import build_tree, padded_columns
from confsets.kernels import point_neighbours
from confsets.scores.adapters import Refitted, score_margin
from confsets.scores.chunks import fill_by_chunk

_HELD_DISTANCES = 10_000_000
# One point's search cannot be interrupted, and with this many it takes about half a second.
_MOST_NEIGHBOURS = 30_000


def _sorting_cost(k: int) -> float:
    """The nanoseconds spent keeping one point's k nearest in order, by insertion."""
    return k * (20 + k / 2)


def fit_neighbours(rows: Floats, n_pilot: int, k: int) -> "Refitted | _NeighbourRanks":
    if n_pilot or (rows.shape[1] == 1 and len(rows) > min(k, REFIT_ROWS)):
        return _NeighbourRanks(Neighbours(rows, rows[:n_pilot] if n_pilot else rows, k), n_pilot)
    unit = distance_scales(rows).deviation
    columns = padded_columns(rows[rows[:, 0].argsort()])

    def table(new: Floats) -> Floats:
        deviation = augmented_scales(rows, new).deviation if len(unit) > 1 else np.full(new.shape, unit)
        inverse, scores = inverse_of(deviation), np.empty((len(new), len(rows) + 1))
        map_blocks(
            lambda a, b: point_neighbours.augmented_scores(
                new[a:b], columns, inverse[a:b], min(k, len(rows)), scores[a:b]
            ),
            len(new),
            len(rows) * (150 + rows.size / 4 + _sorting_cost(min(k, len(rows)))),
        )
        return scores

    return Refitted(table, rows)


class Neighbours:
    """Distances to fixed rows, with columns scaled by `pilot`."""

    tuning = None

    def __init__(self, rows: Floats, pilot: Floats, k: int) -> None:
        self.rows, self.k = rows, min(k, len(rows))
        if self.k > _MOST_NEIGHBOURS:
            raise ValueError(f"score: k may be at most {_MOST_NEIGHBOURS:,} for points, not {k:,}")
        self.deviation = distance_scales(pilot).deviation
        self.inverse = inverse_of(self.deviation)
        self.tree = build_tree(rows, self.inverse)
        n, d = rows.shape
        self.cost = min(500 * 1.6 ** min(d, 30), 500 + n * d / 8) + _sorting_cost(self.k)

    def distances(self, points: Floats, count: int) -> Floats:
        found, parts = np.empty((len(points), count)), (self.tree.leaves, self.tree.boxes, self.inverse)
        map_blocks(
            lambda a, b: point_neighbours.nearest(points[a:b], *parts, found[a:b]), len(points), self.cost
        )
        return found

    def scores(self, points: Floats) -> Floats:
        def summed(chunk: slice) -> Floats:
            return self.distances(points[chunk], self.k).sum(axis=1)

        return fill_by_chunk(np.empty(len(points)), summed, max(1, _HELD_DISTANCES // self.k), cost=0)

    def own_distances(self) -> Floats:
        """To the k nearest other rows; the last is infinite if there are only k rows."""
        check_memory(
            2 * len(self.rows) * self.k, f"score: k={self.k:,} neighbours of {len(self.rows):,} rows"
        )
        found, order = np.empty((len(self.rows), self.k)), self.tree.row_of_slot
        found[order] = self.distances(self.rows[order], self.k + 1)[:, 1:]
        return found

    def own_scores(self) -> Floats:
        return self.own_distances()[:, : len(self.rows) - 1].sum(axis=1)

    def field(self, threshold: float) -> Field:
        field = Field(lambda points: score_margin(threshold, self.scores(points)), self.rows, self.deviation)
        if not 0 < threshold < np.inf:
            return replace(field, scale=self.deviation * (threshold > 0))
        radius = self.deviation * threshold / self.k
        return replace(field, scale=radius, slope=1.5 * threshold, box=box_around(self.rows, 1.001 * radius))


class _NeighbourRanks:
    tuning = None

    def __init__(self, neighbours: Neighbours, n_pilot: int) -> None:
        self._neighbours, self._n_pilot = neighbours, n_pilot

    @cached_property
    def _rule(self) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        tree, distances = self._neighbours.tree, self._neighbours.own_distances()
        own, reach = -distances[self._n_pilot :].sum(axis=1), distances[:, -1] ** 2
        reach[: self._n_pilot] = 0
        order, place = own.argsort(), np.zeros(len(distances))
        place[self._n_pilot + order] = np.arange(len(own))
        slot_reach = tree.by_slot(reach, 0.0)
        levels = [slot_reach.reshape(len(tree.leaves), -1).max(axis=1)]
        while len(levels[0]) > 1:
            levels.insert(0, levels[0].reshape(-1, 2).max(axis=1))
        kept = tree.by_slot(distances[:, :-1].sum(axis=1), 0.0)
        return (
            np.concatenate([[0], *levels]),
            slot_reach,
            kept,
            tree.by_slot(place, 0).astype(np.int64),
            own[order],
        )

    def _ranks(self, new: Floats, rank: int) -> tuple[Ints, Floats]:
        near = self._neighbours
        rule = (near.tree.leaves, near.tree.boxes, near.inverse, *self._rule, rank)
        mine, counts, margins = -near.scores(new), np.empty((len(new), 2), np.int64), np.empty(len(new))
        map_blocks(
            lambda a, b: point_neighbours.ranks(new[a:b], mine[a:b], *rule, counts[a:b], margins[a:b]),
            len(new),
            near.cost,
        )
        return counts, margins

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        counts = self._ranks(new, 0)[0]
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        field = self._neighbours.field(-self._rule[-1][rank - 1])
        return replace(field, margin=lambda new: self._ranks(new, rank)[1])
