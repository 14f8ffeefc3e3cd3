# From the arguments of an R function to those of the Python function behind it.

# Calls the Python function `name` with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options. Any in `...` are added.
forward <- function(name, ...) {
  call <- sys.call(sys.parent())
  user_env <- parent.frame(2)
  defaults <- formals(sys.function(sys.parent()))
  parameters <- names(defaults)
  arguments <- given_arguments(parameters, parent.frame())

  takes_table <- length(parameters) && parameters[[1]] %in% c("data", "X", "x")
  if (takes_table && any(vapply(arguments, is_formula, NA))) {
    arguments <- match_to_formula(arguments, parameters, names_as_written(call, user_env))
  }
  has_level <- !is.null(arguments[["level"]])
  arguments <- level_as_alpha(arguments, call)

  design <- NULL
  if (takes_table) {
    prepared <- read_table_arguments(arguments, defaults, call, user_env)
    arguments <- prepared$arguments
    design <- prepared$design
  }
  absent <- setdiff(parameters[is_required(defaults)], names(arguments))
  if (length(absent)) fail(sprintf("argument \"%s\" is missing, with no default", absent[[1]]), call)

  reword <- function(message) {
    if (has_formula(design)) message <- in_formula_words(message, design$response_name)
    if (has_level) in_level_words(message) else message
  }
  arguments <- c(arguments, list(...))
  value <- with_wording(call_python(name, arguments, call = call), reword, call)
  with_design(value, design)
}

# The names that the user gave to a call's arguments, with any `...` of theirs expanded.
names_as_written <- function(call, user_env) {
  expanded <- match.call(function(...) NULL, call, envir = user_env)
  names(expanded)[-1]
}

# The values, in a function's `frame`, of those of its `parameters` that were not left out.
given_arguments <- function(parameters, frame) {
  left_out <- vapply(parameters, function(name) eval(call("missing", as.name(name)), frame), NA)
  sapply(parameters[!left_out], get, envir = frame, simplify = FALSE)
}

# R has matched the arguments to f(X, y, ...). With a formula, those without names mean f(formula, data, ...).
match_to_formula <- function(arguments, parameters, written_names) {
  given_by_name <- parameters[stats::na.omit(pmatch(written_names, parameters))]
  formula_at <- Position(is_formula, arguments)
  given_by_position <- setdiff(names(arguments)[-formula_at], given_by_name)
  unfilled <- setdiff(c("data", parameters), c("X", "x", "y", given_by_name))
  positions <- match(given_by_position, names(arguments))
  names(arguments)[positions] <- unfilled[seq_along(positions)]
  names(arguments)[[formula_at]] <- "formula"
  arguments
}

# Turns a formula, sf points, groups, units and R's models into plain arguments. Gives those `arguments`, and the
# `design` that does the same to new rows. The rows are the first parameter.
read_table_arguments <- function(arguments, defaults, call, user_env) {
  parameters <- names(defaults)
  rows_name <- parameters[[1]]
  uses_formula <- !is.null(arguments[["formula"]])
  if ("by" %in% parameters && is.null(arguments[["by"]])) {
    table_name <- if (uses_formula) "data" else rows_name
    arguments$by <- grouping_columns(arguments[[table_name]])
  }

  read_call <- if (uses_formula) read_formula_call else read_plain_call
  prepared <- read_call(arguments, defaults, call)
  arguments <- prepared$arguments
  design <- prepared$design
  table <- prepared$table
  if (rows_name != "data") arguments$data <- NULL
  arguments$bounds <- read_bounds(arguments[["bounds"]], design, call)

  rows <- arguments[[rows_name]]
  # A state or a model picks its columns from the rows, and ignores any others.
  uses_every_column <- is.null(arguments[["state"]]) && !has_r_model(arguments)
  if (uses_every_column) check_csv_reading(rows, rows_name, call)
  for_labels <- "classes" %in% parameters || !is.null(arguments[["label"]])
  arguments <- with_r_models(arguments, rows, table, design, for_labels, call, user_env)

  subjects <- arguments[["subjects"]]
  subjects_were_dropped <- uses_formula || !is.null(design$crs)
  if (subjects_were_dropped && is_column_name(subjects) && subjects %in% names(table)) {
    arguments$subjects <- table[[subjects]]
  }
  list(arguments = arguments, design = design)
}

# This and read_plain_call() give the `arguments`, the `design`, and the user's `table` with all of its columns.
read_formula_call <- function(arguments, defaults, call) {
  rows_name <- names(defaults)[[1]]
  parsed <- read_formula(arguments, names(defaults), call)
  needs_response <- is.name(defaults[["y"]])
  if (needs_response && is.null(parsed$y)) fail("the formula needs a response, as in y ~ x", call)
  arguments[c("formula", "data")] <- NULL
  # What is left may hold new rows, whose responses no such call takes.
  arguments <- apply_design(parsed$design, arguments, call)
  arguments$response <- NULL
  arguments[[rows_name]] <- parsed$rows
  arguments$y <- parsed$y
  arguments[names(parsed$implied)] <- parsed$implied
  list(arguments = arguments, design = parsed$design, table = parsed$table)
}

read_plain_call <- function(arguments, defaults, call) {
  rows_name <- names(defaults)[[1]]
  table <- arguments[[rows_name]]
  if (rows_name != "data" && !is.null(arguments[["data"]])) {
    if (length(model_terms(table))) fail("give a formula first, and a trained model as fitted =", call)
    fail(sprintf("data goes with a formula, as in y ~ x; or leave it out, and give %s and y", rows_name), call)
  }
  if (inherits(arguments[["y"]], "Surv")) arguments$y <- follow_up_times(arguments[["y"]], arguments[["side"]], call)
  design <- NULL
  if (is.null(arguments[["state"]])) {
    is_map <- rows_name == "data" && is_spatial(table)
    may_wrap <- "period" %in% names(defaults) && is.null(arguments[["period"]])
    design <- if (is_map) map_design(table, arguments, may_wrap, call) else units_design(table, arguments[["y"]])
  }
  if (!is.null(design$period)) arguments$period <- design$period
  if (!is.null(design)) arguments <- apply_design(design, arguments, call)
  list(arguments = arguments, design = design, table = if (rows_name == "data") table else arguments[[rows_name]])
}
