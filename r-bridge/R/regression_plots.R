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
  if (nrow(intervals) == 0) fail("X_new had no rows, so there are no intervals to plot")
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
