# Columns with value labels, as haven reads them from SPSS, Stata and SAS.

# SPSS declares some values missing, such as 999. A table that was read from a file has no need to load haven,
# so this goes by the attributes.
without_missing_codes <- function(x) {
  if (!inherits(x, "haven_labelled_spss")) {
    return(x)
  }
  missing_range <- attr(x, "na_range") %||% c(NA, NA)
  is_missing_code <- function(values) {
    is_in_range <- values >= missing_range[[1]] & values <= missing_range[[2]]
    values %in% attr(x, "na_values") | is_in_range %in% TRUE
  }
  values <- as.vector(unclass(x))
  values[is_missing_code(values)] <- NA
  labels <- attr(x, "labels")
  structure(values, labels = labels[!is_missing_code(labels)], class = class(x)[-1])
}

# As labels, values go by their value labels.
labelled_factor <- function(x) {
  labels <- attr(x, "labels")
  values <- as.vector(unclass(x))
  levels <- sort(unique(c(values, labels)))
  factor(values, levels, ifelse(levels %in% labels, names(labels)[match(levels, labels)], levels))
}
