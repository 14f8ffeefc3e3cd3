"""The conjugate of a score, as a coordinate for an acceptance set."""

from dataclasses import dataclass
from typing import Any

from confsets.core.record import saved


@saved("conjugate")
@dataclass(frozen=True)
class conjugate:
    """A row's smallest score under any label but its own.

    It is an entry for the list of scores that `conformal_predict_stream` hands to `acceptance`. When the
    list also holds `score` itself, the two share one fit, so the conjugate costs nothing more.

    Parameters
    ----------
    score : str, score or function, default "knn"
        Any score for labelled rows.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.scores.conjugate(cs.scores.knn(k=3))
    conjugate(score=knn(k=3))
    """

    score: Any = "knn"

    def __post_init__(self) -> None:
        if isinstance(self.score, conjugate):
            raise ValueError("score: a conjugate has no conjugate of its own")
