#' Prediction sets as a ggplot layer
#'
#' Draws a region that holds a new point of each group, in each panel, with probability at least `level`. Use it
#' as you would [ggplot2::stat_ellipse()]; the region follows the data's shape, and may have pieces and holes.
#' It is computed after the scales' transformations.
#'
#' @inheritParams ggplot2::stat_ellipse
#' @param level The coverage. Several give nested sets, which `after_stat(level)` tells apart.
#' @param score,confidence,bounds,serial As in [prediction_set()]. `bounds` is on the transformed scales.
#' @param geom,stat Another geom or stat to use, such as `"polygon"` or `"path"`.
#' @section Computed variables:
#' `level` is an ordered factor, such as `"90%"`, widest set first. `volume` is the set's area.
#' @return A layer. It draws outlines, and a translucent `fill` if one is set or mapped.
#' @examples
#' library(ggplot2)
#' ggplot(iris, aes(Sepal.Length, Petal.Length, colour = Species)) +
#'   geom_point() +
#'   geom_confset(aes(fill = Species))
#' @seealso [autolayer.confsets_region()] to draw a set that you already have, and [prediction_set()].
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
                         score = "kde", confidence = NULL, bounds = NULL, serial = FALSE, na.rm = FALSE,
                         show.legend = NA, inherit.aes = TRUE) {
  made <- layer(
    geom = if (identical(geom, "confset")) GeomConfset else geom, stat = StatConfset, data = data, mapping = mapping,
    position = position, show.legend = show.legend, inherit.aes = inherit.aes,
    params = list(
      level = level, score = score, confidence = confidence, bounds = bounds, serial = serial, na.rm = na.rm, ...
    )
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
    # Checked here, or a bad level would be only a warning for each group.
    read_alpha(alpha = NULL, params$level, call = NULL)
    params
  },
  # Only here are the panels' names known.
  compute_layer = function(self, data, params, layout) {
    facets <- layout$layout[intersect(layout$facet$vars(), names(layout$layout))]
    if (length(facets)) {
      equations <- Map(paste, names(facets), "=", facets)
      titles <- do.call(paste, c(unname(equations), sep = ", "))
      data$panel_title <- titles[match(data$PANEL, layout$layout$PANEL)]
    }
    ggproto_parent(Stat, self)$compute_layer(data, params, layout)
  },
  compute_group = function(data, scales, level = 0.9, score = "kde", confidence = NULL, bounds = NULL,
                           serial = FALSE, holes = TRUE) {
    name_group <- function(message) paste0(group_name(data), ": ", in_level_words(message))
    # A group that has no outline must not take the others' away.
    tryCatch(
      with_wording(group_outline(data, level, score, confidence, bounds, serial, holes), name_group, NULL),
      confsets_error = function(error) {
        if (inherits(error, "confsets_connection_error")) stop(error)
        warning("no set is drawn for ", conditionMessage(error), call. = FALSE)
        data.frame()
      }
    )
  }
)

# The vertices of one group's sets. With `holes`, they are for a polygon, and otherwise for a path.
group_outline <- function(data, level, score, confidence, bounds, serial, holes) {
  alpha <- sort(unique(read_alpha(NULL, level)))
  set <- prediction_set(data[c("x", "y")], score, alpha, confidence = confidence, bounds = bounds, serial = serial)
  outline <- set$regions
  summary <- set$summary
  level_at <- match(outline$alpha, summary$alpha)
  ring <- as.integer(interaction(outline$ring, outline$component))
  data.frame(
    outline[c("x", "y")],
    level = ordered(level_at, seq_along(alpha), percent(1 - alpha)),
    volume = summary$volume[level_at],
    subgroup = ring,
    # A polygon's rings must be one group to leave holes, and a path's must not be joined.
    group = factor(sprintf("%06d-%03d-%d", data$group[[1]], level_at, if (holes) 0L else ring))
  )
}

# Such as "the group 'virginica' in the panel site = A", from the values of its discrete aesthetics.
group_name <- function(data) {
  is_discrete <- function(column) is.factor(column) || is.character(column) || is.logical(column)
  aesthetics <- setdiff(names(data), c("PANEL", "group", "panel_title"))
  discrete <- Filter(is_discrete, data[1, aesthetics, drop = FALSE])
  values <- unique(vapply(discrete, as.character, ""))
  group <- if (length(values)) {
    paste("the group", toString(sQuote(values, FALSE)))
  } else if (data$group[[1]] > 0) {
    paste("group", data$group[[1]])
  } else {
    "the points"
  }
  if ("panel_title" %in% names(data)) paste(group, "in the panel", data$panel_title[[1]]) else group
}
