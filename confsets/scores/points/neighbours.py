"""The nearest-neighbour score for points. Sums of k distances stand in for their means.

A candidate lowers the score of just those rows to which it is nearer than their k-th neighbour.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from confsets.conformal import order
from confsets.conformal.scales import augmented_scales, distance_scales, inverse_of
from confsets.conformal.split import REFIT_ROWS
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.memory import check_memory
from confsets.core.record import saved
from confsets.core.threads import fill_by_chunk, map_blocks
from confsets.geometry import tree
from confsets.geometry.field import Field, box_around
from confsets.geometry.opaque import Refitted, score_margin
from confsets.geometry.tree import build_tree, padded_columns

_HELD_DISTANCES = 10_000_000
# One point's search cannot be interrupted, and with this many it takes about half a second.
_MOST_NEIGHBOURS = 30_000


def _sorting_cost(k: int) -> float:
    """The nanoseconds spent keeping one point's k nearest in order, by insertion."""
    return k * (20 + k / 2)


@saved("neighbour_fit")
@dataclass(frozen=True, eq=False)
class NeighbourFit:
    k: int
    deviation: Floats | None  # the columns' units; None if each augmented sample gives its own

    @classmethod
    def of(cls, pilot: Floats, k: int) -> "NeighbourFit":
        return cls(k, distance_scales(pilot).deviation if len(pilot) else None)

    def scorer(self, rows: Floats) -> "Neighbours":
        deviation = distance_scales(rows).deviation if self.deviation is None else self.deviation
        return Neighbours(rows, deviation, self.k)

    def ranker(self, rows: Floats, n_pilot: int) -> "Refitted | _NeighbourRanker":
        if n_pilot or (rows.shape[1] == 1 and len(rows) > min(self.k, REFIT_ROWS)):
            return _NeighbourRanker(self.scorer(rows), n_pilot)
        return _refitted(rows, self.k)


def _refitted(rows: Floats, k: int) -> Refitted:
    unit = distance_scales(rows).deviation
    columns = padded_columns(rows[rows[:, 0].argsort()])

    def table(new: Floats) -> Floats:
        deviation = augmented_scales(rows, new).deviation if len(unit) > 1 else np.full(new.shape, unit)
        inverse, scores = inverse_of(deviation), np.empty((len(new), len(rows) + 1))
        map_blocks(
            lambda a, b: _augmented_scores(new[a:b], columns, inverse[a:b], min(k, len(rows)), scores[a:b]),
            len(new),
            len(rows) * (150 + rows.size / 4 + _sorting_cost(min(k, len(rows)))),
        )
        return scores

    return Refitted(table, rows)


class Neighbours:
    """Distances to fixed rows, with each column in units of its `deviation`."""

    def __init__(self, rows: Floats, deviation: Floats, k: int) -> None:
        self.rows, self.k = rows, min(k, len(rows))
        if self.k > _MOST_NEIGHBOURS:
            raise ValueError(f"score: k may be at most {_MOST_NEIGHBOURS:,} for points, not {k:,}")
        self.deviation = deviation
        self.inverse = inverse_of(self.deviation)
        self.tree = build_tree(rows, self.inverse)
        n, d = rows.shape
        self.cost = min(500 * 1.6 ** min(d, 30), 500 + n * d / 8) + _sorting_cost(self.k)

    def distances(self, points: Floats, count: int) -> Floats:
        found, parts = np.empty((len(points), count)), (self.tree.leaves, self.tree.boxes, self.inverse)
        map_blocks(lambda a, b: _nearest(points[a:b], *parts, found[a:b]), len(points), self.cost)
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


class _NeighbourRanker:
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
            lambda a, b: _fill_ranks(new[a:b], mine[a:b], *rule, counts[a:b], margins[a:b]),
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


@kernel()
def _nearest(points: Floats, leaves: Floats, boxes: Floats, inverse: Floats, found: Floats) -> None:
    """Fill each row of `found` with a point's distances to its nearest rows, ascending."""
    count, d, size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares, best = np.empty(lanes.WIDTH), np.empty(found.shape[1])
    for i in range(len(points)):
        best[:] = np.inf
        nodes[0], gaps[0], depth = 1, 0.0, 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < best[-1]:
                continue
            if node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for slot in range(0, size, lanes.WIDTH):
                values = tree.squares(leaves, (node - count) * d * size + slot, size, points, i, inverse)
                if lanes.least(values) < best[-1]:
                    lanes.store(squares, 0, values)
                    for lane in range(lanes.WIDTH):
                        order.admit(best, squares[lane])
        for at in range(len(best)):
            found[i, at] = np.sqrt(best[at])


@kernel()
def _fill_ranks(
    points: Floats,
    mine: Floats,
    leaves: Floats,
    boxes: Floats,
    inverse: Floats,
    node_reach: Floats,
    slot_reach: Floats,
    slot_kept: Floats,
    slot_place: Ints,
    own: Floats,
    rank: int,
    counts: Ints,
    margins: Floats,
) -> None:
    """Fill (stranger, tied) if `rank` is 0, and otherwise the margins.

    `mine` and the ascending `own` are minus summed distances. For each slot, `reach` is the squared
    distance to its k-th neighbour (0 if unranked), `kept` the sum over its nearer ones, and `place` its
    position in `own`. A node's reach is the largest below it.
    """
    count, d, size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares = np.empty(lanes.WIDTH)
    room = len(own) if rank else 0
    moved, places, values, ones = (
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room),
        np.ones(room, np.int64),
    )
    for i in range(len(points)):
        stranger, tied = order.tally(own, mine[i], 0.0)
        nodes[0], gaps[0], depth, changed, first = 1, 0.0, 1, 0, rank - 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < node_reach[node]:
                continue
            if node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for offset in range(0, size, lanes.WIDTH):
                slot = (node - count) * size + offset
                found = tree.squares(leaves, (node - count) * d * size + offset, size, points, i, inverse)
                if not lanes.least(lanes.minimum(found, 1e308) - lanes.load(slot_reach, slot)) < 0:
                    continue
                lanes.store(squares, 0, found)
                for lane in range(lanes.WIDTH):
                    if squares[lane] < slot_reach[slot + lane]:
                        theirs, place = (
                            -slot_kept[slot + lane] - np.sqrt(squares[lane]),
                            slot_place[slot + lane],
                        )
                        before, after = (
                            order.standing(own[place], mine[i], 0.0),
                            order.standing(theirs, mine[i], 0.0),
                        )
                        stranger += after[0] - before[0]
                        tied += after[1] - before[1]
                        if rank:
                            moved[changed], places[changed] = theirs, place
                            changed += 1
        counts[i, 0], counts[i, 1] = stranger, tied
        if rank == 0:
            continue
        # Each moved row shifts the order statistic by one place at most.
        window = min(changed + 1, len(own) - first)
        for at in range(window):
            values[at] = own[first + at]
        entries = window
        for at in range(changed):
            if places[at] < first:
                values[entries] = moved[at]
                entries += 1
            elif places[at] < first + window:
                values[places[at] - first] = moved[at]
        threshold = order.select(values, ones, entries, entries - window + 1)
        margins[i] = mine[i] + order.slack(mine[i], 0.0) - threshold if threshold > -np.inf else 1.0


@kernel()
def _augmented_scores(points: Floats, columns: Floats, inverse: Floats, k: int, scores: Floats) -> None:
    """Summed distances in each augmented sample, at its own scales. `columns` is padded with infinities."""
    n, stride = scores.shape[1] - 1, columns.shape[1]
    columns, rows = columns.copy(), columns.T.copy()
    squares, best = np.empty(lanes.WIDTH), np.empty(k + 1)
    for i in range(len(points)):
        for column in range(len(columns)):
            rows[n, column] = columns[column, n] = points[i, column]
        scales = inverse[i]
        for row in range(n + 1):
            best[:] = np.inf
            # Starting at the row's own block finds near rows early when the rows are sorted.
            for step in range(0, n + 1, lanes.WIDTH):
                at = (row // lanes.WIDTH * lanes.WIDTH + step) % ((n // lanes.WIDTH + 1) * lanes.WIDTH)
                values = tree.squares(columns, at, stride, rows, row, scales)
                if lanes.least(values) < best[k]:
                    lanes.store(squares, 0, values)
                    for lane in range(lanes.WIDTH):
                        order.admit(best, squares[lane])
            scores[i, row] = 0.0
            for at in range(1, k + 1):
                scores[i, row] += np.sqrt(best[at])
