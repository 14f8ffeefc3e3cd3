"""Rows that are only ever appended, so that a stream's successive states can share them."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class RowLog:
    """The first `size` rows of a buffer. The first caller to append writes in place; any other copies."""

    buffer: np.ndarray
    size: int
    open_ends: set[int] = field(default_factory=set)

    @property
    def rows(self) -> np.ndarray:
        return self.buffer[: self.size]

    def appended(self, rows: np.ndarray) -> "RowLog":
        size = self.size + len(rows)
        if size <= len(self.buffer) and self._claim():
            log = RowLog(self.buffer, size, self.open_ends)
        else:
            log = RowLog(np.empty((size + size // 8 + 16, *rows.shape[1:]), self.buffer.dtype), size)
            log.buffer[: self.size] = self.rows
        log.buffer[self.size : size] = rows
        log.open_ends.add(size)
        return log

    def _claim(self) -> bool:
        try:
            self.open_ends.remove(self.size)  # atomic, so two threads cannot both succeed
        except KeyError:
            return False
        return True
