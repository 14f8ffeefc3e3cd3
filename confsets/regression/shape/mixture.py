"""The density of standardised residuals z given X: f(z | x) = sum_k w_k(x) K((z - c_k) / h_k) / h_k^d.

The kernels are fixed: each stands for a cell of the pilot's residuals. Its weight at x is the share of that
cell among the pilot rows in x's leaves of a forest, as in Meinshausen's (2006) quantile regression forest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.regression.model.weighing import share_earned
from confsets.regression.shape import frozen
from confsets.scores.trees import Bins, Trees

MOST_RESPONSES = 20
# The most kernels for one response and for several, and the pilot rows that each needs.
_KERNELS = (48, 128)
_KERNEL_ROWS = 8
_FEWEST_ROWS = 50
# Twice the trees, or twice the rows for each, shrank sets on real tables by under 2%.
_TREES = 32
_TREE_ROWS = 4000
# Held-out rows enough to tell neighbouring bandwidths apart.
_TUNING_ROWS = 2000
# What is tuned: the bandwidth, the fewest rows in a leaf, and the forest's share of the weights.
_BANDWIDTHS = 2 ** -np.arange(0, 5.1, 0.5)
# Widths follow the root of the rows' spacing, as Abramson's (1982) do, or the spacing itself.
_ADAPTIVITIES = (0.5, 1.0)
_LEAF_ROWS = (2, 50, 150, 450)
_SHARES = (0.5, 0.8, 0.97)


@saved("residual_kernels")
@dataclass(frozen=True, eq=False)
class Kernels:
    centres: Floats
    widths: Floats

    @property
    def freedom(self) -> int:
        return 2 * frozen.POWER - self.centres.shape[1]

    def densities(self, points: Floats) -> Floats:
        """(points, kernels)"""
        d = self.centres.shape[1]
        freedom = self.freedom
        peak = math.gamma(frozen.POWER) / math.gamma(freedom / 2) / (freedom * math.pi) ** (d / 2)
        found = np.empty((len(points), len(self.widths)))
        _student(np.ascontiguousarray(points), self.centres.T.copy(), 1 / (freedom * self.widths**2), found)
        return found * (peak / self.widths**d)


@kernel()
def _student(points: Floats, centres: Floats, precisions: Floats, found: Floats) -> None:
    for i in range(len(points)):
        row = found[i]
        row[:] = 0.0
        for axis in range(len(centres)):
            for k in range(len(row)):
                row[k] += (points[i, axis] - centres[axis, k]) ** 2
        for k in range(len(row)):
            row[k] = (1 / (1 + min(row[k] * precisions[k], 1e17))) ** frozen.POWER


@saved("residual_forest")
@dataclass(frozen=True, eq=False)
class Forest:
    bins: Bins
    trees: Trees
    # For each leaf's node, its row of `counts`: the pilot rows there in each kernel's cell.
    slots: Any
    counts: Any

    @cached_property
    def _shares(self) -> Floats:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    def weights(self, features: Floats) -> Floats:
        leaves = self.slots[self.trees.leaves(self.bins.codes(features))]
        return _weighted_rows(self._shares, leaves, np.full(leaves.shape, 1 / leaves.shape[1]))


def _weighted_rows(table: Floats, rows: Any, weights: Floats) -> Floats:
    """For each i, the sum over j of weights[i, j] table[rows[i, j]]."""
    from scipy.sparse import csr_array

    starts = np.arange(0, rows.size + 1, rows.shape[1])
    return csr_array((weights.ravel(), rows.ravel(), starts), (len(rows), len(table))) @ table


@saved("residual_mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    kernels: Kernels
    # The weights over all pilot rows, and the share that the forest has instead.
    overall: Floats
    forest: Forest | None = None
    share: float = 0.0

    def weights(self, features: Floats) -> Floats:
        if self.forest is None:
            return np.tile(self.overall, (len(features), 1))
        return self.share * self.forest.weights(features) + (1 - self.share) * self.overall


def fit_mixture(features: Floats, z: Floats, finest: float, seed: int) -> Mixture:
    """From pilot rows in random order, with z whitened. No kernel is narrower than `finest`.

    At bandwidth b, a cell with mean m gives a kernel at m sqrt(1 - b^2) of width about b. So b = 1 is one
    round kernel, which is kept unless another choice has a clearly better held-out likelihood.
    """
    m, d = z.shape
    plain = Mixture(Kernels(np.zeros((1, d)), np.ones(1)), np.ones(1))
    if m < _FEWEST_ROWS:
        return plain
    cells, means, deviations, sparsity = _cells(z, min(_KERNELS[d > 1], m // _KERNEL_ROWS))
    sizes = np.bincount(cells)
    held = z[:_TUNING_ROWS]
    forests = list(_forests(features, z, cells, seed))
    others = (sizes - np.eye(len(sizes))[cells[:_TUNING_ROWS]]) / (m - 1)
    # A hundredth of a Cauchy density, so that no one outlier decides.
    floor = 0.01 / (np.pi * (1 + held**2)).prod(axis=1) + 1e-300
    baseline = -np.log(plain.kernels.densities(held)[:, 0] + floor)
    best = plain
    least = baseline
    # A row helps to place its own kernel, which would flatter bandwidths far below Scott's rate.
    bandwidths = _BANDWIDTHS[0.7 * m ** (-1 / (d + 3)) <= _BANDWIDTHS][1:]
    for b, adaptivity in product(bandwidths, _ADAPTIVITIES):
        kept = math.sqrt(1 - b * b)
        widths = np.hypot(b * sparsity ** (adaptivity * (1 - b)), kept * deviations)
        kernels = Kernels(kept * means, np.maximum(widths, finest))
        densities = kernels.densities(held)
        overall = (densities * others).sum(axis=1)
        choices: list[tuple[Forest | None, float, Floats]] = [(None, 0.0, overall)]
        for forest, weights in forests:
            near = (densities * weights).sum(axis=1)
            choices += [(forest, share, share * near + (1 - share) * overall) for share in _SHARES]
        for choice, share, density in choices:
            if (losses := -np.log(density + floor)).mean() < least.mean() - 1e-9:
                best = Mixture(kernels=kernels, overall=sizes / m, forest=choice, share=share)
                least = losses
    return best if share_earned(baseline, least) > 0.5 else plain


def _cells(z: Floats, most: int) -> tuple[Ints, Floats, Floats, Floats]:
    """Each row's cell, and each cell's mean, its deviation, and how sparse the rows are around it.

    The cells are the leaves of a regression tree of z on itself, with the tails pulled in. Sparsity is the
    distance that takes in a tenth of the rows, over its geometric mean.
    """
    from sklearn.tree import DecisionTreeRegressor

    pulled = np.arcsinh(z)
    grid = pulled.round(4)  # so that round-off cannot move a row
    tree = DecisionTreeRegressor(max_leaf_nodes=most, min_samples_leaf=_KERNEL_ROWS // 2, random_state=0)
    cells = np.unique(tree.fit(grid[:_TREE_ROWS], grid[:_TREE_ROWS]).apply(grid), return_inverse=True)[1]
    sizes = np.bincount(cells)
    means = np.sinh(np.column_stack([np.bincount(cells, column) / sizes for column in pulled.T]))
    deviations = np.sqrt(np.bincount(cells, ((z - means[cells]) ** 2).mean(axis=1)) / sizes)
    distances = np.sort(np.linalg.norm(means[:, None] - z[:1000], axis=2))
    logs = np.log(distances[:, distances.shape[1] // 10] + 0.01)
    return cells, means, deviations, np.exp(logs - sizes @ logs / len(z))


def _forests(features: Floats, z: Floats, cells: Ints, seed: int) -> Iterator[tuple[Forest, Floats]]:
    """The same trees with ever larger leaves, and the first rows' weights from trees that never saw them."""
    bins = Bins.of(features)
    codes = bins.codes(features)
    m = len(z)
    k = cells.max() + 1
    trees, unseen = _grow(codes, z, seed)
    leaves = trees.leaves(codes)
    left, right = trees.nodes[:, 2:].T
    # Nodes are numbered depth first, so those below one run from it to its rightmost leaf.
    last = np.arange(len(left))
    parent = np.arange(len(left))
    parent[left[left != right]] = parent[right[left != right]] = np.flatnonzero(left != right)
    while (right[last] != last).any():
        last = right[last]
    # For each node, the rows of each cell in the leaves before it; and the rows below it.
    tallies = np.bincount(((leaves + 1) * k + cells[:, None]).ravel(), minlength=(len(left) + 1) * k)
    running = tallies.reshape(-1, k).cumsum(axis=0)
    sizes = running[last + 1].sum(axis=1) - running[:-1].sum(axis=1)
    leaves = leaves[:_TUNING_ROWS]
    votes = unseen / np.maximum(unseen.sum(axis=1, keepdims=True), 1)
    # For each leaf, the node that stands for it: its lowest ancestor that has enough rows.
    nodes = np.flatnonzero(left == right)
    for fewest in (fewest for fewest in _LEAF_ROWS if fewest < m / 2):
        while (small := sizes[nodes] < fewest).any():
            nodes[small] = parent[nodes[small]]
        used = np.unique(nodes)
        slots = np.zeros(len(left), np.int32)
        slots[left == right] = used.searchsorted(nodes)
        counts = running[last[used] + 1] - running[used]
        each = votes / (sizes[used][slots[leaves]] - 1)
        weights = _weighted_rows(counts.astype(float), slots[leaves], each)
        # A row does not count towards its own weights.
        weights[np.arange(len(leaves)), cells[:_TUNING_ROWS]] -= each.sum(axis=1)
        yield Forest(bins, trees, slots, counts.astype(np.min_scalar_type(counts.max()))), weights.clip(0)


def _grow(codes: Any, z: Floats, seed: int) -> tuple[Trees, Floats]:
    """Extremely randomised trees, each on at most half the rows, and which of the first rows each missed.

    They predict cosines of z's ranks along several directions, so that they split on any change in z's law,
    and not only in its mean (Pospisil and Lee, 2018).
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    rng = np.random.default_rng(seed)
    m, d = z.shape
    directions = np.vstack([np.eye(d), rng.normal(size=(4 * (d > 1), d))])
    ranks = (z @ directions.T).round(6).argsort(axis=0, kind="stable").argsort(axis=0)
    waves = np.cos(np.pi * (ranks[:, :, None] + 0.5) / m * np.arange(1, 7 if d == 1 else 5)).reshape(m, -1)
    size = min(m // 2, _TREE_ROWS)
    draws = [(rng.choice(m, size, replace=False), rng.permutation(waves.shape[1])[:6]) for _ in range(_TREES)]
    options = {
        "min_samples_leaf": max(round(size ** (1 / 3) / 2), 5),
        "max_features": min(codes.shape[1], 10),
    }

    def grow(at: int) -> Any:
        rows, columns = draws[at]
        tree = ExtraTreeRegressor(**options, random_state=(seed + at) % 2**32)
        with config_context(skip_parameter_validation=True):
            return tree.fit(codes[rows].astype(np.float32), waves[rows][:, columns], check_input=False).tree_

    grown = map_each(grow, range(_TREES), 1000.0 * size)
    unseen = np.ones((m, _TREES), bool)
    for at, (rows, _) in enumerate(draws):
        unseen[rows, at] = False
    return Trees.of_sklearn(grown), unseen[:_TUNING_ROWS].astype(float)
