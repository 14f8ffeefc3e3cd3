"""What geometry needs to know about a set."""

from collections.abc import Callable
from dataclasses import dataclass

from confsets.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Field:
    """A set as {margin >= 0}, with enough about its whereabouts that no piece is missed."""

    # Continuous where the score allows it, so that root finding converges quickly.
    margin: Callable[[Floats], Floats]
    # Points near which pieces lie, such as the rows or a mixture's means.
    seeds: Floats
    # For each column, the size of the set's finest features.
    scale: Floats
    # A box that holds the set, as (2, d) corners; None if only a search outwards can tell.
    box: Floats | None = None
    # Why the set is the whole space, if it is known to be.
    everything: str | None = None
