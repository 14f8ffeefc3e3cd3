#' Use a stream's result or state
#'
#' @param object,x A result from [conjugate_predict_stream()], [conformal_predict_stream()], [classify()] or
#'   [drift_check()]. `predict()` also takes a state from [learn()].
#' @param newdata Rows to predict from everything learnt so far. Nothing is learnt from them. An incomplete
#'   row gets `NA`. A drift check is continued with them.
#' @param type `"steps"` gives each row's prediction and decision; `"sets"` and `"pvalues"` a column for each class;
#'   and `"class"` a factor of each row's best label, whether or not its set holds others.
#' @param new_data Another name for `newdata`.
#' @param rule `"conjugate"` or `"conformal"`. A result keeps to its own rule.
#' @param data The rows that the result was made from, if you want them beside its steps. They must
#'   hold the same features in the same order of rows, and may have other columns.
#' @param kind `"error"` is the running error against `alpha`, with the range that chance allows, and
#'   `"refusal"` the running share of refusals. `"rates"` is both, or refusal alone until there are labels.
#'   `"classes"` is each class's precision and refusals, which a classifier with no new rows shows by default.
#'   `"scores"` shows one step's scores with the acceptance sets of the two rules.
#' @param alpha The one level to show. `"scores"`, `"classes"` and `"sets"` need it if there are several. For a
#'   state that has no level yet, the level to predict at.
#' @param step,label For `"scores"`: which row, by default the last, and the label tried for it.
#' @param ... For `predict()`, passed to the stream function.
#' @return
#' * `predict()`: the `steps` of the new rows, with their `prediction` and `decision`, or their sets or
#'   p-values, any of which [evaluate()] takes; or their labels.
#' * `tidy()`: the result's `steps`, or the `ranked_summary` of a classifier with no new rows.
#' * `augment()`: `data` or `newdata` with the steps' columns added, each after a dot.
#' * `glance()` of a drift check: one row with `n`, `martingale`, `alarm` and `alarm_at`.
#' * `autoplot()`: a ggplot.
#' @examples
#' set.seed(1)
#' flowers <- iris[sample(150), ]
#' r <- conjugate_predict_stream(flowers[1:4], flowers$Species)
#' glance(r)
#' predict(r, iris[c(1, 100), ])[c("prediction", "decision", "credibility")]
#' autoplot(r)
#' @name stream_methods
#' @seealso [classify()], [evaluate()], [confsets_object]
#' @exportS3Method stats::predict
predict.confsets_stream_result <- function(object, newdata, ...) {
  stats::predict(object$state, newdata, rule = call_python("fields.rule", list(result = object)), ...)
}

#' @rdname stream_methods
#' @exportS3Method stats::predict
predict.confsets_stream_state <- function(object, newdata, rule = c("conjugate", "conformal"), ...,
                                          type = c("steps", "sets", "pvalues", "class"), alpha = NULL,
                                          new_data = NULL) {
  if (missing(newdata) && is.null(new_data)) fail("give the rows to classify as newdata", sys.call())
  newdata <- read_newdata(newdata, new_data = new_data)
  rule <- match.arg(rule)
  type <- match.arg(type)
  if (type == "class") {
    steps <- stats::predict(object, newdata, rule, ..., alpha = alpha)
    # The best label is that of the largest p-value, so it is the same at every level.
    return(steps$prediction[steps$alpha == steps$alpha[1]])
  }
  stream <- if (rule == "conjugate") conjugate_predict_stream else conformal_predict_stream
  # A state that has several levels keeps them, and `alpha` picks among them.
  picks_level <- type == "sets" && length(call_python("fields.levels", list(state = object))) > 1
  answers <- answer_complete_rows(object, newdata, function(rows) {
    ask <- function(...) stream(rows, state = object, ...)
    result <- if (is.null(alpha) || picks_level) ask(...) else ask(alpha = alpha, ...)
    prediction_frame(result, type, if (picks_level) alpha)
  })
  attr(answers, "prediction")$digest <- digest_of(answers)
  answers
}

# The frame carries its result, so that evaluate() can score it.
prediction_frame <- function(result, type, alpha) {
  frame <- switch(type,
    steps = result$steps,
    sets = result$sets(alpha),
    pvalues = result$pvalues
  )
  if (is.null(frame)) fail("sets made by an acceptance function have no p-values")
  if (type == "steps") frame[c("t", "label", "error")] <- NULL
  levels <- if (type == "steps") result$levels else NA
  structure(frame, prediction = list(result = result, type = type, levels = levels))
}

is_classifier <- function(result) call_python("labels.is_classifier", list(result = result))

digest_of <- function(frame) rlang::hash(lapply(frame, as.vector))

#' @rdname stream_methods
#' @export
tidy.confsets_stream_result <- function(x, ...) {
  ranked_summary <- if (is_classifier(x)) x$ranked_summary
  ranked_summary %||% x$steps
}

#' @rdname stream_methods
#' @export
augment.confsets_stream_result <- function(x, data = NULL, newdata = NULL, ..., new_data = NULL) {
  newdata <- read_newdata(newdata, new_data = new_data)
  refuse_data_and_newdata(data, newdata, sys.call())
  # A classifier has no rows of its own, so any that it is given are new.
  if (is.null(newdata) && is_classifier(x)) {
    newdata <- data %||% fail("a classifier has no rows of its own; give newdata", sys.call())
  }
  if (!is.null(newdata)) {
    return(with_steps(newdata, stats::predict(x, newdata, ..., type = "steps")))
  }
  refuse_dots(...)
  with_stored_answers(x, data, numbered_by_row(x$steps, length(x$levels)))
}

#' @rdname stream_methods
#' @export
augment.confsets_stream_state <- function(x, newdata, ..., new_data = NULL) {
  newdata <- read_newdata(newdata, new_data = new_data)
  with_steps(newdata, stats::predict(x, newdata, ..., type = "steps"))
}

with_steps <- function(newdata, steps) {
  n_levels <- length(attr(steps, "prediction")$levels)
  with_answers(newdata, numbered_by_row(steps, n_levels))
}

#' @rdname stream_methods
#' @export
glance.confsets_stream_state <- function(x, ...) data.frame(n = x$n, classes = length(x$classes))
