"""Refuse work that cannot fit in memory, since the system may grant it and then kill the process."""

import math
import sys
from functools import cache


@cache
def memory_limit() -> float:
    """The machine's bytes, or the limit of the container, Slurm job, systemd unit or process if lower."""
    import proclimits

    budget = proclimits.get_memory_budget()
    limit = budget.limit if budget else proclimits.get_machine_memory_bytes() or math.inf
    if sys.platform == "win32":
        return limit
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return limit if allowed == resource.RLIM_INFINITY else min(limit, allowed)


def check_memory(numbers: int, cause: str) -> None:
    """Refuse to hold this many floats at once. `cause` names what the caller can make smaller."""
    if 8 * numbers > memory_limit():
        raise ValueError(
            f"{cause} would take about {8 * numbers / 1e9:,.1f} GB of memory, "
            f"but there is only {memory_limit() / 1e9:,.1f} GB"
        )
