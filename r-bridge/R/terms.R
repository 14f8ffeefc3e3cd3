# Reading and building R's terms objects.

# The expressions that are a model frame's columns, such as x and log(z).
variables_of <- function(terms) as.list(attr(terms, "variables"))[-1]

# Whether each of those occurs in any of the `chosen` terms.
occurs_in_terms <- function(terms, chosen) rowSums(attr(terms, "factors")[, chosen, drop = FALSE]) > 0

# The expression inside each offset() of some terms.
offsets_in <- function(terms) {
  offset_calls <- variables_of(terms)[attr(terms, "offset")]
  lapply(offset_calls, function(offset_call) offset_call[[2]])
}

# A list of expressions as one, such as a + b + c.
join_with <- function(expressions, operator) Reduce(function(left, right) call(operator, left, right), expressions)

# The terms with these `labels`, and any exposure, as a formula. Parsing the labels would not do, since that of (z > 0)
# has lost its brackets.
one_sided <- function(terms, labels, exposure) {
  variables <- variables_of(terms)
  term_of <- function(label) join_with(variables[occurs_in_terms(terms, label)], ":")
  right_side <- join_with(c(lapply(labels, term_of), exposure), "+")
  stats::as.formula(call("~", right_side), environment(terms))
}

# The model frame of these rows, missing values included.
frame_of <- function(terms, rows, levels) {
  # poly(u, v) would take a lone row's v for the degree.
  if (nrow(rows) == 1) {
    return(frame_of(terms, rows[c(1, 1), , drop = FALSE], levels)[1, , drop = FALSE])
  }
  stats::model.frame(terms, rows, na.action = stats::na.pass, xlev = levels)
}
