"""Work on many points a few at a time, so that the tables it needs stay small."""

from collections.abc import Callable

from confsets.core.arrays import Floats
from confsets.core.threads import map_blocks


def fill_by_chunk(found: Floats, of_chunk: Callable[[slice], Floats], size: int, cost: float) -> Floats:
    """Fill `found`, at most `size` rows at a time. A row's `cost` is in nanoseconds; 0 uses no threads."""

    def work(start: int, stop: int) -> None:
        for at in range(start, stop, size):
            chunk = slice(at, min(at + size, stop))
            found[chunk] = of_chunk(chunk)

    map_blocks(work, len(found), cost)
    return found
