"""Boosted trees for each class against the rest. They find the sharp, shared effects that cells miss."""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.trees import OPTIONS, Bins, Trees, dataset

# Trees cost more than ridge for each class and row. With many of either, they added little to it on real
# tables, so they take at most this many classes, and this many cells of X unless those are under 5,000 rows.
_MOST_CLASSES, _MOST_CELLS, _ENOUGH_ROWS = 32, 250_000, 5000
# Each tree draws at most this many columns, so that a class takes a second or two and Ctrl-C is heard.
_COLUMNS = 250
# Fewer held-out rows than this cannot judge them.
_FEWEST_HELD = 64
# Twice LightGBM's usual rate, for half the trees, with leaves that shrink to make up for it.
_OPTIONS = OPTIONS | {"objective": "binary", "learning_rate": 0.2, "lambda_l2": 1, "min_data_in_leaf": 10}
# Growth stops once ten more trees lower the held-out log loss by under 1%.
_ROUND, _MOST_ROUNDS, _LEAST_GAIN = 10, 15, 0.01


@saved("label_trees")
@dataclass(frozen=True, eq=False)
class Boosted:
    bins: Bins
    log_odds: tuple[Trees, ...]  # for each class; of two classes, for the second alone

    @classmethod
    def of(cls, X: Floats, y: Ints, held: int) -> "Boosted | None":
        """The last `held` rows only say when to stop."""
        classes = int(y.max()) + 1
        if not 2 <= classes <= _MOST_CLASSES or held < _FEWEST_HELD:
            return None
        import lightgbm

        seen = slice(min(len(y) - held, max(_MOST_CELLS // X.shape[1], _ENOUGH_ROWS)))
        bins = Bins.of(X[seen])
        codes, held_codes = bins.codes(X[seen]), bins.codes(X[-held:])
        if not codes.any():  # LightGBM needs a column that varies
            return None

        def grow(label: int) -> Trees:
            rows, last = dataset(codes, y[seen] == label), np.inf
            booster = lightgbm.Booster(_OPTIONS | {"feature_fraction": min(_COLUMNS / X.shape[1], 1)}, rows)
            booster.reset_parameter({"verbosity": -1})  # each thread has its own
            booster.add_valid(dataset(held_codes, y[-held:] == label, reference=rows), "held")
            for _ in range(_MOST_ROUNDS):
                for _ in range(_ROUND):
                    booster.update()
                if (loss := booster.eval_valid()[0][2]) > (1 - _LEAST_GAIN) * last:
                    break
                last = loss
            return Trees.of_boosters([booster])

        return cls(bins, tuple(map_each(grow, range(classes == 2, classes), 400.0 * codes.size)))

    def log_chances(self, X: Floats, classes: int) -> Floats:
        """(rows, classes). A class that the trees never met is as unlikely as a row's least likely."""
        codes = self.bins.codes(X)
        odds = np.hstack([trees.sums(codes) for trees in self.log_odds])
        logs = -np.logaddexp(0, np.hstack([odds, -odds]) if len(self.log_odds) == 1 else -odds)
        return np.hstack([logs, logs.min(axis=1, keepdims=True).repeat(classes - logs.shape[1], axis=1)])
