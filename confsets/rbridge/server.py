"""The one call from R: a request in, and an answer out with its warnings or its error."""

import inspect
import pkgutil
import warnings
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

import confsets
from confsets.core.inputs import counting_from
from confsets.rbridge import channel, fields, records, signatures, values, wire
from confsets.rbridge.messages import for_r
from confsets.rbridge.vectors import write_texts

# Raised with any change to the messages; R/connect.R holds the same number.
PROTOCOL = 4
# R calls the functions of the modules in this folder. Any other name is a public one, such as "scores.knn".
_SERVED = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - {"__main__"}
# Where `to_r` leaves a value for R to fetch, and `from_r` finds the one that R sent.
tray: list[Any] = []

connect = channel.connect


def answer(request: Any) -> bytearray:
    """The outcome of a request, its warnings, and the keys of the R functions that are no longer needed.

    It never raises, so that no host prints a traceback. `exchange` in R/call.R reads the answer.
    """
    with warnings.catch_warnings(record=True) as caught, counting_from(1):
        # Last, so that a study still silences its methods.
        warnings.simplefilter("always", confsets.ConfsetsWarning, append=True)
        try:
            try:
                channel.ctrl_c_deferred[0] = 0
                outcome = ["value", _serve(*wire.loads(request))]
            finally:
                channel.ctrl_c_deferred[0] = 1
        except KeyboardInterrupt:
            outcome = ["interrupt"]
        except Exception as error:
            outcome = _failure(error)
    distinct = dict.fromkeys((warning.category, str(warning.message)) for warning in caught)
    return wire.dumps([outcome, [_condition(*warning) for warning in distinct], values.returned_functions()])


def is_serving(frame: FrameType) -> bool:
    """Whether an exception raised below this frame reaches R as a condition."""
    return frame.f_code is _serve.__code__


def _failure(error: BaseException) -> list[Any]:
    """An error that began in an R function reaches the user as it was there."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, channel.StoppedInR):
            return ["stopped"]
        cause = cause.__cause__
    kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
    message = "\n".join([f"{kind}{error}", *getattr(error, "__notes__", ())])
    return ["error", _condition(type(error), message)]


def _condition(cls: type, message: str) -> list[Any]:
    return [for_r(message), write_texts(values.r_classes(cls))]


def _serve(closed: list[str], target: Any, name: str, names: list[str], nodes: list[Any]) -> Any:
    """Call the function `name`, or that method of the result `target`, and give its value as a node.

    `names` and `nodes` are its arguments. `closed` has the keys of the results that R has finished with.
    """
    for key in closed:
        del values.open_results[key]
    channel.heed_ctrl_c()
    result = values.read(target)
    function = _function(name) if result is None else getattr(result, name)
    parameters = _parameters(getattr(function, "__func__", function))
    sent = _matched(name, names, nodes, parameters)
    value = function(**signatures.read(name, sent, parameters))
    if result is not None:
        value = fields.members(result)[name](result, value)
    # A user's own frame keeps its index, but a result's positions count from 1.
    return values.write(value, first=0 if function is take else 1)


def _matched(
    function: str, names: list[str], nodes: list[Any], parameters: tuple[str, ...]
) -> dict[str, Any]:
    """Each argument under the name of its parameter. Only a method's arguments can come unnamed."""
    free = (parameter for parameter in parameters if parameter not in ("self", *names))
    sent = {name or next(free, ""): node for name, node in zip(names, nodes, strict=True)}
    if "" in sent:
        raise ValueError(f"{function}() was given too many arguments")
    # With a formula, R sends any response that it finds among new rows, in case it is wanted.
    response = sent.pop("response", None)
    if response and "y_new" in parameters and sent.get("y_new") is None:
        sent["y_new"] = response
    return sent


def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    if module in _SERVED:
        return getattr(import_module(f"confsets.rbridge.{module}"), function)
    return reduce(getattr, name.split("."), confsets)


@cache
def _parameters(function: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def open_record(record: bytes, keys: Any, row_names: Any) -> dict[str, Any]:
    """Open a result that R holds, and give the key under which it is kept."""
    key, size = values.hold(records.read(record, keys or {}, row_names or {}))
    return {"key": key, "bytes": size}


def opened(key: str) -> Any:
    return values.open_results[key]


def put(sent: Any) -> None:
    tray.append(sent)


def take() -> Any:
    return tray.pop()
