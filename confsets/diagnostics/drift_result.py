"""The result of a drift check, and the state from which it continues."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.core.wording import percent
from confsets.stream.state import StreamState


@saved("drift_state")
@dataclass(frozen=True, eq=False, repr=False)
class DriftState:
    """The rows a drift check has seen, and its martingale. Pass it as `state=`."""

    rows: StreamState
    options: dict[str, Any]
    log_capital: Floats
    alarm_at: int | None

    def __repr__(self) -> str:
        return f"<drift state: {self.rows.n:,} rows>"


@saved("drift_result")
@dataclass(frozen=True, eq=False, repr=False)
class DriftResult:
    """The evidence of drift after each row of one call.

    Attributes
    ----------
    steps : DataFrame
        A row for each row: `t` (its place in the stream, from 1), `p_value`, `martingale`, `alarm` (true
        from the first time the martingale reaches 1 / alpha) and `tau`.
    alarm_at : int or None
        The `t` of that first time, in this call or an earlier one.
    state : DriftState
        Pass it as `state=` to continue.
    """

    state: DriftState
    index: pd.Index
    p: Floats
    martingale: Floats
    tau: Floats

    @property
    def alarm_at(self) -> int | None:
        return self.state.alarm_at

    @property
    def steps(self) -> pd.DataFrame:
        t = np.arange(self.state.rows.n - len(self.p), self.state.rows.n) + 1
        alarm = t >= (self.alarm_at or np.inf)
        columns = {"t": t, "p_value": self.p, "martingale": self.martingale, "alarm": alarm, "tau": self.tau}
        return pd.DataFrame(columns, index=self.index.copy())

    def plot(self, ax: Any = None) -> Any:
        """Draw the martingale against its alarm level, and return the axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        """
        from confsets.plots.drift import plot_martingale

        return plot_martingale(self.steps, float(self.state.options["alpha"]), self.alarm_at, ax)

    def __repr__(self) -> str:
        alpha: Fraction = self.state.options["alpha"]
        verdict = "no alarm" if self.alarm_at is None else f"ALARM at t = {self.alarm_at:,}"
        now = f"The martingale is {self.martingale[-1]:.3g}. " if len(self.p) else ""
        return (
            f"Drift check after {self.state.rows.n:,} rows: {verdict}\n{now}The alarm level is "
            f"{float(1 / alpha):g}, which at most {percent(alpha)} of streams without drift ever reach."
        )
