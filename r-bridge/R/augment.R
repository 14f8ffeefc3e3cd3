# Answers set beside the rows that they are for.

# broom's convention: the caller's rows, with each new column's name after a dot.
with_answers <- function(data, answers) {
  n <- max(answers$row, 0)
  data <- rows_as_data_frame(data, n)
  if (!identical(answers$row, seq_len(n))) data <- data[answers$row, , drop = FALSE]
  answers$row <- NULL
  data[paste0(".", names(answers))] <- answers
  data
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
