# Users' tables: a check of those that come in, and answers set beside their rows.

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
  if (!is.null(fault)) fail(sprintf("%s: column '%s' %s", name, names(data)[[1]], fault), call)
}

# write.csv() leaves the row names' header blank, which comes back as X, X.1, or in readr ...1.
has_row_numbers <- function(data) {
  names <- names(data)
  blank <- c("", "...1", if ("X" %in% names[-1]) "X.1", if (!"Y" %in% names) "X")
  first <- data[[1]]
  if (length(names) < 2 || !names[[1]] %in% blank || !is.numeric(first)) {
    return(FALSE)
  }
  # X may also be a measurement. Row numbers are distinct, or start again where files were stacked.
  numbering <- !anyDuplicated(first) || isTRUE(mean(diff(first) == 1) > 0.5)
  names[[1]] == "...1" || (is.integer(first) && (names[[1]] != "X" || numbering))
}

# The line 1;0,4 becomes the number 4 under the row name "1;0".
is_cut_at_commas <- function(data) {
  length(data) == 1 && grepl("^[-+]?[0-9]+([;\t][-+]?[0-9]+)+$", .row_names_info(data, 0)[[1]], useBytes = TRUE)
}

# broom's convention: the caller's rows, with each new column's name after a dot.
with_answers <- function(data, answers) {
  n <- max(answers$row, 0)
  data <- as_rows(data, n)
  if (!identical(answers$row, seq_len(n))) data <- data[answers$row, , drop = FALSE]
  answers$row <- NULL
  data[paste0(".", names(answers))] <- answers
  data
}

# Whatever Python read as n rows, as a data frame.
as_rows <- function(data, n) {
  if (is.data.frame(data)) {
    return(if (is.null(names(data))) stats::setNames(data, paste0("V", seq_along(data))) else data)
  }
  if (is.list(data) && is.null(names(data))) data <- drop(do.call(rbind, data))
  if (is.list(data)) {
    as.data.frame(data, check.names = FALSE)
  } else if (length(dim(data)) == 2) {
    as.data.frame.matrix(data)
  } else if (length(data) > n) {
    as.data.frame.matrix(t(data))
  } else {
    data.frame(value = as.vector(data))
  }
}

# Answers that were worked out earlier, beside the rows that the caller says they were for.
with_own_answers <- function(result, data, answers, rows) {
  n <- max(rows, 0)
  if (is.null(data)) {
    data <- data.frame(.row = seq_len(n))
  } else {
    arguments <- list(result = result, data = data, n = n, checksums = part(result, "checksums"))
    call_python("rows.check_same", arguments, call = sys.call(-1))
  }
  with_answers(data, cbind(row = rows, answers))
}

# The answers of `ask`, with NA for each incomplete new row. They have a `row` column, and come level by level; or
# else they have one row for each new row and level, and come row by row.
allowing_gaps <- function(result, newdata, ask, levels = result$levels, by = NULL) {
  may_have_gaps <- is_spatial(newdata) || anyNA(newdata, recursive = is.list(newdata)) ||
    any(vapply(if (is.list(newdata)) newdata else list(newdata), inherits, NA, "haven_labelled_spss"))
  complete <- if (may_have_gaps) call_python("rows.complete", list(result = result, new = newdata), call = sys.call(-1))
  if (all(complete)) {
    return(if (is.null(by)) ask(newdata) else ask(newdata, by = by))
  }
  rows <- take_rows(newdata, complete)
  answers <- if (is.null(by)) ask(rows) else ask(rows, by = if (length(by) > 1) by[complete] else by)
  prediction <- attr(answers, "prediction")
  long <- is.null(prediction)
  if (!long) levels <- prediction$levels
  gaps <- rep(which(!complete), length(levels))
  own <- if (long) answers$row else rep(seq_len(sum(complete)), each = length(levels))
  level <- if (long) match(signif(answers$alpha, 12), signif(levels, 12)) else rep_len(seq_along(levels), length(own))
  level <- c(level, rep(seq_along(levels), each = sum(!complete)))
  row <- unname(c(which(complete)[own], gaps))
  order <- if (long) order(level, row) else order(row, level)
  filled <- answers[c(seq_along(own), rep(NA, length(gaps)))[order], , drop = FALSE]
  if (long) filled$row <- row[order]
  if (long || prediction$type == "steps") filled$alpha <- levels[level[order]]
  structure(filled, row.names = as_row_names(names(complete)[row[order]], nrow(filled)), prediction = if (!long) {
    utils::modifyList(prediction, list(complete = complete))
  })
}

take_rows <- function(data, kept) {
  if (is.list(data) && !is.data.frame(data) && !is_spatial(data)) data <- as_rows(data, length(kept))
  if (length(dim(data)) == 2) data[kept, , drop = FALSE] else data[rep_len(kept, length(data))]
}
