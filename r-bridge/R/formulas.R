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

# A list of expressions as one, such as a + b + c.
join_with <- function(expressions, operator) Reduce(function(left, right) call(operator, left, right), expressions)

# The expressions that are a model frame's columns, such as x and log(z).
variables_of <- function(terms) as.list(attr(terms, "variables"))[-1]

# Whether each of those occurs in any of the `chosen` terms.
occurs_in_terms <- function(terms, chosen) rowSums(attr(terms, "factors")[, chosen, drop = FALSE]) > 0

# The terms with these `labels`, and any exposure, as a formula. Parsing the labels would not do, since that of (z > 0)
# has lost its brackets.
one_sided <- function(terms, labels, exposure) {
  variables <- variables_of(terms)
  term_of <- function(label) join_with(variables[occurs_in_terms(terms, label)], ":")
  right_side <- join_with(c(lapply(labels, term_of), exposure), "+")
  stats::as.formula(call("~", right_side), environment(terms))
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

# The response's expression, with any constants that scale() took from the data written into it.
read_response <- function(response, table, scope, side, is_scale_invariant, call) {
  values <- suppressWarnings(eval(response, table, scope))
  if (inherits(values, "Surv")) {
    follow_up_times(values, side, call)
    return(response)
  }
  if (!reads_other_rows(response, table, scope)) {
    return(response)
  }
  with_constants <- stats::makepredictcall(values, response)
  is_harmless <- is_scale_invariant && is_scaling(response) && !reads_other_rows(with_constants, table, scope)
  if (!is_harmless) refuse_term(response, call)
  with_constants
}

# With no other arguments than these, no answer depends on a column's units or origin.
scale_invariant_arguments <- c(
  "formula", "data", "new", "X_new", "alpha", "fdr", "confidence", "method", "rule", "width", "by", "by_new",
  "by_class", "classes", "subjects", "pilot_share", "adapt", "smooth", "tau", "na.rm", "rng", "progress", "side",
  "serial", "label"
)

is_scaling <- function(term) rlang::is_call(term, "scale", ns = c("", "base"))

# The design with the `terms` that compute its columns, or else with a `model` that does.
# poly() and its like remember their constants. Those may come from the pilot, but not from rows that are ranked.
with_terms <- function(design, right_side, table, is_scale_invariant, may_train, call) {
  refuse_random_effects(right_side, table, call)
  frame <- stats::model.frame(right_side, table, na.action = stats::na.pass)
  terms <- stats::terms(frame)
  written <- variables_of(terms)
  with_constants <- as.list(attr(terms, "predvars"))[-1]
  is_interaction <- attr(terms, "order") > 1
  is_harmless <- is_scale_invariant & vapply(written, is_scaling, NA) & !occurs_in_terms(terms, is_interaction)
  reads_others <- vapply(written, reads_other_rows, NA, table, design$scope)
  for (at in which(reads_others)) {
    may_have_constants <- is_harmless[[at]] || may_train
    if (!may_have_constants || reads_other_rows(with_constants[[at]], table, design$scope)) {
      refuse_term(written[[at]], call)
    }
  }

  factor_levels <- stats::.getXlevels(terms, frame)
  if (any(reads_others & !is_harmless)) {
    design$model <- pilot_lm(right_side, factor_levels)
    return(design)
  }
  for_new_rows <- replace(written, reads_others, with_constants[reads_others])
  attr(terms, "predvars") <- as.call(c(quote(list), for_new_rows))
  design$terms <- terms
  if (any(is_interaction)) design$levels <- factor_levels
  design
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

refuse_term <- function(term, call) {
  advice <- if (any(c("poly", "scale", "ns", "bs") %in% all.names(term))) {
    ": raw = TRUE for poly(), knots and Boundary.knots for a spline, center and scale for scale()"
  }
  fault <- paste("the term", deparse1(term), "depends on other rows")
  fail(paste0(fault, "; write its constants into the formula", advice), call)
}

# Whether some rows get other values without the rest. The data and new rows would then follow different rules.
reads_other_rows <- function(term, table, scope) {
  if (!is.call(term)) {
    return(FALSE)
  }
  variables <- as.list(table)[intersect(all.vars(term), names(table))]
  on_all_rows <- suppressWarnings(eval(term, variables, scope))
  subset_of <- function(values, rows) if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]
  # NA if the term fails on these rows.
  differs_on <- function(rows) {
    found <- try_quietly(eval(term, lapply(variables, subset_of, rows), scope))
    if (NROW(found) != length(rows)) {
      return(NA)
    }
    expected <- subset_of(on_all_rows, rows)
    !isTRUE(all.equal(as.vector(found), as.vector(expected)))
  }

  n <- NROW(on_all_rows)
  single_rows <- unique(c(evenly_spaced(n, 5), unlist(lapply(variables, extreme_rows))))
  # Each is tried as two copies of itself, since some terms fail on one row.
  doubled_rows <- lapply(single_rows, rep, 2)
  first_half <- evenly_spaced(ceiling(n / 2), 100)
  differs <- vapply(c(doubled_rows, list(first_half)), differs_on, NA)
  # poly() needs many distinct values, so it is given more rows and not fewer.
  if (all(is.na(differs))) differs <- differs_on(c(seq_len(n), first_half))
  any(differs, na.rm = TRUE)
}

# A cap or an imputed value shows only in the extreme or the missing rows.
extreme_rows <- function(values) {
  if (is.numeric(values) && is.null(dim(values))) {
    c(which.min(values), which.max(values), if (anyNA(values)) which.max(is.na(values)))
  }
}
