"""The closest point of a set to a point outside it, by a local search.

A set is given by its margin, a function that is at least 0 inside. At a closest point the boundary's normal
lies along the line of sight from the outside point, so the search turns that line towards the normal.
"""

from collections.abc import Callable

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Bools, Floats
from confsets.core.progress import progress_bar

Margin = Callable[[Floats], Floats]

# A search starts from each of this many of the nearest rows inside, among at most this many of the data's.
_STARTS = 4
_MOST_ROWS = 2000
# The turns towards the normal, and the shares of the way to it that each one tries.
_TURNS = 20
_TURN_SHARES = 2.0 ** -np.arange(8)
# A turn moves a point by about this many standard deviations at most, or it would overshoot a small set.
_LONGEST_TURN = 4.0
# The halvings that find the boundary to 1 part in 1,000 between turns. The first and last searches take more.
_HALVINGS = 10
# In standard deviations: the step of a numerical gradient, and how far out a search may start.
_STEP = 1e-5
_FURTHEST = 1e6
# The points searched for at a time.
_BLOCK = 100
# Stands for 0 in a divisor.
_TINY = 1e-300


def nearest_members(unbounded: Margin, points: Floats, rows: Floats, bounds: Floats | None) -> Floats:
    """For points within `bounds`: the closest member of {unbounded >= 0} there that a local search finds.

    Distances are in the standard deviations of the `rows`. The answer is NaN if none of them is a member.
    """
    margin = within_bounds(unbounded, bounds)
    # Sorted, so that the rows' order does not decide where a search starts.
    every = 1 + len(rows) // _MOST_ROWS
    rows = rows[np.lexsort((rows[:, -1], rows[:, 0]))[::every]]
    unit = Standard.of(rows).unit
    members = rows[margin(rows) >= 0]
    nearest = np.full_like(points, np.nan)
    if len(members) == 0:
        return nearest
    # Absurd values are brought within reach of the halvings, and a constant column to its one value.
    points = points.clip(members[0] - _FURTHEST * unit, members[0] + _FURTHEST * unit)
    with progress_bar(len(points)) as advance:
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            nearest[block] = _best_of_searches(margin, points[block], members, unit)
            advance(len(points[block]))
    return nearest if bounds is None else nearest.clip(*bounds)


def within_bounds(margin: Margin, bounds: Floats | None) -> Margin:
    """The margin at each point once it is moved within `bounds`."""
    if bounds is None:
        return margin
    return lambda points: margin(points.clip(*bounds))


def _best_of_searches(margin: Margin, points: Floats, members: Floats, unit: Floats) -> Floats:
    distances = np.array([_lengths((members - point) / unit.clip(_TINY)) for point in points])
    starts = members[distances.argsort(axis=1, kind="stable")[:, :_STARTS]]  # (point, start, column)
    targets = points.repeat(starts.shape[1], axis=0)
    ends = _search(margin, targets, starts.reshape(targets.shape), unit).reshape(starts.shape)
    best = _lengths((ends - points[:, None]) / unit.clip(_TINY)).argmin(axis=1)
    return ends[np.arange(len(points)), best]


def _search(margin: Margin, targets: Floats, inside: Floats, unit: Floats) -> Floats:
    """For each target, a member on the boundary that is at least as close to it as the one `inside`."""
    inside = approached(margin, targets, inside, 4 * _HALVINGS)
    active = np.arange(len(targets))
    for _ in range(_TURNS if targets.shape[1] > 1 else 0):
        turned, is_deeper = _turn(margin, targets[active], inside[active], unit)
        active = active[is_deeper]
        turned = turned[is_deeper]
        if len(active):
            inside[active] = approached(margin, targets[active], turned, _HALVINGS)
            # A search ends when a turn gains less than the halvings can see.
            active = active[(inside[active] != turned).any(axis=1)]
        if len(active) == 0:
            break
    return approached(margin, targets, inside)


def _turn(margin: Margin, targets: Floats, inside: Floats, unit: Floats) -> tuple[Floats, Bools]:
    """The deepest of some points that are as far from each target as `inside`; and whether it is a member."""
    n, d = targets.shape
    sight = ((inside - targets) / unit.clip(_TINY))[:, None]  # (point, trial, column), as are those below
    distance = _lengths(sight)[..., None]
    normal = _inward_normals(margin, inside, unit)[:, None]
    shares = _TURN_SHARES[:, None] * np.minimum(1, _LONGEST_TURN / distance.clip(_TINY))
    directions = sight + shares * (distance * normal - sight)
    trials = targets[:, None] + unit * directions * distance / _lengths(directions)[..., None].clip(_TINY)
    margins = margin(trials.reshape(-1, d)).reshape(n, -1)
    return trials[np.arange(n), margins.argmax(axis=1)], margins.max(axis=1) > 0


def _inward_normals(margin: Margin, points: Floats, unit: Floats) -> Floats:
    """The margin's gradients by central differences, as unit vectors in standard deviations."""
    n, d = points.shape
    probes = points[:, None] + _STEP * unit * np.vstack([np.eye(d), -np.eye(d)])
    margins = margin(probes.reshape(-1, d)).clip(-1e100, 1e100).reshape(n, 2, d)
    gradients = margins[:, 0] - margins[:, 1]
    return gradients / _lengths(gradients)[:, None].clip(_TINY)


def approached(margin: Margin, outside: Floats, inside: Floats, halvings: int = 3 * _HALVINGS) -> Floats:
    """A member next to the boundary, on the segment between each pair."""
    for _ in range(halvings):
        middle = inside + (outside - inside) / 2
        is_member = (margin(middle) >= 0)[:, None]
        inside = np.where(is_member, middle, inside)
        outside = np.where(is_member, outside, middle)
    return inside


def _lengths(vectors: Floats) -> Floats:
    return np.hypot.reduce(vectors, axis=-1, initial=0.0)
