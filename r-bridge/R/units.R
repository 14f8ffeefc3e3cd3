# Measurements with units, from the package units. Python gets bare numbers, in the units that the data had.

# The units of a table's columns, by name, or the one unit of a vector. NULL if there are none.
units_of <- function(table) {
  if (inherits(table, "units")) {
    return(list(attr(table, "units")))
  }
  measured <- if (is.list(table)) Filter(function(column) inherits(column, "units"), unclass(table))
  if (length(measured)) lapply(measured, attr, "units")
}

# The design of a call without a formula, if it needs one.
units_design <- function(rows, y) {
  design <- without_nulls(list(units = units_of(rows), y_units = units_of(y)))
  if (length(design)) design
}

# A table or a vector as bare numbers in these `units`. Numbers that have no units are taken to be in them already.
in_units <- function(table, units, call) {
  if (is.null(units)) {
    return(table)
  }
  if (inherits(table, "units")) {
    if (length(unique(units)) > 1) fail("the data's columns have different units; give a data frame or a list", call)
    return(convert_units(table, units[[1]], names(units)[1] %||% "the values", call))
  }
  measured <- names(units_of(table))
  # The data was a vector.
  if (is.null(names(units)) && length(measured) == 1) names(units) <- measured
  for (name in intersect(measured, names(units))) {
    table[[name]] <- convert_units(table[[name]], units[[name]], name, call)
  }
  table
}

convert_units <- function(values, unit, name, call) {
  loadNamespace("units")
  tryCatch(
    units::drop_units(units::set_units(values, unit, mode = "standard")),
    error = function(error) {
      given <- as.character(attr(values, "units"))
      fail(sprintf("cannot convert %s from %s to %s, the data's unit", name, given, as.character(unit)), call)
    }
  )
}

# `bounds` in the units of the responses, or of the data if there are none. A polygon is transformed.
read_bounds <- function(bounds, design, call) {
  if (is_polygon(bounds)) {
    return(polygon_bytes(bounds, design, call))
  }
  is_regression <- !is.null(design$response) || !is.null(design$y_units)
  in_units(bounds, if (is_regression) design$y_units else design$units, call)
}

# Sets can be compared only if their numbers mean the same.
check_same_units <- function(sets, call) {
  unit_names <- function(set) {
    units <- vapply(design_of(set)$units, as.character, "")
    units[order(rlang::names2(units))]
  }
  units <- Filter(length, lapply(sets, unit_names))
  if (length(unique(lapply(units, unname))) > 1) {
    listed <- paste(unique(vapply(units, toString, "")), collapse = "; ")
    fail(paste0("the sets have different units (", listed, "); convert the data"), call)
  }
}
