"""Where `to_r` leaves a value for R to fetch, and `from_r` finds the one that R sent."""

from typing import Any

_tray: list[Any] = []


def put(sent: Any) -> None:
    _tray.append(sent)


def take() -> Any:
    return _tray.pop()
