"""A score given by its name, or as its class."""

from typing import Any

from confsets import scores
from confsets.core.options import read_choice


def named_score(score: Any) -> Any:
    """The built-in score that a name or a class stands for; anything else as it is."""
    if isinstance(score, str):
        score = getattr(scores, read_choice(score, "score", [n for n in scores.__all__ if n != "conjugate"]))
    if not isinstance(score, type):
        return score
    try:
        return score()
    except TypeError:
        raise ValueError(f"score {score.__name__} needs arguments; pass it configured") from None
