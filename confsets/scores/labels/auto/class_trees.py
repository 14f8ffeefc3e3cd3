"""Boosted trees for each class against the rest. They find the sharp, shared effects that cells miss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.trees import Bins, Boosting, Fold, Loss, Trees, boost

# Trees cost more than ridge for each class and row. With many of either, they added little to it on real
# tables, so they take at most this many classes, and this many cells of X unless those are under 5,000 rows.
_MOST_CLASSES = 32
_MOST_CELLS = 250_000
_ENOUGH_ROWS = 5000
# Each split tries at most this many columns, so that a class takes a few seconds and Ctrl-C is heard.
_MOST_COLUMNS = 250
# Fewer held-out rows than this cannot judge them.
_FEWEST_HELD_OUT = 64
# With the learning rate below, boosting has nearly always stopped by then.
_MOST_TREES = 150
# Trees box in each row of a rare class, and so raise its odds at random. With this many rows in the class,
# they are shrunk half way to its share. Tuned on 20 rows among 1,600 to 10,000, and on real tables.
_HALF_TRUSTED = 60


def _log_loss(is_member: Floats, log_odds: Floats) -> Floats:
    return np.logaddexp(0, log_odds) - is_member * log_odds


def _log_loss_derivatives(is_member: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
    chances = expit(log_odds)
    return chances - is_member, chances * (1 - chances)


@saved("label_trees")
@dataclass(frozen=True, eq=False)
class ClassTrees:
    bins: Bins
    log_odds: tuple[Trees, ...]  # for each class; of two classes, for the second alone

    @classmethod
    def of(cls, X: Floats, y: Ints, n_held_out: int) -> "ClassTrees | None":
        """The last `n_held_out` rows only say when to stop."""
        classes = int(y.max()) + 1
        if not 2 <= classes <= _MOST_CLASSES or n_held_out < _FEWEST_HELD_OUT:
            return None
        seen = min(len(y) - n_held_out, max(_MOST_CELLS // X.shape[1], _ENOUGH_ROWS))
        bins = Bins.of(X[:seen])
        codes = np.vstack([bins.codes(X[:seen]), bins.codes(X[-n_held_out:])])
        labels = np.append(y[:seen], y[-n_held_out:])
        fold = Fold(training=np.arange(seen), held_out=seen + np.arange(n_held_out))
        options = Boosting(
            loss=Loss(value=_log_loss, derivatives=_log_loss_derivatives),
            # Twice the usual rate, for half the trees, with leaves that shrink to make up for it.
            learning_rate=0.2,
            penalty=1,
            most_leaves=31,
            fewest_in_leaf=10,
            most_trees=_MOST_TREES,
            least_gain=0.01,
            column_share=min(_MOST_COLUMNS / X.shape[1], 1),
        )

        def grow(label: int) -> Trees:
            is_member = (labels == label).astype(float)
            members = is_member[:seen].sum()
            start = logit((members + 0.5) / (seen + 1))
            with showing(False):
                (trees,) = boost(codes, is_member, [fold], options, seed=0, start=start)
            scarce = min(members, seen - members)
            trust = scarce / (scarce + _HALF_TRUSTED)
            constant = Trees.single([(0, 0, 0, 0)], [(1 - trust) * start])
            return Trees.joined([trees.times(trust), constant])

        modelled = [1] if classes == 2 else range(classes)
        return cls(bins=bins, log_odds=tuple(map_each(grow, modelled, 400.0 * codes.size)))

    def log_chances(self, X: Floats, classes: int) -> Floats:
        """(rows, classes). A class that the trees never met is as unlikely as a row's least likely."""
        codes = self.bins.codes(X)
        log_odds = np.column_stack([trees.sums(codes) for trees in self.log_odds])
        if len(self.log_odds) == 1:
            log_odds = np.hstack([-log_odds, log_odds])
        logs = -np.logaddexp(0, -log_odds)
        unmet = logs.min(axis=1, keepdims=True).repeat(classes - logs.shape[1], axis=1)
        return np.hstack([logs, unmet])
