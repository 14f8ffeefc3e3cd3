"""What a result tells `coverage_check`: which new rows it missed, and how often a valid result would.

A result takes part by having the one method of `Checkable`.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from confsets.conformal.groups import Groups
from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame
from confsets.core.warnings import warn
from confsets.core.wording import some_names

# A score that each candidate changes has no Beta law of coverage. Its coverage is allowed this many times the
# standard deviation of that law, which `python -m validation.coverage_check` shows to be enough.
WIDENING = 1.5


@dataclass(frozen=True, eq=False)
class Outcome:
    """What happened at one level."""

    level: Fraction
    # For each judged row.
    missed: Bools
    # For each stratum: the chance that a valid result misses a row.
    miss_rates: Any
    # For each stratum: one more than its ranked rows; infinite if the misses are binomial.
    totals: Any
    widening: float = 1
    # For intervals, the judged rows that fell under the lower end, and those over the upper one.
    below: Bools | None = None
    above: Bools | None = None


@dataclass(frozen=True, eq=False)
class Outcomes:
    by_level: list[Outcome]
    # For each row asked about, whether it was complete, and so could be judged.
    judged: Bools
    # For each judged row. Those of one stratum, such as a group or a class, met the same ranked rows.
    strata: Ints
    # For each row asked about, its group among the result's own, if the report is to be by those.
    own_groups: pd.Series | None = None


@runtime_checkable
class Checkable(Protocol):
    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        """The arguments are the user's, unchecked. Raise a ValueError for one that is lacking or unwanted."""


def miss_rates(level: Fraction, n_ranked: Any) -> Floats:
    """The chance of a miss, without ties, against each of these numbers of ranked rows."""
    return np.array([cutoff_rank(level, int(count)) / (count + 1) for count in n_ranked])


def refuse_responses(y_new: Any) -> None:
    if y_new is not None:
        raise ValueError("y_new is for regression sets, bands and intervals")


def warn_of_own_rows() -> None:
    warn("new is the data that built the set, so its coverage is overstated; check on other points")


def groups_given_by(groups: Groups | None, new: Any, by: Any) -> Any:
    """`by`, if it must also say which of a result's own groups each row is in, since no column does."""
    if by is None or groups is None or new is None or groups.are_named_in(as_frame(new, "new")):
        return None
    keys = groups.keys_of(new, by).dropna()
    if len(keys) and (codes_of(keys.array, groups.labels) < 0).all():
        remedy = "pass those" if groups.column is None else f"give it the column {groups.column!r}"
        raise ValueError(
            f"new does not say which of the result's groups each row is in, and by holds none of them "
            f"({some_names(groups.labels.tolist())}); {remedy}"
        )
    return by
