"""A thousand groups beside a loop over their own calls, and the split of a million rows beside the rest.

Run with `python -m validation.bench_tables`.
"""

from typing import Any

import pandas as pd

import confsets as cs
from confsets.conformal.split import draw_pilot
from validation.claims import report
from validation.timing import SHAPES, sample, seconds, versus


def _groups(shape: str, groups: int) -> dict[str, Any]:
    frame = pd.DataFrame(sample(shape, 50 * groups, 2), columns=["x", "y"])
    frame["site"] = frame.index % groups
    data, new = frame[: 40 * groups], frame[40 * groups :]

    def loop() -> list[pd.Series]:
        pairs = zip(data.groupby("site"), new.groupby("site"), strict=True)
        return [cs.kde_prediction_set(own[["x", "y"]]).contains(asked) for (_, own), (_, asked) in pairs]

    ours = seconds(lambda: cs.kde_prediction_set(data, by="site").contains(new))
    return versus(f"{groups:,} groups of 40 rows", shape, "a loop over the groups", ours, seconds(loop), 0.5)


def _split(shape: str, d: int) -> dict[str, Any]:
    rows = sample(shape, 1_000_000, d)
    size = len(cs.prediction_set(rows).pilot)
    split = seconds(lambda: draw_pilot(rows, size, 0))
    rest = seconds(lambda: cs.prediction_set(rows).summary) - split
    return versus(
        f"the split of 1e6 rows, d = {d}",
        shape,
        "the rest of the default set",
        split,
        rest,
        2,
        0.9 if d == 1 else 1.7,
    )


def run() -> pd.DataFrame:
    return pd.DataFrame(
        [_groups(shape, 1000) for shape in SHAPES]
        + [_split(shape, d) for d in (1, 2, 10) for shape in SHAPES]
    )


if __name__ == "__main__":
    report(run())
