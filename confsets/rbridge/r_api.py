"""What the bridge uses of R's C interface, which is the same under either host."""

import ctypes
from typing import Any

import numpy as np

from confsets.core.arrays import Floats

POINTER = ctypes.c_void_p

_library: list[ctypes.PyDLL] = []
# R's own switch for deferring Ctrl-C. It is on wherever an interrupt would jump across the other language's
# frames. Set it in place: any call could be interrupted first.
ctrl_c_deferred = ctypes.pointer(ctypes.c_int())
# R's note of a Ctrl-C that neither language has acted on yet.
ctrl_c_pending = ctypes.pointer(ctypes.c_int())


def connect(library: str | None) -> None:
    """`library` is the running R's shared library, or None if it is linked statically."""
    _library[:] = [ctypes.PyDLL(library)]
    ctrl_c_deferred.contents = ctypes.c_int.in_dll(_library[0], "R_interrupts_suspended")
    ctrl_c_pending.contents = ctypes.c_int.in_dll(_library[0], "R_interrupts_pending")


def function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, _library[0]))


def uninterrupted(work: Any, *arguments: Any) -> Any:
    """Call into R with Ctrl-C deferred."""
    before = ctrl_c_deferred[0]
    try:
        ctrl_c_deferred[0] = 1
        return work(*arguments)
    finally:
        ctrl_c_deferred[0] = before
        heed_ctrl_c()


def heed_ctrl_c() -> None:
    if ctrl_c_pending[0] and not ctrl_c_deferred[0]:
        ctrl_c_pending[0] = 0
        raise KeyboardInterrupt


def lent_doubles(environment: str, name: str, length: int) -> Floats:
    """A view of a vector that R holds for this call, by its name and its environment's address. Copy it."""
    symbol = uninterrupted(function("Rf_install", POINTER, ctypes.c_char_p), name.encode())
    vector = uninterrupted(function("Rf_eval", POINTER, POINTER, POINTER), symbol, int(environment, 16))
    numbers = uninterrupted(function("REAL_RO", POINTER, POINTER), vector)
    return np.frombuffer((ctypes.c_double * length).from_address(numbers))
