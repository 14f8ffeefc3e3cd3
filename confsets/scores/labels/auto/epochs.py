"""The default score for labelled rows: its epochs, its pilots, and the three fits that an epoch can have."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import serial_blas
from confsets.scores.labels.auto.class_trees import ClassTrees
from confsets.scores.labels.auto.discriminant import Discriminant
from confsets.scores.labels.auto.kernel_choice import (
    LEAST_CORRELATION,
    N_SHARED,
    START,
    KernelCoordinates,
    kernel_at,
    starting_kernel,
    tuned,
)
from confsets.scores.labels.auto.partition import CellFits, random_cells
from confsets.scores.labels.frozen import OFFSET
from confsets.scores.labels.ridge.margin import RidgeLearner
from confsets.scores.labels.ridge.similarity import Kernel
from confsets.scores.labels.ridge.updates import scores_of

# Before this, a pilot would cost more in ranked rows than tuning gains.
_FIRST_EPOCH = 128
# From here on a step of ridge on all the rows costs over 0.1 ms, and the model comes from the pilot alone.
_MANY_ROWS = 1536
# From 24 rows, a standard deviation is off by about a seventh.
_SMALLEST_PILOT = 24
# Without a pilot each candidate costs a refit, which on more rows than this is too slow.
_MOST_REFITTED = 192
# This many rows give the columns' units.
_SCALED_ROWS = 2000
# Tuning reads at most this many cells, of this size. Smaller cells, here and in the fit, saved a third of
# the time but refused 1% to 8% more on real tables.
_TUNED_CELLS = 6
_TUNED_CELL = 256
# Fitting n rows in cells of m takes n m^2 steps, so cells shrink as the pilot grows, down to a least size.
_CELL_STEPS = 1e9
_SMALLEST_CELL = 128
# A second partition smooths the first one's seams, and more gain about 2% each. But seams cut up small
# classes: with hundreds of them, six partitions and cells of four rows a class came close to knn.
_PARTITIONS = (2, 6)
_CLASSES_A_PARTITION = 12
_ROWS_A_CLASS = 4
_LARGEST_CELL = 768
# If the first partition lowers the held-out loss by under this share, more are not worth their time.
_LEAST_GAIN = 0.01
# The pilot's last rows are held out to weigh the parts: this share of it, up to this many.
_HELD_OUT_SHARE = 1 / 8
_MOST_HELD_OUT = 2000
# Trees with less weight are not worth their time at every later row.
_LEAST_WEIGHT = 0.01
# About what the ridge fits, the discriminant and the trees count for in the log odds when all are good.
_USUAL_SLOPES = (2.0, 0.3, 0.5)
# The least weight of the discriminant, beside ridge's 1, since held-out rows say little of a rare class.
# Tuned on classes of 20 rows among 1,000 to 10,000.
_DISCRIMINANT_WEIGHT = 0.06
# With this many rows for each column it gets half of that. With under ten, it raised refusals on real tables.
_ROWS_A_COLUMN = 50
# The lift of a rare class fades to nothing at this many pilot rows, with which the trees are mostly trusted.
_FEW_ROWS = 200
# It may then lead in this many rows of other classes for each of its own, so most of its leads are right.
_WRONG_LEADS = 0.25


@saved("auto")
@dataclass(frozen=True)
class auto:
    """How far a label trails its best rival, in kernel ridge regression that tunes itself as rows arrive.

    It works in epochs, which begin at 128, 192, 256, 384, ... rows. Each tunes a kernel and the columns'
    weights on a pilot of the first rows, which are never ranked. So the guarantee is exact at every step.
    Under 1,536 rows, each row is scored by a fit to all the others. From there on the model comes from the
    pilot alone: ridge regression in small cells, joined by boosted trees where they help.

    Time and memory are linear in the rows and in the classes. It scales the columns itself, whatever `scale`.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cs.classify(X, y, [[5.0, 3.3, 1.5, 0.3]], score="auto").sets()
          0      1      2
    0  True  False  False
    """

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def epoch_start(self, history: Ints) -> Ints:
        """For each number of earlier rows, the number at which its epoch began: 0, 2^k or 1.5 times 2^k."""
        half = 1 << np.frexp(np.maximum(history, _FIRST_EPOCH))[1].astype(np.int64) - 2
        return np.where(history < _FIRST_EPOCH, 0, history // half * half)

    def pilot_sizes(self, counts: Ints, needed: Ints) -> Ints:
        """How many of its `counts` first rows each group gives up, if its level has `needed` ranked."""
        n = int(counts.sum())
        period = needed + 1
        # Where ranked rows are in the fit too, most can be ranked. Later, 10 sqrt(n) steady the cutoff.
        ranked_share = 0.6 if n < _MANY_ROWS else max(10 / n**0.5, 0.1)
        wanted = np.maximum(ranked_share * counts, np.minimum(counts / 2, 2 * period))
        # With one short of a multiple of 1 / alpha ranked, none of the error allowed is lost to rounding.
        ranked = np.maximum(np.round(wanted / period), 1).astype(np.int64) * period - 1
        sizes = np.maximum(counts - ranked, 0)
        if sizes.sum() >= _SMALLEST_PILOT:
            return sizes
        if n <= _MOST_REFITTED:
            return np.zeros_like(sizes)
        return np.maximum(sizes, -(-counts * _SMALLEST_PILOT // n))

    def fit(self, X: Floats, y: Ints, classes: int, start: int, seed: int) -> Any:
        """The score of the epoch that began at `start` rows, from its pilot."""
        if not len(y):
            return UntunedRidge(constants=START, least_correlation=LEAST_CORRELATION)
        if start >= _MANY_ROWS:
            return fit_pilot_model(X, y, seed)
        with serial_blas():
            coordinates, kernel, placed = _tuned_kernel(X, y, np.random.default_rng(seed))
            return TunedRidge(
                coordinates=coordinates,
                shape=kernel.shape,
                penalty=kernel.penalty,
                discriminant=Discriminant.of(placed, y, _least_weight(placed)),
            )


@saved("auto_untuned")
@dataclass(frozen=True)
class UntunedRidge:
    """With no pilot, the columns' units come from each augmented sample."""

    constants: tuple[float, ...]  # as in `START`
    least_correlation: float | None

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> RidgeLearner:
        return RidgeLearner(self._kernel, lambda bag, new: np.ones(len(new), bool), X, y, classes)

    def _kernel(self, bag: Floats) -> Kernel:
        coordinates = KernelCoordinates.of(bag, self.least_correlation)
        return starting_kernel(len(coordinates.columns), self.constants)._replace(place=coordinates)


@saved("auto_tuned")
@dataclass(frozen=True, eq=False)
class TunedRidge:
    """Leave-one-out ridge regression on all the rows, under the pilot's kernel, plus its discriminant."""

    coordinates: KernelCoordinates
    shape: Floats
    penalty: float
    discriminant: Discriminant | None

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> RidgeLearner:
        kernel = Kernel(shape=self.shape, penalty=self.penalty, place=self.coordinates)
        prior = None if self.discriminant is None else self.discriminant.evidence
        return RidgeLearner(
            lambda bag: kernel, lambda bag, new: np.zeros(len(new), bool), X, y, classes, prior
        )


@saved("auto_model")
@dataclass(frozen=True, eq=False)
class PilotModel:
    """The mean fit in several partitions' cells, plus multiples of a discriminant and of boosted trees."""

    coordinates: KernelCoordinates
    shape: Floats
    partitions: tuple[CellFits, ...]
    discriminant: Discriminant | None
    trees: ClassTrees | None
    tree_weight: float

    def fits(self, X: Floats, classes: int) -> Floats:
        """(rows, classes): about proportional to the log odds."""
        placed = self.coordinates(X)
        fits = reduce(np.add, (cells.fits(self.shape, placed, classes) for cells in self.partitions))
        fits /= len(self.partitions)
        if self.discriminant is not None:
            fits += self.discriminant.evidence(placed, classes)
        if self.trees is not None:
            fits += self.tree_weight * self.trees.log_chances(self.coordinates.with_differences(X), classes)
        return fits

    def table(self, X: Floats, classes: int) -> Floats:
        return scores_of(self.fits(X, classes))


def fit_pilot_model(X: Floats, y: Ints, seed: int) -> PilotModel:
    """From rows in random order. The last ones show what weight each part deserves."""
    rng = np.random.default_rng(seed)
    n = len(y)
    classes = int(y.max()) + 1
    present = len(np.unique(y))
    n_held_out = min(int(n * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    seen = n - n_held_out
    cell_size = max(
        _SMALLEST_CELL, int((_CELL_STEPS / n) ** 0.5), min(_ROWS_A_CLASS * present, _LARGEST_CELL)
    )

    with serial_blas():
        coordinates, kernel, placed = _tuned_kernel(X, y, rng)
        # What the ridge fits, the discriminant and the trees give the held-out rows.
        tables = np.zeros((3, n_held_out, classes))
        if (discriminant := Discriminant.of(placed[:seen], y[:seen])) is not None:
            tables[1] = discriminant.evidence(placed[seen:], classes)
        widened = coordinates.with_differences(X)
        if (trees := ClassTrees.of(widened, y, n_held_out)) is not None:
            tables[2] = trees.log_chances(widened[seen:], classes)
        cells, tables[0] = CellFits.of(kernel, placed, y, cell_size, n_held_out, rng)
        partitions = [cells]

        _, loss = _stacked(tables, y[seen:])
        _, loss_without_ridge = _stacked(tables * [[[0]], [[1]], [[1]]], y[seen:])
        if n > cell_size and loss < (1 - _LEAST_GAIN) * loss_without_ridge:
            for _ in range(np.clip(present // _CLASSES_A_PARTITION, *_PARTITIONS) - 1):
                cells, fits = CellFits.of(kernel, placed, y, cell_size, n_held_out, rng)
                partitions.append(cells)
                tables[0] += fits
            tables[0] /= len(partitions)
        (ridge_slope, discriminant_slope, tree_slope), _ = _stacked(tables, y[seen:])
        has_trees = trees is not None and tree_slope / ridge_slope > _LEAST_WEIGHT
        model = PilotModel(
            coordinates=coordinates,
            shape=kernel.shape,
            partitions=tuple(partitions),
            discriminant=Discriminant.of(
                placed, y, max(float(discriminant_slope / ridge_slope), _least_weight(placed))
            ),
            trees=trees if has_trees else None,
            tree_weight=float(tree_slope / ridge_slope) if has_trees else 0.0,
        )
    return _with_rare_classes_lifted(model, X, y)


def _with_rare_classes_lifted(model: PilotModel, X: Floats, y: Ints) -> PilotModel:
    """Ridge regression and the trees shrink a class of few rows so far that it is the best label nowhere.

    Its fit is raised until it leads in as many pilot rows as it has, or in too many of other classes.
    """
    counts = np.bincount(y)
    if model.discriminant is None or counts[model.discriminant.labels].min() >= _FEW_ROWS:
        return model
    leads = OFFSET - model.table(X, len(counts))
    lifts = []
    for label in model.discriminant.labels:
        count = counts[label]
        last_wanted = np.sort(leads[:, label])[-count]
        others = np.sort(leads[y != label, label])
        first_unwanted = others[max(-1 - int(_WRONG_LEADS * count), -len(others))]
        shortfall = max(-max(last_wanted, first_unwanted), 0)
        lifts.append(shortfall * max(1 - count / _FEW_ROWS, 0))
    return replace(model, discriminant=replace(model.discriminant, lifts=np.array(lifts)))


def _least_weight(placed: Floats) -> float:
    """That of a discriminant which is fitted to these rows."""
    n, d = placed.shape
    return _DISCRIMINANT_WEIGHT * n / (n + _ROWS_A_COLUMN * d)


def _tuned_kernel(X: Floats, y: Ints, rng: np.random.Generator) -> tuple[KernelCoordinates, Kernel, Floats]:
    """The weighted coordinates, the kernel, and the rows in those coordinates.

    They are tuned on cells, which are as dense as the pilot and so show its finest detail. Which rows are
    near depends on the weights, so a large pilot is cut twice: roughly, and then again.
    """
    coordinates = KernelCoordinates.of(X[:_SCALED_ROWS], LEAST_CORRELATION)
    placed = coordinates(X)
    logs = np.zeros(N_SHARED + placed.shape[1])
    rounds = [(2, 5), (_TUNED_CELLS, 6)] if len(y) > 3 * _TUNED_CELL else [(3, 6)]
    for n_cells, evaluations in rounds if placed.shape[1] else []:
        _, weights = kernel_at(logs)
        cells = random_cells(placed * weights, _TUNED_CELL, n_cells, y, rng)
        logs = tuned([(placed[cell], y[cell]) for cell in cells], logs, evaluations)
    kernel, weights = kernel_at(logs)
    placed *= weights
    return replace(coordinates, weights=coordinates.weights * weights), kernel, placed


def _stacked(tables: Floats, y: Ints) -> tuple[Floats, float]:
    """Multinomial logistic regression of y on (parts, rows, classes) tables: its slopes, and its loss.

    The slopes have a unit normal prior, and none is negative.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    # Classes go before rows, so that sums over classes run along whole rows.
    tables = np.ascontiguousarray(tables.transpose(0, 2, 1))
    indicators = np.arange(tables.shape[1])[:, None] == y

    def loss(slopes: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(np.tensordot(slopes, tables, 1), axis=0)
        gap = slopes - _USUAL_SLOPES
        gradient = gap + np.tensordot(tables, np.exp(log_chances) - indicators)
        return gap @ gap / 2 - log_chances[indicators].sum(), gradient

    found = minimize(loss, _USUAL_SLOPES, jac=True, bounds=[(0.01, None), (0, None), (0, None)])
    return found.x, float(found.fun)
