#' How ordinary each new point is, or each row of one table
#'
#' If a new point is exchangeable with the data, its p-value is at most `a` with probability at most `a`, at
#' every sample size, and exactly `a` when smoothed. Each new point is tested alone. With no new points, each of
#' the data's rows is ranked among the others, so the smallest p-values are the rows to look at.
#'
#' @inheritParams kde_prediction_set
#' @param new The points to test. Named columns are matched to the data's by name, and extra ones are ignored.
#'   By default the data's own rows.
#' @param score As in [prediction_set()], or `"remoteness"`, the default of [detect_anomalies()]. With
#'   `"precomputed"`, `data` and `new` are scores already, larger for stranger, and `new` may have a column for
#'   each class.
#' @param by_new The groups of `new`, as a vector or one label, if it lacks the column that `by` names.
#' @param smooth Break ties at random? [set.seed()] controls the draws.
#' @param tau The share of ties to count, in place of a random draw: one number, or one for each row.
#' @param rng A whole number that seeds the pilot and smoothing. Without it, a call that smooths draws one
#'   from R's generator, and any other call uses a fixed one.
#' @return A data frame with the row names of `new`, or else of `data`: `p_value` (or the columns of a
#'   precomputed `new`), and `tau` if smoothed.
#' @examples
#' conformal_pvalues(1:9, c(8, 8.5), score = "precomputed")
#' conformal_pvalues(faithful, data.frame(eruptions = 3, waiting = 90))
#' screened <- conformal_pvalues(trees)
#' trees[screened$p_value <= 0.1, ]
#' @seealso [detect_anomalies()], [control_chart()], [kde_prediction_set()]
#' @export
conformal_pvalues <- function(data, new = NULL, score = "kde", smooth = FALSE, tau = NULL, by = NULL,
                              by_new = NULL, subjects = NULL, na.rm = FALSE, rng = NULL, progress = NULL) {
  forward("conformal_pvalues")
}

#' Flag the rows of a batch that are unlike the data
#'
#' If the batch's ordinary rows are exchangeable with the data, the expected share of ordinary rows among
#' those flagged is at most `fdr`, at every sample size. [p.adjust()] on [conformal_pvalues()] has no such
#' guarantee. Flagging a lone anomaly takes about `nrow(new) / fdr` ranked rows; with fewer you get a warning.
#' To screen a single table, use [conformal_pvalues()].
#'
#' @inheritParams conformal_pvalues
#' @param data Ordinary rows: a matrix or data frame, or a vector of points on the line. Factors count as part
#'   of the row, so that a rare combination is strange. A [formula][formulas] may come first.
#' @param new The batch, of other rows than the data's. Named columns are matched to the data's by name.
#' @param fdr The false discovery rate to allow.
#' @param score `"remoteness"` is the distance to the nearest rows, both in the columns as they are and with
#'   their skew and correlation removed. Or any score of [prediction_set()]. With `"precomputed"`, `data` and
#'   `new` are scores already, larger for stranger, from a model that has seen neither.
#' @param method `"split"` learns the score from up to half the data and ranks against the rest, so no row of the
#'   batch can make another look ordinary. `"auto"` does the same, and in a batch of 50 or more rows with no
#'   groups it also estimates how many are ordinary, to flag more if few are. `"full"` learns from the data and
#'   the batch together and ranks all the data, but anomalies that resemble one another can be missed.
#' @param by Groups, as a column's name or a vector. Each new row is ranked within its own, and `fdr` holds over
#'   the whole batch.
#' @param rng A whole number that seeds pilots and fits. Without it they are the same in every call.
#' @return A data frame with the row names of `new`: `p_value`, `q_value` (the smallest `fdr` that flags the
#'   row) and `anomaly`.
#' @examples
#' detect_anomalies(faithful, data.frame(eruptions = c(2, 4.5, 1), waiting = c(55, 80, 100)))
#' @seealso [conformal_pvalues()], [control_chart()], [drift_check()]
#' @export
detect_anomalies <- function(data, new, fdr = 0.1, score = "remoteness", method = "auto", by = NULL,
                             by_new = NULL, na.rm = FALSE, rng = NULL, progress = NULL) {
  forward("detect_anomalies")
}
