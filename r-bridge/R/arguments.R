# R's own spellings of arguments.

# An argument that `...` swallowed would leave a method answering about other rows, or another level.
refuse_dots <- function(...) {
  if (...length()) refuse_argument(...names(), sys.parent())
}

# `extra_names` are those of the arguments in a method's `...`, and `frame` is the number of its frame.
refuse_argument <- function(extra_names, frame) {
  parameters <- names(formals(sys.function(frame)))
  accepted <- setdiff(parameters[-1], "...")
  name <- extra_names[1] %||% ""
  fault <- if (is.na(name) || name == "") "too many arguments" else paste0("there is no argument '", name, "'")
  fail(paste0(fault, "; this method takes ", toString(accepted)), sys.call(frame))
}

# A method's new rows, which tidymodels spells new_data. Anything else in the method's `...` is refused.
read_newdata <- function(newdata, ..., new_data = NULL) {
  if (...length()) refuse_argument(...names(), sys.parent())
  if (is.null(new_data)) {
    return(newdata)
  }
  if (!missing(newdata) && !is.null(newdata)) fail("give newdata or new_data, not both", sys.call(sys.parent()))
  new_data
}

# The chances of a miss, from `alpha` or from the coverage `level`; NULL if neither was given.
read_alpha <- function(alpha, level, call = sys.call(sys.parent())) {
  if (is.null(level)) {
    return(alpha)
  }
  if (!is.null(alpha)) fail("give alpha or level, not both; level is 1 - alpha", call)
  if (!is.numeric(level) || !length(level) || !isTRUE(all(level > 0 & level < 1))) {
    fail("level must be between 0 and 1, such as 0.9", call)
  }
  # In floating point 1 - 0.9 is under 0.1, which would cost a rank.
  round(1 - level, 12)
}

# A call's arguments, with any `level` turned into `alpha`, which is all that Python takes.
level_as_alpha <- function(arguments, call) {
  if (!is.null(arguments[["level"]])) {
    arguments$alpha <- read_alpha(arguments[["alpha"]], arguments[["level"]], call)
  }
  arguments$level <- NULL
  arguments
}

# Two values of alpha are the same level if they differ only by rounding error.
rounded_alpha <- function(alpha) signif(alpha, 12)

is_column_name <- function(x) is.character(x) && length(x) == 1

# The columns of `table` that `by` or `subjects` names; none if it has a value for each row.
named_columns <- function(key, table) {
  if (is_column_name(key)) {
    return(key)
  }
  if (is.character(key) && length(key) != NROW(table) && any(key %in% names(table))) key
}

# The columns by which dplyr's group_by() has grouped a table.
grouping_columns <- function(table) {
  columns <- if (inherits(table, "grouped_df")) setdiff(names(attr(table, "groups")), ".rows")
  if (length(columns)) columns
}
