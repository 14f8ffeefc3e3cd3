#' A band that holds the next response
#'
#' If the rows and the next row are exchangeable, the band holds its response with probability at least
#' `1 - alpha`, at every sample size and with no model for the data. The band follows the response's density,
#' so it may be lopsided, or have several pieces at one `x`.
#'
#' @inheritParams kde_prediction_set
#' @param x One to three numeric or logical covariates: a matrix or data frame, or a vector for one.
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
#' @export
prediction_band <- function(x, y, alpha = 0.1, method = "local", cells = NULL, trend = TRUE, rng = NULL,
                            progress = NULL) {
  forward("prediction_band")
}

#' Intervals around a regression model
#'
#' The model is tuned and fitted on pilot rows, and the width comes from ranking the other rows' absolute
#' residuals. So each interval holds an exchangeable row's response with probability at least `1 - alpha`,
#' whether or not the model is right, and with more columns than rows. Every interval has the same width; for
#' widths that follow the covariates, use [prediction_band()].
#'
#' @inheritParams prediction_band
#' @param X A matrix or data frame of features, which may be numeric, logical or factors.
#' @param y The response for each row of `X`.
#' @param X_new The rows to predict. Named columns are matched by name, and extra ones are ignored.
#' @param model `"lasso"`, with the penalty whose intervals are shortest, or a regressor from
#'   [sklearn_model()].
#' @param pilot_share The share of the rows to learn from. By default a half of a small sample, rising to
#'   three quarters.
#' @return A result with [methods][regression_methods] such as `autoplot()`; the fields `intervals` (`alpha`,
#'   `fit`, `lower` and `upper` for each level and new row), `summary`, `tuning`, `coefficients` and `pilot`;
#'   and `contains(y_new, alpha)`.
#' @examples
#' prediction_intervals(mtcars[-(1:3), -1], mtcars$mpg[-(1:3)], mtcars[1:3, ], alpha = 0.2)$intervals
#' @export
prediction_intervals <- function(X, y, X_new, alpha = 0.1, model = "lasso", pilot_share = NULL, rng = NULL,
                                 progress = NULL) {
  made <- forward("rows.intervals_with_checksums")
  with_parts(made$result, checksums = made$checksums)
}

#' Use a prediction band or prediction intervals
#'
#' @param object,x A result from [prediction_band()] or [prediction_intervals()].
#' @param newdata Covariates at which to read a band; by default its own. Named columns are matched by name.
#' @param data The `X_new` that the intervals were made for, if you want it beside them. It must hold the same
#'   features in the same order of rows, and may have other columns.
#' @param along With several covariates, the name or number of the one on the horizontal axis. The others
#'   are held at their medians, and only the rows nearest to those are shown.
#' @param y_new Responses to mark as covered or missed.
#' @param kind `"intervals"` draws them in the order of their fits, and `"tuning"` their length on the pilot
#'   against the lasso's penalty.
#' @param ... An error in `predict()` and `augment()`, and otherwise ignored.
#' @return
#' * `predict()` and `tidy()` of a band: a data frame with a row for each level, new row and piece: `row`,
#'   `alpha`, `component`, `lower` and `upper`. Where the band is empty, `component` is 0 and the ends are `NA`.
#' * `tidy()` of intervals: their `intervals` field.
#' * `augment()`: the rows with those columns added, each after a dot.
#' * `autoplot()`: a ggplot.
#' @examples
#' band <- prediction_band(faithful["waiting"], faithful["eruptions"], alpha = c(0.1, 0.5))
#' augment(band, data.frame(waiting = 70))
#' autoplot(band)
#' @name regression_methods
#' @exportS3Method stats::predict
predict.confsets_prediction_band <- function(object, newdata = NULL, ...) {
  refuse_dots(...)
  object$predict(if (is.null(newdata)) own_covariates(object) else newdata)
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_band <- function(x, ...) stats::predict(x)

#' @rdname regression_methods
#' @export
augment.confsets_prediction_band <- function(x, newdata = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) newdata <- own_covariates(x)
  with_answers(newdata, x$predict(newdata))
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_intervals <- function(x, ...) x$intervals

#' @rdname regression_methods
#' @export
augment.confsets_prediction_intervals <- function(x, data = NULL, ...) {
  refuse_dots(...)
  intervals <- x$intervals
  levels <- length(x$levels)
  with_own_answers(x, data, intervals, rep(seq_len(nrow(intervals) / levels), levels))
}

own_covariates <- function(band) call_python("rows.of_band", list(band = band))
