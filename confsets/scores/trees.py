"""Decision trees as plain arrays, grown by LightGBM or scikit-learn on features cut into bins.

Arrays, unlike a library's own objects, can be saved for good, and give a row the same answer in any batch.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from confsets.conformal.scales import cut_between
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks

Codes = NDArray[np.uint8]
Nodes = NDArray[np.int32]

_BINS = 255
_BINNED_ROWS = 20_000
_BLOCK = 128
# One thread for each booster, so that its sums, and so its trees, are the same on every machine.
OPTIONS = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "max_bin": _BINS + 1,
    "min_data_in_bin": 1,
    "use_missing": False,
    "feature_pre_filter": False,
}


@saved("bins")
@dataclass(frozen=True, eq=False)
class Bins:
    """Each column cut at its quantiles, so that trees ignore units, origin and wild cells."""

    # A row of ascending edges for each column, padded with infinity.
    edges: Floats

    @classmethod
    def of(cls, X: Floats) -> "Bins":
        """From rows in random order."""
        edges = np.full((X.shape[1], _BINS), np.inf)
        for own, column in zip(edges, np.sort(X[:_BINNED_ROWS].T), strict=True):
            rises = np.flatnonzero(column[:-1] < column[1:])
            if len(rises) >= _BINS:
                quantiles = np.arange(1, _BINS) * len(column) // _BINS
                rises = np.unique(rises[rises.searchsorted(quantiles).clip(max=len(rises) - 1)])
            own[: len(rises)] = np.maximum(cut_between(column[rises], column[rises + 1]), column[rises])
        return cls(edges)

    def codes(self, X: Floats) -> Codes:
        """The number of edges below each cell."""
        X, codes = np.ascontiguousarray(X), np.empty(X.shape, np.uint8)
        map_blocks(lambda a, b: _bisect(self.edges, X[a:b], codes[a:b]), len(X), 10 * X.shape[1])
        return codes


def dataset(codes: Codes, label: Any, **options: Any) -> Any:
    """LightGBM's input, with a bin for each code."""
    import lightgbm

    return lightgbm.Dataset(codes.astype(np.float32), label, params=OPTIONS, **options)


@saved("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    # A row for each node: feature, cut, the child for codes up to the cut, and the child for the others.
    # A leaf is both of its own children.
    nodes: Nodes
    values: Floats
    roots: Nodes

    @classmethod
    def joined(cls, tables: list[Any], values: list[Any]) -> "Trees":
        """From each tree's own table of nodes, which starts with its root."""
        sizes = [len(table) for table in tables]
        roots, nodes = np.cumsum([0, *sizes])[:-1], np.vstack([np.empty((0, 4)), *tables]).astype(np.int32)
        nodes[:, 2:] += roots.repeat(sizes)[:, None]
        return cls(nodes, np.concatenate([[], *values]), roots.astype(np.int32))

    @classmethod
    def of_boosters(cls, boosters: list[Any], rounds: int | None = None) -> "Trees":
        """The trees of LightGBM's first `rounds`, read from the text in which it saves them."""
        text = "".join(booster.model_to_string(rounds) for booster in boosters)
        keys = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        tables, values = [], []
        for *splits, leaves in zip(*(re.findall(f"\n{key}=(.*)", text) for key in keys), strict=True):
            inner = np.array(" ".join(splits).split(), float).reshape(4, -1).T
            value = np.array(leaves.split(), float)
            # Leaf k is written as -1 - k.
            inner[:, 2:] = np.where(inner[:, 2:] < 0, len(inner) - 1 - inner[:, 2:], inner[:, 2:])
            tables.append(np.vstack([inner, np.outer(len(inner) + np.arange(len(value)), [0, 0, 1, 1])]))
            values.append(np.append(np.zeros(len(inner)), value))
        return cls.joined(tables, values)

    @classmethod
    def of_sklearn(cls, trees: list[Any]) -> "Trees":
        """The splits of fitted `tree_` attributes. Each node's value is the rows that reached it."""
        tables = []
        for tree in trees:
            table = np.column_stack([tree.feature, tree.threshold, tree.children_left, tree.children_right])
            leaves = np.flatnonzero(tree.children_left < 0)
            table[leaves] = np.outer(leaves, [0, 0, 1, 1])
            tables.append(table)
        return cls.joined(tables, [tree.n_node_samples for tree in trees])

    def leaves(self, codes: Codes) -> Nodes:
        """(rows, trees): the node at which each row ends."""
        codes, found = np.ascontiguousarray(codes), np.empty((len(codes), len(self.roots)), np.int32)
        map_blocks(
            lambda a, b: _leaves(self.nodes, self.roots, codes[a:b], found[a:b]), len(codes), self._cost
        )
        return found

    def sums(self, codes: Codes, outputs: int = 1) -> Floats:
        """(rows, outputs): the sum of the leaves' values, where tree t adds to output t % outputs."""
        codes, found = np.ascontiguousarray(codes), np.zeros((len(codes), outputs))
        map_blocks(
            lambda a, b: _sums(self.nodes, self.roots, self.values, codes[a:b], found[a:b]),
            len(codes),
            self._cost,
        )
        return found

    @property
    def _cost(self) -> float:
        return 10.0 * len(self.roots)


@kernel()
def _bisect(edges: Floats, X: Floats, codes: Codes) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            below = 0
            for power in range(7, -1, -1):
                below += (edges[j, below + (1 << power) - 1] < X[i, j]) << power
            codes[i, j] = below


@kernel(inline="always")
def _descend(nodes: Nodes, root: int, codes: Codes, at: Any) -> None:
    """Many rows go down a level at a time, with no branch for the processor to guess."""
    at[:] = root
    moved = True
    while moved:
        moved = False
        for i in range(len(codes)):
            node = at[i]
            side = codes[i, np.uint32(nodes[node, 0])] > nodes[node, 1]
            at[i] = nodes[node, np.uint32(2 + side)]
            moved |= at[i] != node


@kernel()
def _leaves(nodes: Nodes, roots: Nodes, codes: Codes, found: Nodes) -> None:
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK]
        for tree in range(len(roots)):
            _descend(nodes, roots[tree], block, at)
            for i in range(len(block)):
                found[start + i, tree] = at[i]


@kernel()
def _sums(nodes: Nodes, roots: Nodes, values: Floats, codes: Codes, found: Floats) -> None:
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK]
        for tree in range(len(roots)):
            _descend(nodes, roots[tree], block, at)
            output = tree % found.shape[1]
            for i in range(len(block)):
                found[start + i, output] += values[at[i]]
