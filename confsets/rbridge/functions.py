"""Calls back into R: users' functions, and R's random numbers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.core.record import saved
from confsets.rbridge import decode, encode, r_api, wire

_host: list[tuple[Callable[[bytearray], Any], int]] = []


class StoppedInR(BaseException):
    """An R function failed. R has kept the condition and will signal it, so nothing may catch this."""


def connect(answer: Callable[[bytearray], Any]) -> None:
    _host[:] = [(answer, threading.get_ident())]


def ask_r(*request: Any) -> Any:
    if not _host or _host[0][1] != threading.get_ident():
        raise ValueError("this holds an R function, so it answers only in R: save it with saveRDS")
    succeeded, answer, kept = wire.loads(r_api.uninterrupted(_host[0][0], wire.dumps(request)))
    if not succeeded[0]:
        raise (StoppedInR if kept[0] else RuntimeError)(answer)
    return answer


def _returned(answer: Any) -> Any:
    is_vector = answer is not None and answer[0] == "vector"
    return np.asarray(decode.cells(answer[1])) if is_vector else decode.value(answer)


@saved("r_function")
@dataclass(frozen=True, eq=False, repr=False)
class RFunction:
    """The function itself stays in R, beside each result that needs it."""

    key: str

    __module__ = "R"  # the engines tell their own scores from a user's by the module

    def __call__(self, *arguments: Any) -> Any:
        # The only whole numbers that a user's function is given are class codes, which R counts from 1.
        coded = [isinstance(value, np.ndarray) and value.dtype.kind == "i" for value in arguments]
        nodes = [
            encode.node(value + 1 if code else value) for value, code in zip(arguments, coded, strict=True)
        ]
        answer = ask_r("call", self.key, nodes)
        values = _returned(answer)
        if answer is None or answer[0] != "vector":
            return values
        if len(values) == 1 and np.ndim(arguments[0]) == 1:  # a distance between two curves
            return values[0]
        # R drops the dimensions of a one-row table.
        return values[None] if any(coded) and len(arguments[0]) == 1 else values

    def on_each_sample(self, samples: np.ndarray) -> list[Any]:
        """The answer for each matrix along the first axis."""
        answers = ask_r("each", self.key, encode.node(np.moveaxis(samples, 0, -1)))[1]
        return [_returned(answer) for answer in answers]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RFunction) and (
            self.key == other.key or decode.value(ask_r("identical", self.key, other.key))
        )

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "<R function>"
