"""Decision trees as plain arrays, on features cut into bins, and the one loop that boosts them.

scikit-learn grows each tree. Arrays, unlike a library's own objects, can be saved for good, and give a row
the same answer in any batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from confsets.conformal.scales import cut_between
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.progress import progress_bar, showing
from confsets.core.record import saved
from confsets.core.threads import map_blocks, map_each

Codes = NDArray[np.uint8]
Nodes = NDArray[np.int32]

# A code is one byte, of which scikit-learn keeps the last value for missing cells. This is stored format:
# `_bisect` halves a row of exactly this many edges.
_BINS = 255
# Rows enough to place each edge, at about 80 to a bin.
_BINNED_ROWS = 20_000
# Rows that go down a tree together. It changes no answer.
_BLOCK = 128
# Trees that are grown between two readings of the held-out loss.
_TREES_PER_CHECK = 10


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
        for column_edges, column in zip(edges, np.sort(X[:_BINNED_ROWS].T), strict=True):
            rises = np.flatnonzero(column[:-1] < column[1:])
            if len(rises) >= _BINS:
                quantiles = np.arange(1, _BINS) * len(column) // _BINS
                following = rises.searchsorted(quantiles).clip(max=len(rises) - 1)
                rises = np.unique(rises[following])
            cuts = cut_between(column[rises], column[rises + 1])
            column_edges[: len(rises)] = np.maximum(cuts, column[rises])
        return cls(edges=edges)

    def codes(self, X: Floats) -> Codes:
        """The number of edges below each cell."""
        X = np.ascontiguousarray(X)
        codes = np.empty(X.shape, np.uint8)
        map_blocks(lambda a, b: _bisect(self.edges, X[a:b], codes[a:b]), len(X), 10 * X.shape[1])
        return codes


@saved("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """Any number of trees, in one table of nodes."""

    # A row for each node: feature, cut, the child for codes up to the cut, and the child for the others.
    # A leaf is both of its own children.
    nodes: Nodes
    values: Floats
    roots: Nodes

    @classmethod
    def single(cls, nodes: Any, values: Any) -> "Trees":
        """One tree, whose first node is its root."""
        return cls(
            nodes=np.array(nodes, np.int32), values=np.array(values, float), roots=np.zeros(1, np.int32)
        )

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        """All the trees of one or more parts, in order."""
        sizes = [len(part.nodes) for part in parts]
        starts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        nodes = np.vstack([part.nodes for part in parts])
        nodes[:, 2:] += starts.repeat(sizes)[:, None]
        return cls(
            nodes=nodes,
            values=np.concatenate([part.values for part in parts]),
            roots=np.concatenate([start + part.roots for start, part in zip(starts, parts, strict=True)]),
        )

    @classmethod
    def of_sklearn(cls, trees: list[Any]) -> "Trees":
        """The splits of fitted `tree_` attributes. Each node's value is the rows that reached it."""
        parts = []
        for tree in trees:
            nodes = np.column_stack([tree.feature, tree.threshold, tree.children_left, tree.children_right])
            leaves = np.flatnonzero(tree.children_left < 0)
            nodes[leaves] = np.outer(leaves, [0, 0, 1, 1])
            parts.append(cls.single(nodes, tree.n_node_samples))
        return cls.joined(parts)

    def times(self, factor: float) -> "Trees":
        return Trees(nodes=self.nodes, values=factor * self.values, roots=self.roots)

    def leaves(self, codes: Codes) -> Nodes:
        """(rows, trees): the node at which each row ends."""
        codes = np.ascontiguousarray(codes)
        found = np.empty((len(codes), len(self.roots)), np.int32)

        def fill(start: int, stop: int) -> None:
            _leaves(self.nodes, self.roots, codes[start:stop], found[start:stop])

        map_blocks(fill, len(codes), self._cost)
        return found

    def sums(self, codes: Codes) -> Floats:
        """For each row, the sum of the values of its leaves."""
        codes = np.ascontiguousarray(codes)
        found = np.zeros(len(codes))

        def fill(start: int, stop: int) -> None:
            _add_leaves(self.nodes, self.roots, self.values, codes[start:stop], found[start:stop])

        map_blocks(fill, len(codes), self._cost)
        return found

    @property
    def _cost(self) -> float:
        """Nanoseconds for one row."""
        return 10.0 * len(self.roots)


class Loss(NamedTuple):
    """Functions of the rows' targets and fits."""

    # Each row's loss.
    value: Callable[[Floats, Floats], Floats]
    # Its first and second derivatives in the fit. One second derivative alone stands for every row.
    derivatives: Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, kw_only=True)
class Boosting:
    """How trees are grown, and when to stop."""

    loss: Loss
    learning_rate: float
    most_leaves: int
    fewest_in_leaf: int
    # The ridge penalty on a leaf's value.
    penalty: float
    most_trees: int
    # Boosting stops once ten more trees lower the held-out loss by less than this share.
    least_gain: float
    most_depth: int | None = None
    # The share of the columns that each split may choose from.
    column_share: float = 1.0
    # If given, each tree may cut a column at only this many random places (Geurts, Ernst and Wehenkel, 2006).
    random_cuts: int | None = None
    # The chance that a tree is held to those cuts.
    random_share: float = 1.0


class Fold(NamedTuple):
    """The positions of the rows that train, and of those that only say when to stop."""

    training: Ints
    held_out: Ints


def boost(
    codes: Codes, target: Floats, folds: list[Fold], options: Boosting, seed: int, start: float = 0.0
) -> list[Trees]:
    """For each fold, gradient-boosted trees (Friedman, 2001) from the constant fit `start`, which they hold.

    All the folds keep the number of trees at which their mean held-out loss was least.
    """
    boosters = [
        _Booster(codes, target, fold, options, start, np.random.default_rng([seed, number]))
        for number, fold in enumerate(folds)
    ]
    losses: list[float] = []
    with progress_bar(options.most_trees, "tree") as advance, showing(False):
        for _ in range(options.most_trees // _TREES_PER_CHECK):
            losses.append(float(np.mean(map_each(_Booster.advance, boosters, codes.size))))
            advance(_TREES_PER_CHECK)
            if len(losses) > 1 and losses[-1] > losses[-2] * (1 - options.least_gain):
                break
    checks = int(np.argmin(losses)) + 1
    constant = Trees.single([[0, 0, 0, 0]], [start])
    return [Trees.joined([constant, *booster.batches[:checks]]) for booster in boosters]


class _Booster:
    """One fold's trees so far, and their fits.

    It calls the grower inside scikit-learn's histogram boosting, since the public estimator takes neither a
    loss of ours nor a number of threads, and bins the rows again whenever it is asked for more trees.
    """

    def __init__(
        self, codes: Codes, target: Floats, fold: Fold, options: Boosting, start: float, rng: Any
    ) -> None:
        self.batches: list[Trees] = []
        self._options = options
        self._rng = rng
        self._codes = np.asfortranarray(codes[fold.training])
        self._bin_counts = self._codes.max(axis=0).astype(np.uint32) + 1
        self._target = target[fold.training]
        self._fits = np.full(len(fold.training), start)
        self._held_codes = codes[fold.held_out]
        self._held_target = target[fold.held_out]
        self._held_fits = np.full(len(fold.held_out), start)

    def advance(self) -> float:
        """Grow a batch of trees, and return the mean held-out loss."""
        batch = Trees.joined([self._next_tree() for _ in range(_TREES_PER_CHECK)])
        self.batches.append(batch)
        self._held_fits += batch.sums(self._held_codes)
        return float(self._options.loss.value(self._held_target, self._held_fits).mean())

    def _next_tree(self) -> Trees:
        # A stream for each tree, so that one tree of another shape does not change the draws of the rest.
        rng = np.random.default_rng(self._rng.integers(2**62))
        if self._options.random_cuts is None or rng.random() >= self._options.random_share:
            return Trees.single(*self._grow(self._codes, self._bin_counts, rng))
        draws = rng.random((len(self._bin_counts), self._options.random_cuts))
        cuts = np.sort(draws * (self._bin_counts[:, None] - 1)).astype(np.uint8)
        coarse = np.zeros_like(self._codes)
        for cut in cuts.T:
            coarse += self._codes > cut
        nodes, values = self._grow(coarse, np.full(len(cuts), cuts.shape[1] + 1, np.uint32), rng)
        nodes[:, 1] = cuts[nodes[:, 0], nodes[:, 1]]
        return Trees.single(nodes, values)

    def _grow(self, codes: Codes, bin_counts: Any, rng: Any) -> tuple[Nodes, list[float]]:
        """The nodes and values of a tree that takes a Newton step, which is added to the training fits."""
        from sklearn.ensemble._hist_gradient_boosting.grower import TreeGrower

        options = self._options
        gradients, hessians = options.loss.derivatives(self._target, self._fits)
        grower = TreeGrower(
            X_binned=codes,
            gradients=gradients.astype(np.float32),
            hessians=hessians.astype(np.float32),
            n_bins=int(bin_counts.max()) + 1,
            n_bins_non_missing=bin_counts,
            max_leaf_nodes=options.most_leaves,
            max_depth=options.most_depth,
            min_samples_leaf=options.fewest_in_leaf,
            l2_regularization=options.penalty,
            feature_fraction_per_split=options.column_share,
            shrinkage=options.learning_rate,
            rng=rng,
            # So that its sums are the same on every machine, and no OpenMP pool is left for `fork` to break.
            n_threads=1,
        )
        grower.grow()
        nodes = []
        values = []
        queue = [grower.root]
        for number, node in enumerate(queue):
            if node.is_leaf:
                nodes.append((0, 0, number, number))
                values.append(node.value)
                _add_at(self._fits, np.asarray(node.sample_indices), node.value)
            else:
                nodes.append(
                    (node.split_info.feature_idx, node.split_info.bin_idx, len(queue), len(queue) + 1)
                )
                values.append(0.0)
                queue += [node.left_child, node.right_child]
        return np.array(nodes, np.int32), values


@kernel()
def _add_at(fits: Floats, rows: Any, value: float) -> None:
    for row in rows:
        fits[row] += value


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
    """Fill `at` with each row's leaf. All go down a level at a time, with no branch to be guessed."""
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
def _add_leaves(nodes: Nodes, roots: Nodes, values: Floats, codes: Codes, found: Floats) -> None:
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK]
        for tree in range(len(roots)):
            _descend(nodes, roots[tree], block, at)
            for i in range(len(block)):
                found[start + i] += values[at[i]]
