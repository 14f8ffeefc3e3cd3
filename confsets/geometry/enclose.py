"""A box around a set about which nothing is known, or the finding that there is none."""

from collections.abc import Callable

import numpy as np

from confsets.core.arrays import Bools, Floats

# A set that reaches this many times further than its seeds is taken to be unbounded.
HORIZON = 1e6

_SCOUTS = 48


def outposts(contains: Callable[[Floats], Bools], seeds: Floats, rng: np.random.Generator) -> Floats:
    """Members of the set as far out as can be found, in standard coordinates, up to the horizon."""
    d = seeds.shape[1]
    home = home_radius(seeds)
    directions = np.vstack([np.eye(d), -np.eye(d), rng.normal(size=(24 * (d > 1), d))])
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    radii = home * np.array([0.5, 1, 1.5, 2, 3, 5, 10, 30, 1e2, 1e3, 1e4, 2 * HORIZON])
    trials = np.vstack([seeds, (radii[:, None, None] * directions).reshape(-1, d)])
    found = trials[contains(trials)]
    # Rays miss a thin strip. Stepping from one member through another lines up with it instead.
    stalls, furthest = 0, 0.0
    while len(found) > 1 and stalls < 6 and furthest < HORIZON * home:
        distances = np.abs(found).max(axis=1)
        stalls = 0 if distances.max() > 1.05 * furthest else stalls + 1
        furthest = distances.max()
        leaders = found[rng.choice(np.argsort(distances)[-_SCOUTS // 4 :], _SCOUTS)]
        trials = leaders + rng.uniform(0, 1.5, (_SCOUTS, 1)) * (leaders - rng.choice(found, _SCOUTS))
        found = np.vstack([found, trials[contains(trials)]])
    return found


def home_radius(seeds: Floats) -> float:
    return max(float(np.abs(seeds).max()), 1.0)
