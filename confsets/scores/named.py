"""A score given by its name, or as its class."""

from typing import Any

from confsets import scores
from confsets.core.options import read_choice


def named_score(score: Any) -> Any:
    """The built-in score that a name or a class stands for; anything else as it is."""
    if isinstance(score, str):
        names = [name for name in scores.__all__ if name != "conjugate"]  # which only goes beside another
        score = getattr(scores, read_choice(score, "score", names))
    if not isinstance(score, type):
        return score
    try:
        return score()
    except TypeError:
        raise ValueError(f"score {score.__name__} needs arguments; pass it configured") from None
