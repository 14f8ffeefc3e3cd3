#' Use a regression set, a prediction band or prediction intervals
#'
#' @param object,x A result from [regression_set()], [prediction_band()] or [prediction_intervals()].
#' @param newdata,X_new Covariates at which to read the result: by default its own, or for intervals the
#'   `X_new` that they were made for. Named columns are matched by name, and an incomplete row gets `NA`.
#'   For one row's set, responses to ask about.
#' @param data The same as `newdata`.
#' @param along With several covariates, the name or number of the one on the horizontal axis. The others
#'   are held at their medians or commonest values, and only the rows nearest to those are shown.
#' @param rows Up to 12 rows of covariates whose sets to draw side by side. For two responses, by default
#'   three of the data's own.
#' @param by The groups of the new rows, if the result has groups and no column names them. In `autoplot()`
#'   of a set without `rows`, the one group to draw; by default each gets a panel.
#' @param y_new Responses to mark as covered or missed.
#' @param kind `"intervals"` draws them in the order of their fits, and `"tuning"` their length on the pilot
#'   against the lasso's penalty.
#' @param ... An error in `predict()` and `augment()`, and otherwise ignored.
#' @return
#' * `predict()` and `tidy()` of a band, or of a set for one response: a data frame with a row for each level,
#'   new row and piece: `row`, `alpha`, `component`, `lower` and `upper`. Where the set is empty, `component`
#'   is 0 and the ends are `NA`.
#' * The same for two responses: a row for each vertex, with `ring`, `x` and `y` in place of the ends. Ring 1
#'   is a piece's outline, and the others are its holes.
#' * `predict()` and `tidy()` of intervals: `alpha`, `fit`, `lower` and `upper` for each level and new row.
#' * `augment()`: the rows with those columns added, each after a dot.
#' * `autoplot()`: a ggplot.
#' @examples
#' band <- prediction_band(faithful["waiting"], faithful["eruptions"], alpha = c(0.1, 0.5))
#' augment(band, data.frame(waiting = 70))
#' autoplot(band)
#' @name regression_methods
#' @seealso [confsets_object], [layers], [coverage_check()]
#' @exportS3Method stats::predict
predict.confsets_prediction_band <- function(object, newdata = NULL, ...) {
  refuse_dots(...)
  allowing_gaps(object, if (is.null(newdata)) own_covariates(object) else newdata, object$predict)
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_band <- function(x, ...) stats::predict(x)

#' @rdname regression_methods
#' @export
augment.confsets_prediction_band <- function(x, newdata = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) newdata <- own_covariates(x)
  with_answers(newdata, stats::predict(x, newdata))
}

#' @rdname regression_methods
#' @exportS3Method stats::predict
predict.confsets_regression_set <- function(object, newdata = NULL, by = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) by <- call_python("rows.groups_of", list(result = object))
  allowing_gaps(object, if (is.null(newdata)) own_covariates(object) else newdata, object$predict, by = by)
}

#' @rdname regression_methods
#' @export
tidy.confsets_regression_set <- tidy.confsets_prediction_band

#' @rdname regression_methods
#' @export
augment.confsets_regression_set <- function(x, newdata = NULL, by = NULL, ...) {
  refuse_dots(...)
  with_answers(if (is.null(newdata)) own_covariates(x) else newdata, stats::predict(x, newdata, by))
}

#' @rdname regression_methods
#' @export
tidy.confsets_row_set <- function(x, ...) x$regions

#' @rdname regression_methods
#' @exportS3Method stats::predict
predict.confsets_prediction_intervals <- function(object, newdata = NULL, by = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) {
    return(object$intervals)
  }
  levels <- object$levels
  ask <- function(rows, ...) with_rows(object$predict(rows, ...), levels)
  intervals <- allowing_gaps(object, newdata, ask, levels, by)
  intervals[names(intervals) != "row"]
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_intervals <- function(x, ...) x$intervals

#' @rdname regression_methods
#' @export
augment.confsets_prediction_intervals <- function(x, data = NULL, newdata = NULL, by = NULL, ...) {
  refuse_dots(...)
  if (!is.null(data) && !is.null(newdata)) fail("give data or newdata, not both", sys.call())
  # Intervals that an earlier version saved hold no model, but can recognise their X_new.
  if (is.null(part(x, "checksums")) && !is.null(data)) newdata <- data
  intervals <- with_rows(stats::predict(x, newdata, by), x$levels)
  if (is.null(newdata)) with_own_answers(x, data, x$intervals, intervals$row) else with_answers(newdata, intervals)
}

#' @rdname regression_methods
#' @export
augment.confsets_row_set <- function(x, newdata, ...) {
  refuse_dots(...)
  answers <- lapply(x$levels, function(alpha) {
    data.frame(alpha = alpha, p_value = x$pvalues(newdata), contains = x$contains(newdata, alpha), row.names = NULL)
  })
  with_answers(newdata, with_rows(do.call(rbind, answers), x$levels))
}

with_rows <- function(answers, levels) {
  answers$row <- rep(seq_len(nrow(answers) / length(levels)), length(levels))
  answers
}

own_covariates <- function(band) call_python("rows.of_band", list(band = band))
