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
#' * `scale(x)` is accepted with the default score and model, which ignore a column's units and origin.
#' * Otherwise a term may depend only on its own row, so `I(x - mean(x))` and `cut(x, 3)` are refused. Give [poly()]
#'   `raw = TRUE`, [scale()] its `center` and `scale`, and a spline its `knots` and `Boundary.knots`. Your own model
#'   may use any term.
#' * Constants and functions of your own that the terms name are kept as they were at the call.
#' * Where a call needs new responses, as [coverage_check()] does, it finds them among the new rows.
#'
#' @examples
#' s <- kde_prediction_set(~ log(wt) + mpg, data = mtcars)
#' predict(s, data.frame(wt = 3, mpg = c(20, 35)))
#' prediction_intervals(dist ~ poly(speed, 2), data = cars)
#' @seealso [own_models], [kde_prediction_set()], [prediction_intervals()], [classify()]
#' @name formulas
NULL

# A design says how a user's table becomes the columns that Python sees: by a formula, or as sf's coordinates.
# A result keeps its design, and call_python() applies it to new rows.

is_formula <- function(x) inherits(x, "formula")

is_column_name <- function(x) is.character(x) && length(x) == 1

# R has matched the arguments to f(X, y, ...). With a formula, those without names mean f(formula, data, ...).
rematch <- function(arguments, formals, written) {
  named <- formals[stats::na.omit(pmatch(written, formals))]
  at <- Position(is_formula, arguments)
  unnamed <- setdiff(names(arguments)[-at], named)
  free <- setdiff(c("data", formals), c("X", "x", "y", named))
  names(arguments)[match(unnamed, names(arguments))] <- free[seq_along(unnamed)]
  names(arguments)[[at]] <- "formula"
  arguments
}

# The design of a call with a formula, and the rows and the response that it gives. `takes` names its arguments.
read_formula <- function(arguments, takes, call) {
  formula <- arguments[["formula"]]
  data <- if (!is.null(arguments[["data"]])) as_table(arguments[["data"]], "data", call)
  if (length(formula) == 3 && !"y" %in% takes) {
    fail("there is no response here; list the columns on one side, as in ~ x + y", call)
  }
  terms <- stats::terms(formula, data = data)
  labels <- attr(terms, "term.labels")
  quoted <- function(name) if (is_column_name(name)) deparse(as.name(name), backtick = TRUE)
  labels <- setdiff(labels, c(quoted(arguments[["subjects"]]), quoted(arguments[["by"]])))
  if (!length(labels)) fail("the formula names no columns after its ~", call)
  if (length(attr(terms, "offset"))) fail("a formula cannot have an offset; subtract it from the response", call)
  design <- if (inherits(arguments[["state"]], "confsets_object")) part(arguments[["state"]], "design")
  model <- NULL
  if (is.null(design)) {
    design <- new_design(terms, labels, data, arguments, "model" %in% takes, call)
    model <- design$model
    design$model <- NULL
  } else if (!setequal(labels, design$labels)) {
    fail(paste("the formula contradicts the state's, whose terms are", toString(design$labels)), call)
  }
  if (is_column_name(arguments[["by"]])) design$by <- arguments[["by"]]
  y <- if (length(formula) == 3) response_of(design, data, formula[[2]])
  training <- if (is_r_model(arguments[["model"]])) {
    named <- names(row_variables(formula[[2]], data, design$scope, nrow(y)))
    variables_of(list(variables = union(named, c(design$variables, design$by)), scope = design$scope), data)
  }
  rows <- with_groups(columns_of(design, data), design, data)
  list(design = design, rows = rows, y = y, training = training, data = data, model = model)
}

# These terms as a formula. Their labels would not do, since that of (z > 0) has lost its brackets.
one_sided <- function(terms, labels) {
  variables <- as.list(attr(terms, "variables"))[-1]
  joined <- function(parts, sign) Reduce(function(left, right) call(sign, left, right), parts)
  products <- lapply(labels, function(label) joined(variables[attr(terms, "factors")[, label] > 0], ":"))
  stats::as.formula(call("~", joined(products, "+")), environment(terms))
}

# A model applies its own formula, so it gets the variables untransformed.
new_design <- function(terms, labels, data, arguments, takes_model, call) {
  right <- one_sided(terms, labels)
  variables <- all.vars(right)
  values <- look_up(variables, data, environment(terms))
  absent <- vapply(values, function(value) is.null(value) || is.function(value), NA) & variables %in% labels
  if (any(absent)) fail(sprintf("data has no column '%s'", variables[absent][[1]]), call)
  # The rest are constants, such as a spline's knots.
  sizes <- vapply(values, NROW, 0)
  n <- if (is.null(data)) max(sizes) else nrow(data)
  variables <- union(variables[sizes == n], intersect(model_terms(arguments[["fitted"]]), names(data)))
  response <- if (attr(terms, "response")) terms[[2]]
  named <- setdiff(c(all.names(response), all.names(right)), c(variables, names(data)))
  scope <- environment(right) <- with_constants(named, environment(terms), n)
  design <- list(labels = labels, variables = variables, scope = scope)
  ignores_units <- all(names(Filter(Negate(is.null), arguments)) %in% unit_free)
  if (!is.null(response)) {
    design$response <- response
    design$response_name <- deparse1(response)
    if (reads_other_rows(response, data, scope)) {
      design$response <- stats::makepredictcall(eval(response, data, scope), response)
      harmless <- ignores_units && is_scaling(response) && !reads_other_rows(design$response, data, scope)
      if (!harmless) refuse_term(response, call)
    }
  }
  if (!has_own_model(arguments) && !identical(gsub("`", "", labels), variables)) {
    may_train <- takes_model && is.null(arguments[["model"]]) && is.null(arguments[["fitted"]])
    design <- with_terms(design, right, data, ignores_units, may_train, call)
  }
  factors <- Filter(is.factor, row_variables(c(response, right), data, scope, n))
  design$factors <- lapply(factors, `[`, 0)
  design$columns <- names(columns_of(design, data))
  design
}

# With no other arguments than these, no answer depends on a column's units or origin.
unit_free <- c(
  "formula", "data", "new", "X_new", "alpha", "fdr", "confidence", "method", "rule", "width", "by", "by_new",
  "by_class", "classes", "subjects", "pilot_share", "adapt", "smooth", "tau", "na.rm", "rng", "progress"
)

is_scaling <- function(term) rlang::is_call(term, "scale", ns = c("", "base"))

# poly() and its like remember their constants. Those may come from the pilot, but not from rows that are ranked.
with_terms <- function(design, right, data, ignores_units, may_train, call) {
  for (term in as.list(attr(stats::terms(right), "variables"))) {
    if (rlang::is_call(term, "|") && any(vapply(look_up(all.vars(term[[3]]), data, design$scope), is.factor, NA))) {
      fail("a formula cannot have groups after a |; name their column as by = or subjects =", call)
    }
  }
  frame <- stats::model.frame(right, data, na.action = stats::na.pass)
  terms <- stats::terms(frame)
  written <- as.list(attr(terms, "variables"))[-1]
  remembered <- as.list(attr(terms, "predvars"))[-1]
  products <- attr(terms, "order") > 1
  alone <- rowSums(attr(terms, "factors")[, products, drop = FALSE]) == 0
  harmless <- ignores_units & alone & vapply(written, is_scaling, NA)
  borrows <- vapply(written, reads_other_rows, NA, data, design$scope)
  for (at in which(borrows)) {
    allowed <- (harmless[[at]] || may_train) && !reads_other_rows(remembered[[at]], data, design$scope)
    if (!allowed) refuse_term(written[[at]], call)
  }
  levels <- stats::.getXlevels(terms, frame)
  if (any(borrows & !harmless)) {
    return(c(design, model = pilot_lm(right, levels)))
  }
  attr(terms, "predvars") <- as.call(c(quote(list), replace(written, borrows, remembered[borrows])))
  c(design, list(terms = terms), if (any(products)) list(levels = levels))
}

refuse_term <- function(term, call) {
  fail(paste0(
    "the term ", deparse1(term), " depends on other rows; write its constants into the formula",
    if (any(c("poly", "scale", "ns", "bs") %in% all.names(term))) {
      ": raw = TRUE for poly(), knots and Boundary.knots for a spline, center and scale for scale()"
    }
  ), call)
}

# Whether some rows get other values without the rest. The data and new rows would then follow different rules.
reads_other_rows <- function(term, data, scope) {
  if (!is.call(term)) {
    return(FALSE)
  }
  take <- function(values, at) if (length(dim(values)) == 2) values[at, , drop = FALSE] else values[at]
  whole <- suppressWarnings(eval(term, data, scope))
  variables <- row_variables(term, data, scope, NROW(whole))
  # A cap or an imputed value shows only in the extreme or the missing rows.
  telling <- lapply(Filter(function(values) is.numeric(values) && is.null(dim(values)), variables), function(values) {
    c(which.min(values), which.max(values), if (anyNA(values)) which.max(is.na(values)))
  })
  n <- NROW(whole)
  # NA if the term fails on these rows.
  differs <- function(at) {
    apart <- tryCatch(suppressWarnings(eval(term, lapply(variables, take, at), scope)), error = function(error) NULL)
    if (NROW(apart) == length(at)) !isTRUE(all.equal(as.vector(apart), as.vector(take(whole, at)))) else NA
  }
  half <- thinned(ceiling(n / 2), 100)
  found <- vapply(c(lapply(unique(c(thinned(n, 5), unlist(telling))), rep, 2), list(half)), differs, NA)
  # poly() needs many distinct values, so it is given more rows and not fewer.
  isTRUE(if (all(is.na(found))) differs(c(seq_len(n), half)) else any(found))
}

look_up <- function(names, data, scope) {
  sapply(names, function(name) if (name %in% names(data)) data[[name]] else get0(name, scope), simplify = FALSE)
}

# The variables of some terms that have a value for each row.
row_variables <- function(terms, data, scope, n) {
  Filter(function(value) NROW(value) == n && !is.function(value), look_up(all.vars(as.expression(terms)), data, scope))
}

# `scope`, behind a copy of the user's constants and functions of these names, and of those that the functions name.
# They may change before new rows come, and saveRDS() does not keep the workspace.
with_constants <- function(named, scope, n = -1, callers = list()) {
  homes <- c(scope, if (!identical(scope, topenv(scope))) rlang::env_parents(scope, topenv(scope)))
  own <- intersect(named, as.character(unlist(lapply(Filter(Negate(isNamespace), homes), names))))
  values <- Filter(function(value) is.function(value) || NROW(value) != n, mget(own, scope, inherits = TRUE))
  values <- Filter(function(value) !any(vapply(callers, identical, NA, value)), values)
  # Nor need a later session have attached splines, say.
  attached <- Filter(rlang::is_closure, mget(setdiff(named, own), scope, "function", list(NULL), inherits = TRUE))
  attached <- Filter(function(f) !environmentName(topenv(environment(f))) %in% c("base", "stats"), attached)
  copy <- list2env(c(values, attached), parent = scope)
  for (name in names(Filter(rlang::is_closure, values))) {
    f <- values[[name]]
    if (!isS4(f) && !isNamespace(environment(f))) {
      environment(copy[[name]]) <- with_constants(globals::findGlobals(f), environment(f), callers = c(callers, f))
      # It may call itself.
      if (identical(get0(name, environment(f)), f)) assign(name, copy[[name]], environment(copy[[name]]))
    }
  }
  copy
}

# A term may use a factor's codes, so new rows take the levels that the data had, before any of their own.
on_known_levels <- function(design, data) {
  for (name in intersect(names(design$factors), names(data))) {
    known <- design$factors[[name]]
    if (!identical(levels(known), levels(data[[name]]))) {
      levels <- union(levels(known), levels(as.factor(data[[name]])))
      data[[name]] <- factor(data[[name]], levels, ordered = is.ordered(known))
    }
  }
  data
}

variables_of <- function(design, data) {
  if (all(design$variables %in% names(data))) {
    return(data[design$variables])
  }
  values <- sapply(design$variables, function(name) eval(as.name(name), data, design$scope), simplify = FALSE)
  as_rows_of(values, data)
}

columns_of <- function(design, data) {
  rows <- variables_of(design, data)
  if (is.null(design$terms)) {
    return(rows)
  }
  frame <- frame_of(design$terms, on_known_levels(design, rows), design$levels)
  order <- attr(design$terms, "order")
  columns <- as.list(frame)[rowSums(attr(design$terms, "factors")[, order == 1, drop = FALSE]) > 0]
  if (any(order > 1)) {
    products <- stats::model.matrix(design$terms, frame)
    columns <- c(columns, as.data.frame(products)[attr(products, "assign") %in% which(order > 1)])
  }
  as_rows_of(flat_columns(columns), rows)
}

frame_of <- function(terms, rows, levels) {
  # poly(u, v) would take a lone row's v for the degree.
  if (nrow(rows) == 1) {
    return(frame_of(terms, rows[c(1, 1), , drop = FALSE], levels)[1, , drop = FALSE])
  }
  stats::model.frame(terms, rows, na.action = stats::na.pass, xlev = levels)
}

response_of <- function(design, data, written = NULL) {
  response <- if (is.null(design$response)) written else design$response
  parts <- if (is.call(response) && identical(response[[1]], quote(cbind))) as.list(response)[-1] else list(response)
  names <- if (length(parts) == 1 && length(design$response_name)) design$response_name else vapply(parts, deparse1, "")
  given <- nzchar(c(names(parts), character(length(parts)))[seq_along(parts)])
  names[given] <- names(parts)[given]
  if (is.call(response)) data <- on_known_levels(design, data)
  as_rows_of(flat_columns(stats::setNames(lapply(parts, eval, data, design$scope), names)), data)
}

# Columns as a data frame with the row names of `data`.
as_rows_of <- function(columns, data) {
  sizes <- c(vapply(columns, NROW, 0L), data = nrow(data))
  if (any(sizes != sizes[[1]])) fail(paste("the formula's variables differ in length:", toString(unique(sizes))))
  rows <- if (is.null(data)) .set_row_names(sizes[[1]]) else .row_names_info(data, 0L)
  structure(columns, class = "data.frame", row.names = rows)
}

as_table <- function(data, name, call) {
  if (inherits(data, "sf")) data <- sf::st_drop_geometry(data)
  if (!is.list(data) && is.null(colnames(data)) || inherits(data, "confsets_object")) {
    fail(paste(name, "must be a data frame with the formula's variables"), call)
  }
  data <- as.data.frame(data, optional = TRUE)
  coded <- vapply(data, inherits, NA, "haven_labelled_spss")
  if (any(coded)) data[coded] <- lapply(data[coded], without_missing_codes)
  data
}

# New rows, as the columns that a result was made from.
by_design <- function(design, new, name, call) {
  if (is.null(design$variables)) {
    return(if (is_spatial(new)) with_groups(coordinates_of(new, design$crs, call), design, new) else new)
  }
  if (!is.list(new) && is.null(colnames(new))) {
    if (is.null(new) || is.null(design$terms)) {
      return(new)
    }
    if (all(design$variables %in% names(new))) new <- as.list(new)
    is_column <- !is.list(new) && length(design$variables) == 1 && NCOL(new) == 1
    if (is_column) new <- stats::setNames(list(c(new)), design$variables)
  }
  new <- as_table(new, name, call)
  if (all(design$columns %in% names(new))) {
    return(with_groups(new[design$columns], design, new))
  }
  absent <- setdiff(design$variables, names(new))
  if (length(absent)) fail(sprintf("%s lacks the formula's variable '%s'", name, absent[[1]]), call)
  with_groups(columns_of(design, new), design, new)
}

# The column that `by` names is no term, but goes with the rows.
with_groups <- function(columns, design, data) {
  for (name in intersect(design$by, names(data))) columns[[name]] <- data[[name]]
  columns
}

# A call's arguments, with its rows made by the design. A method's first argument may have no name.
designed <- function(design, arguments, call) {
  names <- names(arguments)
  has_response <- function(rows) {
    is.data.frame(rows) && !is.null(design$response) && all(all.vars(design$response) %in% names(rows))
  }
  rows <- which(names %in% c("data", "new", "X", "X_new", "x_new", "rows", "readings"))
  if (!length(rows) && identical(names[1], "")) rows <- 1
  responses <- setdiff(which(names %in% c("y", "y_new", "")), rows)
  for (at in responses) {
    if (has_response(arguments[[at]])) arguments[[at]] <- response_of(design, as_table(arguments[[at]], "y", call))
  }
  for (at in rows) {
    given <- arguments[[at]]
    if (has_response(given)) arguments$response <- response_of(design, as_table(given, "new", call))
    arguments[at] <- list(by_design(design, given, if (names[[at]] %in% c("", "data")) "new" else names[[at]], call))
  }
  arguments
}
