#' Use a regression set, a prediction band or prediction intervals
#'
#' @param object,x A result from [regression_set()], [prediction_band()] or [prediction_intervals()].
#' @param newdata,X_new Covariates at which to read the result: by default the data's own, or for
#'   intervals any `X_new` that they were made for. Named columns are matched by name, and an incomplete row gets `NA`.
#'   For one row's set, responses to ask about.
#' @param data The same as `newdata`.
#' @param alpha,level The levels to answer at, as the chance of a miss or as the coverage; by default the result's own.
#'   Others need no refit, but a band has only its own.
#' @param along With several covariates, the name or number of the one on the horizontal axis. The others
#'   are held at their medians or commonest values, and only the rows nearest to those are shown.
#' @param q For intervals, the centiles of a chart, between 0 and 1; by default 0.03, 0.1, 0.25, 0.5, 0.75, 0.9 and
#'   0.97. Factors get a panel for each level.
#' @param rows Up to 12 rows of covariates whose sets to draw side by side. For two responses, by default
#'   three of the data's own.
#' @param by The groups of the new rows, if the result has groups and no column names them. In `autoplot()`
#'   of a set without `rows`, the one group to draw; by default each gets a panel.
#' @param y_new Responses to mark as covered or missed.
#' @param kind `"intervals"` draws those of new rows in the order of their fits, `"centiles"` a centile chart of the
#'   data, and `"tuning"` the intervals' length on the pilot against the lasso's penalty. By default it is the chart
#'   if `along` or `q` is given, or if there are no new rows.
#' @param ... In `predict()` and `augment()`, `new_data` stands for `newdata`, and anything else is an error. Otherwise
#'   ignored.
#' @return
#' * `predict()` and `tidy()` of a band, or of a set for one response: a data frame with a row for each level,
#'   new row and piece: `row`, `alpha`, `component`, `lower` and `upper`. Where the set is empty, `component`
#'   is 0 and the ends are `NA`.
#' * The same for two responses: a row for each vertex, with `ring`, `x` and `y` in place of the ends. Ring 1
#'   is a piece's outline, and the others are its holes.
#' * `predict()` and `tidy()` of intervals: `alpha`, `fit`, `lower` and `upper` for each level and new row. Here and for
#'   a regression set, `novel` marks a row that is far from the data, or has a level of a factor that the data lacks.
#' * `augment()`: the rows with those columns added, each after a dot.
#' * `autoplot()`: a ggplot.
#' @examples
#' band <- prediction_band(faithful["waiting"], faithful["eruptions"], alpha = c(0.1, 0.5))
#' augment(band, data.frame(waiting = 70))
#' autoplot(band)
#' @name regression_methods
#' @seealso [confsets_object], [layers], [coverage_check()]
#' @exportS3Method stats::predict
predict.confsets_prediction_band <- function(object, newdata = NULL, ..., alpha = NULL, level = NULL) {
  newdata <- read_newdata(newdata, ...) %||% data_covariates(object)
  answers <- answer_complete_rows(object, newdata, object$predict)
  answers_at_alpha(answers, read_alpha(alpha, level), object)
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_band <- function(x, ...) stats::predict(x)

#' @rdname regression_methods
#' @export
augment.confsets_prediction_band <- function(x, newdata = NULL, ..., alpha = NULL, level = NULL) {
  newdata <- read_newdata(newdata, ...) %||% data_covariates(x)
  with_answers(newdata, stats::predict(x, newdata, alpha = alpha, level = level))
}

#' @rdname regression_methods
#' @exportS3Method stats::predict
predict.confsets_regression_set <- function(object, newdata = NULL, by = NULL, ..., alpha = NULL, level = NULL) {
  newdata <- read_newdata(newdata, ...)
  object <- result_at_alpha(object, read_alpha(alpha, level))
  if (is.null(newdata)) {
    return(answer_data_rows(object, object$predict))
  }
  answer_complete_rows(object, newdata, object$predict, by = by)
}

#' @rdname regression_methods
#' @export
tidy.confsets_regression_set <- tidy.confsets_prediction_band

#' @rdname regression_methods
#' @export
augment.confsets_regression_set <- function(x, newdata = NULL, by = NULL, ..., alpha = NULL, level = NULL) {
  newdata <- read_newdata(newdata, ...)
  answers <- stats::predict(x, newdata, by, alpha = alpha, level = level)
  with_answers(newdata %||% data_covariates(x), answers)
}

#' @rdname regression_methods
#' @export
tidy.confsets_row_set <- function(x, ...) x$regions

#' @rdname regression_methods
#' @exportS3Method stats::predict
predict.confsets_prediction_intervals <- function(object, newdata = NULL, by = NULL, ..., alpha = NULL, level = NULL) {
  newdata <- read_newdata(newdata, ...)
  alpha <- read_alpha(alpha, level)
  if (is.null(newdata) && has_new_rows(object)) {
    return(answers_at_alpha(object$intervals, alpha, object))
  }
  object <- result_at_alpha(object, alpha)
  alpha <- object$levels
  ask <- function(rows, ...) numbered_by_level(object$predict(rows, ...), length(alpha))
  intervals <- if (is.null(newdata)) {
    answer_data_rows(object, ask)
  } else {
    answer_complete_rows(object, newdata, ask, alpha, by)
  }
  intervals[names(intervals) != "row"]
}

#' @rdname regression_methods
#' @export
tidy.confsets_prediction_intervals <- function(x, ...) stats::predict(x)

#' @rdname regression_methods
#' @export
augment.confsets_prediction_intervals <- function(x, data = NULL, newdata = NULL, by = NULL, ..., alpha = NULL,
                                                  level = NULL) {
  newdata <- read_newdata(newdata, ...)
  refuse_data_and_newdata(data, newdata, sys.call())
  # Intervals in record version 1 hold no model, but can recognise their X_new.
  if (is.null(attribute_of(x, "checksums"))) newdata <- newdata %||% data
  intervals <- stats::predict(x, newdata, by, alpha = alpha, level = level)
  alpha <- unique(read_alpha(alpha, level)) %||% x$levels
  intervals <- numbered_by_level(intervals, length(alpha))
  if (is.null(newdata) && has_new_rows(x)) {
    return(with_stored_answers(x, data, intervals))
  }
  rows <- newdata %||% call_python("rows.with_responses", list(result = x))
  with_answers(rows, intervals)
}

#' @rdname regression_methods
#' @export
augment.confsets_row_set <- function(x, newdata = NULL, ...) {
  newdata <- read_newdata(newdata, ...) %||% fail("give the responses to ask about as newdata", sys.call())
  answers <- lapply(x$levels, function(alpha) {
    data.frame(alpha = alpha, p_value = x$pvalues(newdata), contains = x$contains(newdata, alpha), row.names = NULL)
  })
  with_answers(newdata, numbered_by_level(do.call(rbind, answers), length(x$levels)))
}

# The answers at the levels `alpha`, which must be among the result's; all of them if it is NULL.
answers_at_alpha <- function(answers, alpha, result) {
  if (is.null(alpha)) {
    return(answers)
  }
  known <- rounded_alpha(result$levels)
  if (!is.numeric(alpha) || !all(rounded_alpha(alpha) %in% known)) {
    fail(sprintf(
      "this result was made at level %s (alpha %s); to have another, give it when you make the result",
      toString(1 - known), toString(known)
    ), sys.call(sys.parent()))
  }
  answers[rounded_alpha(answers$alpha) %in% rounded_alpha(alpha), , drop = FALSE]
}

# The same fit and ranks, at the levels `alpha` if they are given.
result_at_alpha <- function(result, alpha) {
  if (is.null(alpha)) {
    return(result)
  }
  arguments <- list(result = result, alpha = unname(alpha))
  recalibrated <- call_python("rows.at_levels", arguments, call = sys.call(sys.parent()))
  with_design(recalibrated, design_of(result))
}

# contains(y_new) and contains(y_new, alpha) are about the X_new of the call, so a design must not take y_new for rows.
with_responses_named <- function(arguments, intervals) {
  argument_names <- rlang::names2(arguments)
  is_unnamed <- argument_names == ""
  unnamed <- arguments[is_unnamed]
  if (!length(unnamed) || any(c("X_new", "y_new") %in% argument_names) || !has_new_rows(intervals)) {
    return(arguments)
  }
  starts_with_responses <- NCOL(unnamed[[1]]) == 1
  ends_with_alpha <- length(unnamed) == 2 && isTRUE(unnamed[[2]] %in% intervals$levels)
  if (starts_with_responses && (length(unnamed) == 1 || ends_with_alpha)) {
    argument_names[is_unnamed] <- c("y_new", "alpha")[seq_along(unnamed)]
    names(arguments) <- argument_names
  }
  arguments
}

data_covariates <- function(result) call_python("rows.covariates", list(result = result))

# What `ask(rows, by)` answers for the data's own rows.
# A missing cell there is one that the model takes, or is in a column of identifiers that was not kept.
answer_data_rows <- function(result, ask) {
  ask(data_covariates(result), by = call_python("rows.groups_of", list(result = result)))
}

has_new_rows <- function(intervals) call_python("rows.has_new_rows", list(intervals = intervals))
