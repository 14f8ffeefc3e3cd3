"""Run blocks of work on threads that live only for the call, so that `fork` finds none."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from confsets.core.progress import progress_bar

Result = TypeVar("Result")

# In nanoseconds. A block outweighs its hand-over, yet is short enough for Ctrl-C to be heard.
_SHORTEST_BLOCK = 4e5
_LONGEST_BLOCK = 1e8
_BLOCKS = 16


def thread_count() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def interruptibly(work: Callable[[], Result]) -> Result:
    """Run one long step on another thread, so that this one hears Ctrl-C. The step then ends by itself."""
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(work)
    wait([outcome])
    pool.shutdown()
    return outcome.result()


def map_blocks(work: Callable[[int, int], Result], n: int, cost: float) -> list[Result]:
    """Call `work(start, stop)` over range(n), where one item takes about `cost` nanoseconds.

    Blocks depend on n and cost alone, so results never depend on the number of threads.
    """
    duration = min(max(n * cost / _BLOCKS, _SHORTEST_BLOCK), _LONGEST_BLOCK)
    size = max(1, int(duration / max(cost, 1e-3)))
    if n < 2 * size:
        return [work(0, n)]
    starts = range(0, n, size)
    stops = [*starts[1:], n]
    results = []
    pool = ThreadPoolExecutor(min(thread_count(), len(starts)))
    try:
        with progress_bar(n) as advance:
            for start, stop, result in zip(starts, stops, pool.map(work, starts, stops), strict=True):
                results.append(result)
                advance(stop - start)
    finally:
        pool.shutdown(cancel_futures=True)
    return results
