"""Gaussian kernel sums over any metric, in blocks so that memory is linear in the rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.threads import fill_by_chunk
from confsets.geometry.field import Field
from confsets.geometry.opaque import Opaque, Refitted
from confsets.scores.points.curves.metric import Metric

# The distances held at a time, few enough to stay in the cache.
_CELLS = 200_000


def log_kernel(distances: Floats, bandwidth: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.square(distances / bandwidth) / -2


def log_sums(logs: Floats) -> Floats:
    """Along the last axis, in logarithms, so that far curves do not all tie at 0."""
    top = logs.max(axis=-1, initial=-np.inf)
    shifted = logs - np.where(top > -np.inf, top, 0)[..., None]
    # The floor spares `exp` its slow path for underflow.
    np.maximum(shifted, -60, out=shifted)
    terms = np.exp(shifted, out=shifted)
    return top + np.log(terms.sum(axis=-1).clip(1))


def strangeness(levels: Floats, n: int) -> Floats:
    """At least 1 for log sums of up to n kernels, so that a relative tolerance can judge ties."""
    return 1 + np.log(n) - levels


class MetricDensity:
    """The pseudo-density of fixed, placed rows."""

    def __init__(self, rows: Floats, metric: Metric, bandwidth: float) -> None:
        self._rows = rows
        self._metric = metric
        self._bandwidth = bandwidth

    def _log_kernels(self, points: Floats, others: Floats) -> Floats:
        return log_kernel(self._metric.distances(points, others), self._bandwidth)

    def _by_block(self, block: Callable[[slice], Floats], *shape: int) -> Floats:
        # A user's function stays on the calling thread.
        cost = 0 if self._metric.is_users else 10 * len(self._rows) + self._rows.size
        return fill_by_chunk(np.empty(shape), block, max(1, _CELLS // len(self._rows)), cost)

    @cached_property
    def _leave_one_out(self) -> Floats:
        def block(part: slice) -> Floats:
            logs = self._log_kernels(self._rows[part], self._rows)
            np.fill_diagonal(logs[:, part], -np.inf)
            return log_sums(logs)

        return self._by_block(block, len(self._rows))

    def own_scores(self) -> Floats:
        return strangeness(self._leave_one_out, len(self._rows))

    def scores(self, points: Floats) -> Floats:
        levels = self._by_block(
            lambda part: log_sums(self._log_kernels(points[part], self._rows)), len(points)
        )
        return strangeness(levels, len(self._rows))

    def field(self, threshold: float) -> Field:
        return Opaque(self._rows, self.scores, self.own_scores).field(threshold)

    def full_ranks(self, n_pilot: int) -> Refitted:
        """Each candidate joins the sums, and is ranked among the rows after the pilot."""
        ranked = self._rows[n_pilot:]

        def table(new: Floats) -> Floats:
            row_levels = self._leave_one_out[n_pilot:]

            def block(part: slice) -> Floats:
                logs = self._log_kernels(new[part], self._rows)
                # A user's distance may differ with the direction.
                from_rows = (
                    self._log_kernels(ranked, new[part]).T if self._metric.is_users else logs[:, n_pilot:]
                )
                return np.column_stack([np.logaddexp(row_levels, from_rows), log_sums(logs)])

            levels = self._by_block(block, len(new), len(ranked) + 1)
            return strangeness(levels, len(self._rows))

        return Refitted(table, self._rows)
