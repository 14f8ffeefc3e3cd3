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
