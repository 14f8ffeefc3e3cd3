"""Closed forms for Gaussian level sets, and a way to make sets of known shape."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

import confsets as cs


def radius(d, alpha):
    return math.sqrt(stats.chi2.isf(alpha, d))


def ball(d, r):
    return math.pi ** (d / 2) / math.gamma(d / 2 + 1) * r**d


def ball_less_shifted_ball(d, r, shift):
    lens = ball(d, r) * special.betainc((d + 1) / 2, 0.5, 1 - (shift / 2 / r) ** 2)
    return ball(d, r) - lens


LEVELS = (0.1, 0.5, 0.01)


@cache
def normal_oracle(d, shift=0.0, sd=1.0):
    return cs.oracle_set(stats.multivariate_normal(shift * np.eye(d)[0], sd**2), alpha=LEVELS)


@dataclass
class Cube:
    """The uniform law on the unit cube, as a user might write it: no logpdf and no cdf."""

    d: int
    height: float = 1.0

    def rvs(self, size, random_state):
        return random_state.random((size, self.d))

    def pdf(self, x):
        x = np.reshape(x, (-1, self.d))
        return self.height * ((x >= 0) & (x <= 1)).all(axis=1)
