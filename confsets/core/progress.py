"""Progress bars for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from confsets.core.options import read_flag

_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """Apply a public function's `progress=` to all the work inside; None leaves it to the terminal."""
    token = _wanted.set(_wanted.get() if progress is None else read_flag(progress, "progress"))
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def progress_bar(total: int, unit: str = "row") -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount of work done."""
    wanted = _wanted.get()
    if not (wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty())):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, delay=0 if wanted else 2, leave=bool(wanted)) as bar, showing(False):
        yield bar.update
