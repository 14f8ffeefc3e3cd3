#' A band that holds the next response
#'
#' If the rows and the next row are exchangeable, the band holds its response with probability at least
#' `1 - alpha`, at every sample size and with no model for the data. The band follows the response's density,
#' so it may be lopsided, or have several pieces at one `x`.
#'
#' @inheritParams prediction_set
#' @param x One to three numeric or logical covariates: a matrix or data frame, or a vector for one.
#'   Or a [formula][formulas], such as `y ~ x`.
#' @param data With a formula, the data frame of its variables.
#' @param y The response for each row of `x`.
#' @param method `"local"` cuts the covariates into cells, and the guarantee holds within every cell.
#'   `"marginal"` slices one density set of covariates and response. Its guarantee is over all rows only: it
#'   is narrow, or empty, where rows are rare.
#' @param cells The most cells that `"local"` may use. By default they grow with the rows.
#' @param trend Take out a smooth trend first?
#' @param rng A whole number that seeds the pilot. Without it the pilot is the same in every call.
#' @return A band with [methods][regression_methods] such as `predict()` and `autoplot()`; the fields
#'   `summary`, `cells` and `pilot`; and `contains(x_new, y_new, alpha)`, `pvalues(x_new, y_new)` and
#'   `cell(x_new)`.
#' @examples
#' band <- prediction_band(faithful["waiting"], faithful$eruptions)
#' predict(band, data.frame(waiting = c(50, 80)))
#' @seealso [regression_methods], [regression_set()], [formulas], [layers]
#' @export
prediction_band <- function(x, y, alpha = 0.1, method = "local", cells = NULL, trend = TRUE, na.rm = FALSE,
                            rng = NULL, progress = NULL, data = NULL, level = NULL) {
  forward("prediction_band")
}

#' Sets for responses given covariates
#'
#' If the rows and a new row are exchangeable, its set holds its responses with probability at least
#' `1 - alpha`, at every sample size. A set's centre, size, shape and number of pieces follow the covariates,
#' as far as the data shows that they should. It aims to be the smallest such set; for equal tails, one-sided limits
#' or centiles, use [prediction_intervals()]. The guarantee is over all rows; [coverage_check()] shows how
#' evenly it is spread.
#'
#' @inheritParams prediction_intervals
#' @param X A matrix or data frame of covariates, which may be numeric, logical or factors.
#'   Or a [formula][formulas], such as `y ~ .` or `cbind(u, v) ~ x`.
#' @param y One response for each row of `X`, or a matrix or data frame of up to 20.
#' @param fitted In place of `model`, [a model][own_models] that was trained **on other rows**, or a function of
#'   `X`. It is not refitted.
#' @param bounds The values that the responses can take, such as `c(0, Inf)`, or a named list of such pairs.
#' @return A result with [methods][regression_methods] such as `predict()` and `autoplot()`; the fields
#'   `summary` and `pilot`; and `contains(X_new, y_new, alpha)`, `pvalues(X_new, y_new)`,
#'   `volume(X_new, alpha)` and `at(x_new)`. The last is one row's set, with `regions`, `summary`,
#'   `contains(new, alpha)`, `pvalues(new)` and `autoplot()`.
#' @examples
#' s <- regression_set(iris[c("Sepal.Length", "Species")], iris[c("Petal.Length", "Petal.Width")])
#' s$volume(iris[c(1, 51, 101), ])
#' autoplot(s, rows = iris[c(1, 51, 101), ])
#' @seealso [regression_methods], [prediction_intervals()], [formulas], [own_models], [coverage_check()]
#' @export
regression_set <- function(X, y, alpha = 0.1, confidence = NULL, model = "auto", fitted = NULL, bounds = NULL,
                           exposure = NULL, by = NULL, subjects = NULL, weights = NULL, pilot_share = NULL,
                           na.rm = FALSE, rng = NULL, progress = NULL, data = NULL, level = NULL) {
  forward("regression_set")
}

#' Prediction intervals, reference limits and centiles
#'
#' The law of the response given the covariates is estimated, and the estimate is corrected by ranking responses under
#' it. So each interval holds an exchangeable row's response with probability at least `1 - alpha`, whether or not the
#' model is right, at every sample size, and with more columns than rows. The guarantee is over all rows.
#'
#' A small table is not split: everything is refitted with each candidate response. In a larger one, some rows, called
#' the pilot, give the estimate, and the others are ranked. `confidence`, `subjects`, `exposure` and any model but
#' `"auto"` split a table of any size.
#'
#' Intervals aim to miss equally often on each side. A response that is never negative gets no negative end, a whole
#' one gets whole ends, and an ordered factor gets a run of its levels. For the smallest set, or several responses, use
#' [regression_set()].
#'
#' @inheritParams prediction_band
#' @param X A matrix or data frame of covariates, which may be numeric, logical or factors.
#'   Or a [formula][formulas], such as `y ~ .`.
#' @param y The response for each row of `X`: numbers, or an ordered factor. With `side = "lower"`, it may be
#'   right-censored times from `survival::Surv()`.
#' @param X_new Rows to predict at once; `predict()` takes others later. Named columns are matched by name,
#'   and extra ones are ignored.
#' @param side `"both"`. Or `"upper"` for a limit that a response exceeds with chance at most `alpha`, or `"lower"`
#'   for one that it falls short of.
#' @param confidence Ask for tolerance limits, which cover at least `1 - alpha` of new rows in this share of samples.
#' @param model What to train. `"auto"` follows curves, interactions and skew as far as the data shows them, and
#'   `"lasso"` is a linear fit. Or a regressor from [sklearn_model()], or a function that trains
#'   [your own model][own_models], such as a mixed model, on the pilot's rows.
#' @param fitted In place of `model`, [a model][own_models] that was trained **on other rows**, or a function of
#'   `X`. It is not refitted. If it predicts two columns, as `quantreg::rq(tau = c(0.05, 0.95))` does, they are a
#'   lower and an upper quantile, and both are calibrated.
#' @param method `"split"` splits even a small table. `"cv+"` trains your `model` without each fold in turn, so that
#'   every row both trains and is ranked. That covers about `1 - alpha` in practice, and prints the weaker bound that
#'   is proven.
#' @param folds Only for `"cv+"`: the number of folds, by default 10, or each row's fold.
#' @param width `"adaptive"` lets the width follow the covariates and the fit. `"constant"` does not.
#' @param bounds The values that the response can take, such as `c(0, 100)`. Intervals are cut to them.
#' @param exposure The name of a positive column, such as years at risk, to which the response's mean is proportional.
#'   In a formula, `offset(log(years))` says the same.
#' @param by Groups that share the model but are ranked apart, so that the guarantee holds within each: the
#'   names of columns, or a vector; by default those of a data frame from `group_by()`. New rows name their group in
#'   those columns, or else each method takes `by`.
#' @param subjects Which rows are repeated measures of one subject: a column's name, or a vector. The
#'   guarantee is then for a row of a new subject. [own_models] has an example with `lmer()`.
#' @param weights For a shifted population, a function of `X`: the new rows' density over the old rows'.
#' @param pilot_share The share of the rows to learn from, in a split. By default a half of a small sample, rising to
#'   three quarters; with `fitted`, none of up to 139 rows and at most half of more.
#' @param na.rm Leave out rows with a missing cell, and give such new rows `NA`?
#' @return A result with [methods][regression_methods] such as `predict()`, `autoplot()` and [autolayer()][layers],
#'   and these fields:
#' * `quantiles(X_new, q)`: a row for each `q` and new `row`, with its `value`. A response exceeds a quantile above a
#'   half with chance at most `1 - q`, and falls short of one below a half with chance at most `q`.
#' * `cdf(X_new, y_new)`: the centile of each response, from 0 to 1. One less it is the chance of more.
#' * `contains(X_new, y_new, alpha)` and `pvalues(X_new, y_new)`. With a formula, these and `cdf` find `y_new` among
#'   the new rows.
#' * `intervals`: what `predict()` gives for the `X_new` of the call.
#' * `summary`; `pilot`, the rows that were not ranked; and for `"cv+"`, each row's fold in `folds`.
#' * `coefficients` and `tuning`, for the lasso.
#' @examples
#' r <- prediction_intervals(dist ~ speed, data = cars)
#' predict(r, data.frame(speed = 21))
#'
#' # How many stations report an earthquake of each magnitude?
#' reports <- prediction_intervals(stations ~ mag, data = quakes, level = 0.95)
#' reports$quantiles(data.frame(mag = 5), c(0.025, 0.5, 0.975))
#' reports$cdf(data.frame(mag = 5, stations = 70))
#' autoplot(reports, q = c(0.03, 0.1, 0.5, 0.9, 0.97))
#'
#' # A limit that 95% of new values stay under, with 90% confidence.
#' prediction_intervals(stations ~ mag, data = quakes, level = 0.95, side = "upper", confidence = 0.9)
#' @seealso [regression_methods], [regression_set()], [formulas], [own_models], [coverage_check()]
#' @export
prediction_intervals <- function(X, y, X_new = NULL, alpha = 0.1, side = "both", confidence = NULL, model = "auto",
                                 fitted = NULL, method = "auto", folds = NULL, width = "adaptive", bounds = NULL,
                                 exposure = NULL, by = NULL, subjects = NULL, weights = NULL, pilot_share = NULL,
                                 na.rm = FALSE, rng = NULL, progress = NULL, data = NULL, level = NULL) {
  forward("prediction_intervals")
}
