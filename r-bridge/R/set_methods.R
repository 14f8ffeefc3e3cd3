#' Use a prediction set or an oracle set
#'
#' @param object,x A set from [kde_prediction_set()], [prediction_set()] or [oracle_set()].
#' @param newdata Points to ask about; by default the set's own data. Named columns are matched to the
#'   data's by name, and extra ones are ignored. Each of the data's own rows is judged as a new point that
#'   happens to equal it, so more than `1 - alpha` of them tend to be inside.
#' @param alpha One or more of the set's levels; by default all.
#' @param new Points to mark as in or outside the widest set.
#' @param kind `"set"` draws a set of one or two columns with its data, or the typical and outlying curves of
#'   [score_pseudo_density()]. `"tuning"` draws what was tried, and `"cluster_tree"` how the components of
#'   several levels nest.
#' @param ... An error in `predict()` and `augment()`, and otherwise ignored.
#' @return
#' * `predict()`: a data frame with a row for each level and point: `row`, `alpha`, `p_value` (not for an
#'   oracle) and `contains`.
#' * `augment()`: `newdata` with `.alpha`, `.p_value` and `.contains` added, once for each level.
#' * `tidy()`: the set's `regions`.
#' * `autoplot()`: a ggplot. `autolayer()`: the set's outline, to add to another set's plot.
#' @examples
#' set.seed(1)
#' truth <- distribution_bimodal()
#' s <- kde_prediction_set(truth$rvs(100), alpha = c(0.1, 0.5))
#' tidy(s)
#' predict(s, c(0, 3))
#' autoplot(s, new = c(0, 3)) + autolayer(oracle_set(truth))
#' @name set_methods
#' @exportS3Method stats::predict
predict.confsets_region <- function(object, newdata = NULL, alpha = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) newdata <- own_rows(object)
  call_python("rows.membership", list(region = object, new = newdata, alpha = alpha), call = sys.call())
}

#' @rdname set_methods
#' @export
augment.confsets_region <- function(x, newdata = NULL, alpha = NULL, ...) {
  refuse_dots(...)
  if (is.null(newdata)) newdata <- own_rows(x)
  with_answers(newdata, stats::predict(x, newdata, alpha))
}

#' @rdname set_methods
#' @export
tidy.confsets_region <- function(x, ...) x$regions

own_rows <- function(set) call_python("rows.of_set", list(region = set))
