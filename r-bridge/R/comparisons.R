#' How much each pair of sets shares
#'
#' For two animals' home ranges, two species' niches or two posterior regions. The figures describe the sets as they
#' are: another sample would give other sets, and `volume_error` says nothing of that.
#'
#' @inheritParams symmetric_difference
#' @param sets A set that was made with `by`, to compare its groups. Or a list of prediction or oracle sets of the same
#'   columns. Sets of [sf points][spatial] are compared in the reference system of the first.
#' @param ... More sets, as in `overlap(a, b, c)` or `overlap(spring = a, autumn = b)`. Those without names are
#'   numbered.
#' @return A data frame with a row for each pair, `a` and `b`, and each `alpha` that they share:
#' * `volume`: the length, area or volume that lies in both. For projected sf points it is an area with units, which
#'   `units::set_units(x, km^2)` converts.
#' * `share_a` and `share_b`: that over each one's own volume.
#' * `jaccard`: that over the volume in either, from 0 for disjoint sets to 1 for equal ones.
#' * `volume_error`: 0 on the line, the error of the outlines in the plane, and a standard error above that.
#' @examples
#' overlap(prediction_set(iris[3:5], by = "Species"))
#' @seealso [spatial] for home ranges on a map, and [symmetric_difference()].
#' @export
overlap <- function(sets, ..., draws = NULL, rng = NULL) {
  call <- sys.call()
  if (missing(sets)) {
    sets <- list(...)
  } else if (...length()) {
    sets <- list(sets, ...)
  }
  is_list <- is.list(sets) && !is.data.frame(sets)
  if (is_list && !is.null(names(sets))) names(sets) <- ifelse(nzchar(names(sets)), names(sets), seq_along(sets))
  listed <- if (is_list) sets else list(sets)
  check_same_units(listed, call)
  shared <- if (share_a_plane(listed)) {
    call_python("overlap", list(sets = sets, draws = draws, rng = rng), call = call)
  } else {
    overlap_on_map(sets, call)
  }
  if (in_degrees(listed[[1]])) message(degrees_note)
  unit <- area_unit(listed[[1]])
  if (!is.null(unit)) {
    shared$volume <- units::set_units(shared$volume, unit, mode = "standard")
    shared$volume_error <- units::set_units(shared$volume_error, unit, mode = "standard")
  }
  shared
}

#' The volume in one set and not in the other
#'
#' Against an oracle, this is a set's inefficiency. Intervals and polygons are subtracted exactly. The sets
#' are compared at each level that they share.
#'
#' @param a,b Prediction sets or oracle sets. Columns are matched by name if both have names. Sets of
#'   [sf points][spatial] are compared in the reference system of `a`.
#' @param draws Above two dimensions, how many points to draw for each set. By default, enough for a standard
#'   error of about 0.2%.
#' @param rng A whole number that seeds those draws. Without it they are the same in every call.
#' @return A data frame with a row for each level: `alpha`, `volume` (the sum of `only_a` and `only_b`) and
#'   `volume_error`.
#' @examples
#' set.seed(1)
#' truth <- distribution_bimodal()
#' symmetric_difference(kde_prediction_set(truth$rvs(100)), oracle_set(truth))
#' @seealso [overlap()], [oracle_set()], [coverage_study()]
#' @export
symmetric_difference <- function(a, b, draws = NULL, rng = NULL) {
  check_same_units(list(a, b), sys.call())
  if (share_a_plane(list(a, b))) {
    return(forward("symmetric_difference"))
  }
  areas <- compare_on_map(a, b, a, sys.call())
  data.frame(areas["alpha"], volume = areas$only_a + areas$only_b, areas[c("only_a", "only_b", "volume_error")])
}

# Whether the coordinates of these sets mean the same places, so that Python can compare them.
share_a_plane <- function(sets) {
  designs <- Filter(function(design) is_known_crs(design$crs), lapply(sets, design_of))
  is_like_first <- function(design) {
    first <- designs[[1]]
    is_on_same_side <- all(abs(design$central_longitude - first$central_longitude) < 180)
    design$crs == first$crs && is.null(design$period) == is.null(first$period) && is_on_same_side
  }
  all(vapply(designs, is_like_first, NA))
}

overlap_on_map <- function(sets, call) {
  labels <- names(sets) %||% seq_along(sets)
  pairs <- lapply(utils::combn(length(sets), 2, simplify = FALSE), function(pair) {
    areas <- compare_on_map(sets[[pair[[1]]]], sets[[pair[[2]]]], sets[[1]], call)
    data.frame(
      a = labels[[pair[[1]]]],
      b = labels[[pair[[2]]]],
      alpha = areas$alpha,
      volume = areas$both,
      share_a = areas$both / (areas$both + areas$only_a),
      share_b = areas$both / (areas$both + areas$only_b),
      jaccard = areas$both / (areas$both + areas$only_a + areas$only_b),
      volume_error = areas$volume_error
    )
  })
  do.call(rbind, pairs)
}

# For each level that two sets share: the areas in `both`, `only_a` and `only_b`, in the plane of the set `reference`.
compare_on_map <- function(a, b, reference, call) {
  if (!inherits(a, "confsets_prediction_set") || !inherits(b, "confsets_prediction_set")) {
    fail("sets in different reference systems must each be one set, such as $group(label) gives", call)
  }
  alpha <- intersect(a$levels, b$levels)
  if (!length(alpha)) fail("the two sets have no level in common", call)
  plane <- design_of(reference)
  # The seam is put opposite the set, where it cuts neither.
  if (in_degrees(reference)) plane$central_longitude <- mean_longitude(reference)
  polygons_of <- function(set) {
    at_each_level <- polygons_in_design(st_as_sfc.confsets_region(set), plane)
    at_each_level[match(alpha, set$levels)]
  }
  polygons_a <- polygons_of(a)
  polygons_b <- polygons_of(b)
  areas <- function(combine, first, second) {
    vapply(seq_along(alpha), function(at) sum(sf::st_area(combine(first[at], second[at]))), 0)
  }
  # The outlines are taken to be as accurate, for their size, as the sets' own volumes.
  error_of <- function(set, polygons) {
    summary <- suppressMessages(set$summary)[match(alpha, set$levels), ]
    sf::st_area(polygons) * summary$volume_error / summary$volume
  }
  data.frame(
    alpha = alpha,
    both = areas(sf::st_intersection, polygons_a, polygons_b),
    only_a = areas(sf::st_difference, polygons_a, polygons_b),
    only_b = areas(sf::st_difference, polygons_b, polygons_a),
    volume_error = sqrt(error_of(a, polygons_a)^2 + error_of(b, polygons_b)^2)
  )
}

# The circular mean of the longitudes of a set's vertices.
mean_longitude <- function(set) {
  polygons <- sf::st_cast(st_as_sfc.confsets_region(set), "MULTIPOLYGON")
  radians <- sf::st_coordinates(polygons)[, "X"] * pi / 180
  atan2(mean(sin(radians)), mean(cos(radians))) * 180 / pi
}
