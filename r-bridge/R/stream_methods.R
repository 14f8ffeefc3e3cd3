#' Use a stream's result or state
#'
#' @param object,x A result from [conjugate_predict_stream()], [conformal_predict_stream()], [classify()] or
#'   [drift_check()]. `predict()` also takes a state from [learn()].
#' @param newdata Rows to predict from everything learnt so far. Nothing is learnt from them. An incomplete
#'   row gets `NA`. A drift check is continued with them.
#' @param type `"steps"` gives each row's prediction and decision; `"sets"` and `"pvalues"` a column for each class.
#' @param rule `"conjugate"` or `"conformal"`. A result keeps to its own rule.
#' @param data The rows that the result was made from, if you want them beside its steps. They must
#'   hold the same features in the same order of rows, and may have other columns.
#' @param kind `"error"` is the running error against `alpha`, with the range that chance allows, and
#'   `"refusal"` the running share of refusals. `"rates"` is both, or refusal alone until there are labels.
#'   `"scores"` shows one step's scores with the acceptance sets of the two rules.
#' @param alpha The one level to show. `"scores"` and `"sets"` need it if there are several. For a state that has
#'   no level yet, the level to predict at.
#' @param step,label For `"scores"`: which row, by default the last, and the label tried for it.
#' @param ... For `predict()`, passed to the stream function.
#' @return
#' * `predict()`: the `steps` of the new rows, with their `prediction` and `decision`, or their sets or
#'   p-values. [evaluate()] takes any of these.
#' * `tidy()`: the result's `steps`. `augment()`: `data` or `newdata` with the steps' columns added, each after a dot.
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
                                          type = c("steps", "sets", "pvalues"), alpha = NULL) {
  stream <- switch(match.arg(rule),
    conjugate = conjugate_predict_stream,
    conformal = conformal_predict_stream
  )
  type <- match.arg(type)
  # A state that has several levels keeps them, and `alpha` picks among them.
  picks <- type == "sets" && length(call_python("fields.levels", list(state = object))) > 1
  answers <- allowing_gaps(object, newdata, function(rows) {
    ask <- function(...) stream(rows, state = object, ...)
    result <- if (is.null(alpha) || picks) ask(...) else ask(alpha = alpha, ...)
    frame <- switch(type,
      steps = result$steps,
      sets = result$sets(if (picks) alpha),
      pvalues = result$pvalues
    )
    if (is.null(frame)) fail("sets made by an acceptance function have no p-values")
    if (type == "steps") frame[c("t", "label", "error")] <- NULL
    levels <- if (type == "steps") result$levels else NA
    structure(frame, prediction = list(result = result, type = type, levels = levels))
  })
  attr(answers, "prediction")$digest <- digest_of(answers)
  answers
}

digest_of <- function(frame) rlang::hash(lapply(frame, as.vector))

#' @rdname stream_methods
#' @export
tidy.confsets_stream_result <- function(x, ...) x$steps

#' @rdname stream_methods
#' @export
augment.confsets_stream_result <- function(x, data = NULL, newdata = NULL, ...) {
  if (!is.null(newdata)) {
    if (!is.null(data)) fail("give data or newdata, not both", sys.call())
    return(with_steps(newdata, stats::predict(x, newdata, ..., type = "steps")))
  }
  refuse_dots(...)
  steps <- x$steps
  levels <- length(x$levels)
  with_own_answers(x, data, steps, rep(seq_len(nrow(steps) / levels), each = levels))
}

#' @rdname stream_methods
#' @export
augment.confsets_stream_state <- function(x, newdata, ...) {
  with_steps(newdata, stats::predict(x, newdata, ..., type = "steps"))
}

with_steps <- function(newdata, steps) {
  levels <- length(attr(steps, "prediction")$levels)
  with_answers(newdata, cbind(row = rep(seq_len(nrow(steps) / levels), each = levels), steps))
}

#' @rdname stream_methods
#' @export
glance.confsets_stream_state <- function(x, ...) data.frame(n = x$n, classes = length(x$classes))
