"""The default score for labelled rows: its epochs, its pilots, and the three fits that an epoch can have."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import serial_blas
from confsets.scores.labels.auto.class_trees import Boosted
from confsets.scores.labels.auto.kernel_choice import START, Coordinates, kernel_at, starting_kernel, tuned
from confsets.scores.labels.auto.partition import Cells, partition
from confsets.scores.labels.ridge.margin import RidgeLearner
from confsets.scores.labels.ridge.similarity import Kernel
from confsets.scores.labels.ridge.updates import scores_of

# Before this, a pilot would cost more in ranked rows than tuning gains.
_FIRST_EPOCH = 128
# From here on a step of ridge on all the rows costs over 0.1 ms, and the model comes from the pilot alone.
_MANY_ROWS = 1536
# From 24 rows, a standard deviation is off by about a seventh. Without a pilot each candidate costs a refit.
_SMALLEST_PILOT, _MOST_REFITTED = 24, 192
# This many rows give the columns' units, and tuning reads at most this many cells of this size.
# Smaller cells, here and in the fit, saved a third of the time but refused 1% to 8% more on real tables.
_SCALED_ROWS, _TUNED_CELLS, _TUNED_CELL = 2000, 6, 256
# Fitting n rows in cells of m takes n m^2 steps, so cells shrink as the pilot grows, down to a least size.
_CELL_STEPS, _SMALLEST_CELL = 1e9, 128
# A second partition smooths the first one's seams, and more gain about 2% each. But seams cut up small
# classes: with hundreds of them, six partitions and cells of four rows a class came close to knn.
_PARTITIONS, _CLASSES_A_PARTITION, _ROWS_A_CLASS, _LARGEST_CELL = (2, 6), 12, 4, 768
# Trees with less weight are not worth their time at every later row.
_LEAST_WEIGHT = 0.01
# About what the ridge fits and the trees' log probabilities count for in the log odds when both are good.
_USUAL_SLOPES = (2.0, 0.5)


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
        n, period = int(counts.sum()), needed + 1
        share = 0.6 if n < _MANY_ROWS else max(10 / n**0.5, 0.1)
        wanted = np.maximum(share * counts, np.minimum(counts / 2, 2 * period))
        # With one short of a multiple of 1 / alpha ranked, none of the error allowed is lost to rounding.
        ranked = np.maximum(np.round(wanted / period), 1).astype(np.int64) * period - 1
        sizes = np.maximum(counts - ranked, 0)
        if sizes.sum() >= _SMALLEST_PILOT:
            return sizes
        return np.maximum(sizes, -(-counts * _SMALLEST_PILOT // n)) if n > _MOST_REFITTED else 0 * sizes

    def fit(self, X: Floats, y: Ints, classes: int, start: int, seed: int) -> Any:
        """The score of the epoch that began at `start` rows, from its pilot."""
        if not len(y):
            return UntunedRidge(START)
        rng, coordinates = np.random.default_rng(seed), Coordinates.of(X[:_SCALED_ROWS])
        placed = coordinates(X)
        with serial_blas():
            kernel, weights = kernel_at(_tuned_logs(placed, y, rng))
            coordinates = replace(coordinates, weights=coordinates.weights * weights)
            if start < _MANY_ROWS:
                return TunedRidge(coordinates, kernel.shape, kernel.penalty)
            placed *= weights
            return _fit_model(coordinates, kernel, X, placed, y, rng)


@saved("auto_untuned")
@dataclass(frozen=True)
class UntunedRidge:
    """With no pilot, the columns' units come from each augmented sample."""

    constants: tuple[float, ...]

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> RidgeLearner:
        return RidgeLearner(self._kernel, lambda bag, new: np.ones(len(new), bool), X, y, classes)

    def _kernel(self, bag: Floats) -> Kernel:
        coordinates = Coordinates.of(bag)
        return starting_kernel(len(coordinates.columns), self.constants)._replace(place=coordinates)


@saved("auto_tuned")
@dataclass(frozen=True, eq=False)
class TunedRidge:
    """Leave-one-out ridge regression on all the rows, under the pilot's kernel."""

    coordinates: Coordinates
    shape: Floats
    penalty: float

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = None

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> RidgeLearner:
        kernel = Kernel(self.shape, self.penalty, self.coordinates)
        return RidgeLearner(lambda bag: kernel, lambda bag, new: np.zeros(len(new), bool), X, y, classes)


@saved("auto_model")
@dataclass(frozen=True, eq=False)
class PilotModel:
    """The mean fit in several partitions' cells, plus a multiple of boosted trees' log probabilities."""

    coordinates: Coordinates
    shape: Floats
    partitions: tuple[Cells, ...]
    trees: Boosted | None
    tree_weight: float

    def table(self, X: Floats, classes: int) -> Floats:
        placed = self.coordinates(X)
        fits = reduce(np.add, (cells.fits(self.shape, placed, classes) for cells in self.partitions))
        fits /= len(self.partitions)
        if self.trees is not None:
            fits += self.tree_weight * self.trees.log_chances(X, classes)
        return scores_of(fits)


def _tuned_logs(placed: Floats, y: Ints, rng: np.random.Generator) -> Floats:
    """Tuned on cells, which are as dense as the pilot and so show its finest detail.

    Which rows are near depends on the weights, so a large pilot is cut twice: roughly, and then again.
    """
    logs = np.zeros(5 + placed.shape[1])
    if not placed.shape[1]:
        return logs
    for most, evaluations in [(2, 5), (_TUNED_CELLS, 6)] if len(y) > 3 * _TUNED_CELL else [(3, 6)]:
        cells = partition(placed * kernel_at(logs)[1], _TUNED_CELL, rng)[1]
        mixed = [cells[at] for at in rng.permutation(len(cells)) if np.ptp(y[cells[at]])][:most]
        logs = tuned([(placed[cell], y[cell]) for cell in mixed], logs, evaluations)
    return logs


def _fit_model(
    coordinates: Coordinates, kernel: Kernel, X: Floats, placed: Floats, y: Ints, rng: np.random.Generator
) -> PilotModel:
    """The pilot's last rows show what weight the trees deserve."""
    n, classes = len(y), len(np.unique(y))
    size = max(_SMALLEST_CELL, int((_CELL_STEPS / n) ** 0.5), min(_ROWS_A_CLASS * classes, _LARGEST_CELL))
    held, count = min(n // 8, 2000), np.clip(classes // _CLASSES_A_PARTITION, *_PARTITIONS) if n > size else 1
    fitted = [Cells.of(kernel, placed, y, size, held, rng) for _ in range(count)]
    model = PilotModel(coordinates, kernel.shape, tuple(cells for cells, _ in fitted), None, 0.0)
    if (trees := Boosted.of(X, y, held)) is None:
        return model
    fits = np.mean([fits for _, fits in fitted], axis=0)
    ridge_slope, tree_slope = _slopes(
        np.array([fits, trees.log_chances(X[-held:], fits.shape[1])]), y[-held:]
    )
    weight = float(tree_slope / ridge_slope)
    return replace(model, trees=trees, tree_weight=weight) if weight > _LEAST_WEIGHT else model


def _slopes(tables: Floats, y: Ints) -> Floats:
    """Multinomial logistic regression of y on (2, rows, classes) tables, with a unit normal prior."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    indicators = y[:, None] == np.arange(tables.shape[2])

    def loss(slopes: Floats) -> tuple[float, Floats]:
        logs, gap = log_softmax(np.tensordot(slopes, tables, 1), axis=1), slopes - _USUAL_SLOPES
        return gap @ gap / 2 - logs[indicators].sum(), gap + np.tensordot(tables, np.exp(logs) - indicators)

    return minimize(loss, _USUAL_SLOPES, jac=True, bounds=[(0.01, None), (0, None)]).x
