#' Formulas
#'
#' Every function that takes a table of rows also takes a formula with `data`: `~ x + log(y)` for a set, and
#' `y ~ x + g`, `cbind(u, v) ~ .` or `label ~ . - id` where there is a response. New rows are then a data frame of
#' the variables themselves, and the result applies the formula to them.
#'
#' * Factors stay categories, so they need no contrasts. Text is no feature: use [factor()], in the formula if
#'   you like. An interaction adds its columns of the model matrix. The intercept is ignored.
#' * Answers are on the scale of the formula: `log(y) ~ x` gives intervals for `log(y)`, as [lm()] does.
#' * Constants that a term takes from the data fit its rows better than new ones, which costs coverage. So given
#'   [poly()] or a spline such as `splines::ns()`, [prediction_intervals()] and [regression_set()] fit the formula as
#'   a linear model to the pilot's rows, which alone supply the constants. The result then says "model lm".
#' * `scale(x)` is accepted with the default score and model, whose answers do not depend on its constants.
#' * Otherwise a term may depend only on its own row, so `I(x - mean(x))` and `cut(x, 3)` are refused. Give [poly()]
#'   `raw = TRUE`, [scale()] its `center` and `scale`, and a spline its `knots` and `Boundary.knots`. Your own model
#'   may use any term.
#' * An offset is an exposure, as in a Poisson [glm()]: `claims ~ age + offset(log(years))` learns a rate per year.
#' * A response `Surv(time, status)` needs `side = "lower"` in [prediction_intervals()]. The limit is for the follow-up
#'   time, and so is a valid but cautious one for the lifetime.
#' * Constants and functions of your own that the terms name are kept as they were at the call. Nothing else of the
#'   formula's environment is kept.
#' * Variables that have units, from the package units, are converted to those that they have in `data`.
#' * Where a call needs new responses, as [coverage_check()] does, it finds them among the new rows.
#'
#' @examples
#' s <- prediction_set(~ log(wt) + mpg, data = mtcars)
#' predict(s, data.frame(wt = 3, mpg = c(20, 35)))
#' prediction_intervals(dist ~ poly(speed, 2), data = cars)
#' @seealso [own_models], [kde_prediction_set()], [prediction_intervals()], [classify()]
#' @name formulas
NULL

is_formula <- function(x) inherits(x, "formula")

# Reads a call's formula and data. `parameters` names the function's arguments. Gives the `design` (see design.R),
# the `rows` and `y` that it makes, the `table` of variables, and any arguments that the formula has `implied`.
read_formula <- function(arguments, parameters, call) {
  formula <- arguments[["formula"]]
  response <- if (length(formula) == 3) formula[[2]]
  if (!is.null(response) && !"y" %in% parameters) {
    fail("there is no response here; list the columns on one side, as in ~ x + y", call)
  }
  data <- if (!is.null(arguments[["data"]])) as_table(arguments[["data"]], "data", call)
  terms <- stats::terms(formula, data = data)
  table <- with_outside_variables(data, terms, call)

  # The columns of groups and subjects are no covariates, though a dot takes them in.
  by <- named_columns(arguments[["by"]], table)
  identifiers <- c(by, named_columns(arguments[["subjects"]], table))
  refuse_absent_columns(setdiff(identifiers, names(table)), call)
  identifier_labels <- vapply(lapply(identifiers, as.name), deparse1, "", backtick = TRUE)
  labels <- setdiff(attr(terms, "term.labels"), identifier_labels)
  exposure <- exposure_term(terms, arguments[["exposure"]], table, parameters, call)
  if (!length(labels) && is.null(exposure)) fail("the formula names no columns after its ~", call)

  implied <- list()
  design <- design_among(list(arguments[["state"]]))
  if (is.null(design)) {
    units <- units_of(table[intersect(names(table), all.vars(terms))])
    table <- in_units(table, units, call)
    right_side <- one_sided(terms, labels, exposure)
    may_train <- "model" %in% parameters && is.null(arguments[["model"]]) && is.null(exposure)
    design <- formula_design(right_side, response, table, arguments, may_train, call)
    design$labels <- labels
    design$units <- units
    if (isTRUE(design$response_name %in% names(units))) design$y_units <- units[design$response_name]
    implied$model <- design$model
    design$model <- NULL
  } else if (setequal(labels, design$labels)) {
    table <- in_units(table, design$units, call)
  } else {
    fail(paste("the formula contradicts the state's, whose terms are", toString(design$labels)), call)
  }
  # A user's model has the offset in its predictions already.
  if (!is.null(exposure) && !has_r_model(arguments)) implied$exposure <- deparse1(exposure)
  design$by <- by
  list(
    design = design,
    rows = with_groups(columns_of(design, table), design, table),
    y = if (!is.null(response)) response_of(design, table, response),
    table = table,
    implied = implied
  )
}

refuse_absent_columns <- function(absent, call) {
  if (length(absent)) fail(sprintf("data has no column '%s'", absent[[1]]), call)
}

# `data`, with the formula's variables that are found in its environment and have a value for each row.
with_outside_variables <- function(data, terms, call) {
  outside <- setdiff(all.vars(terms), c(names(data), "."))
  values <- sapply(outside, get0, envir = environment(terms), simplify = FALSE)
  is_found <- vapply(values, function(value) !is.null(value) && !is.function(value), NA)
  is_whole_term <- outside %in% vapply(variables_of(terms), deparse1, "")
  refuse_absent_columns(outside[is_whole_term & !is_found], call)

  sizes <- vapply(values, NROW, 0)
  n <- nrow(data) %||% max(sizes[is_found], 0)
  # The rest are constants, such as a spline's knots.
  is_variable <- is_found & (sizes == n | is_whole_term)
  if (!is.null(data) && !any(is_variable)) {
    return(data)
  }
  new_data_frame(c(as.list(data), values[is_variable]), data)
}

# What the offsets stand for on the scale of the response: years for offset(log(years)), and exp(z) for offset(z).
# Without offsets, it is the column that the argument `exposure` names, if any.
exposure_term <- function(terms, exposure, table, parameters, call) {
  offsets <- offsets_in(terms)
  if (!length(offsets)) {
    return(if (is_column_name(exposure) && exposure %in% names(table)) as.name(exposure))
  }
  if (!is.null(exposure)) fail("give an offset or exposure, not both", call)
  if (!"exposure" %in% parameters) {
    fail("only prediction_intervals() and regression_set() take an offset; here, make it an ordinary term", call)
  }
  total <- join_with(offsets, "+")
  is_log_of_variable <- rlang::is_call(total, "log", n = 1) && is.name(total[[2]])
  if (is_log_of_variable) total[[2]] else base::call("exp", total)
}

# The design of the one-sided formula `right_side` and the expression `response`. It has a `model` too, if a term's
# constants have to come from the pilot and `may_train` allows that.
formula_design <- function(right_side, response, table, arguments, may_train, call) {
  constants <- setdiff(c(all.names(response), all.names(right_side)), names(table))
  scope <- copy_of_names(constants, environment(right_side))
  environment(right_side) <- scope
  design <- list(variables = intersect(all.vars(right_side), names(table)), scope = scope)
  is_scale_invariant <- all(names(without_nulls(arguments)) %in% scale_invariant_arguments)
  if (!is.null(response)) {
    design$response <- read_response(response, table, scope, arguments[["side"]], is_scale_invariant, call)
    design$response_name <- deparse1(response)
  }

  terms <- stats::terms(right_side)
  variables <- variables_of(terms)
  only_lists_columns <- all(vapply(variables, is.name, NA)) && all(attr(terms, "order") == 1)
  if (has_r_model(arguments)) {
    # A model applies its own formula, so it gets the variables untransformed.
    model_variables <- intersect(model_terms(arguments[["fitted"]]), names(table))
    subjects <- named_columns(arguments[["subjects"]], table)
    design$variables <- setdiff(union(design$variables, model_variables), subjects)
  } else if (!only_lists_columns) {
    design <- with_terms(design, right_side, table, is_scale_invariant, may_train, call)
  }

  computed <- c(response, if (!is.null(design$terms)) variables)
  design$factors <- factors_read_by_code(computed, names(design$levels), table)
  design$columns <- names(columns_of(design, table))
  design
}

# Python matches a plain factor by its values, but a term such as as.numeric(f) reads its codes, and so does a model
# matrix. Gives each such factor with its levels and none of its values.
factors_read_by_code <- function(expressions, in_model_matrix, table) {
  in_calls <- all.vars(as.expression(Filter(is.call, expressions)))
  columns <- table[intersect(c(in_calls, in_model_matrix), names(table))]
  lapply(Filter(is.factor, columns), function(column) column[0])
}

refuse_random_effects <- function(right_side, table, call) {
  for (term in variables_of(stats::terms(right_side))) {
    if (!rlang::is_call(term, "|")) next
    after_bar <- table[intersect(all.vars(term[[3]]), names(table))]
    # Between logical columns, a bar means "or".
    if (any(vapply(after_bar, function(column) is.factor(column) || is.character(column), NA))) {
      fail("a formula cannot have groups after a |; name their column as by = or subjects =", call)
    }
  }
}
