"""The way back into R during a call, and the sharing of Ctrl-C between the two languages."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from confsets.rbridge import wire


@dataclass
class _Connection:
    # R's `answer_python`, and the one thread that may call it. Both are None until R connects.
    answer: Callable[[bytearray], Any] | None = None
    thread: int | None = None


_connection = _Connection()
# These two flags are all that the bridge uses of R's C interface. The first is R's own switch for deferring
# Ctrl-C, on wherever an interrupt would jump across the other language's frames. Set it in place, since any
# call could be interrupted first. The second is R's note of a Ctrl-C that nobody has acted on yet.
ctrl_c_deferred = ctypes.pointer(ctypes.c_int())
ctrl_c_pending = ctypes.pointer(ctypes.c_int())


class StoppedInR(Exception):
    """An R function failed. R has kept the condition, and will signal it if the call ends in this."""


def connect(answer: Callable[[bytearray], Any], library: str) -> None:
    """`answer` is R's `answer_python`, and `library` R's shared library, or "" if it is linked statically."""
    r = ctypes.PyDLL(library or None)
    ctrl_c_deferred.contents = ctypes.c_int.in_dll(r, "R_interrupts_suspended")
    ctrl_c_pending.contents = ctypes.c_int.in_dll(r, "R_interrupts_pending")
    _connection.answer = answer
    _connection.thread = threading.get_ident()


def in_r() -> bool:
    return _connection.thread == threading.get_ident()


def ask_r(*request: Any) -> Any:
    """R's answer to one of the requests in `serve_python`, as a node."""
    if _connection.answer is None or not in_r():
        raise ValueError("this holds an R function, so it answers only in R: save it with saveRDS")
    message = wire.dumps(request)
    was_deferred = ctrl_c_deferred[0]
    try:
        ctrl_c_deferred[0] = 1
        status, answer, r_kept_error = wire.loads(_connection.answer(message))
    finally:
        ctrl_c_deferred[0] = was_deferred
        heed_ctrl_c()
    if status == "interrupt":
        raise KeyboardInterrupt
    if status == "error":
        raise (StoppedInR if r_kept_error[0] else RuntimeError)(answer)
    return answer


def heed_ctrl_c() -> None:
    """Raise a Ctrl-C that R has noted, unless it is being deferred."""
    if ctrl_c_pending[0] and not ctrl_c_deferred[0]:
        ctrl_c_pending[0] = 0
        raise KeyboardInterrupt
