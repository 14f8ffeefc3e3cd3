#' Prediction sets as a ggplot layer
#'
#' Draws a region that holds a new point of each group, in each panel, with probability at least `level`. Use it
#' as you would [ggplot2::stat_ellipse()]; the region follows the data's shape, and may have pieces and holes.
#' It is computed after the scales' transformations.
#'
#' @inheritParams ggplot2::stat_ellipse
#' @param level The coverage. Several give nested sets, which `after_stat(level)` tells apart.
#' @param score,confidence,bounds As in [prediction_set()]. `bounds` is on the transformed scales.
#' @param geom,stat Another geom or stat to use, such as `"polygon"` or `"path"`.
#' @section Computed variables:
#' `level` is an ordered factor, such as `"90%"`, widest set first. `volume` is the set's area.
#' @return A layer. It draws outlines, and a translucent `fill` if one is set or mapped.
#' @examples
#' library(ggplot2)
#' ggplot(iris, aes(Sepal.Length, Petal.Length, colour = Species)) +
#'   geom_point() +
#'   geom_confset(aes(fill = Species))
#' @seealso [autolayer.confsets_region()] to draw a set that you already have, and [kde_prediction_set()].
#' @export
geom_confset <- function(mapping = NULL, data = NULL, stat = "confset", position = "identity", ...,
                         na.rm = FALSE, show.legend = NA, inherit.aes = TRUE) {
  layer(
    geom = GeomConfset, stat = if (identical(stat, "confset")) StatConfset else stat, data = data, mapping = mapping,
    position = position, params = list(na.rm = na.rm, ...), show.legend = show.legend, inherit.aes = inherit.aes
  )
}

#' @rdname geom_confset
#' @export
stat_confset <- function(mapping = NULL, data = NULL, geom = "confset", position = "identity", ..., level = 0.9,
                         score = "kde", confidence = NULL, bounds = NULL, na.rm = FALSE, show.legend = NA,
                         inherit.aes = TRUE) {
  made <- layer(
    geom = if (identical(geom, "confset")) GeomConfset else geom, stat = StatConfset, data = data, mapping = mapping,
    position = position, show.legend = show.legend, inherit.aes = inherit.aes,
    params = list(level = level, score = score, confidence = confidence, bounds = bounds, na.rm = na.rm, ...)
  )
  made$stat_params$holes <- inherits(made$geom, "GeomPolygon")
  made
}

#' @rdname geom_confset
#' @format NULL
#' @usage NULL
#' @export
GeomConfset <- ggproto("GeomConfset", GeomPolygon, # nolint: object_name_linter.
  default_aes = aes(colour = "black", fill = NA, linewidth = 0.5, linetype = 1, alpha = 0.2, subgroup = NULL),
  # A scale's limits blank the vertices beyond them. They are put back, and the panel clips the outline.
  setup_data = function(data, params) {
    data[c("whole_x", "whole_y")] <- data[c("x", "y")]
    data
  },
  handle_na = function(data, params) {
    for (axis in c("x", "y")) {
      blank <- is.na(data[[axis]])
      data[[axis]][blank] <- data[[paste0("whole_", axis)]][blank]
    }
    data
  }
)

# A ready outline meets the scales before any stat, so its blanked vertices are made again from raw_x and raw_y.
StatOutline <- ggproto("StatOutline", Stat, # nolint: object_name_linter.
  optional_aes = c("raw_x", "raw_y"),
  compute_panel = function(data, scales) {
    for (axis in c("x", "y")) {
      if (anyNA(data[[axis]])) data[[axis]] <- on_scale(data[[paste0("raw_", axis)]], scales[[axis]])
    }
    data
  }
)

# What a scale cannot show, as a log scale cannot a negative number, goes to the panel's edge.
on_scale <- function(raw, scale) {
  transformation <- scale$get_transformation()
  possible <- pmin(pmax(raw, transformation$domain[[1]]), transformation$domain[[2]])
  values <- transformation$transform(possible)
  beyond <- which(possible != raw)
  values[beyond] <- ifelse(values[beyond] > mean(values[is.finite(values)]), Inf, -Inf)
  replace(values, is.na(values), -Inf)
}

#' @rdname geom_confset
#' @format NULL
#' @usage NULL
#' @export
StatConfset <- ggproto("StatConfset", Stat, # nolint: object_name_linter.
  required_aes = c("x", "y"),
  setup_params = function(data, params) {
    level <- params$level
    if (!is.null(level) && !(is.numeric(level) && length(level) && isTRUE(all(level > 0 & level < 1)))) {
      fail("level must be between 0 and 1, such as 0.9")
    }
    params
  },
  compute_group = function(data, scales, level = 0.9, score = "kde", confidence = NULL, bounds = NULL, holes = TRUE) {
    alpha <- sort(unique(1 - level))
    # A group that has no outline must not take the others' away.
    tryCatch(
      {
        set <- prediction_set(data[c("x", "y")], score, alpha, confidence = confidence, bounds = bounds)
        outline <- set$regions
        summary <- set$summary
        at <- match(outline$alpha, summary$alpha)
        ring <- as.integer(interaction(outline$ring, outline$component))
        data.frame(
          outline[c("x", "y")],
          level = ordered(at, seq_along(alpha), percent(1 - alpha)), volume = summary$volume[at], subgroup = ring,
          # A polygon's rings must be one group to leave holes, and a path's must not be joined.
          group = factor(sprintf("%06d-%03d-%d", data$group[[1]], at, if (holes) 0L else ring))
        )
      },
      confsets_error = function(error) {
        if (inherits(error, "confsets_connection_error")) stop(error)
        warning("no set is drawn for a group: ", conditionMessage(error), call. = FALSE)
        data.frame()
      }
    )
  }
)

#' Add a set or a band to a plot
#'
#' Draws a result that you already have over any ggplot. A result made with `by` has its column of groups,
#' which facets follow and `mapping` may use; any other is drawn in every panel.
#' If the plot's `x` or `y` is one of the
#' result's columns, the layer follows it, so the axes may be swapped or transformed. It adds no scale.
#' A set of sf points follows a map's reference system. A band of several covariates is drawn with the others held
#' at typical values, which a caption gives.
#'
#' @param object A set of one or two columns, a band, or a regression set for one response.
#' @param mapping Aesthetics from [ggplot2::aes()], which may use `level`, such as `"90%"`.
#' @param ... Fixed aesthetics, such as `colour`, `fill`, `alpha` or `linetype`.
#' @param along With several covariates, the one on the plot. By default the plot's own, or else the first.
#' @return A layer: a dashed outline, or for a band a translucent fill.
#' @examples
#' library(ggplot2)
#' s <- kde_prediction_set(faithful, alpha = c(0.1, 0.5))
#' ggplot(faithful, aes(waiting, eruptions)) +
#'   geom_point() +
#'   autolayer(s, aes(linetype = level), colour = "red")
#' @seealso [geom_confset()], which makes a set for each group and panel.
#' @name layers
#' @export
autolayer.confsets_region <- function(object, mapping = NULL, ...) {
  picture <- call_python("pictures.region", list(region = object, new = NULL), call = sys.call(-1))
  pieces <- picture$pieces
  if (is.null(pieces)) fail("a set of curves has no outline", sys.call(-1))
  pieces$level <- ordered(pieces$set, levels(pieces$set), sub(" .*", "", levels(pieces$set)))
  groups <- group_column(picture)
  pieces$.shape <- paste(pieces$group, as.integer(pieces$level))
  pieces[names(groups)] <- groups
  style <- with_defaults(list(...), mapping, linetype = "dashed")
  crs <- part(object, "design")$crs
  awaiting_plot(function(plot) {
    is_map <- inherits(plot$coordinates, "CoordSf") || is.null(plotted_axes(plot)$x)
    if (is_map && !is.null(crs) && !is.na(crs)) {
      return(map_layer(plot, object, mapping, style))
    }
    if (is.null(picture$profile)) {
      return(outline_layer(plot, pieces, picture$names, mapping, style))
    }
    ends <- data.frame(x = c(pieces$lower, pieces$upper), level = pieces$level)
    ends[names(groups)] <- lapply(groups, rep, 2)
    axes <- follow_axes(plot, ends[is.finite(ends$x), ], picture$names)
    lines <- stats::setNames(axes$mapping, paste0(names(axes$mapping), "intercept"))
    geom <- if (names(axes$mapping) == "x") geom_vline else geom_hline
    do.call(geom, c(list(aes(!!!lines, !!!mapping), axes$data), style))
  })
}

#' @rdname layers
#' @export
autolayer.confsets_prediction_band <- function(object, mapping = NULL, ..., along = NULL) {
  call <- sys.call(-1)
  if (inherits(object, "confsets_regression_set") && call_python("pictures.responses", list(result = object)) > 1) {
    fail("a layer needs one response; for two, use autoplot()", call)
  }
  style <- with_defaults(list(...), mapping, colour = NA, fill = blue)
  awaiting_plot(function(plot) {
    if (is.null(along)) along <- Find(function(name) name %in% plotted_names(plot), names(own_covariates(object)))
    picture <- call_python("pictures.band", list(band = object, along = along), call = call)
    picture$pieces$.shape <- interaction(picture$pieces$panel, picture$pieces$level, drop = TRUE)
    groups <- group_column(picture)
    picture$pieces[names(groups)] <- groups
    # It is the band of some rows only, though the plot may show them all.
    held <- if (nzchar(picture$held) && is.null(plot$labels$caption)) labs(caption = paste("Band at", picture$held))
    list(outline_layer(plot, picture$pieces, unname(picture$names), mapping, style), held)
  })
}

#' @rdname layers
#' @export
autolayer.confsets_regression_set <- autolayer.confsets_prediction_band

# Under its own name, so that the plot's facets find it.
group_column <- function(picture) {
  if (length(picture$groups)) stats::setNames(list(picture$groups[picture$pieces$group]), picture$by)
}

# As sf's polygons, which a map takes to its own reference system.
map_layer <- function(plot, set, mapping, style) {
  shapes <- suppressMessages(st_as_sf.confsets_region(set))
  shapes$level <- ordered(shapes$alpha, sort(unique(shapes$alpha)), percent(1 - sort(unique(shapes$alpha))))
  style <- with_defaults(style, mapping, colour = "black", fill = NA, linewidth = 0.5, alpha = 0.2)
  made <- do.call(geom_sf, c(list(aes(!!!mapping), shapes, inherit.aes = FALSE), style))
  if (inherits(plot$coordinates, "CoordSf")) made[[1]] else made
}

with_defaults <- function(style, mapping, ...) {
  names(style) <- standardise_aes_names(names(style))
  defaults <- list(...)
  c(style, defaults[setdiff(names(defaults), c(names(style), names(mapping)))])
}

# The layer is made when it is added, since only then are the axes known.
awaiting_plot <- function(make) structure(list(make = make), class = "confsets_layer")

#' @export
print.confsets_layer <- function(x, ...) {
  cat("<a confsets layer: add it to a ggplot>\n")
  invisible(x)
}

#' @export
ggplot_add.confsets_layer <- function(object, plot, ...) plot + object$make(plot)

outline_layer <- function(plot, pieces, names, mapping, style) {
  pieces$.ring <- pieces$ring
  axes <- follow_axes(plot, pieces, names)
  raw <- stats::setNames(axes$mapping, paste0("raw_", names(axes$mapping)))
  mapping <- aes(!!!axes$mapping, !!!raw, group = .data$.shape, subgroup = .data$.ring, !!!mapping)
  do.call(geom_confset, c(list(mapping, axes$data, StatOutline, inherit.aes = FALSE), style))
}

plotted_axes <- function(plot) {
  mappings <- c(list(plot$mapping), lapply(plot$layers, function(layer) layer$mapping))
  lapply(c(x = "x", y = "y"), function(axis) Find(Negate(is.null), lapply(mappings, `[[`, axis)))
}

plotted_names <- function(plot) {
  axes <- plotted_axes(plot)
  c(vapply(axes, rlang::as_label, ""), unlist(lapply(axes, all.vars)), unlist(plot$labels[c("x", "y")]))
}

# `pieces` holds the columns called `names` in x and y. Gives them with the mapping that the plot implies.
follow_axes <- function(plot, pieces, names) {
  own <- intersect(c("x", "y"), names(pieces))
  plotted <- plotted_axes(plot)
  sources <- titles <- character()
  values <- pieces
  for (axis in c("x", "y")) {
    # The column itself, a function of it such as log(x), or an axis with its name for a title.
    label <- rlang::as_label(plotted[[axis]])
    variables <- all.vars(plotted[[axis]])
    column <- Find(function(name) name %in% names, c(label, variables, plot$labels[[axis]]))
    if (is.null(column) && any(paste0("(", variables, ")") %in% sub("^[^(]*", "", names))) {
      fail(sprintf("the result is in %s, but the plot's %s is %s; map the same terms", toString(names), axis, label))
    }
    if (is.null(column) || own[match(column, names)] %in% sources) next
    source <- sources[[axis]] <- own[match(column, names)]
    titles[[axis]] <- column
    if (column != label && identical(variables, column)) {
      values[[source]] <- rlang::eval_tidy(plotted[[axis]], stats::setNames(pieces[source], column))
      titles[[axis]] <- label
    }
  }
  for (source in setdiff(own, sources)) {
    axis <- setdiff(c("x", "y"), names(sources))[[1]]
    sources[[axis]] <- source
    titles[[axis]] <- if (is.null(plotted[[axis]])) c(names, own)[[match(source, own)]] else paste0(".", axis)
  }
  # The first layer's columns give the axes their titles.
  pieces[titles] <- values[sources]
  list(data = pieces, mapping = lapply(titles, function(title) call("[[", quote(.data), title)))
}
