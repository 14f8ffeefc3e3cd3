"""Which new responses a regression missed, for `coverage_check`."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import NewRows
from confsets.conformal.outcomes import WIDENING, Outcome, Outcomes, groups_given_by, warn_of_own_rows
from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Bools, Floats, Ints
from confsets.regression.engine import Engine, checksum
from confsets.regression.limits import UnsplitLimits
from confsets.regression.model.user_models import frame_of
from confsets.regression.rankers import MeanSets, UnsplitSets
from confsets.regression.rows import Cases
from confsets.regression.summary import cross_ranks


def needs_rows_and_responses() -> ValueError:
    return ValueError(
        "a regression is checked on rows that it has not seen, and their responses: "
        "coverage_check(result, X_new, y_new)"
    )


def read_checked_rows(engine: Engine, new: Any, y_new: Any, by: Any) -> tuple[NewRows, Cases, Floats, Any]:
    """As `Engine.read_with_responses`; and each row's own group, if the report is to be by those."""
    if new is None or y_new is None:
        raise needs_rows_and_responses()
    groups = groups_given_by(engine.groups, frame_of(new, "new"), by)
    rows, cases, y = engine.read_with_responses(new, y_new, groups)
    if checksum(y) == engine.checksum:
        warn_of_own_rows()
    if engine.groups is None or rows.group_keys is None or by is not groups:
        return rows, cases, y, None
    return rows, cases, y, rows.group_keys.rename(engine.groups.name)


def keeps_every_row(engine: Engine) -> bool:
    """Whether the score is fitted anew with each candidate, from all the rows."""
    ranker = getattr(engine.ranker, "sets", engine.ranker)
    return isinstance(ranker, UnsplitLimits | UnsplitSets | MeanSets)


def outcomes_of(
    levels: Any,
    counts: pd.DataFrame,
    engine: Engine | None,
    *,
    judged: Bools,
    strata: Ints,
    own_groups: pd.Series | None,
    missed: Bools,
    below: Bools | None = None,
) -> Outcomes:
    """`missed` and `below` have a row for each level, and a column for each judged row.

    The stratum -1 is of groups that the data lacks, which are never missed.
    """
    is_weighted = "n_effective" in counts
    ranked = np.append(counts["n_effective" if is_weighted else "n_ranked"], 0)
    confidence = engine.confidence if engine else None
    is_refitted = engine is not None and (keeps_every_row(engine) or cross_ranks(engine) is not None)
    by_level = []
    for at, level in enumerate(levels):
        cutoffs = np.array([cutoff_rank(level, int(count), confidence) for count in ranked])
        outcome = Outcome(
            level=level,
            missed=missed[at],
            miss_rates=float(level) * (ranked > 0) if is_weighted else cutoffs / (ranked + 1),
            totals=ranked + 1,
            widening=WIDENING if is_weighted or is_refitted else 1,
            below=None if below is None else below[at],
            above=None if below is None else missed[at] & ~below[at],
        )
        by_level.append(outcome)
    return Outcomes(by_level=by_level, judged=judged, strata=strata % len(ranked), own_groups=own_groups)
