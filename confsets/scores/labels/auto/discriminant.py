"""Fisher's linear discriminant, which orders the rows in which a class is all but absent.

Away from a rare class's few rows, ridge regression and trees give it about zero everywhere, and which row
gets least is noise. The discriminant keeps falling with the distance from the class.
"""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.scores.labels.auto.partition import weighted_sums
from confsets.scores.labels.frozen import LEAST_LOG_CHANCE

# Rows enough for the covariance within classes. The means of rare classes need every row.
_COVARIANCE_ROWS = 5000


@saved("label_discriminant")
@dataclass(frozen=True, eq=False)
class Discriminant:
    labels: Ints  # the classes that had rows
    coefficients: Floats  # (labels, columns)
    intercepts: Floats
    weight: float  # of its log probabilities
    lifts: Floats  # added to each label's weighted log probability

    @classmethod
    def of(cls, rows: Floats, y: Ints, weight: float = 1.0) -> "Discriminant | None":
        """None unless there are two classes and a column. With d columns and n rows, the covariance is
        raised by its mean variance times d / n, as if there were d more rows with no correlations."""
        from scipy.linalg import solve

        counts = np.bincount(y)
        labels = np.flatnonzero(counts)
        d = rows.shape[1]
        if len(labels) < 2 or d == 0:
            return None
        sums = np.column_stack([np.bincount(y, column) for column in rows.T])
        means = sums / np.maximum(counts, 1)[:, None]
        residuals = rows[:_COVARIANCE_ROWS] - means[y[:_COVARIANCE_ROWS]]
        n = len(residuals)
        # The variance between classes is included, so that it is positive even if each class is one point.
        penalty = d * (np.square(residuals).mean() + 0.01 * means[labels].var(axis=0).mean()) or 1.0
        means = means[labels]
        if d <= n:
            scatter = residuals.T @ residuals + penalty * np.eye(d)
            coefficients = n * solve(scatter, means.T, assume_a="pos").T
        else:  # the same, by Woodbury's identity
            gram = residuals @ residuals.T + penalty * np.eye(n)
            explained = solve(gram, residuals @ means.T, assume_a="pos").T @ residuals
            coefficients = n / penalty * (means - explained)
        intercepts = np.log(counts[labels]) - (coefficients * means).sum(axis=1) / 2
        return cls(
            labels=labels,
            coefficients=np.ascontiguousarray(coefficients),
            intercepts=intercepts,
            weight=weight,
            lifts=np.zeros(len(labels)),
        )

    def evidence(self, rows: Floats, classes: int) -> Floats:
        """(rows, classes): the weighted log probabilities. A class that had no rows gets a row's least."""
        log_odds = np.empty((len(rows), len(self.labels)))
        places = np.arange(len(self.labels))
        weighted_sums(
            np.ascontiguousarray(rows), self.coefficients.ravel(), places, np.arange(len(rows)), log_odds
        )
        log_odds += self.intercepts
        log_odds -= log_odds.max(axis=1, keepdims=True)
        log_chances = log_odds - np.log(np.exp(log_odds).sum(axis=1, keepdims=True))
        known = self.weight * np.maximum(log_chances, LEAST_LOG_CHANCE)
        evidence = known.min(axis=1, keepdims=True, initial=0).repeat(classes, axis=1)
        evidence[:, self.labels] = known + self.lifts
        return evidence
