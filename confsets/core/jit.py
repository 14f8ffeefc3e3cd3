"""The one way a kernel is compiled."""

import inspect
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile serially and without the GIL; `core.threads` supplies the parallelism."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compiled(function: Callable[..., Any]) -> Any:
        # numba watches only the kernel's own file, so the files it calls into go in the cache's name.
        function.__qualname__ += f"_{_callee_checksum(inspect.getmodule(function)):x}"
        try:
            dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found nowhere writable for its cache
            dispatcher = numba.njit(**options)(function)
        dispatcher.compile = partial(_off_main_thread, dispatcher.compile)
        return dispatcher

    return compiled


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel's inner loop. It allocates nothing, so it is spared numba's reference counts."""
    return kernel(forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def _off_main_thread(work: Callable[[Any], Any], signature: Any) -> Any:
    """Ctrl-C is raised on the main thread, and the compiler's callbacks would print and drop it."""
    if threading.current_thread() is not threading.main_thread():
        return work(signature)
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(work, signature)
    wait([outcome])  # if interrupted here, the thread finishes by itself
    pool.shutdown()
    return outcome.result()


@cache
def _callee_checksum(module: ModuleType) -> int:
    """A checksum of the kernel modules that `module` imports whole, and of theirs."""
    checksum = 0
    for value in vars(module).values():
        if isinstance(value, ModuleType) and value.__name__.startswith("confsets.kernels."):
            checksum = zlib.crc32(
                Path(inspect.getfile(value)).read_bytes(), checksum ^ _callee_checksum(value)
            )
    return checksum
