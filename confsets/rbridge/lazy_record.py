"""A result's record as an R raw vector whose bytes are made only when something reads them.

R has no hook for `saveRDS`, and a record made in advance would cost each call a copy of the rows. But R asks
an ALTREP vector for its bytes at the moment it serialises it, and then writes an ordinary raw vector. So
`saveRDS`, `save` and `mclapply` all get the record, and no other call pays for it.
"""

import ctypes
from functools import cache
from typing import Any

from confsets.rbridge import handles
from confsets.rbridge.r_api import POINTER
from confsets.rbridge.r_api import function as api
from confsets.rbridge.wire import LAZY_CLASS, LAZY_PACKAGE


@cache  # also keeps the methods alive
def register() -> list[Any]:
    """Teach the running R the class."""
    make_class = api("R_make_altraw_class", POINTER, ctypes.c_char_p, ctypes.c_char_p, POINTER)
    new = api("R_new_altrep", POINTER, POINTER, POINTER, POINTER)
    state_of, text_of = api("R_altrep_data1", POINTER, POINTER), api("RAW", ctypes.c_char_p, POINTER)

    def record(vector: int) -> bytes:
        while True:
            try:
                return handles.record(text_of(state_of(vector)).decode())
            except KeyboardInterrupt:  # R cannot be told of a failure, and would write a broken file
                continue

    methods = {
        "altrep_Unserialize": ctypes.CFUNCTYPE(POINTER, POINTER, POINTER)(
            lambda cls, key: new(cls, key, key)
        ),
        "altrep_Length": ctypes.CFUNCTYPE(ctypes.c_ssize_t, POINTER)(lambda vector: len(record(vector))),
        "altvec_Dataptr": ctypes.CFUNCTYPE(POINTER, POINTER, ctypes.c_int)(
            lambda vector, writable: ctypes.cast(ctypes.c_char_p(record(vector)), POINTER).value
        ),
    }
    cls = make_class(LAZY_CLASS.encode(), LAZY_PACKAGE.encode(), None)
    for name, method in methods.items():
        api(f"R_set_{name}_method", None, POINTER, POINTER)(cls, method)
    return list(methods.values())
