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
prediction_band <- function(x, y, alpha = 0.1, method = "local", cells = NULL, trend = TRUE, rng = NULL,
                            progress = NULL, data = NULL, level = NULL) {
  forward("prediction_band")
}

#' Sets for responses given covariates
#'
#' If the rows and a new row are exchangeable, its set holds its responses with probability at least
#' `1 - alpha`, at every sample size. A set's centre, size, shape and number of pieces follow the covariates,
#' as far as pilot rows show that they should. The guarantee is over all rows; [coverage_check()] shows how
#' evenly it is spread.
#'
#' @inheritParams prediction_band
#' @param X A matrix or data frame of covariates, which may be numeric, logical or factors.
#'   Or a [formula][formulas], such as `y ~ .` or `cbind(u, v) ~ x`.
#' @param y One response for each row of `X`, or a matrix or data frame of up to 20.
#' @param model What to train on the pilot. `"lasso"` takes the penalty whose intervals are shortest, and
#'   `"auto"` adds boosted trees if they help. Or a regressor from [sklearn_model()], or a function that
#'   trains [your own model][own_models] on the pilot's rows.
#' @param fitted In place of `model`, [a model][own_models] that was trained **on other rows**, or a function of
#'   `X`. It is not refitted.
#' @param bounds The values that the responses can take, such as `c(0, Inf)`, or a named list of such pairs.
#' @param by Groups that share the model but are ranked apart, so that the guarantee holds within each: the
#'   names of columns, or a vector; by default those of a data frame from `group_by()`. New rows name their group in
#'   those columns, or else each method takes `by`.
#' @param subjects Which rows are repeated measures of one subject: a column's name, or a vector. The
#'   guarantee is then for a row of a new subject.
#' @param weights For a shifted population, a function of `X`: the new rows' density over the old rows'.
#' @param pilot_share The share of the rows to learn from. By default a half of a small sample, rising to
#'   three quarters; with `fitted`, none of up to 139 rows and at most half of more.
#' @param na.rm Leave out rows with a missing cell, and give such new rows `NA`?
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
regression_set <- function(X, y, alpha = 0.1, model = "auto", fitted = NULL, bounds = NULL, by = NULL,
                           subjects = NULL, weights = NULL, pilot_share = NULL, na.rm = FALSE, rng = NULL,
                           progress = NULL, data = NULL, level = NULL) {
  forward("regression_set")
}

#' Intervals around a regression model
#'
#' The model and a scale for its errors are learnt from pilot rows, and the width comes from ranking the other
#' rows' scaled residuals. So each interval holds an exchangeable row's response with probability at least
#' `1 - alpha`, whether or not the model is right, and with more columns than rows. For lopsided sets, several
#' pieces or several responses, use [regression_set()].
#'
#' @inheritParams regression_set
#' @param y The response for each row of `X`.
#' @param X_new Rows to predict at once; `predict()` takes others later. Named columns are matched by name,
#'   and extra ones are ignored.
#' @param width `"adaptive"` lets the width follow the covariates, if the pilot shows that it should;
#'   `"constant"` does not.
#' @return A result with [methods][regression_methods] such as `predict()` and `autoplot()`; the fields
#'   `intervals` (`alpha`, `fit`, `lower` and `upper` for each level and row of `X_new`), `summary`, `tuning`,
#'   `coefficients` and `pilot`; and `contains(y_new, alpha)`.
#' @examples
#' r <- prediction_intervals(mtcars[-(1:3), -1], mtcars$mpg[-(1:3)], alpha = 0.2)
#' predict(r, mtcars[1:3, ])
#' @seealso [regression_methods], [regression_set()], [formulas], [own_models], [coverage_check()]
#' @export
prediction_intervals <- function(X, y, X_new = NULL, alpha = 0.1, model = "lasso", fitted = NULL,
                                 width = "adaptive", bounds = NULL, by = NULL, subjects = NULL, weights = NULL,
                                 pilot_share = NULL, na.rm = FALSE, rng = NULL, progress = NULL, data = NULL,
                                 level = NULL) {
  forward("prediction_intervals")
}
