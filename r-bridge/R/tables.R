# The forms in which users give rows, as data frames.

# Whatever Python read as n rows, as a data frame.
rows_as_data_frame <- function(data, n) {
  if (is.data.frame(data)) {
    return(if (is.null(names(data))) stats::setNames(data, paste0("V", seq_along(data))) else data)
  }
  # An unnamed list is a list of rows.
  if (is.list(data) && is.null(names(data))) data <- drop(do.call(rbind, data))
  if (is.list(data)) {
    as.data.frame(data, check.names = FALSE)
  } else if (length(dim(data)) == 2) {
    as.data.frame.matrix(data)
  } else if (length(data) > n) {
    # One row, given as a vector.
    as.data.frame.matrix(t(data))
  } else {
    data.frame(value = as.vector(data))
  }
}

take_rows <- function(data, kept) {
  if (is.list(data) && !is.data.frame(data) && !is_spatial(data)) data <- rows_as_data_frame(data, length(kept))
  if (length(dim(data)) == 2) data[kept, , drop = FALSE] else data[rep_len(kept, length(data))]
}

as_table <- function(data, name, call) {
  if (inherits(data, "sf")) data <- sf::st_drop_geometry(data)
  has_columns <- is.list(data) || !is.null(colnames(data))
  if (!has_columns || inherits(data, "confsets_object")) {
    fail(paste(name, "must be a data frame with the formula's variables"), call)
  }
  data <- as.data.frame(data, optional = TRUE)
  has_codes <- vapply(data, inherits, NA, "haven_labelled_spss")
  if (any(has_codes)) data[has_codes] <- lapply(data[has_codes], without_missing_codes)
  data
}

# A vector is the column `name`, and a matrix has V1, V2, ... unless it has names.
as_named <- function(x, name) if (is.null(dim(x))) stats::setNames(data.frame(unname(x)), name) else as.data.frame(x)

# Columns as a data frame with the row names of `data`.
new_data_frame <- function(columns, data) {
  sizes <- c(vapply(columns, NROW, 0L), data = nrow(data))
  if (any(sizes != sizes[[1]])) fail(paste("the formula's variables differ in length:", toString(unique(sizes))))
  row_names <- if (is.null(data)) .set_row_names(sizes[[1]]) else .row_names_info(data, 0L)
  structure(columns, class = "data.frame", row.names = row_names)
}

# A table's columns as a list of vectors, though one may be a matrix, as from scale(), or a data frame.
flat_columns <- function(x) {
  columns <- as.list(x)
  is_table <- function(column) length(dim(column)) == 2
  if (!any(vapply(columns, is_table, NA))) {
    return(columns)
  }
  flatten <- function(column, name) {
    if (!is_table(column) || inherits(column, "Surv")) {
      return(stats::setNames(list(column), name))
    }
    if (is.matrix(column)) column <- unclass(column)
    inner <- flat_columns(as.data.frame(column))
    names(inner) <- if (length(inner) == 1) name else paste(name, names(inner), sep = ".")
    inner
  }
  flattened <- Map(flatten, unname(columns), names(x) %||% "")
  do.call(c, unname(flattened))
}
