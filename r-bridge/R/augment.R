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
    arguments <- list(result = result, data = data, n = n, checksums = .subset2(result, "checksums"))
    call_python("rows.check_same", arguments, call = sys.call(-1))
  }
  with_answers(data, cbind(row = rows, answers))
}
