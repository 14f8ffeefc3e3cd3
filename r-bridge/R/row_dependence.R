# Terms such as poly(x, 2) and I(x - mean(x)), whose value in one row depends on the others. Constants that were taken
# from ranked rows would make those rows no longer exchangeable with a new one.

# The response's expression, with any constants that scale() took from the data written into it.
read_response <- function(response, table, scope, side, is_scale_invariant, call) {
  values <- suppressWarnings(eval(response, table, scope))
  if (inherits(values, "Surv")) {
    follow_up_times(values, side, call)
    return(response)
  }
  if (!reads_other_rows(response, table, scope)) {
    return(response)
  }
  with_constants <- stats::makepredictcall(values, response)
  is_harmless <- is_scale_invariant && is_scaling(response) && !reads_other_rows(with_constants, table, scope)
  if (!is_harmless) refuse_term(response, call)
  with_constants
}

# The design with the `terms` that compute its columns, or else with a `model` that does.
# poly() and its like remember their constants. Those may come from the pilot, but not from rows that are ranked.
with_terms <- function(design, right_side, table, is_scale_invariant, may_train, call) {
  refuse_random_effects(right_side, table, call)
  frame <- stats::model.frame(right_side, table, na.action = stats::na.pass)
  terms <- stats::terms(frame)
  written <- variables_of(terms)
  with_constants <- as.list(attr(terms, "predvars"))[-1]
  is_interaction <- attr(terms, "order") > 1
  is_harmless <- is_scale_invariant & vapply(written, is_scaling, NA) & !occurs_in_terms(terms, is_interaction)
  reads_others <- vapply(written, reads_other_rows, NA, table, design$scope)
  for (at in which(reads_others)) {
    may_have_constants <- is_harmless[[at]] || may_train
    if (!may_have_constants || reads_other_rows(with_constants[[at]], table, design$scope)) {
      refuse_term(written[[at]], call)
    }
  }

  factor_levels <- stats::.getXlevels(terms, frame)
  if (any(reads_others & !is_harmless)) {
    design$model <- pilot_lm(right_side, factor_levels)
    return(design)
  }
  for_new_rows <- replace(written, reads_others, with_constants[reads_others])
  attr(terms, "predvars") <- as.call(c(quote(list), for_new_rows))
  design$terms <- terms
  if (any(is_interaction)) design$levels <- factor_levels
  design
}

# With no other arguments than these, no answer depends on a column's units or origin.
scale_invariant_arguments <- c(
  "formula", "data", "new", "X_new", "alpha", "fdr", "confidence", "method", "rule", "width", "by", "by_new",
  "by_class", "classes", "subjects", "pilot_share", "adapt", "smooth", "tau", "na.rm", "rng", "progress", "side",
  "serial", "label"
)

is_scaling <- function(term) rlang::is_call(term, "scale", ns = c("", "base"))

refuse_term <- function(term, call) {
  advice <- if (any(c("poly", "scale", "ns", "bs") %in% all.names(term))) {
    ": raw = TRUE for poly(), knots and Boundary.knots for a spline, center and scale for scale()"
  }
  fault <- paste("the term", deparse1(term), "depends on other rows")
  fail(paste0(fault, "; write its constants into the formula", advice), call)
}

# Whether some rows get other values without the rest. The data and new rows would then follow different rules.
reads_other_rows <- function(term, table, scope) {
  if (!is.call(term)) {
    return(FALSE)
  }
  variables <- as.list(table)[intersect(all.vars(term), names(table))]
  on_all_rows <- suppressWarnings(eval(term, variables, scope))
  subset_of <- function(values, rows) if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]
  # NA if the term fails on these rows.
  differs_on <- function(rows) {
    found <- try_quietly(eval(term, lapply(variables, subset_of, rows), scope))
    if (NROW(found) != length(rows)) {
      return(NA)
    }
    expected <- subset_of(on_all_rows, rows)
    !isTRUE(all.equal(as.vector(found), as.vector(expected)))
  }

  n <- NROW(on_all_rows)
  single_rows <- unique(c(evenly_spaced(n, 5), unlist(lapply(variables, extreme_rows))))
  # Each is tried as two copies of itself, since some terms fail on one row.
  doubled_rows <- lapply(single_rows, rep, 2)
  first_half <- evenly_spaced(ceiling(n / 2), 100)
  differs <- vapply(c(doubled_rows, list(first_half)), differs_on, NA)
  # poly() needs many distinct values, so it is given more rows and not fewer.
  if (all(is.na(differs))) differs <- differs_on(c(seq_len(n), first_half))
  any(differs, na.rm = TRUE)
}

# A cap or an imputed value shows only in the extreme or the missing rows.
extreme_rows <- function(values) {
  if (is.numeric(values) && is.null(dim(values))) {
    c(which.min(values), which.max(values), if (anyNA(values)) which.max(is.na(values)))
  }
}
