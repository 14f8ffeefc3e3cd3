#' Use a prediction band or prediction intervals
#'
#' @param object,x A result from [prediction_band()] or [prediction_intervals()].
#' @param newdata Covariates at which to read a band; by default its own. Named columns are matched by name.
#' @param data The `X_new` that the intervals were made for, if you want it beside them.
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
  row_by_row(data, intervals, rep(seq_len(nrow(intervals) / levels), levels))
}

own_covariates <- function(band) call_python("extras.covariates", list(band = band))

#' @rdname regression_methods
#' @export
autoplot.confsets_prediction_band <- function(object, along = NULL, ...) {
  picture <- call_python("pictures.band", list(band = object, along = along), call = sys.call(-1))
  pieces <- picture$pieces
  # Each x stands for the stretch nearest to it, so pieces may split, join and vanish freely.
  steps <- unique(pieces$x)
  edges <- (c(steps[[1]], steps) + c(steps, steps[[length(steps)]])) / 2
  pieces <- pieces[pieces$component > 0, ]
  corners <- data.frame(
    x = c(rbind(edges[pieces$row], edges[pieces$row + 1], edges[pieces$row + 1], edges[pieces$row])),
    y = c(rbind(pieces$lower, pieces$lower, pieces$upper, pieces$upper)),
    slice = rep(seq_len(nrow(pieces)), each = 4), band = rep(level_names(pieces$alpha, "band"), each = 4)
  )
  ggplot(mapping = aes(.data$x, .data$y)) +
    geom_polygon(aes(fill = .data$band, group = .data$band, subgroup = .data$slice), corners) +
    geom_point(data = stats::setNames(picture$points, c("x", "y")), size = 0.8, alpha = 0.6) +
    scale_fill_manual(NULL, values = shades(nlevels(corners$band))) +
    labs(
      x = names(picture$points)[[1]], y = names(picture$points)[[2]],
      caption = if (nzchar(picture$held)) paste("Rows near", picture$held)
    )
}

#' @rdname regression_methods
#' @export
autoplot.confsets_prediction_intervals <- function(object, y_new = NULL, kind = c("intervals", "tuning"), ...) {
  if (match.arg(kind) == "tuning") {
    return(plot_tuning(object$tuning) + labs(y = "Interval length on the pilot"))
  }
  intervals <- object$intervals
  if (nrow(intervals) == 0) fail("X_new had no rows, so there are no intervals to plot", new_frame())
  intervals$level <- level_names(intervals$alpha, "interval")
  intervals$place <- stats::ave(intervals$fit, intervals$level, FUN = function(fit) rank(fit, ties.method = "first"))
  widest <- intervals[as.integer(intervals$level) == 1, ]
  responses <- if (!is.null(y_new)) {
    widest$verdict <- ifelse(object$contains(y_new, min(intervals$alpha)), "Covered", "Missed")
    widest$y <- as.data.frame(y_new)[[1]]
    list(
      geom_point(aes(y = .data$y, colour = .data$verdict), widest),
      scale_colour_manual(NULL, values = c(Covered = "black", Missed = vermilion))
    )
  }
  half <- if (nrow(widest) > 80) 0.5 else 0.3
  ggplot(intervals[order(intervals$level), ], aes(.data$place, xmin = .data$place - half, xmax = .data$place + half)) +
    geom_rect(aes(ymin = .data$lower, ymax = .data$upper, fill = .data$level)) +
    geom_linerange(aes(y = .data$fit), widest, colour = blue) +
    responses +
    scale_fill_manual(NULL, values = shades(nlevels(intervals$level))) +
    labs(x = "New rows, in order of fit", y = "Response")
}
