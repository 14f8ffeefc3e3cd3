"""Tuning by the smallest set: the one routine behind bandwidths, cluster counts and penalties."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.geometry.field import Field
from confsets.geometry.sampling import estimate, fit_proposal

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


class Gauge:
    """Quick volumes of rival sets on the same draws, so that most of the noise drops out of a comparison."""

    def __init__(self, seed: int, draws: int = 2000) -> None:
        self._rng, self._size = np.random.default_rng(seed), draws
        self._points: Floats | None = None
        self._log_weights = np.empty(0)

    def log_volume(self, field: Field, share: Callable[[Floats], Floats] | None = None) -> float:
        """The log volume of a bounded field with no scale of 0.

        `share` gives the part of a family of similar sets that holds each point, for their mean volume.
        """
        if field.everything:
            return math.inf
        for fresh in (self._points is None, True):
            if fresh:
                self._draw(field)
            assert self._points is not None
            held = (share or field.contains)(self._points).astype(float)
            log_volume, error = estimate(self._log_weights[held > 0] + np.log(held[held > 0]), self._size)
            if fresh or (log_volume > -math.inf and error < 0.06):
                break
        return log_volume if log_volume > -math.inf else math.inf  # a set that no draw hits is unmeasured

    def _draw(self, field: Field) -> None:
        seeds = field.to_standard(field.some_seeds(1000))
        batch = 300 if seeds.shape[1] > 3 else 0
        proposal = fit_proposal(
            lambda points: field.contains(field.from_standard(points)), seeds, batch, self._rng
        )
        points, log_weights = proposal.sample(
            lambda points: np.ones(len(points), bool), self._size, self._rng
        )
        self._points, self._log_weights = field.from_standard(points), log_weights + field.log_unit_volume
