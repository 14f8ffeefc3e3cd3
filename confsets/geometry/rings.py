"""Traced rings made ready to use: small ones rounded out, and the error that is left in their area."""

import numpy as np

from confsets.core.arrays import Ints
from confsets.geometry.outline import VERTEX_TOLERANCE, Margin, Points
from confsets.geometry.roots import crossings

_FEWEST_VERTICES = 24


def rounded_out(margin: Margin, rings: list[Points], budget: int) -> list[Points]:
    """A piece little larger than a cell is traced as a diamond, and yet may hold many rows.

    So each chord of such a ring gains the boundary point beyond its middle, up to `budget` chords a round.
    """
    rings = list(rings)
    for _ in range(4):
        small = [at for at, ring in enumerate(rings) if len(ring) < _FEWEST_VERTICES]
        if not 0 < sum(len(rings[at]) for at in small) <= budget:
            break
        vertices, following, ring = joined([rings[at] for at in small])
        chords = vertices[following] - vertices
        first = vertices[np.searchsorted(ring, ring)]
        is_shell = (np.bincount(ring, ((vertices - first).conj() * chords).imag) > 0)[ring]
        middles = vertices + chords / 2
        beyond = middles + chords * np.where(is_shell, -1j, 1j)
        near, far = margin(np.concatenate([middles, beyond])).reshape(2, -1)
        bulges = np.flatnonzero(((near >= 0) == is_shell) & ((far >= 0) != is_shell))
        sides = np.array([middles, beyond, near, far])[:, bulges]
        sides = np.where(is_shell[bulges], sides, sides[[1, 0, 3, 2]])
        added = crossings(margin, sides[0], sides[1], sides[2].real, sides[3].real, VERTEX_TOLERANCE)
        vertices, ring = np.insert(vertices, bulges + 1, added), np.insert(ring, bulges + 1, ring[bulges])
        for at, rounder in zip(small, np.split(vertices, np.flatnonzero(np.diff(ring)) + 1), strict=True):
            rings[at] = rounder
    return rings


def area_error(rings: list[Points]) -> float:
    """Twice the area between the chords and arcs that bend as the rings do, plus the vertices' own error."""
    if not rings:
        return 0.0
    vertices, following, _ = joined(rings)
    chords = vertices[following] - vertices
    turns, squares = np.abs(np.angle(chords[following] * chords.conj())), np.abs(chords) ** 2
    return float((turns * (squares + squares[following])).sum() / 12 + VERTEX_TOLERANCE * squares.sum())


def joined(rings: list[Points]) -> tuple[Points, Ints, Ints]:
    """All the vertices, with the position of the next on its ring and the number of that ring."""
    sizes = np.array([len(ring) for ring in rings])
    following = np.arange(1, sizes.sum() + 1)
    following[sizes.cumsum() - 1] -= sizes
    return np.concatenate(rings), following, np.arange(len(rings)).repeat(sizes)
