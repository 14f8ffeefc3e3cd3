#' @rdname layers
#' @export
autolayer.confsets_prediction_band <- function(object, mapping = NULL, ..., along = NULL) {
  band_layer(object, mapping, list(...), along, sys.call(-1))
}

#' @rdname layers
#' @export
autolayer.confsets_regression_set <- autolayer.confsets_prediction_band

#' @rdname layers
#' @export
autolayer.confsets_prediction_intervals <- function(object, mapping = NULL, ..., along = NULL, q = NULL) {
  if (is.null(q)) {
    band_layer(object, mapping, list(...), along, sys.call(-1))
  } else {
    centiles_layer(object, mapping, list(...), along, q, sys.call(-1))
  }
}

band_layer <- function(result, mapping, style, along, call) {
  force(call)
  if (call_python("sections.responses", list(result = result), call = call) > 1) {
    fail("a layer needs one response; for two, use autoplot()", call)
  }
  style <- with_defaults(style, mapping, colour = NA, fill = blue)
  deferred_faceted_layer(function(plot) {
    section <- section_for_plot("sections.outlines", result, plot, mapping, along, call)
    pieces <- section$pieces
    pieces$.shape <- interaction(pieces$cell, pieces$group, pieces$level, drop = TRUE)
    list(
      layers = list(outline_layer(plot, pieces, section$names, mapping, style)),
      # It is the band of some rows only, though the plot may show them all.
      caption = if (nzchar(section$held)) paste("Band at", section$held)
    )
  })
}

centiles_layer <- function(result, mapping, style, along, q, call) {
  force(q)
  force(call)
  style <- with_defaults(style, mapping, colour = blue)
  deferred_faceted_layer(function(plot) {
    section <- section_for_plot("sections.centiles", result, plot, mapping, along, call, q = q)
    curves <- section$pieces
    curves$.chart <- paste(curves$cell, curves$group)
    axes <- follow_axes(plot, curves, section$names)
    # The axis is made longer, to have room for the labels.
    ends <- range(rlang::eval_tidy(axes$mapping$x, axes$data), na.rm = TRUE)
    room <- data.frame(x = ends[[2]] + diff(ends) / 12)
    layers <- centile_layers(axes$data, aes(!!!axes$mapping, !!!mapping), style, inherit.aes = FALSE)
    list(
      layers = c(layers, geom_blank(aes(.data$x), room, inherit.aes = FALSE)),
      caption = if (nzchar(section$held)) paste("Centiles at", section$held)
    )
  })
}

# What the Python function `name` gives for each cell of a plot. Its `pieces` gain the columns that facets look for.
section_for_plot <- function(name, result, plot, mapping, along, call, ...) {
  covariates <- data_covariates(result)
  cells <- plot_cells(plot, mapping, covariates, design_of(result), call)
  along <- along %||% plotted_covariate(plot, covariates)
  arguments <- list(result = result, along = along, cells = cells$codes, shown = as.list(cells$columns), ...)
  section <- call_python(name, arguments, call = call)
  pieces <- with_group_columns(section$pieces, section$group_columns)
  if (length(cells$values)) pieces[names(cells$values)] <- cells$values[pieces$cell, , drop = FALSE]
  list(pieces = pieces, names = unname(section$names), held = section$held)
}
