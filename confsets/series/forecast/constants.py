"""The method's tuning. A state stores the values that it began with, so changing these cannot move it."""

from typing import NamedTuple


class Constants(NamedTuple):
    """Chosen by interval score and coverage on the series that forecast.py, horizons.py and seasons.py in
    validation/ mark as tuned on. A rate is the weight of the newest term in a moving average."""

    # After a miss or a hit at horizon h, the quantile moves by step / sqrt(h) times (miss - alpha).
    step: float = 0.14
    # The size of errors is a third of a fast average and two thirds of a slow one. Errors under h steps
    # apart overlap, so at horizon h the fast rate is divided by h^recent_power, and the slow by sqrt(h).
    recent_power: float = 0.8
    recent_rate: float = 1 / 3
    lasting_rate: float = 0.01
    # An error counts as at most this many sizes: 1 in 400 Laplace errors is larger.
    clip: float = 6.0
    # The two sides start equal, with the weight of `even_errors` errors. Neither's share of the squared
    # errors falls below `least_share`, and a side's reach goes as its share to the `skew_power`.
    # At horizon h, an error counts for 1 / h here.
    skew_rate: float = 0.002
    even_errors: float = 50.0
    least_share: float = 0.1
    skew_power: float = 0.75
    # The errors' mean, and each season's own mean and size.
    centre_rate: float = 0.01
    season_rate: float = 0.05
    # No season's size is less than this share of the overall one.
    least_ratio: float = 0.1
    # An average is ignored until it lies this many of its standard errors from 0.
    significance: float = 2.5
    # At horizon h, the size borrowed from one-step changes weighs as much as this many errors times sqrt(h).
    borrowed_errors: float = 1.0
    # A pooled quantile has half its weight once so many ratios, times h, are expected on its rarer side.
    # The quantile of scaled errors is slow to narrow an interval, since calm spells end.
    prior_tail: float = 3.0
    prior_tail_to_narrow: float = 100.0
    # The plain forecast picks one of these rates of exponential smoothing, by a moving average of its
    # squared errors at `loss_rate`. A rate of 1 is the last value.
    smoothing_rates: tuple[float, ...] = (1.0, 0.5, 0.2, 0.05, 0.01)
    loss_rate: float = 0.01
    # Where there are seasons, it is averaged with structural models. For each, over the noise's variance:
    # that of a step of the level and of the slope, and that of a season's effect over a cycle.
    level_variances: tuple[float, ...] = (0.02, 0.3, 5.0)
    slope_variances: tuple[float, ...] = (1e-6, 1e-4, 3e-3)
    effect_variances: tuple[float, ...] = (0.02, 0.5, 1.5)
    # The variances of the slope and of each effect before any value is seen, on the same scale. The
    # steady model assumes next to nothing of the effects, so it learns a sharp season in one cycle.
    first_slope_variance: float = 0.5
    first_effect_variances: tuple[float, ...] = (1e5, 8.0, 8.0)
    # A model whose error has a greater variance than this clips it further out. Only that first cycle's do.
    usual_variance: float = 30.0
    # After n errors, a forecaster's weight goes as its mean squared error, a moving average at `weight_rate`,
    # to the power -n `weight_power`. A power of 1/2 would give the normal likelihood. Before any errors, the
    # plain forecast weighs as much as `plain_weight` models.
    weight_rate: float = 0.05
    weight_power: float = 0.2
    plain_weight: float = 3.0
