"""Stored encodings, and the built-in models of regression."""

from typing import Any

from confsets.core.record import Stored, migrates


@migrates("encoding", version=2)
def _give_each_category_a_column(**fields: Any) -> Stored:
    return Stored("encoding", most_indicators=None, **fields)


@migrates("regression_predictor", version=2)
def _add_no_stage(**fields: Any) -> Stored:
    return Stored("regression_predictor", effects=(), box=None, columns=None, **fields)
