"""Components in any dimension: members of the set are joined when the segment between them stays in it."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry import frozen
from confsets.geometry.sampling import Membership


class Graph:
    """The first `anchors` nodes are seeds. The rest only link them: a stray one makes no component."""

    def __init__(self, contains: Membership, nodes: Floats, anchors: int) -> None:
        self._contains = contains
        self._nodes = nodes
        self._labels = np.arange(len(nodes))
        neighbours = _nearest(nodes, nodes, frozen.GRAPH_NEIGHBOURS + 1)
        for other in neighbours.T[1:]:
            self._join(np.arange(len(nodes)), other)
            if self._labels.max() + 1 == len(nodes):  # nothing sees even its nearest neighbour
                break
        groups = np.unique(self._labels[:anchors])
        while 1 < len(groups) <= frozen.MOST_BRIDGED:
            starts, ends = np.hstack([self._bridges(group) for group in groups])
            self._join(starts, ends)
            merged = np.unique(self._labels[:anchors])
            if len(merged) == len(groups):
                break
            groups = merged
        # Number the components by their anchors, largest first, and drop those that have none.
        groups, sizes = np.unique(self._labels[:anchors], return_counts=True)
        number = np.full(len(nodes), -1)
        number[groups[np.argsort(-sizes, kind="stable")]] = np.arange(len(groups))
        labels = number[self._labels]
        self._nodes = nodes[labels >= 0]
        self._labels = labels[labels >= 0]
        self.components = len(groups)

    def label(self, points: Floats) -> Ints:
        """The component of the nearest node in plain sight, or failing that of the nearest."""
        if self.components <= 1 or len(points) == 0:
            return np.zeros(len(points), np.int64)
        neighbours = _nearest(self._nodes, points, 5)
        labels = self._labels[neighbours]
        found = labels[:, 0].copy()
        unsure = np.flatnonzero((labels != labels[:, :1]).any(axis=1))
        for other in neighbours.T:
            seen = self._in_sight(points[unsure], self._nodes[other[unsure]])
            found[unsure[seen]] = self._labels[other[unsure[seen]]]
            unsure = unsure[~seen]
        return found

    def _bridges(self, group: int) -> Ints:
        """The shortest pairs of a node of the group and a node of another."""
        members = np.flatnonzero(self._labels == group)
        others = np.flatnonzero(self._labels != group)
        starts = members.repeat(min(3, len(others)))
        ends = others[_nearest(self._nodes[others], self._nodes[members], 3).ravel()]
        shortest = np.argsort(np.linalg.norm(self._nodes[starts] - self._nodes[ends], axis=1))[
            : frozen.BRIDGES
        ]
        return np.stack([starts[shortest], ends[shortest]])

    def _join(self, starts: Ints, ends: Ints) -> None:
        """Merge the components of each pair of nodes that are in sight of each other."""
        apart = self._labels[starts] != self._labels[ends]
        starts, ends = np.unique(np.sort([starts[apart], ends[apart]], axis=0), axis=1)
        seen = self._in_sight(self._nodes[starts], self._nodes[ends])
        edges = (np.ones(seen.sum()), (self._labels[starts[seen]], self._labels[ends[seen]]))
        _, merged = connected_components(coo_array(edges, shape=(len(self._nodes),) * 2), directed=False)
        self._labels = merged[self._labels]

    def _in_sight(self, starts: Floats, ends: Floats) -> Bools:
        """Whether each segment stays in the set: at its middle, and at up to 15 points of a long one."""
        lengths = np.linalg.norm(ends - starts, axis=1)
        seen = np.ones(len(starts), bool)
        for parts in (2, 4, 8, 16):
            for share in np.arange(1, parts, 2) / parts:
                tried = np.flatnonzero(seen & ((lengths > parts / 2) | (parts == 2)))
                seen[tried] = self._contains(starts[tried] + share * (ends[tried] - starts[tried]))
        return seen


def _nearest(nodes: Floats, points: Floats, count: int) -> Ints:
    """The positions of each point's nearest nodes, nearest first."""
    return KDTree(nodes).query(points, list(range(1, min(count, len(nodes)) + 1)))[1]
