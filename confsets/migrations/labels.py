"""Stored classifiers and streams."""

from typing import Any

import numpy as np

from confsets.core.gaps import Gaps
from confsets.core.record import Stored, migrates, renames
from confsets.labels.novel_steps import far_steps
from confsets.labels.state import StreamState
from confsets.scores import knn


@migrates("encoding", version=1)
def _mark_categories_unordered(categories: tuple[Any, ...], **fields: Any) -> Stored:
    """Ordered categories had a column each, like any others."""
    return Stored("encoding", categories=categories, ordered=(False,) * len(categories), **fields)


@migrates("stream_state", version=1)
def _name_the_default_score(options: dict[str, Any], **fields: Any) -> Stored:
    added = {"table_rows": 0, "epochs": (), "adaptation": None, "weighting": None}
    added |= {"nan_policy": "raise", "omitted": 0, "tau": None}
    return Stored("stream_state", options={"score": (knn(),)} | options, **(added | fields))


@migrates("stream_state", version=2)
def _tell_novel_rows_by_pooled_distance(**fields: Any) -> Stored:
    return Stored("stream_state", extent=None, novelty="pooled", **fields)


@migrates("stream_result", version=1)
def _mark_novel_rows(state: StreamState, **fields: Any) -> Stored:
    state = state.changed(options=state.options | {"adapt": False})
    rows = len(fields["index"])
    if fields["unlearnt"] is None:
        novel = far_steps(state, state.X[state.n - rows :], np.arange(state.n - rows, state.n))
    else:
        novel = far_steps(state, fields["unlearnt"], np.full(rows, state.n))
    return Stored("stream_result", state=state, gaps=Gaps(), novel=novel, adapted=None, **fields)


renames("stream_result", version=2, own="label_scores")


@migrates("label_coordinates", version=2)
def _add_no_differences(**fields: Any) -> Stored:
    return Stored("label_coordinates", differences=None, **fields)


@migrates("auto_untuned", version=2)
def _look_for_no_differences(**fields: Any) -> Stored:
    return Stored("auto_untuned", least_correlation=None, **fields)


@migrates("auto_tuned", version=2)
def _add_no_discriminant_to_ridge(**fields: Any) -> Stored:
    return Stored("auto_tuned", discriminant=None, **fields)


@migrates("auto_model", version=2)
def _add_no_discriminant_to_model(**fields: Any) -> Stored:
    return Stored("auto_model", discriminant=None, **fields)
