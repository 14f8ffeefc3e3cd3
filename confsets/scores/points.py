"""The protocol of a score for unlabelled points. The set engine owns ranks, pilots and tau."""

from typing import Protocol, runtime_checkable

import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.geometry.field import Field


class FittedScore(Protocol):
    """A score with its rows, ready to rank candidates."""

    @property
    def tuning(self) -> pd.DataFrame | None:
        """What was tried, if anything was."""

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        """(greater, equal) over the ranked rows for each candidate, which is itself in `equal`."""

    def field(self, rank: int) -> Field:
        """The set of candidates with at least `rank` >= 1 ranked rows as strange, for geometry."""


@runtime_checkable
class PointScore(Protocol):
    """A frozen dataclass of options."""

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        """How many of n rows it learns from. More than `spare`, only if it cannot do with less."""

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> FittedScore:
        """The first `n_pilot` rows are the pilot, which is never ranked."""

    def train(self, rows: Floats, seed: int) -> "Trained":
        """The score as one fixed function, learnt from all of `rows`."""


class Trained(Protocol):
    """A fixed score: split sets train it on the pilot, and anomaly detection on all rows together."""

    @property
    def tuning(self) -> pd.DataFrame | None:
        """What was tried, if anything was."""

    def scores(self, points: Floats) -> Floats:
        """How strange each point is."""

    def own_scores(self) -> Floats:
        """How strange each training row is among the others."""

    def field(self, threshold: float) -> Field:
        """The set of points whose score is at most `threshold`, for geometry."""
