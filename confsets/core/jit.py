"""The one way a kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile serially and without the GIL; `core.threads` supplies the parallelism."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found nowhere writable for its cache
            return numba.njit(**options)(function)

    return compiled
