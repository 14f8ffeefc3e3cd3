"""Tuning by the smallest set: the one routine behind bandwidths, cluster counts and penalties."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pandas as pd

Candidate = TypeVar("Candidate", int, float)


def smallest(
    name: str,
    candidates: Iterable[Candidate],
    log_volume: Callable[[Candidate], float],
    *,
    tolerance: float = 0.0,
    patience: int | None = None,
    handicap: Callable[[Candidate], float] = lambda candidate: 0.0,
) -> tuple[Candidate, pd.DataFrame]:
    """The first candidate whose log volume plus `handicap` is within `tolerance` of the least, and a frame.

    List the simplest or smoothest first. The search stops after `patience` candidates in a row fail to
    improve on a finite volume by that much. Only unranked rows may go into `log_volume`, or the
    guarantee is lost.
    """
    tried: list[Candidate] = []
    logs: list[float] = []
    for candidate in candidates:
        tried.append(candidate)
        logs.append(log_volume(candidate))
        leader = np.argmax(np.array(logs) <= min(logs) + tolerance)
        if patience and min(logs) < np.inf and len(logs) - 1 - leader >= patience:
            break
    charged = np.add(logs, [handicap(candidate) for candidate in tried])
    best = int(np.argmax(charged <= charged.min() + tolerance + 1e-9))
    with np.errstate(over="ignore"):
        volumes = np.exp(logs)
    return tried[best], pd.DataFrame(
        {name: tried, "volume": volumes, "chosen": np.arange(len(tried)) == best}
    )
