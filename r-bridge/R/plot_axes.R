# Matching a result's columns to the axes of a user's plot.

# What is mapped to `x` and to `y`, by the plot or else by its first layer that does.
plotted_axes <- function(plot) {
  mappings <- c(list(plot$mapping), lapply(plot$layers, function(layer) layer$mapping))
  mapped_to <- function(axis) first_non_null(lapply(mappings, `[[`, axis))
  list(x = mapped_to("x"), y = mapped_to("y"))
}

# Every name by which the plot may know what is on its axes.
plotted_names <- function(plot) {
  axes <- plotted_axes(plot)
  expressions <- vapply(axes, rlang::as_label, "")
  variables <- unlist(lapply(axes, all.vars))
  titles <- unlist(plot$labels[c("x", "y")])
  c(expressions, variables, titles)
}

plotted_covariate <- function(plot, covariates) {
  Find(function(name) name %in% plotted_names(plot), names(Filter(Negate(is.factor), covariates)))
}

# `pieces` holds, in x and any y, the result's columns called `result_names`. Gives them as `data`, with the `mapping`
# that puts each on the axis where the plot has it, transformed as the plot transforms it.
follow_axes <- function(plot, pieces, result_names) {
  coordinates <- intersect(c("x", "y"), names(pieces))
  plotted <- plotted_axes(plot)
  # For each of the plot's axes: the coordinate that goes on it, and the name of its new column.
  on_axis <- character()
  titles <- character()
  transformed <- pieces
  for (axis in c("x", "y")) {
    column <- column_on_axis(plot, axis, result_names)
    if (is.null(column)) next
    coordinate <- coordinates[match(column, result_names)]
    if (coordinate %in% on_axis) next
    on_axis[[axis]] <- coordinate
    titles[[axis]] <- column
    label <- rlang::as_label(plotted[[axis]])
    is_transformed <- column != label && identical(all.vars(plotted[[axis]]), column)
    if (is_transformed) {
      transformed[[coordinate]] <- rlang::eval_tidy(plotted[[axis]], stats::setNames(pieces[coordinate], column))
      titles[[axis]] <- label
    }
  }
  # A column that the plot does not name takes the first axis that is free.
  for (coordinate in setdiff(coordinates, on_axis)) {
    axis <- setdiff(c("x", "y"), names(on_axis))[[1]]
    on_axis[[axis]] <- coordinate
    column <- c(result_names, coordinates)[[match(coordinate, coordinates)]]
    titles[[axis]] <- if (is.null(plotted[[axis]])) column else paste0(".", axis)
  }
  # The first layer's columns give the axes their titles.
  pieces[titles] <- transformed[on_axis]
  list(data = pieces, mapping = lapply(titles, function(title) call("[[", quote(.data), title)))
}

# Which of `result_names` the plot has on an axis: as itself, in a function such as log(x), or as the axis's title.
# NULL if none.
column_on_axis <- function(plot, axis, result_names) {
  plotted <- plotted_axes(plot)[[axis]]
  label <- rlang::as_label(plotted)
  variables <- all.vars(plotted)
  column <- Find(function(name) name %in% result_names, c(label, variables, plot$labels[[axis]]))
  # A result in log(x) cannot be taken back to a plot of x.
  bracketed_in_result <- sub("^[^(]*", "", result_names)
  if (is.null(column) && any(paste0("(", variables, ")") %in% bracketed_in_result)) {
    fault <- "the result is in %s, but the plot's %s is %s; map the same terms"
    fail(sprintf(fault, toString(result_names), axis, label))
  }
  column
}
