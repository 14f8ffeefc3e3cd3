#' Use a prediction set or an oracle set
#'
#' @param object,x A set from [prediction_set()], [kde_prediction_set()] or [oracle_set()].
#' @param newdata Points to ask about; by default the set's own data. Named columns are matched to the
#'   data's by name, and extra ones are ignored. Each of the data's own rows is judged as a new point that
#'   happens to equal it, so more than `1 - alpha` of them tend to be inside. An incomplete point gets `NA`.
#' @param alpha One or more of the set's levels; by default all.
#' @param level The same as a coverage, `1 - alpha`.
#' @param by For a set with groups, those of the new points if they lack the column: a vector, or one label.
#' @param panels A panel for each group? By default on the line, and in the plane for more than six groups.
#' @param new Points to mark as in or outside the widest set.
#' @param columns The names, or for unnamed data the numbers, of up to eight columns to draw. By default all.
#' @param kind `"set"` draws a set with its data: for three or more columns, a panel for each pair with the set
#'   for that pair alone; for [score_pseudo_density()], the typical and outlying curves. `"tuning"` draws what
#'   was tried, and `"cluster_tree"` how the components of several levels nest.
#' @param ... In `predict()` and `augment()`, `new_data` stands for `newdata`, and anything else is an error. Otherwise
#'   ignored.
#' @return
#' * `predict()`: a data frame with a row for each level and point: `row`, `alpha`, `p_value` (not for an
#'   oracle) and `contains`.
#' * `augment()`: `newdata` with `.alpha`, `.p_value` and `.contains` added, once for each level.
#' * `tidy()`: the set's `regions`.
#' * `autoplot()`: a ggplot. [autolayer()][layers] adds the set's outline to another plot.
#' @examples
#' set.seed(1)
#' truth <- distribution_bimodal()
#' s <- prediction_set(truth$rvs(100), alpha = c(0.1, 0.5))
#' tidy(s)
#' predict(s, c(0, 3))
#' autoplot(s, new = c(0, 3)) + autolayer(oracle_set(truth))
#' @name set_methods
#' @seealso [kde_prediction_set()], [confsets_object], [layers], [spatial]
#' @exportS3Method stats::predict
predict.confsets_region <- function(object, newdata = NULL, alpha = NULL, ..., level = NULL, by = NULL) {
  newdata <- read_newdata(newdata, ...)
  alpha <- read_alpha(alpha, level)
  if (is.null(newdata)) {
    newdata <- data_of_set(object)
    by <- NULL
    # A vector of groups has no column in new rows.
    if (inherits(object, "confsets_grouped_set") && !length(group_columns(object))) by <- newdata[[1]]
  }
  ask <- function(rows, by = NULL) {
    call_python("rows.membership", list(region = object, new = rows, alpha = alpha, by = by))
  }
  answer_complete_rows(object, newdata, ask, if (is.null(alpha)) object$levels else unique(rounded_alpha(alpha)), by)
}

#' @rdname set_methods
#' @export
augment.confsets_region <- function(x, newdata = NULL, alpha = NULL, ..., level = NULL, by = NULL) {
  newdata <- read_newdata(newdata, ...)
  answers <- stats::predict(x, newdata, alpha, level = level, by = by)
  with_answers(newdata %||% data_of_set(x), answers)
}

#' @rdname set_methods
#' @export
tidy.confsets_region <- function(x, ...) x$regions

data_of_set <- function(set) call_python("rows.of_set", list(region = set))

# The columns in which new rows name their groups.
group_columns <- function(result) unlist(call_python("rows.group_columns", list(result = result)))
