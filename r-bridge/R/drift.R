#' Watch a stream for a change in distribution
#'
#' Each row gets a smoothed conformal p-value from the rows before it. While the rows are exchangeable, a
#' martingale that bets against these reaches `1 / alpha` with probability at most `alpha`, however long the
#' stream runs. No alarm is not proof of no change.
#'
#' @inheritParams conjugate_predict_stream
#' @param data The rows in order of arrival. Columns may be numeric, logical or factors.
#' @param y Their labels, if any. With them, a change in how labels depend on the rows is found too.
#' @param alpha The chance allowed of ever raising a false alarm.
#' @param score With `y`, as in [conjugate_predict_stream()]. Without, `"knn"`, a function that scores every
#'   row of a matrix, or another score for points, which is trained once on the first 100 rows.
#' @param state An earlier check's `$state`, to continue with its options.
#' @param scale `"online"` standardises the columns by the first 32 rows. `NULL` leaves them alone.
#' @param rng A whole number that seeds the smoothing. Without it, one is drawn from R's generator.
#' @return A result with the fields `steps` (`t`, `p_value`, `martingale`, `alarm` and `tau` for each row),
#'   `alarm_at` (the first `t` with an alarm, or `NULL`) and `state`.
#' @examples
#' set.seed(1)
#' d <- drift_check(c(rnorm(200), rnorm(100, sd = 6)))
#' d
#' autoplot(d)
#' @export
drift_check <- function(data, y = NULL, alpha = 0.01, score = "knn", state = NULL, classes = NULL,
                        scale = "online", rng = NULL, progress = NULL) {
  forward("drift_check")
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

#' @rdname stream_methods
#' @export
autoplot.confsets_drift_result <- function(object, ...) {
  level <- 1 / call_python("pictures.drift_alpha", list(result = object))
  steps <- object$steps
  alarm_at <- object$alarm_at
  # Far above the alarm level the size says nothing more, and would flatten the rest.
  ggplot(steps, aes(.data$t, pmin(.data$martingale, 1e6 * level))) +
    list(if (nrow(steps) == 1) geom_point(colour = blue) else geom_line(colour = blue)) +
    geom_hline(yintercept = level, colour = vermilion, linetype = "dashed") +
    list(if (any(steps$t <= alarm_at) && any(steps$alarm)) geom_vline(xintercept = alarm_at, linetype = "dotted")) +
    scale_y_log10(breaks = 100^(-10:10)) +
    labs(
      x = "Row t", y = "Evidence of drift",
      subtitle = if (is.null(alarm_at)) "No alarm" else paste("Alarm at t =", alarm_at),
      caption = sprintf("Dashed: the alarm level, 1 / alpha = %g. Drawn up to %g.", level, 1e6 * level)
    )
}

#' A control chart of p-values
#'
#' A point at or below the line is a signal. While the process is in control, each point signals with
#' probability at most `alpha`.
#'
#' @param pvalues P-values in order, or a data frame with a `p_value` column, as from [conformal_pvalues()].
#'   Rows that [detect_anomalies()] flagged are ringed.
#' @param alpha The control limit.
#' @return A ggplot.
#' @examples
#' control_chart(conformal_pvalues(Nile[1:27], Nile[28:100]), alpha = 0.05)
#' @export
control_chart <- function(pvalues, alpha = 0.1) {
  chart <- forward("pictures.control")
  points <- chart$points
  ggplot(points, aes(.data$row, .data$y)) +
    geom_hline(yintercept = chart$alpha, colour = vermilion, linetype = "dashed") +
    list(if (nrow(points) %in% 2:500) geom_line(colour = blue, alpha = 0.3)) +
    geom_point(aes(colour = ifelse(.data$signal, "Signal", "No signal"))) +
    geom_point(data = points[points$flagged, ], shape = 1, size = 4) +
    scale_colour_manual(NULL, values = c("No signal" = blue, Signal = vermilion)) +
    scale_y_log10() +
    labs(x = "Row", y = chart$y, subtitle = chart$title)
}
