# `tuning` has the value tried in its first column and `chosen` in its last, which follows the criterion.
plot_tuning <- function(tuning) {
  if (nrow(tuning) == 0) fail("nothing was tuned, so there is no tuning to plot")
  parameter <- names(tuning)[[1]]
  criterion <- if ("volume" %in% names(tuning)) "volume" else names(tuning)[[ncol(tuning) - 1]]
  tried <- tuning[[parameter]]
  is_adaptive <- "warped" %in% names(tuning)
  tuning$columns <- if (is_adaptive) ifelse(tuning$warped, "Warped", "Plain") else "Plain"
  ggplot(tuning, aes(.data[[parameter]], .data[[criterion]], colour = .data$columns)) +
    list(if (anyDuplicated(tuning$columns)) geom_line(na.rm = TRUE)) +
    geom_point(na.rm = TRUE) +
    scale_colour_manual("Columns", values = c(Plain = blue, Warped = green)) +
    list(if (!is_adaptive) guides(colour = "none")) +
    geom_vline(xintercept = tried[tuning$chosen], colour = vermilion, linetype = "dashed") +
    list(if (is.double(tried) && all(tried > 0)) scale_x_log10()) +
    labs(
      x = as_title(parameter), y = as_title(criterion),
      caption = if (is_adaptive) "Dashed: the largest share" else "Dashed: the value chosen"
    )
}
