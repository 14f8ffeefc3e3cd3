#' @rdname set_methods
#' @export
autoplot.confsets_region <- function(object, new = NULL, kind = c("set", "tuning", "cluster_tree"), ..., by = NULL,
                                     panels = NULL, columns = NULL) {
  kind <- match.arg(kind)
  if (kind != "set") {
    if (inherits(object, "confsets_grouped_set")) fail("draw this for one group, from $group(label)", sys.call(-1))
    return(if (kind == "tuning") plot_tuning(object$tuning) else plot_cluster_tree(object$cluster_tree))
  }
  has_longitudes <- !is.null(design_of(object)$period)
  arguments <- list(region = object, new = new, by = by, columns = columns, has_longitudes = has_longitudes)
  picture <- call_python("pictures.region", arguments, call = sys.call(-1))
  if (!is.null(picture$curves)) {
    return(plot_curves(picture))
  }
  picture$rows <- picture$rows[evenly_spaced(nrow(picture$rows), most_points), , drop = FALSE]
  if (is.null(picture$pairs)) plot_set(picture, crs_of(object), panels) else plot_pairs(picture)
}

# More points are slow to draw, and show nothing more.
most_points <- 20000

# More groups run out of colours that can be told apart.
most_groups_in_panel <- 6

# A set of one or two columns, with its groups in colours or in `panels`.
plot_set <- function(picture, crs, panels) {
  n_groups <- length(picture$groups)
  if (n_groups) picture <- with_group_labels(picture)
  on_line <- !is.null(picture$profile)
  in_panels <- on_line || panels %||% (n_groups > most_groups_in_panel)
  if (n_groups && !in_panels) {
    return(plot_groups(picture, crs))
  }
  plot <- if (on_line) plot_line(picture) else plot_plane(picture, crs)
  plot +
    shades_scale(picture$pieces$set, drop = FALSE) +
    list(if (n_groups) facet_wrap("group", ncol = if (on_line && n_groups <= 4) 1))
}

# Python numbers the groups, in each table of a picture.
with_group_labels <- function(picture) {
  for (name in intersect(c("pieces", "rows", "new", "profile"), names(picture))) {
    picture[[name]]$group <- factor(picture[[name]]$group, seq_along(picture$groups), picture$groups)
  }
  picture
}

plot_pairs <- function(picture) {
  for (name in c("pieces", "rows", "new", "window")) {
    picture[[name]][c("across", "up")] <- lapply(picture[[name]][c("across", "up")], factor, picture$names)
  }
  ggplot(mapping = aes(.data$x, .data$y)) +
    geom_blank(data = picture$window) +
    filled_sets(picture$pieces) +
    data_points(picture$rows, colour = "grey20") +
    mark_new(picture$new, factor(paste(levels(picture$pieces$set)[[1]], "of all columns"))) +
    shades_scale(picture$pieces$set, drop = FALSE) +
    facet_grid(up ~ across, scales = "free", switch = "both") +
    labs(x = NULL, y = NULL, caption = picture$pairs) +
    theme(strip.placement = "outside", strip.background = element_blank())
}

# Each level is one shape of many rings, and the even-odd rule leaves its holes unpainted.
filled_sets <- function(pieces) {
  rings <- aes(fill = .data$set, group = .data$set, subgroup = .data$ring)
  geom_polygon(rings, pieces, rule = "evenodd", colour = blue, linewidth = 0.3)
}

plot_groups <- function(picture, crs) {
  new <- within_window(picture$new, picture$window)
  new$verdict <- factor(new$inside, c(TRUE, FALSE), c("In its set", "Outside its set"))
  rings <- aes(group = interaction(.data$group, .data$set), subgroup = .data$ring, linetype = .data$set)
  ggplot(mapping = aes(.data$x, .data$y, colour = .data$group, fill = .data$group)) +
    geom_polygon(rings, picture$pieces, alpha = 0.15) +
    data_points(within_window(picture$rows, picture$window)) +
    list(if (nrow(new)) {
      list(
        geom_point(aes(shape = .data$verdict), new, size = 3, stroke = 1.2),
        scale_shape_manual("New points", values = c("In its set" = 17, "Outside its set" = 4))
      )
    }) +
    scale_colour_manual(picture$by, values = line_colours(length(picture$groups)), aesthetics = c("colour", "fill")) +
    guides(linetype = guide_legend(NULL, override.aes = list(colour = "black", fill = NA))) +
    plane_axes(picture, crs)
}

# The more rows there are, the smaller and fainter, so that they do not bury the set. Chosen by eye.
data_points <- function(rows, ...) {
  crowding <- sqrt(nrow(rows) + 1)
  size <- clamp(20 / crowding, c(0.8, 1.6))
  opacity <- clamp(16 / crowding, c(0.18, 0.7))
  geom_point(data = rows, size = size, alpha = opacity, stroke = 0, ...)
}

plane_axes <- function(picture, crs) {
  window <- picture$window
  titles <- c(picture$names, "First column", "Second column")
  list(
    if (is.null(crs)) coord_cartesian(window$x, window$y, expand = FALSE) else map_coordinates(window, crs),
    # A map's axes are labelled in degrees, which says enough.
    if (is_known_crs(crs)) labs(x = NULL, y = NULL) else labs(x = titles[[1]], y = titles[[2]]),
    labs(caption = outside_caption(picture))
  )
}

plot_plane <- function(picture, crs) {
  window <- picture$window
  ggplot(mapping = aes(.data$x, .data$y)) +
    filled_sets(picture$pieces) +
    data_points(within_window(picture$rows, window), colour = "grey20") +
    mark_new(within_window(picture$new, window), picture$pieces$set) +
    plane_axes(picture, crs)
}

plot_line <- function(picture) {
  window <- picture$window
  pieces <- picture$pieces
  # Below the curve there is a lane for the rows, one for each set, and one for new points.
  lane <- max(picture$profile$y) / 25
  pieces$top <- -lane * (as.integer(pieces$set) + 0.3)
  foot <- -lane * (nlevels(pieces$set) + 2)
  new <- within_window(picture$new, window)
  new$y <- rep(foot, nrow(new))
  rows <- within_window(picture$rows, window)
  bars <- aes(xmin = .data$lower, xmax = .data$upper, ymin = .data$top - 0.7 * lane, ymax = .data$top)
  ggplot() +
    geom_line(aes(.data$x, .data$y), picture$profile, colour = blue) +
    geom_linerange(aes(.data$x, ymin = -lane, ymax = -lane / 4), rows, colour = "grey20", alpha = 0.5) +
    geom_rect(utils::modifyList(bars, aes(fill = .data$set)), pieces, colour = blue, linewidth = 0.3) +
    mark_new(new, pieces$set) +
    coord_cartesian(window$x) +
    scale_x_continuous(expand = c(0, 0)) +
    scale_y_continuous(breaks = function(limits) pretty(c(0, limits[[2]]))) +
    labs(x = c(picture$names, "Value")[[1]], y = picture$height, caption = outside_caption(picture))
}

mark_new <- function(new, sets) {
  if (nrow(new) == 0) {
    return(NULL)
  }
  new$verdict <- factor(new$inside, c(TRUE, FALSE), paste(c("In the", "Outside the"), levels(sets)[[1]]))
  named <- function(values) stats::setNames(values, levels(new$verdict))
  list(
    geom_point(aes(.data$x, .data$y, colour = .data$verdict, shape = .data$verdict), new, size = 2.5, stroke = 1.2),
    scale_colour_manual("New points", values = named(c(green, vermilion))),
    scale_shape_manual("New points", values = named(c(16, 4)))
  )
}

# A point beyond the window is moved to its edge.
within_window <- function(points, window) {
  for (axis in names(window)) points[[axis]] <- clamp(points[[axis]], window[[axis]])
  points
}

outside_caption <- function(picture) {
  points <- rbind(picture$rows, picture$new[names(picture$rows)])
  is_moved <- points != within_window(points, picture$window)
  n_outside <- sum(rowSums(is_moved) > 0)
  if (n_outside) paste(n_outside, "point(s) beyond the axes are drawn on the edge")
}

# Each component is a bar as wide as its rows, standing on its parent.
plot_cluster_tree <- function(tree) {
  tree$level <- match(tree$alpha, sort(unique(tree$alpha)))
  tree$left <- 0
  for (level in unique(tree$level)) {
    here <- tree$level == level
    sizes <- tree$size[here]
    parents <- tree$parent[here]
    below <- tree[tree$level == level - 1, ]
    parent_left <- if (level == 1) 0 else below$left[match(parents, below$component)]
    earlier_siblings <- stats::ave(sizes, parents, FUN = cumsum) - sizes
    tree$left[here] <- parent_left + earlier_siblings
  }
  total_width <- max(tree$left + tree$size)
  tree$gap <- pmin(total_width / 150, tree$size / 4)
  ggplot(tree, aes(xmin = .data$left + .data$gap, xmax = .data$left + .data$size - .data$gap)) +
    geom_rect(aes(ymin = .data$level - 0.5, ymax = .data$level + 0.5), fill = shades(1), colour = blue) +
    scale_y_continuous(
      "Set",
      breaks = unique(tree$level), minor_breaks = NULL, labels = percent(1 - unique(tree$alpha))
    ) +
    labs(x = "Rows in each component")
}

plot_curves <- function(picture) {
  colours <- c(Typical = shades(1), Outlying = vermilion, "New, in the set" = green, "New, outside" = "black")
  ggplot(picture$curves, aes(.data$x, .data$y, group = .data$curve, colour = .data$kind)) +
    geom_line(linewidth = 0.4) +
    scale_colour_manual(picture$label, values = colours) +
    labs(x = "Column", y = "Value")
}
