#' Formulas
#'
#' Every function that takes a table of rows also takes a formula with `data`: `~ x + log(y)` for a set, and
#' `y ~ x + g`, `cbind(u, v) ~ .` or `label ~ . - id` where there is a response. New rows are then a data frame of
#' the variables themselves, and the result applies the formula to them.
#'
#' * Factors stay categories, so they need no contrasts. Text is no feature: use [factor()], in the formula if
#'   you like. An interaction adds its columns of the model matrix. The intercept is ignored.
#' * Answers are on the scale of the formula: `log(y) ~ x` gives intervals for `log(y)`, as [lm()] does.
#' * A term may depend only on its own row, so `I(x - mean(x))` and `cut(x, 3)` are refused: constants taken
#'   from the data fit its rows better than new ones, which costs coverage. Give [poly()] `raw = TRUE`, [scale()] its
#'   `center` and `scale`, and `splines::ns()` its `knots` and `Boundary.knots`. Your own model may use any term.
#' * Constants and functions of your own that the terms name are kept as they were at the call.
#' * Where a call needs new responses, as [coverage_check()] does, it finds them among the new rows.
#'
#' @examples
#' s <- kde_prediction_set(~ log(wt) + mpg, data = mtcars)
#' predict(s, data.frame(wt = 3, mpg = c(20, 35)))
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

# The design of a call with a formula, and the rows and the response that it gives.
read_formula <- function(arguments, has_response, call) {
  formula <- arguments[["formula"]]
  data <- if (!is.null(arguments[["data"]])) as_table(arguments[["data"]], "data", call)
  if (length(formula) == 3 && !has_response) {
    fail("there is no response here; list the columns on one side, as in ~ x + y", call)
  }
  terms <- stats::terms(formula, data = data)
  labels <- attr(terms, "term.labels")
  quoted <- function(name) if (is_column_name(name)) deparse(as.name(name), backtick = TRUE)
  labels <- setdiff(labels, c(quoted(arguments[["subjects"]]), quoted(arguments[["by"]])))
  if (!length(labels)) fail("the formula names no columns after its ~", call)
  if (length(attr(terms, "offset"))) fail("a formula cannot have an offset; subtract it from the response", call)
  design <- if (inherits(arguments[["state"]], "confsets_object")) part(arguments[["state"]], "design")
  if (is.null(design)) {
    design <- new_design(labels, formula, data, has_own_model(arguments), arguments[["fitted"]], call)
  } else if (!setequal(labels, design$labels)) {
    fail(paste("the formula contradicts the state's, whose terms are", toString(design$labels)), call)
  }
  if (is_column_name(arguments[["by"]])) design$by <- arguments[["by"]]
  y <- if (length(formula) == 3) response_of(design, data, formula[[2]])
  training <- if (is_r_model(arguments[["model"]])) {
    named <- Filter(function(name) NROW(eval(as.name(name), data, design$scope)) == nrow(y), all.vars(formula[[2]]))
    variables_of(list(variables = union(named, c(design$variables, design$by)), scope = design$scope), data)
  }
  rows <- with_groups(columns_of(design, data), design, data)
  list(design = design, rows = rows, y = y, training = training, data = data)
}

# A user's model applies its own formula, so it gets the variables untransformed.
new_design <- function(labels, formula, data, untransformed, fitted, call) {
  scope <- environment(formula)
  variables <- all.vars(stats::reformulate(labels))
  values <- lapply(variables, function(name) if (name %in% names(data)) data[[name]] else get0(name, scope))
  absent <- vapply(values, function(value) is.null(value) || is.function(value), NA) & variables %in% labels
  if (any(absent)) fail(sprintf("data has no column '%s'", variables[absent][[1]]), call)
  # The rest are constants, such as a spline's knots.
  sizes <- vapply(values, NROW, 0)
  variables <- variables[sizes == if (is.null(data)) max(sizes) else nrow(data)]
  variables <- union(variables, intersect(model_terms(fitted), names(data)))
  design <- list(labels = labels, variables = variables, scope = scope)
  design$scope <- scope <- with_constants(formula, c(variables, names(data)), max(sizes))
  if (length(formula) == 3) {
    design$response <- stats::makepredictcall(eval(formula[[2]], data, scope), formula[[2]])
    design$response_name <- deparse1(formula[[2]])
  }
  if (!untransformed && !identical(gsub("`", "", labels), variables)) {
    frame <- stats::model.frame(stats::reformulate(labels, env = scope), data, na.action = stats::na.pass)
    design$terms <- stats::terms(frame)
    if (any(attr(design$terms, "order") > 1)) design$levels <- stats::.getXlevels(design$terms, frame)
  }
  columns <- columns_of(design, data)
  design$columns <- names(columns)
  if (!is.null(design$terms)) check_row_by_row(design, variables_of(design, data), columns, call)
  design
}

# The formula's environment, behind a copy of the user's constants and functions. They may change before new rows
# come, and saveRDS() does not keep the workspace.
with_constants <- function(formula, columns, n) {
  scope <- environment(formula)
  homes <- c(scope, if (!identical(scope, topenv(scope))) rlang::env_parents(scope, topenv(scope)))
  own <- intersect(setdiff(all.names(formula), columns), unlist(lapply(homes, names)))
  values <- Filter(function(value) is.function(value) || NROW(value) != n, mget(own, scope, inherits = TRUE))
  if (length(values)) list2env(values, parent = scope) else scope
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
  frame <- stats::model.frame(design$terms, rows, na.action = stats::na.pass, xlev = design$levels)
  order <- attr(design$terms, "order")
  columns <- as.list(frame)[rowSums(attr(design$terms, "factors")[, order == 1, drop = FALSE]) > 0]
  if (any(order > 1)) {
    products <- stats::model.matrix(design$terms, frame)
    columns <- c(columns, as.data.frame(products)[attr(products, "assign") %in% which(order > 1)])
  }
  as_rows_of(flat_columns(columns), rows)
}

response_of <- function(design, data, written = NULL) {
  response <- if (is.null(design$response)) written else design$response
  parts <- if (is.call(response) && identical(response[[1]], quote(cbind))) as.list(response)[-1] else list(response)
  names <- if (length(parts) == 1 && length(design$response_name)) design$response_name else vapply(parts, deparse1, "")
  given <- nzchar(c(names(parts), character(length(parts)))[seq_along(parts)])
  names[given] <- names(parts)[given]
  as_rows_of(flat_columns(stats::setNames(lapply(parts, eval, data, design$scope), names)), data)
}

# Columns as a data frame with the row names of `data`.
as_rows_of <- function(columns, data) {
  sizes <- c(vapply(columns, NROW, 0L), data = nrow(data))
  if (any(sizes != sizes[[1]])) fail(paste("the formula's variables differ in length:", toString(unique(sizes))))
  rows <- if (is.null(data)) .set_row_names(sizes[[1]]) else .row_names_info(data, 0L)
  structure(columns, class = "data.frame", row.names = rows)
}

# Otherwise the data and the new rows would be transformed by different rules.
check_row_by_row <- function(design, rows, columns, call) {
  written <- as.list(attr(design$terms, "variables"))
  remembered <- as.list(attr(design$terms, "predvars"))
  for (at in thinned(nrow(rows), 5)) {
    value <- function(term) {
      tryCatch(c(suppressWarnings(eval(term, rows[c(at, at), , drop = FALSE], design$scope))), error = function(e) NULL)
    }
    # poly() and its like remember constants, which must not have come from the rows that are ranked.
    for (i in which(!mapply(identical, written, remembered))) {
      if (!isTRUE(all.equal(value(written[[i]]), value(remembered[[i]])))) {
        fail(paste(
          "the term", deparse1(written[[i]]), "depends on other rows; write its constants into the formula:",
          "raw = TRUE for poly(), knots and Boundary.knots for a spline, center and scale for scale()"
        ), call)
      }
    }
    # A term that fails on a few rows will fail, aloud, on new ones.
    alone <- tryCatch(columns_of(design, rows[c(at, at), , drop = FALSE]), error = function(error) NULL)
    for (name in intersect(names(alone), names(columns))) {
      if (!isTRUE(all.equal(as.vector(alone[[name]][[1]]), as.vector(columns[[name]][[at]])))) {
        fail(sprintf("the term %s depends on other rows; write its constants into the formula", name), call)
      }
    }
  }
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
