"""The nearest-neighbour score for points. Sums of k distances stand in for their means.

A candidate lowers the score of just those rows to which it is nearer than their k-th neighbour.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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
from confsets.density.spread import augmented_units
from confsets.geometry import tree
from confsets.geometry.field import Field, box_around
from confsets.geometry.opaque import Refitted, score_margin
from confsets.geometry.tree import build_tree, padded_columns

# The most distances held at a time, which is 80 MB.
_HELD_DISTANCES = 10_000_000
# One point's search cannot be interrupted, and with this many it takes about half a second.
_MOST_NEIGHBOURS = 30_000


def _sorting_cost(k: int) -> float:
    """The nanoseconds spent keeping one point's k nearest in order, by insertion."""
    return k * (20 + k / 2)


@saved("neighbour_fit")
@dataclass(frozen=True, eq=False)
class NeighbourFit:
    """The number of neighbours and the columns' units. The neighbours themselves are rows of the data."""

    k: int
    deviation: Floats | None  # the columns' units; None if each augmented sample gives its own
    # Whether an augmented sample's units come from `density.spread`, or are plain standard deviations.
    resists_wild_cells: bool

    @classmethod
    def of(cls, pilot: Floats, k: int) -> "NeighbourFit":
        rule = cls(k=k, deviation=None, resists_wild_cells=True)
        return replace(rule, deviation=rule._units_of(pilot)) if len(pilot) else rule

    def _units_of(self, rows: Floats) -> Floats:
        if self.resists_wild_cells and rows.shape[1] > 1:
            return augmented_units(rows[:-1], rows[-1:])[0]
        return distance_scales(rows).deviation

    def scorer(self, rows: Floats) -> "Neighbours":
        units = self._units_of(rows) if self.deviation is None else self.deviation
        return Neighbours(rows, units, self.k)

    def ranker(self, rows: Floats, n_pilot: int) -> "Refitted | _NeighbourRanker":
        # On the line any unit gives the same ranks, so the rows' own will do.
        on_the_line = rows.shape[1] == 1 and len(rows) > min(self.k, REFIT_ROWS)
        if n_pilot or on_the_line:
            return _NeighbourRanker(self.scorer(rows), n_pilot)
        return self._refitted(rows)

    def _refitted(self, rows: Floats) -> Refitted:
        """Ranks for which each augmented sample is scored afresh, in its own units."""
        n, d = rows.shape
        k = min(self.k, n)
        columns = padded_columns(rows[rows[:, 0].argsort()])
        cost = n * (150 + rows.size / 4 + _sorting_cost(k))

        def units_with(new: Floats) -> Floats:
            if d == 1:
                return np.full(new.shape, distance_scales(rows).deviation)
            if self.resists_wild_cells:
                return augmented_units(rows, new)
            return augmented_scales(rows, new).deviation

        def table(new: Floats) -> Floats:
            inverse = inverse_of(units_with(new))
            scores = np.empty((len(new), n + 1))
            map_blocks(
                lambda a, b: _augmented_scores(new[a:b], columns, inverse[a:b], k, scores[a:b]),
                len(new),
                cost,
            )
            return scores

        return Refitted(table, rows, description=f"{_distance_text(k, n)}, rescaled for each candidate")


def _distance_text(k: int, n: int) -> str:
    return f"the mean distance to the {k:,} nearest of {n:,} rows"


class Neighbours:
    """Distances to fixed rows, with each column in units of its `deviation`."""

    def __init__(self, rows: Floats, deviation: Floats, k: int) -> None:
        self.rows = rows
        self.k = min(k, len(rows))
        if self.k > _MOST_NEIGHBOURS:
            raise ValueError(f"score: k may be at most {_MOST_NEIGHBOURS:,} for points, not {k:,}")
        self.deviation = deviation
        self.inverse = inverse_of(self.deviation)
        self.tree = build_tree(rows, self.inverse)
        n, d = rows.shape
        # Roughly the nanoseconds of one search: through the tree, or in many columns past every row.
        self.cost = min(500 * 1.6 ** min(d, 30), 500 + n * d / 8) + _sorting_cost(self.k)

    @property
    def description(self) -> str:
        return _distance_text(self.k, len(self.rows))

    def distances(self, points: Floats, count: int) -> Floats:
        """From each point to its `count` nearest rows, ascending."""
        found = np.empty((len(points), count))
        parts = (self.tree.leaves, self.tree.boxes, self.inverse)
        map_blocks(lambda a, b: _nearest(points[a:b], *parts, found[a:b]), len(points), self.cost)
        return found

    def scores(self, points: Floats) -> Floats:
        def summed(chunk: slice) -> Floats:
            return self.distances(points[chunk], self.k).sum(axis=1)

        return fill_by_chunk(np.empty(len(points)), summed, max(1, _HELD_DISTANCES // self.k), cost=0)

    def leave_one_out_distances(self) -> Floats:
        """To the k nearest other rows; the last is infinite if there are only k rows."""
        check_memory(
            2 * len(self.rows) * self.k, f"score: k={self.k:,} neighbours of {len(self.rows):,} rows"
        )
        found = np.empty((len(self.rows), self.k))
        order = self.tree.row_of_slot
        found[order] = self.distances(self.rows[order], self.k + 1)[:, 1:]
        return found

    def own_scores(self) -> Floats:
        return self.leave_one_out_distances()[:, : len(self.rows) - 1].sum(axis=1)

    def field(self, threshold: float) -> Field:
        field = Field(lambda points: score_margin(threshold, self.scores(points)), self.rows, self.deviation)
        if not 0 < threshold < np.inf:
            return field if threshold > 0 else replace(field, scale=np.zeros_like(self.deviation))
        radius = self.deviation * threshold / self.k
        return replace(field, scale=radius, slope=1.5 * threshold, box=box_around(self.rows, 1.001 * radius))


class _Neighbourhoods(NamedTuple):
    """What tells the rows that a candidate comes near to, and by how much it lowers their scores."""

    # For each slot of the tree, the squared distance to its k-th neighbour, or 0 if it is not ranked; and
    # for each node, the largest below it.
    node_reach: Floats
    slot_reach: Floats
    # For each slot, the summed distances to its k - 1 nearest, and its position in `conformities`.
    slot_kept: Floats
    slot_place: Ints
    # Minus each ranked row's summed distances, ascending.
    conformities: Floats


class _NeighbourRanker:
    """Full conformal ranks at fixed units: each candidate may be a neighbour of the ranked rows."""

    def __init__(self, neighbours: Neighbours, n_pilot: int) -> None:
        self._neighbours = neighbours
        self._n_pilot = n_pilot

    @property
    def description(self) -> str:
        return f"{self._neighbours.description}, which each candidate joins"

    @cached_property
    def _neighbourhoods(self) -> _Neighbourhoods:
        tree = self._neighbours.tree
        distances = self._neighbours.leave_one_out_distances()
        conformities = -distances[self._n_pilot :].sum(axis=1)
        ascending = conformities.argsort()
        place = np.zeros(len(distances))
        place[self._n_pilot + ascending] = np.arange(len(conformities))

        reach = distances[:, -1] ** 2
        reach[: self._n_pilot] = 0
        slot_reach = tree.by_slot(reach, 0.0)
        reach_by_level = [slot_reach.reshape(len(tree.leaves), -1).max(axis=1)]
        while len(reach_by_level[0]) > 1:
            reach_by_level.insert(0, reach_by_level[0].reshape(-1, 2).max(axis=1))
        return _Neighbourhoods(
            node_reach=np.concatenate([[0], *reach_by_level]),
            slot_reach=slot_reach,
            slot_kept=tree.by_slot(distances[:, :-1].sum(axis=1), 0.0),
            slot_place=tree.by_slot(place, 0).astype(np.int64),
            conformities=conformities[ascending],
        )

    def _counts_and_margins(self, new: Floats, rank: int) -> tuple[Ints, Floats]:
        neighbours = self._neighbours
        tree = neighbours.tree
        rule = (tree.leaves, tree.boxes, neighbours.inverse, *self._neighbourhoods, rank)
        candidates = -neighbours.scores(new)
        counts = np.empty((len(new), 2), np.int64)
        margins = np.empty(len(new))
        map_blocks(
            lambda a, b: _fill_ranks(new[a:b], candidates[a:b], *rule, counts[a:b], margins[a:b]),
            len(new),
            neighbours.cost,
        )
        return counts, margins

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        counts, _ = self._counts_and_margins(new, 0)
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        field = self._neighbours.field(-self._neighbourhoods.conformities[rank - 1])
        return replace(field, margin=lambda new: self._counts_and_margins(new, rank)[1])


@kernel()
def _nearest(points: Floats, leaves: Floats, boxes: Floats, inverse: Floats, distances: Floats) -> None:
    """Fill each row of `distances` with a point's distances to its nearest rows, ascending."""
    n_leaves, d, leaf_size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares = np.empty(lanes.WIDTH)
    best = np.empty(distances.shape[1])
    for i in range(len(points)):
        best[:] = np.inf
        nodes[0] = 1
        gaps[0] = 0.0
        depth = 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < best[-1]:
                continue
            if node < n_leaves:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for slot in range(0, leaf_size, lanes.WIDTH):
                values = tree.squares(
                    leaves, (node - n_leaves) * d * leaf_size + slot, leaf_size, points, i, inverse
                )
                if lanes.least(values) < best[-1]:
                    lanes.store(squares, 0, values)
                    for lane in range(lanes.WIDTH):
                        order.admit(best, squares[lane])
        for at in range(len(best)):
            distances[i, at] = np.sqrt(best[at])


@kernel()
def _fill_ranks(
    points: Floats,
    candidates: Floats,
    leaves: Floats,
    boxes: Floats,
    inverse: Floats,
    node_reach: Floats,
    slot_reach: Floats,
    slot_kept: Floats,
    slot_place: Ints,
    conformities: Floats,
    rank: int,
    counts: Ints,
    margins: Floats,
) -> None:
    """Fill (stranger, tied), and the margins too unless `rank` is 0.

    `candidates` holds minus each point's summed distances. The other arrays are a `_Neighbourhoods`.
    """
    n_leaves, d, leaf_size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares = np.empty(lanes.WIDTH)
    room = len(conformities) if rank else 0
    moved = np.empty(room)
    places = np.empty(room, np.int64)
    values = np.empty(room)
    ones = np.ones(room, np.int64)
    for i in range(len(points)):
        stranger, tied = order.tally(conformities, candidates[i], 0.0)
        nodes[0] = 1
        gaps[0] = 0.0
        depth = 1
        changed = 0
        first = rank - 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < node_reach[node]:
                continue
            if node < n_leaves:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for offset in range(0, leaf_size, lanes.WIDTH):
                slot = (node - n_leaves) * leaf_size + offset
                found = tree.squares(
                    leaves, (node - n_leaves) * d * leaf_size + offset, leaf_size, points, i, inverse
                )
                if not lanes.least(lanes.minimum(found, 1e308) - lanes.load(slot_reach, slot)) < 0:
                    continue
                lanes.store(squares, 0, found)
                for lane in range(lanes.WIDTH):
                    if squares[lane] < slot_reach[slot + lane]:
                        moved_conformity = -slot_kept[slot + lane] - np.sqrt(squares[lane])
                        place = slot_place[slot + lane]
                        before = order.standing(conformities[place], candidates[i], 0.0)
                        after = order.standing(moved_conformity, candidates[i], 0.0)
                        stranger += after[0] - before[0]
                        tied += after[1] - before[1]
                        if rank:
                            moved[changed] = moved_conformity
                            places[changed] = place
                            changed += 1
        counts[i, 0] = stranger
        counts[i, 1] = tied
        if rank == 0:
            continue
        # Each moved row shifts the order statistic by one place at most.
        window = min(changed + 1, len(conformities) - first)
        for at in range(window):
            values[at] = conformities[first + at]
        entries = window
        for at in range(changed):
            if places[at] < first:
                values[entries] = moved[at]
                entries += 1
            elif places[at] < first + window:
                values[places[at] - first] = moved[at]
        threshold = order.select(values, ones, entries, entries - window + 1)
        margins[i] = (
            candidates[i] + order.slack(candidates[i], 0.0) - threshold if threshold > -np.inf else 1.0
        )


@kernel()
def _augmented_scores(points: Floats, columns: Floats, inverse: Floats, k: int, scores: Floats) -> None:
    """Summed distances in each augmented sample, at its own scales. `columns` is padded with infinities."""
    n = scores.shape[1] - 1
    stride = columns.shape[1]
    columns, rows = columns.copy(), columns.T.copy()
    squares = np.empty(lanes.WIDTH)
    best = np.empty(k + 1)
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
