"""From a table and a score to a ranking, under each method: first the pilot is chosen, and then fitted."""

from typing import Any

from confsets.conformal.calibrate import Ranking, calibrate
from confsets.conformal.design import Design, Subjects
from confsets.conformal.split import half_pilot, split_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.scores.points.kde import level_set, level_set_pilot
from confsets.scores.points.periodic import Periodic

METHODS = ("full", "split", "outer", "inner", "plugin")
# The methods that threshold the density of all the rows.
LEVEL_SETS = ("outer", "inner", "plugin")


def pilot_for(
    data: Table, score: Any, method: str, needed: int, seed: int, design: Design | None = None
) -> Ints:
    """The positions of the rows to learn from. If at all possible, `needed` rows are left to rank.

    Under "full" the score says how many it wants. None means full conformal prediction, with no split.
    """
    n, d = data.values.shape
    design = design or Design(n)
    spare = max(n - needed, 0)
    if design.subjects:
        size = half_pilot(design.n_units, design.n_units - design.subjects.needed(needed))
    elif method in LEVEL_SETS:
        size = level_set_pilot(score, method, n, spare)
    elif method == "split":
        size = half_pilot(n, spare)
    else:
        size = score.pilot_size(n, d, spare)
    return split_rows(design, with_angles_unwrapped(data.values, score), size, seed).pilot


def rank_rows(
    data: Table,
    score: Any,
    method: str,
    pilot: Ints,
    seed: int,
    subjects: Subjects | None = None,
    bounds: Floats | None = None,
) -> Ranking:
    """The score fitted to the rows at the positions `pilot`, ready to rank a candidate among the others."""
    if method in LEVEL_SETS:
        return level_set(data, score, method, pilot, seed)
    return calibrate(data, score, method, pilot, seed, subjects, bounds)


def with_angles_unwrapped(values: Floats, score: Any) -> Floats:
    """The rows with any angles measured from their widest gap, so that it does not matter where zero is."""
    return score.opening_of(values).opened(values) if isinstance(score, Periodic) else values
