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
  assign("checksums", made$checksums, envir = made$result)
  made$result
}
