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

#' A control chart of readings or p-values
#'
#' A reading outside the set, or a p-value at or below the line, is a signal. While the process is in control,
#' each point signals with probability at most `alpha`.
#'
#' @param pvalues P-values in order, or a data frame with a `p_value` column, as from [conformal_pvalues()]; rows
#'   that [detect_anomalies()] flagged are ringed. Or a set of one column, made from readings in control.
#' @param readings With a set, the readings to chart. A `ts` keeps its times.
#' @param alpha For p-values, the control limit; by default 0.1. For a set, one of its levels; by default all
#'   are drawn, and the widest gives the signals.
#' @param na.rm Whether to leave a gap for each missing value.
#' @return A ggplot.
#' @examples
#' control_chart(conformal_pvalues(Nile[1:27], Nile[28:100]), alpha = 0.05)
#' control_chart(prediction_set(Nile[1:27], score = "mean"), window(Nile, 1898))
#' @seealso [conformal_pvalues()], [drift_check()]
#' @export
control_chart <- function(pvalues, readings = NULL, alpha = NULL, na.rm = FALSE) {
  pvalues <- with_times(pvalues)
  readings <- with_times(readings)
  plot_timeline(forward("pictures.control"))
}

# A time series' times then reach Python as its index.
with_times <- function(x) {
  if (stats::is.ts(x)) attr(x, "confsets_times") <- as.numeric(stats::time(x))
  if (inherits(x, "zoo")) {
    times <- stats::time(x)
    if (inherits(times, c("yearmon", "yearqtr"))) times <- as.numeric(times)
    x <- structure(as.vector(unclass(x)), dim = dim(x), dimnames = dimnames(x), confsets_times = times)
  }
  x
}

# `scene` comes from Python, and has the `values` in time with any `bands`, `marks`, `events` and `limits`.
plot_timeline <- function(scene) {
  is_crowded <- nrow(scene$values) > 500
  has_limits <- nrow(scene$limits) > 0
  ggplot(scene$values, aes(.data$x)) +
    timeline_bands(scene$bands) +
    timeline_values(scene, is_crowded) +
    timeline_marks(scene$marks, is_crowded) +
    timeline_events(scene$events) +
    list(if (has_limits) geom_hline(yintercept = scene$limits$y, colour = vermilion, linetype = "dashed")) +
    list(if (scene$log) scale_y_log10()) +
    coord_cartesian(ylim = scene$view) +
    theme(legend.position = "bottom") +
    labs(
      x = as_title(scene$x_label), y = scene$y_label, subtitle = scene$title,
      caption = if (has_limits) paste("Dashed:", scene$limits$label)
    )
}

timeline_bands <- function(bands) {
  if (!NROW(bands)) {
    return(NULL)
  }
  bands$label <- factor_in_order(bands$label)
  list(
    geom_ribbon(aes(ymin = .data$lower, ymax = .data$upper, fill = .data$label, group = .data$piece), bands),
    shades_scale(bands$label)
  )
}

# A line through the values. One that has no name only guides the eye from mark to mark.
timeline_values <- function(scene, is_crowded) {
  if (nrow(scene$values) == 1) {
    return(geom_point(aes(y = .data$y), colour = blue, na.rm = TRUE))
  }
  is_guide <- !nzchar(scene$line)
  if (is_guide && is_crowded) {
    return(NULL)
  }
  geom_line(
    aes(y = .data$y),
    na.rm = TRUE,
    colour = if (!is_guide && NROW(scene$bands)) "black" else blue,
    alpha = if (is_guide) 0.3 else 1,
    linewidth = if (is_crowded) 0.2 else 0.5
  )
}

timeline_marks <- function(marks, is_crowded) {
  if (!NROW(marks)) {
    return(NULL)
  }
  marks$label <- factor_in_order(marks$label)
  kinds <- marks$shape[!duplicated(marks$label)]
  colours <- c(dot = blue, ring = "black", up = vermilion, down = vermilion, diamond = vermilion)
  shapes <- c(dot = 16, ring = 1, up = 24, down = 25, diamond = 23)
  size <- if (is_crowded) 0.9 else 1.6
  mapping <- aes(y = .data$y, colour = .data$label, shape = .data$label, size = .data$label)
  list(
    geom_point(mapping, marks, fill = vermilion),
    scale_colour_manual(NULL, values = unname(colours[kinds])),
    scale_shape_manual(NULL, values = unname(shapes[kinds])),
    scale_size_manual(NULL, values = ifelse(kinds == "ring", 4, size))
  )
}

timeline_events <- function(events) {
  if (!nrow(events)) {
    return(NULL)
  }
  list(
    geom_vline(aes(xintercept = .data$x, linetype = factor_in_order(.data$label)), events),
    scale_linetype_manual(NULL, values = c("dotted", "dotdash"))
  )
}
