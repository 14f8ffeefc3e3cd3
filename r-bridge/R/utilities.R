# Small helpers that know nothing of results.

# Whether each of a function's formal arguments lacks a default.
is_required <- function(formals) vapply(formals, is.name, NA)

without_nulls <- function(items) Filter(Negate(is.null), items)

first_non_null <- function(items) Find(Negate(is.null), items)

package_of <- function(f) environmentName(topenv(environment(f)))

clamp <- function(x, range) pmin(pmax(x, range[[1]]), range[[2]])

# At most `most` evenly spread positions out of n.
evenly_spaced <- function(n, most) round(seq(1, n, length.out = min(n, most)))

factor_in_order <- function(labels) factor(labels, unique(labels))
