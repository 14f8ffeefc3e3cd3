# Whether two tables overlap, or only coincide here and there as discrete data does.

# Whether two frames, with the response first, have more rows in common than chance would give.
have_rows_in_common <- function(first, second) {
  in_first <- rep(c(TRUE, FALSE), c(nrow(first), nrow(second)))
  row_codes <- pooled_row_codes(first, second)
  # Row names alone may match by chance, as two tibbles' do, so at least ten must, and their values too.
  same_name_at <- match(attr(first, "row.names"), attr(second, "row.names"))
  agree <- stats::na.omit(row_codes[in_first] == row_codes[!in_first][same_name_at])
  if (length(agree) >= 10 && all(agree)) {
    return(TRUE)
  }

  # For each pooled row, whether its code occurs exactly once in each frame.
  is_once_in_each <- function(codes) {
    count_in_first <- tabulate(codes[in_first], max(codes))
    count_in_second <- tabulate(codes[!in_first], max(codes))
    count_in_first[codes] == 1 & count_in_second[codes] == 1
  }
  is_shared <- is_once_in_each(row_codes)
  # Two runs of one experiment have covariates in common, but then some of their responses differ.
  has_shared_covariates <- is_once_in_each(pooled_row_codes(first[-1], second[-1]))
  if (any(has_shared_covariates & !is_shared)) {
    return(FALSE)
  }

  # If the rows are exchangeable, a row that occurs twice is once in each frame with chance about 2 p (1 - p).
  n_pairs <- sum(tabulate(row_codes) == 2)
  n_split <- sum(is_shared[in_first])
  chance_of_split <- 2 * mean(in_first) * mean(!in_first)
  p_value <- stats::pbinom(n_split - 1, n_pairs, chance_of_split, lower.tail = FALSE)
  p_value < 1e-4
}

# A whole number for each row of both frames, equal for equal rows.
pooled_row_codes <- function(first, second) {
  columns <- Map(function(a, b) c(as.vector(a), as.vector(b)), flat_columns(first), flat_columns(second))
  codes <- rep(1, nrow(first) + nrow(second))
  for (column in columns) {
    # A basis such as poly() differs in its last bits when it is computed again.
    if (is.double(column)) column <- signif(round(column, 12), 10)
    pairs <- codes + length(codes) * as.double(match(column, column))
    codes <- match(pairs, pairs)
  }
  codes
}
