# Users' tables: a check of those that come in, and answers set beside their rows.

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

# broom's convention: the caller's rows, with each new column's name after a dot.
with_answers <- function(data, answers) {
  n <- max(answers$row, 0)
  data <- rows_as_data_frame(data, n)
  if (!identical(answers$row, seq_len(n))) data <- data[answers$row, , drop = FALSE]
  answers$row <- NULL
  data[paste0(".", names(answers))] <- answers
  data
}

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

# Numbered answers that were worked out earlier, beside the rows that the caller says they were for.
with_stored_answers <- function(result, data, answers) {
  n <- max(answers$row, 0)
  if (is.null(data)) {
    data <- data.frame(.row = seq_len(n))
  } else {
    arguments <- list(result = result, data = data, n = n, checksums = attribute_of(result, "checksums"))
    call_python("rows.check_same", arguments, call = sys.call(-1))
  }
  with_answers(data, answers)
}

# What `ask(rows, by)` answers for the complete rows of `newdata`, with NA for each incomplete one. The answers have a
# `row` column and come level by level; or else they have an attribute `prediction`, and come row by row.
answer_complete_rows <- function(result, newdata, ask, alpha = result$levels, by = NULL, call = sys.call(-1)) {
  force(call)
  ask_about <- function(rows, by) {
    with_wording(if (is.null(by)) ask(rows) else ask(rows, by = by), in_method_words, call)
  }
  complete <- TRUE
  if (may_be_incomplete(newdata)) {
    complete <- call_python("rows.complete", list(result = result, new = newdata), call = call)
  }
  if (all(complete)) {
    return(ask_about(newdata, by))
  }
  if (length(by) == length(complete)) by <- by[complete]
  answers <- ask_about(take_rows(newdata, complete), by)
  is_by_level <- is.null(attr(answers, "prediction"))
  if (is_by_level) insert_na_by_level(answers, complete, alpha) else insert_na_by_row(answers, complete)
}

may_be_incomplete <- function(rows) {
  columns <- if (is.list(rows)) rows else list(rows)
  is_spatial(rows) || anyNA(rows, recursive = is.list(rows)) ||
    any(vapply(columns, inherits, NA, "haven_labelled_spss"))
}

# `complete` says of each new row whether `answers` has it, and has the rows' names.
insert_na_by_level <- function(answers, complete, alpha) {
  unanswered <- expand.grid(row = which(!complete), alpha_at = seq_along(alpha))
  # These three run through the answers, and then the unanswered.
  row <- unname(c(which(complete)[answers$row], unanswered$row))
  alpha_at <- c(match(rounded_alpha(answers$alpha), rounded_alpha(alpha)), unanswered$alpha_at)
  answer_at <- c(seq_len(nrow(answers)), rep(NA, nrow(unanswered)))

  in_order <- order(alpha_at, row)
  filled <- answers[answer_at[in_order], , drop = FALSE]
  filled$row <- row[in_order]
  filled$alpha <- alpha[alpha_at[in_order]]
  structure(filled, row.names = as_row_names(names(complete)[filled$row], nrow(filled)))
}

insert_na_by_row <- function(answers, complete) {
  prediction <- attr(answers, "prediction")
  row <- rep(seq_along(complete), each = length(prediction$levels))
  answer_at <- rep(NA_integer_, length(row))
  answer_at[complete[row]] <- seq_len(nrow(answers))
  filled <- answers[answer_at, , drop = FALSE]
  if (prediction$type == "steps") filled$alpha <- rep(prediction$levels, length(complete))
  prediction$complete <- complete
  structure(filled, row.names = as_row_names(names(complete)[row], nrow(filled)), prediction = prediction)
}

# Adds the column `row` to answers that come level by level: all rows at the first alpha, then all at the second.
numbered_by_level <- function(answers, n_levels) {
  answers$row <- rep(seq_len(nrow(answers) / n_levels), n_levels)
  answers
}

# The same for answers that come row by row: all levels for the first row, then all for the second.
numbered_by_row <- function(answers, n_levels = 1) {
  cbind(row = rep(seq_len(nrow(answers) / n_levels), each = n_levels), answers)
}

refuse_data_and_newdata <- function(data, newdata, call) {
  if (!is.null(data) && !is.null(newdata)) fail("give data or newdata, not both", call)
}

take_rows <- function(data, kept) {
  if (is.list(data) && !is.data.frame(data) && !is_spatial(data)) data <- rows_as_data_frame(data, length(kept))
  if (length(dim(data)) == 2) data[kept, , drop = FALSE] else data[rep_len(kept, length(data))]
}
