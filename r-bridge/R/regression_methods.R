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
