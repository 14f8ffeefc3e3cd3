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
