"""The one call from R: a request in, and an answer out with its warnings or its error."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, reduce
from importlib import import_module
from types import FrameType
from typing import Any

import confsets
from confsets.core.inputs import counting_from
from confsets.core.warnings import ConfsetsWarning
from confsets.rbridge import decode, encode, functions, handles, lazy_record, r_api, wire
from confsets.rbridge.phrasing import for_r
from confsets.rbridge.seeds import seeded
from confsets.rbridge.workers import forking

# Raised with any change to the messages; R/session.R holds the same number.
PROTOCOL = 2
# The modules here whose functions R calls.
_SERVED = {"fields", "models", "pictures", "records", "rows", "tray"}


def connect(ask_r: Callable[[bytearray], Any], library: str) -> None:
    r_api.connect(library or None)
    lazy_record.register()
    functions.connect(ask_r)


def answer(request: Any) -> bytearray:
    """Never raises, so that no host prints a traceback."""
    with warnings.catch_warnings(record=True) as caught, counting_from(1):
        # Last, so that a study still silences its methods.
        warnings.simplefilter("always", ConfsetsWarning, append=True)
        try:
            try:
                r_api.ctrl_c_deferred[0] = 0
                outcome = ["value", _serve(*wire.loads(request))]
            finally:
                r_api.ctrl_c_deferred[0] = 1
        except functions.StoppedInR as stop:
            outcome = ["stopped", str(stop)]
        except KeyboardInterrupt:
            outcome = ["interrupt"]
        except Exception as error:
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            outcome = [
                "error",
                _condition(type(error), "\n".join([f"{kind}{error}", *getattr(error, "__notes__", ())])),
            ]
    distinct = dict.fromkeys((warning.category, str(warning.message)) for warning in caught)
    return wire.dumps([outcome, [_condition(*warning) for warning in distinct]])


def is_serving(frame: FrameType) -> bool:
    """Whether an exception raised below this frame reaches R as a condition."""
    return frame.f_code is _serve.__code__


def _condition(cls: type, message: str) -> list[Any]:
    return [for_r(message), encode.texts(encode.r_classes(cls))]


def _serve(released: list[str], target: Any, name: str, names: list[str], nodes: list[Any]) -> Any:
    for key in released:
        handles.release(key)
    r_api.heed_ctrl_c()
    function = _function(name) if target is None else getattr(decode.value(target), name)
    parameters = _parameters(getattr(function, "__func__", function))
    # Only a method's arguments can come unnamed.
    free = (parameter for parameter in parameters if parameter not in ("self", *names))
    given = [given or next(free, "") for given in names]
    if "" in given:
        raise ValueError(f"{name}() was given too many arguments")
    arguments = decode.arguments(name, dict(zip(given, nodes, strict=True)), parameters)
    with forking() if "n_jobs" in arguments else nullcontext():
        result = function(**seeded(name, arguments, parameters))
    return encode.node(result, first=int(name != "tray.take"))


def _function(name: str) -> Any:
    """A public name, such as "scores.knn", or one from this package, such as "fields.get"."""
    module, _, function = name.rpartition(".")
    if module in _SERVED:
        return getattr(import_module(f"confsets.rbridge.{module}"), function)
    return reduce(getattr, name.split("."), confsets)


@cache
def _parameters(function: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)
