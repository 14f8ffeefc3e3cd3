# Files that read.csv() has misread without an error.

# The two misreadings by read.csv() that leave only numbers. Python knows those of pandas.
check_csv_reading <- function(data, name, call) {
  if (!is.data.frame(data) || !length(data) || !nrow(data)) {
    return(invisible())
  }
  fault <- if (has_row_numbers(data)) {
    "looks like the file's row numbers; read it with row.names = 1, or rename the column if it is a measurement"
  } else if (is_cut_at_commas(data)) {
    "is several columns cut at their decimal commas; read the file with read.csv2() or read.delim2()"
  }
  if (!is.null(fault)) fail(sprintf("%s: column '%s' %s", name, names(data)[[1]], fault), call)
}

# write.csv() leaves the row names' header blank, which comes back as X, X.1, or in readr ...1.
has_row_numbers <- function(data) {
  first <- data[[1]]
  if (length(data) < 2 || !is.numeric(first) || is.null(names(data))) {
    return(FALSE)
  }
  header <- names(data)[[1]]
  others <- names(data)[-1]
  if (header %in% "...1") {
    return(TRUE)
  }
  if (!is.integer(first)) {
    return(FALSE)
  }
  if (header %in% "X") {
    # X may also be a coordinate or a measurement. Row numbers are distinct, or start again where files were stacked.
    counts_rows <- !anyDuplicated(first) || isTRUE(mean(diff(first) == 1) > 0.5)
    return(counts_rows && !"Y" %in% others)
  }
  header %in% c("", if ("X" %in% others) "X.1")
}

# The line 1;0,4 becomes the number 4 under the row name "1;0".
is_cut_at_commas <- function(data) {
  length(data) == 1 && grepl("^[-+]?[0-9]+([;\t][-+]?[0-9]+)+$", .row_names_info(data, 0)[[1]], useBytes = TRUE)
}
