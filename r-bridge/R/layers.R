#' Add a set or a band to a plot
#'
#' Draws a result that you already have over any ggplot. A result made with `by` has its column of groups,
#' which facets follow and `mapping` may use; any other is drawn in every panel.
#' If the plot's `x` or `y` is one of the
#' result's columns, the layer follows it, so the axes may be swapped or transformed. It adds no scale.
#' A set of sf points follows a map's reference system.
#'
#' A band, a regression set or intervals are drawn along one covariate. If the facets or `mapping` use other
#' covariates, each panel and each group gets its own band. The rest are held at typical values, which a caption gives.
#'
#' @param object A set of one or two columns, a band, intervals, or a regression set for one response.
#' @param mapping Aesthetics from [ggplot2::aes()], which may use `level`, such as `"90%"`.
#' @param ... Fixed aesthetics, such as `colour`, `fill`, `alpha` or `linetype`.
#' @param along With several covariates, the one on the plot. By default the plot's own, or else the first.
#' @param q For intervals, centiles to draw as labelled curves, such as `c(0.03, 0.5, 0.97)`.
#' @return A layer: a dashed outline; for a band or intervals, a translucent ribbon; or centile curves.
#' @examples
#' library(ggplot2)
#' s <- prediction_set(faithful, alpha = c(0.1, 0.5))
#' ggplot(faithful, aes(waiting, eruptions)) +
#'   geom_point() +
#'   autolayer(s, aes(linetype = level), colour = "red")
#'
#' reports <- prediction_intervals(stations ~ mag, data = quakes)
#' shocks <- ggplot(quakes, aes(mag, stations)) + geom_point(alpha = 0.2)
#' shocks + autolayer(reports)
#' shocks + autolayer(reports, q = c(0.1, 0.5, 0.9))
#' @seealso [geom_confset()], which makes a set for each group and panel.
#' @name layers
#' @export
autolayer.confsets_region <- function(object, mapping = NULL, ...) {
  picture <- call_python("pictures.region", list(region = object, new = NULL), call = sys.call(-1))
  if (is.null(picture$pieces)) fail("a set of curves has no outline", sys.call(-1))
  pieces <- picture$pieces
  pieces$level <- ordered(pieces$set, levels(pieces$set), sub(" .*", "", levels(pieces$set)))
  pieces$.shape <- paste(pieces$group, as.integer(pieces$level))
  pieces <- with_group_columns(pieces, picture$group_columns)
  style <- with_defaults(list(...), mapping, linetype = "dashed")
  deferred_layer(function(plot) {
    is_map <- inherits(plot$coordinates, "CoordSf") || is.null(plotted_axes(plot)$x)
    if (is_map && is_known_crs(crs_of(object))) {
      map_layer(plot, object, mapping, style)
    } else if (is.null(picture$profile)) {
      outline_layer(plot, pieces, picture$names, mapping, style)
    } else {
      limits_layer(plot, pieces, picture$names, mapping, style)
    }
  })
}

# The columns that name each piece's group, under their own names, so that the plot's facets find them.
with_group_columns <- function(pieces, groups) {
  if (length(groups)) pieces[names(groups)] <- groups[pieces$group, , drop = FALSE]
  pieces
}

# A line across the plot at each end of a set on the line.
limits_layer <- function(plot, pieces, result_names, mapping, style) {
  ends <- rbind(pieces, pieces)
  ends$x <- c(pieces$lower, pieces$upper)
  axes <- follow_axes(plot, ends[is.finite(ends$x), ], result_names)
  intercept <- stats::setNames(axes$mapping, paste0(names(axes$mapping), "intercept"))
  geom <- if (names(axes$mapping) == "x") geom_vline else geom_hline
  do.call(geom, c(list(aes(!!!intercept, !!!mapping), axes$data), style))
}

# As sf's polygons, which a map takes to its own reference system.
map_layer <- function(plot, set, mapping, style) {
  shapes <- suppressMessages(st_as_sf.confsets_region(set))
  alpha <- sort(unique(shapes$alpha))
  shapes$level <- ordered(shapes$alpha, alpha, percent(1 - alpha))
  style <- with_defaults(style, mapping, colour = "black", fill = NA, linewidth = 0.5, alpha = 0.2)
  layer_and_coord <- do.call(geom_sf, c(list(aes(!!!mapping), shapes, inherit.aes = FALSE), style))
  # A map keeps its own coordinate system.
  if (inherits(plot$coordinates, "CoordSf")) layer_and_coord[[1]] else layer_and_coord
}

# The fixed aesthetics in `style`, and those in `...` that are neither fixed nor mapped.
with_defaults <- function(style, mapping, ...) {
  names(style) <- standardise_aes_names(names(style))
  defaults <- list(...)
  unset <- setdiff(names(defaults), c(names(style), names(mapping)))
  c(style, defaults[unset])
}

# The layer is made when it is added, since only then are the axes known.
deferred_layer <- function(make) structure(list(make = make), class = "confsets_layer")

#' @export
print.confsets_layer <- function(x, ...) {
  cat("<a confsets layer: add it to a ggplot>\n")
  invisible(x)
}

#' @export
ggplot_add.confsets_layer <- function(object, plot, ...) plot + object$make(plot)

outline_layer <- function(plot, pieces, result_names, mapping, style) {
  pieces$.ring <- pieces$ring
  axes <- follow_axes(plot, pieces, result_names)
  raw <- stats::setNames(axes$mapping, paste0("raw_", names(axes$mapping)))
  mapping <- aes(!!!axes$mapping, !!!raw, group = .data$.shape, subgroup = .data$.ring, !!!mapping)
  do.call(geom_confset, c(list(mapping, axes$data, StatOutline, inherit.aes = FALSE), style))
}
