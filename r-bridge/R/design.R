# A design says how a user's table becomes the columns that Python sees. A result keeps its design, and call_python()
# applies it to new rows. It is a list, and saved results hold it, so these names stay:
#
#   variables, labels, columns      a formula's variables, its terms, and the columns that those make
#   terms, levels, factors          how to compute the columns, unless they are the variables themselves
#   response, response_name         the formula's left side
#   scope                           the constants and functions that the formula names
#   crs, central_longitude, period  for sf points
#   units, y_units                  see units.R
#   by                              the columns that name groups

has_formula <- function(design) !is.null(design$variables)

# Results that go on from another, or are one of its groups, and so keep its design.
keeps_design <- paste0(
  "confsets_", c("stream_result", "stream_state", "selection", "drift_result", "drift_state", "prediction_set")
)

with_design <- function(value, design) {
  if (is.null(design) || !inherits(value, "confsets_object")) value else with_parts(value, design = design)
}

# That of the first result among `values` that has one.
design_among <- function(values) {
  results <- Filter(function(value) inherits(value, "confsets_object"), values)
  Find(Negate(is.null), lapply(results, part, "design"))
}

# A call's arguments, with their rows and responses made by the design. If the rows hold the response, it is added
# as `response`, for a Python function that lacks its y_new.
apply_design <- function(design, arguments, call) {
  names <- names(arguments)
  rows_at <- which(names %in% c("data", "new", "X", "X_new", "x", "x_new", "rows", "readings"))
  # A method's first argument may have no name.
  if (!length(rows_at) && identical(names[1], "")) rows_at <- 1
  holds_response <- function(rows) {
    needed <- Filter(function(name) !exists(name, design$scope, inherits = FALSE), all.vars(design$response))
    is.data.frame(rows) && !is.null(design$response) && all(needed %in% names(rows))
  }
  response_in <- function(rows) response_of(design, in_units(as_table(rows, "y", call), design$units, call))
  for (at in setdiff(which(names %in% c("y", "y_new", "")), rows_at)) {
    given <- arguments[[at]]
    y <- if (holds_response(given)) response_in(given) else in_units(without_status(given), design$y_units, call)
    arguments[at] <- list(y)
  }
  for (at in rows_at) {
    given <- arguments[[at]]
    if (holds_response(given)) arguments$response <- response_in(given)
    name <- if (names[[at]] %in% c("", "data")) "new" else names[[at]]
    arguments[at] <- list(rows_by_design(design, given, name, call))
  }
  arguments
}

# New rows, as the columns that a result was made from.
rows_by_design <- function(design, new, name, call) {
  if (!has_formula(design) && is_spatial(new)) {
    return(with_groups(coordinates_of(new, design, call), design, new))
  }
  new <- in_units(new, design$units, call)
  if (!has_formula(design)) {
    return(new)
  }
  is_vector <- !is.list(new) && is.null(colnames(new))
  if (is_vector && (is.null(new) || is.null(design$terms))) {
    return(new)
  }
  new <- as_table(if (is_vector) vector_as_variables(new, design$variables) else new, name, call)
  # A result's own rows are its columns already.
  if (all(design$columns %in% names(new))) {
    return(with_groups(new[design$columns], design, new))
  }
  absent <- setdiff(design$variables, names(new))
  if (length(absent)) fail(sprintf("%s lacks the formula's variable '%s'", name, absent[[1]]), call)
  with_groups(columns_of(design, new), design, new)
}

# A vector is one row if its names are the variables, and otherwise the values of a formula's only variable.
vector_as_variables <- function(values, variables) {
  if (all(variables %in% names(values))) {
    as.list(values)
  } else if (length(variables) == 1 && NCOL(values) == 1) {
    stats::setNames(list(c(values)), variables)
  } else {
    values
  }
}

# The columns that `by` names are no terms, but go with the rows.
with_groups <- function(columns, design, data) {
  for (name in intersect(design$by, names(data))) columns[[name]] <- data[[name]]
  columns
}

columns_of <- function(design, data) {
  rows <- data[design$variables]
  if (is.null(design$terms)) {
    return(rows)
  }
  frame <- frame_of(design$terms, on_known_levels(design, rows), design$levels)
  order <- attr(design$terms, "order")
  is_main_effect <- rowSums(attr(design$terms, "factors")[, order == 1, drop = FALSE]) > 0
  columns <- as.list(frame)[is_main_effect]
  if (any(order > 1)) {
    products <- stats::model.matrix(design$terms, frame)
    columns <- c(columns, as.data.frame(products)[attr(products, "assign") %in% which(order > 1)])
  }
  as_rows_of(flat_columns(columns), rows)
}

# The model frame of these rows, gaps included.
frame_of <- function(terms, rows, levels) {
  # poly(u, v) would take a lone row's v for the degree.
  if (nrow(rows) == 1) {
    return(frame_of(terms, rows[c(1, 1), , drop = FALSE], levels)[1, , drop = FALSE])
  }
  stats::model.frame(terms, rows, na.action = stats::na.pass, xlev = levels)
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

# The responses as a data frame. `written` is the formula's left side, for a state whose design has none.
response_of <- function(design, data, written = NULL) {
  response <- design$response %||% written
  parts <- if (rlang::is_call(response, "cbind")) as.list(response)[-1] else list(response)
  names <- if (length(parts) == 1 && length(design$response_name)) design$response_name else vapply(parts, deparse1, "")
  is_named <- nzchar(rlang::names2(parts))
  names[is_named] <- names(parts)[is_named]
  if (is.call(response)) data <- on_known_levels(design, data)
  columns <- lapply(parts, function(part) without_status(eval(part, data, design$scope)))
  as_rows_of(flat_columns(stats::setNames(columns, names)), data)
}

# Columns as a data frame with the row names of `data`.
as_rows_of <- function(columns, data) {
  sizes <- c(vapply(columns, NROW, 0L), data = nrow(data))
  if (any(sizes != sizes[[1]])) fail(paste("the formula's variables differ in length:", toString(unique(sizes))))
  row_names <- if (is.null(data)) .set_row_names(sizes[[1]]) else .row_names_info(data, 0L)
  structure(columns, class = "data.frame", row.names = row_names)
}

as_table <- function(data, name, call) {
  if (inherits(data, "sf")) data <- sf::st_drop_geometry(data)
  if (!is.list(data) && is.null(colnames(data)) || inherits(data, "confsets_object")) {
    fail(paste(name, "must be a data frame with the formula's variables"), call)
  }
  data <- as.data.frame(data, optional = TRUE)
  has_codes <- vapply(data, inherits, NA, "haven_labelled_spss")
  if (any(has_codes)) data[has_codes] <- lapply(data[has_codes], without_missing_codes)
  data
}
