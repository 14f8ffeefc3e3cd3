"""Refuse work that cannot fit in memory, since the system may grant it and then kill the process."""

import math
import os
import sys
from functools import cache
from pathlib import Path

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def memory_limit() -> float:
    """The machine's bytes, or the container's or the process's own limit if that is lower."""
    if sys.platform == "win32":  # it never grants more than it has, so numpy's own error comes at once
        return math.inf
    import resource

    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()] + [str(allowed)]
    return min([installed, *(int(limit) for limit in limits if limit.isdecimal())])  # not "max" or -1


def check_memory(numbers: int, cause: str) -> None:
    """Refuse to hold this many floats at once. `cause` names what the caller can make smaller."""
    if 8 * numbers > memory_limit():
        raise ValueError(
            f"{cause} would take about {8 * numbers / 1e9:,.1f} GB of memory, "
            f"but there is only {memory_limit() / 1e9:,.1f} GB"
        )
