"""Why a point is outside a set: which columns are to blame, and the nearest point that is inside."""

from collections.abc import Callable

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.progress import progress_bar

Margin = Callable[[Floats], Floats]

# The members from which a search starts, the halvings of a segment, and the turns towards the normal.
_STARTS, _HALVINGS, _TURNS = 4, 12, 20
# How far each turn tries to swing the line of sight towards the boundary's normal.
_SWINGS = 2.0 ** -np.arange(8)
_BLOCK = 100


def nearest_members(margin: Margin, points: Floats, members: Floats, unit: Floats) -> Floats:
    """For points outside {margin >= 0}: the closest point inside that a local search finds.

    Distances are in `unit`s, and the search starts on the way to the nearest few of the known `members`.
    At a closest point the boundary's normal lies along the line of sight, so each turn swings towards it.
    """
    found = np.empty_like(points)
    with progress_bar(len(points)) as advance:
        for at in range(0, len(points), _BLOCK):
            block = points[at : at + _BLOCK]
            gaps = np.array([_lengths((members - point) / unit) for point in block])
            starts = members[np.argsort(gaps, axis=1, kind="stable")[:, :_STARTS]]
            targets = block.repeat(starts.shape[1], axis=0)
            ends = _search(margin, targets, starts.reshape(targets.shape), unit)
            best = _lengths((ends - targets) / unit).reshape(len(block), -1).argmin(axis=1)
            found[at : at + _BLOCK] = ends.reshape(starts.shape)[np.arange(len(block)), best]
            advance(len(block))
    return found


def _lengths(vectors: Floats) -> Floats:
    return np.hypot.reduce(vectors, axis=-1, initial=0.0)


def _search(margin: Margin, targets: Floats, inside: Floats, unit: Floats) -> Floats:
    d, going = targets.shape[1], np.arange(len(targets))
    inside = _approach(margin, targets, inside, 4 * _HALVINGS)
    for _ in range(_TURNS if d > 1 else 0):
        target, here = targets[going, None], inside[going, None]
        sight = (here - target) / unit
        distance = _lengths(sight)[..., None]
        probes = here + 1e-5 * unit * np.vstack([np.eye(d), -np.eye(d)])
        rise, fall = np.split(
            margin(probes.reshape(-1, d)).clip(-1e100, 1e100).reshape(-1, 1, 2 * d), 2, axis=2
        )
        normal = (rise - fall) / _lengths(rise - fall)[..., None].clip(1e-300)
        # Swinging by a share of the distance would overshoot a set that is small beside it.
        swings = _SWINGS[:, None] * np.minimum(1, 4 / distance.clip(1e-300))
        trials = sight + swings * (distance * normal - sight)
        trials = target + unit * trials * distance / _lengths(trials)[..., None].clip(1e-300)
        margins = margin(trials.reshape(-1, d)).reshape(len(going), -1)
        deeper = margins.max(axis=1) > 0
        deepest, going = trials[np.arange(len(going)), margins.argmax(axis=1)][deeper], going[deeper]
        if len(going) == 0:
            break
        inside[going] = _approach(margin, targets[going], deepest, _HALVINGS)
    return _approach(margin, targets, inside, 3 * _HALVINGS)


def _approach(margin: Margin, outside: Floats, inside: Floats, halvings: int) -> Floats:
    """A member next to the boundary, on the segment between each pair."""
    for _ in range(halvings):
        middle = inside + (outside - inside) / 2
        held = (margin(middle) >= 0)[:, None]
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return inside
