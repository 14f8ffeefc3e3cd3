"""What a control chart shows, whether matplotlib or R draws it."""

from dataclasses import dataclass

import pandas as pd

from confsets.core.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Chart:
    index: pd.Index
    pvalues: Floats
    flagged: Bools
    alpha: float

    @property
    def signal(self) -> Bools:
        return self.pvalues <= self.alpha

    @property
    def floor(self) -> float:
        """Where a p-value of 0 is drawn, since the axis is logarithmic."""
        return min(self.alpha, self.pvalues[self.pvalues > 0].min(initial=1)) / 2

    @property
    def axis_label(self) -> str:
        return "p-value" if self.pvalues.all() else "p-value (0 is drawn at the foot)"

    @property
    def title(self) -> str:
        n, signals = len(self.pvalues), self.signal.sum()
        return f"{signals:,} of {n:,} signal; in control, at most {self.alpha * n:,.6g} would on average"
