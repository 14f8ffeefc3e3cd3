#' Watch a stream for a change in distribution
#'
#' Martingales bet against the rows being exchangeable: one on whole rows, and others on each column's ranks,
#' which also see a few wild values or a rare category's rise. Without drift, the chance of ever raising an
#' alarm is at most `alpha`, however long the stream runs. No alarm is not proof of no change.
#'
#' @inheritParams conjugate_predict_stream
#' @param data The rows in order of arrival. Columns may be numeric, logical or factors. A `ts` keeps its
#'   times.
#' @param y Their labels, if any. With them, a change in how labels depend on the rows is found too.
#' @param alpha The chance allowed of ever raising a false alarm.
#' @param score With `y`, as in [conjugate_predict_stream()]. Without, `"knn"`, a function that scores every
#'   row of a matrix, or another score for points, which is trained once on the first 100 rows.
#' @param state An earlier check's `$state`, to continue with its options.
#' @param scale `"online"` standardises the columns by the first 32 rows. `NULL` leaves them alone.
#' @param rng A whole number that seeds the smoothing. Without it, one is drawn from R's generator.
#' @param na.rm Whether to step over incomplete rows.
#' @return A result with the fields `steps` (`t`, `p_value`, `martingale`, `alarm` and `tau` for each row),
#'   `alarm_at` (the first `t` with an alarm, or `NULL`), `change_at` (the estimated first changed `t`), `column`
#'   and `direction` (what moved, and how) and `state`.
#' @examples
#' d <- drift_check(Nile, rng = 1)
#' d
#' autoplot(d)
#' @seealso [control_chart()], [forecast_intervals()], [conjugate_predict_stream()]
#' @export
drift_check <- function(data, y = NULL, alpha = 0.01, score = "knn", state = NULL, classes = NULL,
                        scale = "online", na.rm = FALSE, rng = NULL, progress = NULL) {
  data <- with_times(data)
  forward("drift_check")
}

#' @rdname stream_methods
#' @export
tidy.confsets_drift_result <- function(x, ...) x$steps

#' @rdname stream_methods
#' @export
augment.confsets_drift_result <- function(x, data = NULL, newdata = NULL, ...) {
  refuse_data_and_newdata(data, newdata, sys.call())
  if (!is.null(newdata)) {
    continued <- drift_check(newdata, state = x$state, ...)
    return(with_answers(newdata, numbered_by_row(continued$steps)))
  }
  refuse_dots(...)
  with_stored_answers(x, data, numbered_by_row(x$steps))
}

#' @rdname stream_methods
#' @export
glance.confsets_drift_result <- function(x, ...) {
  last <- utils::tail(x$steps, 1)
  # A check of no rows has no last step.
  as_column <- function(time) rep(time %||% NA_integer_, nrow(last))
  data.frame(
    n = last$t,
    martingale = last$martingale,
    alarm = last$alarm,
    alarm_at = as_column(x$alarm_at),
    change_at = as_column(x$change_at)
  )
}

#' @rdname stream_methods
#' @export
autoplot.confsets_drift_result <- function(object, ...) {
  refuse_dots(...)
  plot_timeline(call_python("pictures.series", list(result = object)))
}
