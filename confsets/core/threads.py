"""Run blocks of work on threads that live only for the call, so that `fork` finds none of ours."""

# Importing these fails once the main script has ended, and joblib and scikit-learn, imported late, need them.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from threading import RLock, Thread
from typing import Any, TypeVar

from confsets.core.arrays import Floats
from confsets.core.progress import progress_bar

Result = TypeVar("Result")

# In nanoseconds. A block outweighs its hand-over, yet is short enough for Ctrl-C to be heard.
_SHORTEST_BLOCK = 4e5
_LONGEST_BLOCK = 1e8
_BLOCKS = 16


def thread_count() -> int:
    """`OMP_NUM_THREADS` if it is set, as joblib does for its workers; else the cores that may be used."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _cpu_quota()))


@cache
def _cpu_quota() -> float:
    import proclimits

    return proclimits.get_cpu_limit() or math.inf


def _serve(waiting: Iterator[tuple[Callable[[], Result], Future[Result]]]) -> None:
    """A thread's work. A ThreadPoolExecutor would refuse it once the main script has ended."""
    for task, future in waiting:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)


def interruptibly(work: Callable[[], Result]) -> Result:
    """Run one long step on another thread, so that this one hears Ctrl-C. The step then ends by itself."""
    future: Future[Result] = Future()
    thread = Thread(target=_serve, args=[iter([(work, future)])])
    thread.start()
    future.exception()
    thread.join()
    return future.result()


def map_blocks(work: Callable[[int, int], Result], n: int, cost: float) -> list[Result]:
    """Call `work(start, stop)` over range(n), where one item takes about `cost` nanoseconds.

    Blocks depend on n and cost alone, so results never depend on the number of threads.
    """
    duration = min(max(n * cost / _BLOCKS, _SHORTEST_BLOCK), _LONGEST_BLOCK)
    size = max(1, int(duration / max(cost, 1e-3)))
    if n < 2 * size:
        return [work(0, n)]
    blocks = [(start, min(start + size, n)) for start in range(0, n, size)]
    futures: list[Future[Result]] = [Future() for _ in blocks]
    waiting = iter([(partial(work, *block), future) for block, future in zip(blocks, futures, strict=True)])
    threads = [Thread(target=_serve, args=[waiting]) for _ in range(min(thread_count(), len(blocks)))]
    try:
        for thread in threads:
            thread.start()
        with progress_bar(n) as advance:
            for (start, stop), future in zip(blocks, futures, strict=True):
                future.result()
                advance(stop - start)
    finally:
        for future in futures:
            future.cancel()
        for thread in filter(Thread.is_alive, threads):
            thread.join()
    return [future.result() for future in futures]


def fill_by_chunk(found: Floats, of_chunk: Callable[[slice], Floats], size: int, cost: float) -> Floats:
    """Fill `found`, at most `size` rows at a time. A row's `cost` is in nanoseconds; 0 uses no threads."""

    def work(start: int, stop: int) -> None:
        for at in range(start, stop, size):
            chunk = slice(at, min(at + size, stop))
            found[chunk] = of_chunk(chunk)

    map_blocks(work, len(found), cost)
    return found


def map_each(work: Callable[[Any], Result], items: Sequence[Any], cost: float) -> list[Result]:
    """`work` of each item, where one takes about `cost` nanoseconds."""
    blocks = map_blocks(lambda start, stop: [work(item) for item in items[start:stop]], len(items), cost)
    return [result for block in blocks for result in block]


_BLAS_LOCK = RLock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, so that its sums repeat exactly and its threads do not crowd `map_blocks`.

    The limit holds for the whole process, so callers take turns, lest one of them restore another's limit.
    """
    with _BLAS_LOCK, _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
