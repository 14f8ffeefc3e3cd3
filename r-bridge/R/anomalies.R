#' Flag the rows of a batch that are unlike the data
#'
#' If the batch's ordinary rows are exchangeable with the data, the expected share of ordinary rows among
#' those flagged is at most `fdr`, at every sample size. [p.adjust()] on [conformal_pvalues()] has no such
#' guarantee. Flagging a lone anomaly takes about `nrow(new) / fdr` rows of data; with fewer you get a warning.
#'
#' @inheritParams conformal_pvalues
#' @param data Ordinary rows: a numeric matrix or data frame, or a vector of points on the line.
#' @param new The batch. Named columns are matched to the data's by name.
#' @param fdr The false discovery rate to allow.
#' @param score As in [prediction_set()]. With `"precomputed"`, `data` and `new` are scores already, larger
#'   for stranger, from a model that has seen neither.
#' @param method `"full"` learns the score on the data and the batch together, so anomalies that resemble one
#'   another make each other look ordinary. `"split"` finds those too: it learns from up to half the data.
#'   `"auto"` splits more than 300 rows, unless only all of them together are enough to flag a lone anomaly.
#' @param rng A whole number that seeds pilots and fits. Without it they are the same in every call.
#' @return A data frame with the row names of `new`: `p_value`, `q_value` (the smallest `fdr` that flags the
#'   row) and `anomaly`.
#' @examples
#' detect_anomalies(faithful, data.frame(eruptions = c(2, 4.5, 1), waiting = c(55, 80, 100)))
#' @export
detect_anomalies <- function(data, new, fdr = 0.1, score = "kde", method = "auto", rng = NULL,
                             progress = NULL) {
  forward("detect_anomalies")
}
