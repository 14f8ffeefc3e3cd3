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
  if (length(formula) == 3 && !"y" %in% parameters) {
    fail("there is no response here; list the columns on one side, as in ~ x + y", call)
  }
  data <- if (!is.null(arguments[["data"]])) as_table(arguments[["data"]], "data", call)
  terms <- stats::terms(formula, data = data)
  table <- with_outside_variables(data, terms, call)
  by <- named_columns(arguments[["by"]], table)
  keys <- c(by, named_columns(arguments[["subjects"]], table))
  absent <- setdiff(keys, names(table))
  if (length(absent)) fail(sprintf("data has no column '%s'", absent[[1]]), call)
  labels <- setdiff(attr(terms, "term.labels"), vapply(lapply(keys, as.name), deparse1, "", backtick = TRUE))
  exposure <- exposure_term(terms, arguments[["exposure"]], table, parameters, call)
  if (!length(labels) && is.null(exposure)) fail("the formula names no columns after its ~", call)

  design <- if (inherits(arguments[["state"]], "confsets_object")) part(arguments[["state"]], "design")
  if (!is.null(design) && !setequal(labels, design$labels)) {
    fail(paste("the formula contradicts the state's, whose terms are", toString(design$labels)), call)
  }
  units <- if (is.null(design)) units_of(table[intersect(names(table), all.vars(terms))]) else design$units
  table <- in_units(table, units, call)
  implied <- list()
  if (is.null(design)) {
    right <- one_sided(terms, labels, exposure)
    may_train <- "model" %in% parameters && is.null(arguments[["model"]]) && is.null(exposure)
    design <- formula_design(right, if (length(formula) == 3) formula[[2]], table, arguments, may_train, call)
    design$labels <- labels
    design$units <- units
    if (isTRUE(design$response_name %in% names(units))) design$y_units <- units[design$response_name]
    implied$model <- design$model
    design$model <- NULL
  }
  # A user's model has the offset in its predictions already.
  if (!is.null(exposure) && !has_own_model(arguments)) implied$exposure <- deparse1(exposure)
  design$by <- by
  list(
    design = design,
    rows = with_groups(columns_of(design, table), design, table),
    y = if (length(formula) == 3) response_of(design, table, formula[[2]]),
    table = table,
    implied = implied
  )
}

# `data`, with the formula's variables that are found in its environment and have a value for each row.
with_outside_variables <- function(data, terms, call) {
  outside <- setdiff(all.vars(terms), c(names(data), "."))
  values <- sapply(outside, get0, envir = environment(terms), simplify = FALSE)
  found <- vapply(values, function(value) !is.null(value) && !is.function(value), NA)
  whole_terms <- vapply(as.list(attr(terms, "variables"))[-1], deparse1, "")
  absent <- intersect(outside[!found], whole_terms)
  if (length(absent)) fail(sprintf("data has no column '%s'", absent[[1]]), call)
  sizes <- vapply(values, NROW, 0)
  n <- nrow(data) %||% max(sizes[found], 0)
  # The rest are constants, such as a spline's knots.
  is_variable <- found & (sizes == n | outside %in% whole_terms)
  if (any(is_variable) || is.null(data)) as_rows_of(c(as.list(data), values[is_variable]), data) else data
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
  total <- joined(offsets, "+")
  is_log_of_variable <- rlang::is_call(total, "log", n = 1) && is.name(total[[2]])
  if (is_log_of_variable) total[[2]] else base::call("exp", total)
}

joined <- function(parts, sign) Reduce(function(left, right) call(sign, left, right), parts)

# These terms as a formula. Their labels would not do, since that of (z > 0) has lost its brackets.
one_sided <- function(terms, labels, exposure) {
  variables <- as.list(attr(terms, "variables"))[-1]
  products <- lapply(labels, function(label) joined(variables[attr(terms, "factors")[, label] > 0], ":"))
  stats::as.formula(call("~", joined(c(products, exposure), "+")), environment(terms))
}

# The design of the one-sided formula `right` and the expression `response`. It has a `model` too, if a term's
# constants have to come from the pilot and `may_train` allows that.
formula_design <- function(right, response, table, arguments, may_train, call) {
  named <- setdiff(c(all.names(response), all.names(right)), names(table))
  environment(right) <- copy_of_names(named, environment(right))
  design <- list(variables = intersect(all.vars(right), names(table)), scope = environment(right))
  ignores_units <- all(names(Filter(Negate(is.null), arguments)) %in% unit_free)
  if (!is.null(response)) {
    design$response <- read_response(response, table, design$scope, arguments[["side"]], ignores_units, call)
    design$response_name <- deparse1(response)
  }
  parts <- as.list(attr(stats::terms(right), "variables"))[-1]
  is_bare <- all(vapply(parts, is.name, NA)) && all(attr(stats::terms(right), "order") == 1)
  if (has_own_model(arguments)) {
    # A model applies its own formula, so it gets the variables untransformed.
    needed <- union(design$variables, intersect(model_terms(arguments[["fitted"]]), names(table)))
    design$variables <- setdiff(needed, named_columns(arguments[["subjects"]], table))
  } else if (!is_bare) {
    design <- with_terms(design, right, table, ignores_units, may_train, call)
  }
  # Python matches a plain factor by its values, but a term such as as.numeric(f) reads its codes.
  in_calls <- all.vars(as.expression(Filter(is.call, c(response, if (!is.null(design$terms)) parts))))
  coded <- Filter(is.factor, table[intersect(c(in_calls, names(design$levels)), names(table))])
  design$factors <- lapply(coded, `[`, 0)
  design$columns <- names(columns_of(design, table))
  design
}

# The response's expression, with any constants that scale() took from the data written into it.
read_response <- function(response, table, scope, side, ignores_units, call) {
  values <- suppressWarnings(eval(response, table, scope))
  if (inherits(values, "Surv")) {
    follow_up_times(values, side, call)
    return(response)
  }
  if (!reads_other_rows(response, table, scope)) {
    return(response)
  }
  remembered <- stats::makepredictcall(values, response)
  is_harmless <- ignores_units && is_scaling(response) && !reads_other_rows(remembered, table, scope)
  if (!is_harmless) refuse_term(response, call)
  remembered
}

# With no other arguments than these, no answer depends on a column's units or origin.
unit_free <- c(
  "formula", "data", "new", "X_new", "alpha", "fdr", "confidence", "method", "rule", "width", "by", "by_new",
  "by_class", "classes", "subjects", "pilot_share", "adapt", "smooth", "tau", "na.rm", "rng", "progress", "side",
  "serial", "label"
)

is_scaling <- function(term) rlang::is_call(term, "scale", ns = c("", "base"))

# poly() and its like remember their constants. Those may come from the pilot, but not from rows that are ranked.
with_terms <- function(design, right, table, ignores_units, may_train, call) {
  refuse_random_effects(right, table, call)
  frame <- stats::model.frame(right, table, na.action = stats::na.pass)
  terms <- stats::terms(frame)
  written <- as.list(attr(terms, "variables"))[-1]
  remembered <- as.list(attr(terms, "predvars"))[-1]
  is_product <- attr(terms, "order") > 1
  in_no_product <- rowSums(attr(terms, "factors")[, is_product, drop = FALSE]) == 0
  is_harmless <- ignores_units & in_no_product & vapply(written, is_scaling, NA)
  reads_others <- vapply(written, reads_other_rows, NA, table, design$scope)
  for (at in which(reads_others)) {
    is_allowed <- (is_harmless[[at]] || may_train) && !reads_other_rows(remembered[[at]], table, design$scope)
    if (!is_allowed) refuse_term(written[[at]], call)
  }
  levels <- stats::.getXlevels(terms, frame)
  if (any(reads_others & !is_harmless)) {
    design$model <- pilot_lm(right, levels)
    return(design)
  }
  attr(terms, "predvars") <- as.call(c(quote(list), replace(written, reads_others, remembered[reads_others])))
  design$terms <- terms
  if (any(is_product)) design$levels <- levels
  design
}

refuse_random_effects <- function(right, table, call) {
  for (term in as.list(attr(stats::terms(right), "variables"))) {
    groups <- if (rlang::is_call(term, "|")) table[intersect(all.vars(term[[3]]), names(table))]
    if (any(vapply(groups, function(column) is.factor(column) || is.character(column), NA))) {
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
  together <- suppressWarnings(eval(term, variables, scope))
  take <- function(values, rows) if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]
  # NA if the term fails on these rows.
  differs_on <- function(rows) {
    apart <- tryCatch(suppressWarnings(eval(term, lapply(variables, take, rows), scope)), error = function(error) NULL)
    if (NROW(apart) == length(rows)) !isTRUE(all.equal(as.vector(apart), as.vector(take(together, rows)))) else NA
  }
  n <- NROW(together)
  # Each is tried as two copies of itself, since some terms fail on one row.
  single_rows <- unique(c(thinned(n, 5), unlist(lapply(variables, telling_rows))))
  first_half <- thinned(ceiling(n / 2), 100)
  differs <- vapply(c(lapply(single_rows, rep, 2), list(first_half)), differs_on, NA)
  # poly() needs many distinct values, so it is given more rows and not fewer.
  isTRUE(if (all(is.na(differs))) differs_on(c(seq_len(n), first_half)) else any(differs))
}

# A cap or an imputed value shows only in the extreme or the missing rows.
telling_rows <- function(values) {
  if (is.numeric(values) && is.null(dim(values))) {
    c(which.min(values), which.max(values), if (anyNA(values)) which.max(is.na(values)))
  }
}
