"""The protocol of a score for labelled rows. The stream engine owns ranks, pilots, scales and tau."""

from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from confsets.core.arrays import Floats, Ints

# What a kernel is given for rows that are tried but not learnt.
NO_LABELS = np.empty(0, dtype=np.int64)


class Change(NamedTuple):
    """What adding one row under one label does to the table of scores."""

    rows: Ints  # the earlier rows whose scores change, each at most once
    scores: Floats  # (len(rows), classes): those rows' new scores
    own: Floats  # (classes,): the new row's scores


class Proposal(Protocol):
    """A row not yet added. A learner's own proposal also carries whatever `add` can reuse."""

    @property
    def changes(self) -> list[Change]:
        """One for each label."""


class Learner(Protocol):
    """Scores of a growing bag: a function of the bag alone, never of the order of its rows."""

    @property
    def scores(self) -> Floats:
        """(t, classes): entry (i, c) is how strange row i is under label c, given the other rows."""

    def propose(self, x: Floats) -> Proposal:
        """Try `x` under every label, leaving the bag as it is."""

    def add(self, proposal: Proposal, label: int) -> None:
        """Add the row last proposed."""

    def copy(self) -> "Learner":
        """A learner that shares nothing that either will change."""


@runtime_checkable
class LabelScore(Protocol):
    """A frozen dataclass of options. One whose fit depends on the seed also sets `is_random`."""

    # False for a score that takes raw features because it ignores their units, and so needs no pilot.
    # Otherwise it gets standard units, without the columns that those make 0 in every row.
    needs_scaling: ClassVar[bool]

    @property
    def row_limit(self) -> int | None:
        """The most rows it can hold, if it has a limit; the engine refuses more at once."""

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> Learner:
        """A learner holding these rows, of which there may be none; labels are 0 .. classes - 1."""
