plot_tuning <- function(tuning) {
  if (nrow(tuning) == 0) fail("nothing was tuned, so there is no tuning to plot", new_frame())
  parameter <- names(tuning)[[1]]
  criterion <- if ("volume" %in% names(tuning)) "volume" else names(tuning)[[ncol(tuning) - 1]]
  tried <- tuning[[parameter]]
  ggplot(tuning, aes(.data[[parameter]], .data[[criterion]])) +
    list(if (nrow(tuning) > 1) geom_line(colour = blue, na.rm = TRUE)) +
    geom_point(colour = blue, na.rm = TRUE) +
    geom_vline(xintercept = tried[tuning$chosen], colour = vermilion, linetype = "dashed") +
    list(if (is.double(tried) && all(tried > 0)) scale_x_log10()) +
    labs(x = as_title(parameter), y = as_title(criterion), caption = "Dashed: the value chosen")
}
