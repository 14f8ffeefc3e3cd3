# A design says how a user's table becomes the columns that Python sees, as a model's terms say how it becomes a design
# matrix. A result keeps its design, and call_python() applies it to new rows.
# It is a list, and saved results hold it, so these names stay:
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
classes_inheriting_design <- paste0(
  "confsets_", c("stream_result", "stream_state", "selection", "drift_result", "drift_state", "prediction_set")
)

with_design <- function(value, design) {
  if (is.null(design) || !inherits(value, "confsets_object")) value else with_attributes(value, design = design)
}

# `value` came from a result that has this `design`.
with_inherited_design <- function(value, design) {
  if (inherits(value, classes_inheriting_design)) with_design(value, design) else value
}

design_of <- function(result) attribute_of(result, "design")

# That of the first result among `values` that has one.
design_among <- function(values) {
  results <- Filter(function(value) inherits(value, "confsets_object"), values)
  first_non_null(lapply(results, design_of))
}

# A call's arguments, with their rows and responses made by the design. If the rows hold the response, it is added
# as `response`, for a Python function that lacks its y_new.
apply_design <- function(design, arguments, call) {
  argument_names <- names(arguments)
  rows_at <- which(argument_names %in% arguments_for_rows)
  # A method's first argument may have no name.
  if (!length(rows_at) && identical(argument_names[1], "")) rows_at <- 1
  responses_at <- setdiff(which(argument_names %in% c("y", "y_new", "")), rows_at)

  for (at in responses_at) {
    given <- arguments[[at]]
    y <- response_in(given, design, call) %||% in_units(without_status(given), design$y_units, call)
    arguments[at] <- list(y)
  }
  for (at in rows_at) {
    given <- arguments[[at]]
    response <- response_in(given, design, call)
    if (!is.null(response)) arguments$response <- response
    name_in_errors <- if (argument_names[[at]] %in% c("", "data")) "new" else argument_names[[at]]
    arguments[at] <- list(rows_by_design(design, given, name_in_errors, call))
  }
  arguments
}

arguments_for_rows <- c("data", "new", "X", "X_new", "x", "x_new", "rows", "readings")

# The formula's response, if `rows` is a data frame with its variables; otherwise NULL.
response_in <- function(rows, design, call) {
  is_constant <- function(name) exists(name, design$scope, inherits = FALSE)
  variables <- Filter(Negate(is_constant), all.vars(design$response))
  if (is.null(design$response) || !is.data.frame(rows) || !all(variables %in% names(rows))) {
    return(NULL)
  }
  table <- as_table(rows, "y", call)
  response_of(design, in_units(table, design$units, call))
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
  if (is_vector) new <- vector_as_variables(new, design$variables)
  new <- as_table(new, name, call)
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

# The data frame that Python gets: a column for each main effect, with factors kept whole, and the model matrix's
# columns for each interaction.
columns_of <- function(design, data) {
  rows <- data[design$variables]
  if (is.null(design$terms)) {
    return(rows)
  }
  frame <- frame_of(design$terms, with_known_factor_levels(design, rows), design$levels)
  is_interaction <- attr(design$terms, "order") > 1
  columns <- as.list(frame)[occurs_in_terms(design$terms, !is_interaction)]
  if (any(is_interaction)) {
    model_matrix <- stats::model.matrix(design$terms, frame)
    is_of_interaction <- attr(model_matrix, "assign") %in% which(is_interaction)
    columns <- c(columns, as.data.frame(model_matrix)[is_of_interaction])
  }
  new_data_frame(flat_columns(columns), rows)
}

# A term may use a factor's codes, so new rows take the levels that the data had, before any of their own.
with_known_factor_levels <- function(design, data) {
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
  expressions <- if (rlang::is_call(response, "cbind")) as.list(response)[-1] else list(response)
  has_stored_name <- length(expressions) == 1 && length(design$response_name)
  column_names <- if (has_stored_name) design$response_name else vapply(expressions, deparse1, "")
  is_named <- nzchar(rlang::names2(expressions))
  column_names[is_named] <- names(expressions)[is_named]

  if (is.call(response)) data <- with_known_factor_levels(design, data)
  columns <- lapply(expressions, function(expression) without_status(eval(expression, data, design$scope)))
  names(columns) <- column_names
  new_data_frame(flat_columns(columns), data)
}
