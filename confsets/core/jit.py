"""The one way a kernel is compiled."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from confsets.core.threads import interruptibly


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile serially and without the GIL; `core.threads` supplies the parallelism."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compiled(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        # numba watches only the kernel's own file, so the files it calls into go in the cache's name.
        function.__qualname__ += f"_{_callee_checksum(inspect.getmodule(function)):x}"
        try:
            dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found nowhere writable for its cache
            dispatcher = numba.njit(**options)(function)
        dispatcher.compile = partial(_compile, dispatcher.compile)
        return dispatcher

    return compiled


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel's inner loop. It allocates nothing, so it is spared numba's reference counts."""
    return kernel(forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def _compile(compile_here: Callable[[Any], Any], signature: Any) -> Any:
    """The compiler's callbacks would print and drop a Ctrl-C. But within another compilation there is no
    changing threads, since this one holds the lock."""
    work = partial(compile_here, signature)
    return work() if global_compiler_lock.is_locked() else interruptibly(work)


@cache
def _callee_checksum(module: ModuleType) -> int:
    """A checksum of our modules that `module` imports whole (as in `lanes.load`), and of theirs."""
    checksum = 0
    for value in vars(module).values():
        if isinstance(value, ModuleType) and (
            value.__name__.startswith("confsets.") and not hasattr(value, "__path__")
        ):
            checksum = zlib.crc32(
                Path(inspect.getfile(value)).read_bytes(), checksum ^ _callee_checksum(value)
            )
    return checksum
