#' Use a stream's result or state
#'
#' @param object,x A result from [conjugate_predict_stream()], [conformal_predict_stream()], [classify()] or
#'   [drift_check()]. `predict()` also takes a state from [learn()].
#' @param newdata Rows to predict from everything learnt so far. Nothing is learnt from them.
#' @param rule `"conjugate"` or `"conformal"`. A result keeps to its own rule.
#' @param data The rows that the result was made from, if you want them beside its steps. They must
#'   hold the same features in the same order of rows, and may have other columns.
#' @param kind `"error"` is the running error against `alpha`, with the range that chance allows, and
#'   `"refusal"` the running share of refusals. `"rates"` is both, or refusal alone until there are labels.
#'   `"scores"` shows one step's scores with the acceptance sets of the two rules.
#' @param alpha The one level to show. `"scores"` needs it if there are several.
#' @param step,label For `"scores"`: which row, by default the last, and the label tried for it.
#' @param ... For `predict()`, passed to the stream function, such as `alpha` for a state that has none yet.
#' @return
#' * `predict()`: the `steps` of the new rows, with their `prediction` and `decision`.
#' * `tidy()`: the result's `steps`. `augment()`: `data` with the steps' columns added, each after a dot.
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
#' @exportS3Method stats::predict
predict.confsets_stream_result <- function(object, newdata, ...) {
  stats::predict(object$state, newdata, rule = call_python("fields.rule", list(result = object)), ...)
}

#' @rdname stream_methods
#' @exportS3Method stats::predict
predict.confsets_stream_state <- function(object, newdata, rule = c("conjugate", "conformal"), ...) {
  stream <- switch(match.arg(rule),
    conjugate = conjugate_predict_stream,
    conformal = conformal_predict_stream
  )
  steps <- stream(newdata, state = object, ...)$steps
  steps[setdiff(names(steps), c("t", "label", "error"))]
}

#' @rdname stream_methods
#' @export
tidy.confsets_stream_result <- function(x, ...) x$steps

#' @rdname stream_methods
#' @export
augment.confsets_stream_result <- function(x, data = NULL, ...) {
  refuse_dots(...)
  summary <- x$summary
  with_own_answers(x, data, x$steps, rep(seq_len(summary$n[[1]]), each = nrow(summary)))
}

#' @rdname stream_methods
#' @export
tidy.confsets_drift_result <- function(x, ...) x$steps

#' @rdname stream_methods
#' @export
augment.confsets_drift_result <- function(x, data = NULL, ...) {
  refuse_dots(...)
  steps <- x$steps
  with_own_answers(x, data, steps, seq_len(nrow(steps)))
}

#' @rdname stream_methods
#' @export
glance.confsets_drift_result <- function(x, ...) {
  last <- utils::tail(x$steps, 1)
  alarm_at <- rep(c(x$alarm_at, NA_integer_)[[1]], nrow(last))
  data.frame(n = last$t, martingale = last$martingale, alarm = last$alarm, alarm_at = alarm_at)
}
