"""Stored drift checks and forecasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import Stored, migrates
from confsets.series.evidence import Alarm, Evidence
from confsets.series.fixed_ranks import trained_fit


@migrates("drift_state", version=1)
def _restart_martingales(
    rows: Any, options: dict[str, Any], log_capital: Any, alarm_at: int | None
) -> Stored:
    """The new martingales start from the value that the old one had reached, which keeps the bound."""
    wealth = (1 + rows.n / 200) ** -0.5 + np.exp(log_capital.clip(max=500)).sum()
    alarm = Alarm(alarm_at - 1, None) if alarm_at else None
    return Stored(
        "drift_state",
        rows=rows,
        options=options | {"nan_policy": "raise"},
        evidence=replace(Evidence.start(rows, wealth), alarm=alarm),
        index=pd.RangeIndex(rows.n),
        omitted=np.empty(0, np.int64),
        fit=trained_fit(rows, options["score"]),
    )
