"""Stored prediction bands."""

from typing import Any

from confsets.core.record import Stored, migrates, stored
from confsets.regression.band.band_fit import fit_band


@migrates("band_plan", version=1)
def _fit_band(**fields: Any) -> Stored:
    return stored(fit_band(**fields))


@migrates("prediction_band", version=1)
def _hold_the_fit(_plan: Any, **fields: Any) -> Stored:
    return Stored("prediction_band", _fit=_plan, **fields)
