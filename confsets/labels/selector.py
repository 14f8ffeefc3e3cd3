"""A prediction for each row, and a p-value against its being wrong (Jin and Candes, 2023)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from confsets.conformal.rank import Calibration, rows_needed
from confsets.conformal.split import pilot_size, shuffle
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.labels.call import Call
from confsets.labels.novelty import Extent, SeenCategories
from confsets.labels.probabilities import ProbabilityColumns, measurements, probabilities
from confsets.labels.state import StreamState
from confsets.labels.table import cells_of_table
from confsets.scores.labels.auto.epochs import PilotModel, fit_pilot_model

# The share of a table that trains the model. On nine real tables, 0.7 to 0.8 selected the most rows.
_PILOT_SHARE = 0.75
# Fewer rows cannot show two classes' spreads, so the pilot takes these even if too few are then ranked.
_FEWEST_IN_PILOT = 4
# Rows that are scored between two chances to hear Ctrl-C.
_BLOCK = 2**16


class PointPredictions(NamedTuple):
    """Each row's predicted label, the confidence in it, and whether the row is unlike the data."""

    predictions: Ints
    confidences: Floats
    novel: Bools


@saved("selection_model")
@dataclass(frozen=True, eq=False)
class PointClassifier:
    """Predictions and confidences that depend on the row and on the pilot alone."""

    # It holds no rows, and serves to read new ones as the first were read.
    reader: StreamState
    # None if the rows hold a trained model's probabilities.
    model: PilotModel | None
    # The one class to predict, or None for each row's likeliest.
    label: int | None
    extent: Extent
    categories: SeenCategories | None

    def predict(self, X: Floats) -> PointPredictions:
        """A confidence is minus the predicted label's score: its lead, or its log probability."""
        predictions = np.empty(len(X), np.int64)
        confidences = np.empty(len(X))
        with progress_bar(len(X)) as advance:
            for start in range(0, len(X), _BLOCK):
                block = slice(start, start + _BLOCK)
                scores = self._scores(X[block])
                predictions[block] = scores.argmin(axis=1) if self.label is None else self.label
                confidences[block] = -scores[np.arange(len(scores)), predictions[block]]
                advance(len(scores))
        novel = self.extent.is_far(measurements(self.reader.encoding, X))
        if self.categories is not None:
            novel |= self.categories.has_unseen(X)
        return PointPredictions(predictions=predictions, confidences=confidences, novel=novel)

    def is_barred(self, predicted: PointPredictions) -> Bools:
        """The rows that can never be selected.

        Around a trained model there is no pilot, and novelty is judged by the ranked rows themselves. To bar
        rows by it would treat new rows and ranked ones differently, so there it is only reported.
        """
        return predicted.novel & (self.model is not None)

    def _scores(self, X: Floats) -> Floats:
        classes = len(self.reader.classes)
        if self.model is None:
            return probabilities().table(X[:, : self.reader.encoding.classes], classes)
        return self.model.table(X, classes)


@saved("selector")
@dataclass(frozen=True, eq=False)
class Selector:
    guesser: PointClassifier
    # The confidences of the ranked rows whose predictions are wrong.
    wrong: Calibration
    n_ranked: int
    n_pilot: int

    @classmethod
    def of(cls, table: Call, label: int | None, fdr: Fraction) -> "Selector":
        """The split takes no notice of labels: the ranked rows must be like the new ones in those too."""
        assert table.y is not None
        state = table.state
        order = shuffle(cells_of_table(table), state.seed)
        if isinstance(state.encoding, ProbabilityColumns):
            pilot = order[:0]
            extent = Extent.of(measurements(state.encoding, table.X)[order], table.y[order])
            classifier = PointClassifier(
                reader=state, model=None, label=label, extent=extent, categories=None
            )
        else:
            pilot = order[: _pilot_size(len(order), fdr)]
            rows = table.X[pilot]
            classifier = PointClassifier(
                reader=state,
                model=fit_pilot_model(rows, table.y[pilot], state.seed),
                label=label,
                extent=Extent.of(rows, table.y[pilot]),
                categories=SeenCategories.of(state.encoding, rows),
            )
        ranked = order[len(pilot) :]
        predicted = classifier.predict(table.X[ranked])
        is_wrong = (predicted.predictions != table.y[ranked]) & ~classifier.is_barred(predicted)
        wrong = Calibration.of(predicted.confidences[is_wrong])
        return cls(guesser=classifier, wrong=wrong, n_ranked=len(ranked), n_pilot=len(pilot))

    def ranks(self, predicted: PointPredictions) -> Ints:
        """1 + the ranked rows that are wrong and at least as confident: the p-value times n_ranked + 1."""
        more_confident, tied = self.wrong.counts(predicted.confidences)
        return np.where(self.guesser.is_barred(predicted), self.n_ranked + 1, more_confident + tied)


def _pilot_size(n: int, fdr: Fraction) -> int:
    """Down to half of the table, it leaves twice the rows without which nothing could be selected."""
    needed = rows_needed(fdr)
    wanted = max(min(int(_PILOT_SHARE * n), n - 2 * needed), n // 2)
    # If no split could select anything, the model may as well be a good one.
    spare = n - needed if n > needed else n
    return pilot_size(wanted, spare, fewest=min(_FEWEST_IN_PILOT, n), essential=True)


def q_values(ranks: Ints, n_ranked: int) -> Floats:
    """For each row, the least rate at which Benjamini and Hochberg's (1995) procedure selects it.

    With the m p-values sorted, that is the least m p(j) / j over j from its place on. Each is one division
    of whole numbers, so one that equals the rate as a fraction equals it as a float too.
    """
    order = ranks.argsort()
    places = np.arange(1, len(ranks) + 1)
    ratios = (ranks[order] * len(ranks)) / (places * (n_ranked + 1))
    found = np.empty(len(ranks))
    found[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return found
