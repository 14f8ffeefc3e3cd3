"""The density f(x) P(c | x) of `categories.py` for a small table, fitted anew to each augmented sample.

The first factor is the unsplit density of the numeric columns. In the second every row has the votes of all
the others, and the rules of voting are averaged by their posterior probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from confsets.conformal.abilities import ScoresAugmented
from confsets.conformal.split import sorting_order
from confsets.core.arrays import Bools, Floats, Ints
from confsets.density.adaptive.scores import score_offset
from confsets.density.adaptive.unsplit.frozen import FURTHEST
from confsets.density.adaptive.unsplit.samples import Samples
from confsets.density.likelihood import scott
from confsets.geometry.field import Field
from confsets.geometry.opaque import Refitted

# Bandwidths in x, as multiples of Scott's rule, from one that ignores x.
MULTIPLES = (np.inf, 4.0, 2.0, 1.0, 0.5)
# The shares of a vote that are handed to a column's overall frequencies.
SHARES = (1.0, 0.3, 0.03, 1e-3)
# No row's vote falls below this share of the nearest one's, so P(c | x) is never 0.
FAINTEST = 1e-6


@dataclass(frozen=True, eq=False)
class CategoriesRanker:
    rows: Floats
    is_code: Bools
    numeric: ScoresAugmented | None  # of the columns that are not codes, if there are any

    def augmented_scores(self, new: Floats) -> Floats:
        """A row for each candidate: the data's scores in its augmented sample, and then its own."""
        table = np.empty((len(new), len(self.rows) + 1))
        for at, candidate in enumerate(new):
            sample = np.vstack([self.rows, candidate])
            order = sorting_order(sample)
            table[at, order] = _surprises(sample[order][:, ~self.is_code], sample[order][:, self.is_code])
        if self.numeric is None:
            return table + score_offset(0)
        return table + self.numeric.augmented_scores(new[:, ~self.is_code])

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return Refitted(self.augmented_scores, self.rows).counts(new)

    def field(self, rank: int) -> Field:
        return Refitted(self.augmented_scores, self.rows).field(rank)


def _surprises(x: Floats, codes: Floats) -> Floats:
    """Each row's -log P(c | x), from the other rows."""
    n = len(codes)
    shares = np.array(SHARES)[:, None, None]
    votes = np.ones((len(SHARES), n, n))
    for column in codes.T:
        agree = column[:, None] == column
        # Among the other rows, with half a row added as under Jeffreys' prior.
        frequencies = (agree.sum(axis=1, keepdims=True) - 0.5) / n
        votes *= (1 - shares) * agree + shares * frequencies
    probabilities = np.einsum("bij,sij->bsi", _nearness(x), votes).reshape(-1, n)
    logs = np.log(probabilities + 1e-300)
    # A row has no say in the weights of the rules by which it is judged.
    evidence = logs.sum(axis=1, keepdims=True) - logs
    return logsumexp(evidence, axis=0) - logsumexp(evidence + logs, axis=0)


def _nearness(x: Floats) -> Floats:
    """(bandwidth, row, voter) weights that sum to 1 over the voters, of whom the row itself is not one."""
    n, d = x.shape
    squares = np.zeros((n, n))
    for column in Samples.of(x[:, :, None]).values[:, :, 0].T if d else ():
        squares += np.square(column[:, None] - column)
    np.fill_diagonal(squares, FURTHEST**3)
    beyond_nearest = squares - squares.min(axis=1, keepdims=True)
    rates = 0.5 / np.square(scott(n, d) * np.array(MULTIPLES))
    weights = np.exp(np.maximum(-rates[:, None, None] * beyond_nearest, np.log(FAINTEST))) * (1 - np.eye(n))
    return weights / weights.sum(axis=2, keepdims=True)
