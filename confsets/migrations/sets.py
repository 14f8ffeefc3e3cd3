"""Stored sets and their scores."""

from typing import Any

from confsets.conformal.calibrate import Ranking
from confsets.core.record import Stored, kind_of_class, migrates, stored
from confsets.sets.arguments import rank_rows
from confsets.sets.curves import set_class


@migrates("ranking", version=1)
def _fit_ranking(**fields: Any) -> Stored:
    return stored(rank_rows(**fields))


@migrates("prediction_set", version=1)
def _part_curves_from_points(_ranking: Ranking, **fields: Any) -> Stored:
    return Stored(kind_of_class(set_class(_ranking)), _ranking=_ranking, _omitted=None, **fields)


@migrates("kde", version=1)
def _name_the_default_rule(bandwidth: Any, kernel: str) -> Stored:
    is_default = isinstance(bandwidth, str) and bandwidth == "auto"
    return Stored("kde", bandwidth="diagonal" if is_default else bandwidth, kernel=kernel)
