# The two misreadings by read.csv() that leave only numbers. Python knows those of pandas.
check_export <- function(data, name, call) {
  if (!is.data.frame(data) || !length(data) || !nrow(data)) {
    return(invisible())
  }
  fault <- if (has_row_numbers(data)) {
    "looks like the file's row numbers; read it with row.names = 1, or rename the column if it is a measurement"
  } else if (is_cut_at_commas(data)) {
    "is several columns cut at their decimal commas; read the file with read.csv2() or read.delim2()"
  }
  if (!is.null(fault)) fail(sprintf("%s: column '%s' %s", name, names(data)[[1]], fault), new_frame(call))
}

# write.csv() leaves the row names' header blank, which comes back as X, X.1, or in readr ...1.
has_row_numbers <- function(data) {
  names <- names(data)
  blank <- c("", "...1", if ("X" %in% names[-1]) "X.1", if (!"Y" %in% names) "X")
  first <- data[[1]]
  if (length(names) < 2 || !names[[1]] %in% blank || !is.numeric(first)) {
    return(FALSE)
  }
  (is.integer(first) || names[[1]] == "...1") && !anyDuplicated(first)
}

# The line 1;0,4 becomes the number 4 under the row name "1;0".
is_cut_at_commas <- function(data) {
  length(data) == 1 && grepl("^[-+]?[0-9]+([;\t][-+]?[0-9]+)+$", .row_names_info(data, 0)[[1]], useBytes = TRUE)
}
