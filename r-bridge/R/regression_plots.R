#' @rdname regression_methods
#' @export
autoplot.confsets_prediction_band <- function(object, along = NULL, ...) {
  picture <- call_python("sections.outlines", list(result = object, along = along), call = sys.call(-1))
  plot_along(picture, "band")
}

#' @rdname regression_methods
#' @export
autoplot.confsets_regression_set <- function(object, along = NULL, rows = NULL, by = NULL, ...) {
  if (is.null(rows) && call_python("sections.responses", list(result = object)) == 1) {
    picture <- call_python("sections.outlines", list(result = object, along = along, by = by), call = sys.call(-1))
    return(plot_along(picture, "set"))
  }
  if (!is.null(along)) fail("along is for one response, and not with rows")
  plot_rows(call_python("pictures.panels", list(result = object, rows = rows, by = by), call = sys.call(-1)))
}

#' @rdname regression_methods
#' @export
autoplot.confsets_row_set <- function(object, ...) {
  plot_rows(call_python("pictures.panels", list(result = object), call = sys.call(-1)))
}

# The sets of a few rows of covariates, side by side.
plot_rows <- function(picture) {
  regions <- picture$regions
  regions$set <- coverage_labels(regions$alpha, "set")
  regions <- regions[order(regions$set), ]
  draw <- if (length(picture$names) == 1) plot_row_bars else plot_row_panels
  draw(regions, unname(picture$titles), picture$names) + shades_scale(regions$set)
}

plot_row_bars <- function(regions, titles, response_names) {
  bars <- aes(xmin = .data$row - 0.25, xmax = .data$row + 0.25, ymin = .data$lower, ymax = .data$upper)
  ggplot(regions, aes(fill = .data$set)) +
    geom_rect(bars, colour = blue, linewidth = 0.3) +
    scale_x_continuous(NULL, breaks = seq_along(titles), labels = titles, minor_breaks = NULL) +
    labs(y = response_names[[1]])
}

plot_row_panels <- function(regions, titles, response_names) {
  regions$row <- factor(regions$row, seq_along(titles))
  names(titles) <- seq_along(titles)
  ggplot(regions, aes(.data$x, .data$y, fill = .data$set, group = .data$set)) +
    geom_polygon(aes(subgroup = paste(.data$component, .data$ring)), colour = blue, linewidth = 0.3) +
    list(if (any(nzchar(titles))) facet_wrap("row", drop = FALSE, labeller = as_labeller(titles))) +
    labs(x = response_names[[1]], y = response_names[[2]])
}

plot_along <- function(picture, noun) {
  pieces <- picture$pieces
  levels(pieces$level) <- paste(levels(pieces$level), noun)
  ggplot(mapping = aes(.data$x, .data$y)) +
    geom_polygon(aes(fill = .data$level, group = .data$level, subgroup = .data$ring), pieces) +
    geom_point(data = picture$points, size = 0.8, alpha = 0.6) +
    group_panels(pieces$panel) +
    shades_scale(pieces$level) +
    labs(
      x = picture$names[[1]], y = picture$names[[2]],
      caption = if (nzchar(picture$held)) paste("Rows near", picture$held)
    )
}

group_panels <- function(titles) {
  list(if (any(nzchar(titles))) facet_wrap(vars(factor(.data$panel, unique(titles))), scales = "free_x"))
}

#' @rdname regression_methods
#' @export
autoplot.confsets_prediction_intervals <- function(object, y_new = NULL, kind = c("intervals", "centiles", "tuning"),
                                                   X_new = NULL, by = NULL, ..., along = NULL, q = NULL) {
  call <- sys.call(-1)
  asks_for_rows <- !is.null(y_new) || !is.null(X_new)
  asks_for_chart <- !is.null(along) || !is.null(q)
  if (asks_for_rows && asks_for_chart) fail("along and q are for a chart of the data, and not with new rows", call)
  if (missing(kind) && !asks_for_rows && (asks_for_chart || !has_new_rows(object))) kind <- "centiles"
  switch(match.arg(kind),
    intervals = plot_intervals(
      call_python("pictures.intervals", list(result = object, y_new = y_new, X_new = X_new, by = by), call = call)
    ),
    centiles = plot_chart(
      call_python("sections.chart", list(result = object, along = along, q = q, by = by), call = call)
    ),
    tuning = plot_tuning(object$tuning) + labs(y = "Interval length on the pilot")
  )
}

plot_intervals <- function(intervals) {
  if (nrow(intervals) == 0) fail("X_new had no rows, so there are no intervals to plot")
  intervals$level <- coverage_labels(intervals$alpha, "interval")
  in_order <- function(fit) rank(fit, ties.method = "first")
  intervals$place <- stats::ave(intervals$fit, intervals$level, intervals$panel, FUN = in_order)
  widest <- intervals[as.integer(intervals$level) == 1, ]
  responses <- if (!is.null(intervals[["y"]])) {
    widest$verdict <- ifelse(widest$lower <= widest$y & widest$y <= widest$upper, "Covered", "Missed")
    list(
      geom_point(aes(y = .data$y, colour = .data$verdict), widest),
      scale_colour_manual(NULL, values = c(Covered = "black", Missed = vermilion))
    )
  }
  # Half a bar's width. Many bars touch, so that they read as a band.
  half <- if (nrow(widest) > 80) 0.5 else 0.3
  ggplot(intervals[order(intervals$level), ], aes(.data$place, xmin = .data$place - half, xmax = .data$place + half)) +
    geom_rect(aes(ymin = .data$lower, ymax = .data$upper, fill = .data$level)) +
    geom_linerange(aes(y = .data$fit), widest, colour = blue) +
    responses +
    group_panels(intervals$panel) +
    shades_scale(intervals$level) +
    labs(x = "New rows, in order of fit", y = "Response")
}
