# From the arguments of an R function to those of the Python function behind it.

# Calls the Python function `name` with the arguments that the calling R function was given. Those left out take
# Python's defaults, which for a stream are its state's options. Any in `...` are added.
forward <- function(name, ...) {
  call <- sys.call(sys.parent())
  defaults <- formals(sys.function(sys.parent()))
  arguments <- given_arguments(names(defaults), parent.frame())
  takes_table <- any(utils::head(names(defaults), 1) %in% c("data", "X", "x"))
  if (takes_table && any(vapply(arguments, is_formula, NA))) {
    written_names <- names(match.call(function(...) NULL, call, envir = parent.frame(2)))[-1]
    arguments <- match_to_formula(arguments, names(defaults), written_names)
  }
  has_level <- !is.null(arguments[["level"]])
  if (has_level) arguments$alpha <- read_alpha(arguments[["alpha"]], arguments[["level"]], call)
  arguments$level <- NULL

  design <- NULL
  if (takes_table) {
    home <- parent.frame(2)
    read <- read_table_arguments(arguments, defaults, call, home)
    arguments <- read$arguments
    design <- read$design
  }
  required <- names(defaults)[vapply(defaults, is.name, NA)]
  absent <- setdiff(required, names(arguments))
  if (length(absent)) fail(sprintf("argument \"%s\" is missing, with no default", absent[[1]]), call)

  reword <- function(message) {
    if (has_formula(design)) message <- in_formula_words(message, design$response_name)
    if (has_level) in_level_words(message) else message
  }
  value <- with_wording(call_python(name, c(arguments, list(...)), call = call), reword, call)
  with_design(value, design)
}

# The values, in a function's `frame`, of those of its `parameters` that were not left out.
given_arguments <- function(parameters, frame) {
  left_out <- vapply(parameters, function(name) eval(call("missing", as.name(name)), frame), NA)
  sapply(parameters[!left_out], get, envir = frame, simplify = FALSE)
}

# R has matched the arguments to f(X, y, ...). With a formula, those without names mean f(formula, data, ...).
match_to_formula <- function(arguments, parameters, written_names) {
  named <- parameters[stats::na.omit(pmatch(written_names, parameters))]
  formula_at <- Position(is_formula, arguments)
  unnamed <- setdiff(names(arguments)[-formula_at], named)
  free <- setdiff(c("data", parameters), c("X", "x", "y", named))
  names(arguments)[match(unnamed, names(arguments))] <- free[seq_along(unnamed)]
  names(arguments)[[formula_at]] <- "formula"
  arguments
}

# Turns a formula, sf points, groups, units and R's models into plain arguments. Gives those `arguments`, and the
# `design` that does the same to new rows. The rows are the first parameter, and `home` is the user's environment.
read_table_arguments <- function(arguments, defaults, call, home) {
  rows_name <- names(defaults)[[1]]
  uses_formula <- !is.null(arguments[["formula"]])
  if ("by" %in% names(defaults) && is.null(arguments[["by"]])) {
    arguments$by <- grouping_columns(arguments[[if (uses_formula) "data" else rows_name]])
  }
  read <- if (uses_formula) read_formula_call(arguments, defaults, call) else read_plain_call(arguments, defaults, call)
  arguments <- read$arguments
  if (rows_name != "data") arguments$data <- NULL
  arguments$bounds <- read_bounds(arguments[["bounds"]], read$design, call)
  # Rows that follow a state are matched to its columns, and any others are ignored.
  if (is.null(arguments[["state"]]) && !has_own_model(arguments)) check_export(arguments[[rows_name]], rows_name, call)

  for_labels <- "classes" %in% names(defaults) || !is.null(arguments[["label"]])
  arguments <- with_r_models(arguments, arguments[[rows_name]], read$table, read$design, for_labels, call, home)
  subjects <- arguments[["subjects"]]
  subjects_were_dropped <- uses_formula || !is.null(read$design$crs)
  if (subjects_were_dropped && is_column_name(subjects) && subjects %in% names(read$table)) {
    arguments$subjects <- read$table[[subjects]]
  }
  list(arguments = arguments, design = read$design)
}

# This and read_plain_call() give the `arguments`, the `design`, and the user's `table` with all of its columns.
read_formula_call <- function(arguments, defaults, call) {
  read <- read_formula(arguments, names(defaults), call)
  if (is.null(read$y) && is.name(defaults[["y"]])) fail("the formula needs a response, as in y ~ x", call)
  arguments[c("formula", "data")] <- NULL
  arguments <- apply_design(read$design, arguments, call)
  arguments$response <- NULL
  arguments[[names(defaults)[[1]]]] <- read$rows
  arguments$y <- read$y
  arguments[names(read$implied)] <- read$implied
  list(arguments = arguments, design = read$design, table = read$table)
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
