#' Sets on a map, such as home ranges
#'
#' [prediction_set()] and the other functions of points take the POINT geometries of an sf object, and
#' ignore its other columns unless `by` or `subjects` names them. The set keeps their coordinate reference system:
#' new points are transformed to it, `autoplot()` draws a map with equal scales, [autolayer()][layers] adds the set to
#' a map of your own, and `st_as_sf()` gives it back as polygons.
#'
#' @section Home ranges:
#' * Give `by` the column of animals, for a range for each.
#' * A track's fixes are not independent. Put each animal's rows in order of time and give `serial = TRUE`. The range
#'   then holds about the share `level` of the animal's time in the long run, if it has a settled range at all. What
#'   counts is the effective number of fixes, which is printed; with too few, a warning says how many more are needed.
#' * Give `bounds` an sf polygon of where the animals can be, such as the sea or a reserve, in any reference system.
#'   Ranges are cut at its edge and its holes.
#' * [overlap()] gives the area that each pair of ranges shares, and `sf::st_area(sf::st_as_sf(s))` each one's own.
#'
#' @section Longitude and latitude:
#' The guarantee holds in any coordinates, but in degrees a set's `volume` is no area on the ground. For areas, project
#' the points first, with `sf::st_transform()`.
#'
#' Longitude wraps, so a set that crosses the date line is one piece. Its polygons are cut there, as GeoJSON requires.
#' If a longitude exceeds 180, as after `sf::st_shift_longitude()`, they are cut at Greenwich instead, which suits a map
#' of the Pacific; `autoplot()` chooses for itself.
#' Longitude does not wrap for a score that takes no `period`, or if `bounds` gives it two ends.
#'
#' @param x A set in the plane.
#' @param ... Ignored.
#' @return `st_as_sf()` gives a row for each level and group, with the set's `summary` and a MULTIPOLYGON. `st_as_sfc()`
#'   gives the polygons alone.
#' @examplesIf requireNamespace("sf", quietly = TRUE)
#' # Two seals that wander around their haul-outs, with a fix every hour.
#' # The land is west of x = 500 km.
#' set.seed(1)
#' wander <- function() as.vector(arima.sim(list(ar = 0.7), 1500, sd = 2000))
#' track <- function(seal, y) data.frame(seal, x = 5e5 + abs(3000 + wander()), y = y + wander())
#' tracks <- rbind(track("Ada", 6.2e6), track("Bo", 6.207e6))
#' fixes <- sf::st_as_sf(tracks, coords = c("x", "y"), crs = 32630)
#' box <- function(west, east) {
#'   sf::st_as_sfc(sf::st_bbox(c(xmin = west, xmax = east, ymin = 6.18e6, ymax = 6.23e6), crs = 32630))
#' }
#'
#' sea <- box(5e5, 5.5e5)
#' ranges <- prediction_set(fixes, level = c(0.5, 0.95), by = "seal", serial = TRUE, bounds = sea)
#' ranges
#' overlap(ranges)
#'
#' library(ggplot2)
#' ggplot() +
#'   geom_sf(data = box(4.9e5, 5e5), fill = "grey85") +
#'   autolayer(ranges, aes(colour = seal, fill = seal, linetype = level)) +
#'   coord_sf(c(4.96e5, 5.16e5), c(6.19e6, 6.217e6)) +
#'   theme_minimal()
#' @seealso [overlap()], [set_methods], [layers], [chains]
#' @name spatial
#' @exportS3Method sf::st_as_sf
st_as_sf.confsets_region <- function(x, ...) { # nolint: object_name_linter.
  sf::st_sf(x$summary, geometry = st_as_sfc.confsets_region(x))
}

#' @rdname spatial
#' @exportS3Method sf::st_as_sfc
st_as_sfc.confsets_region <- function(x, ...) { # nolint: object_name_linter.
  shapes <- structure(call_python("pictures.polygons", list(region = x), call = sys.call(-1)), class = "WKB")
  sf::st_as_sfc(shapes, crs = crs_of(x) %||% sf::NA_crs_)
}

is_spatial <- function(x) inherits(x, c("sf", "sfc", "sfg"))

# The design of a set of sf points. If `may_wrap`, longitudes get a `period`.
map_design <- function(points, arguments, may_wrap, call) {
  design <- list(crs = sf::st_crs(points), by = named_columns(arguments[["by"]], points))
  longitudes <- if (is_longlat(design$crs)) stats::na.omit(coordinates_of(points, NULL, call)$X)
  if (!length(longitudes)) {
    return(design)
  }
  # Rounded, so that it gives away no point.
  design$central_longitude <- round(mean(range(longitudes)), -1)
  if (may_wrap && allows_period(arguments)) {
    design$period <- list(X = if (all(longitudes <= 180)) c(-180, 180) else c(0, 360))
  }
  design
}

# Whether a call's score, method and bounds go with a period for the column X.
allows_period <- function(arguments) {
  score <- arguments[["score"]] %||% "kde"
  if (is.function(score) && is_constructor(score)) score <- score()
  score_names <- if (is.character(score)) score else sub("^confsets_", "", class(score))
  score_allows <- any(score_names %in% c("kde", "mean", "knn", "mixture", "kmeans"))
  method_allows <- all(arguments[["method"]] %in% c("full", "split"))
  bounds <- arguments[["bounds"]]
  bounds_other_columns <- is.list(bounds) && all(rlang::names2(bounds) %in% c("Y", "Z"))
  bounds_allow <- is.null(bounds) || is_polygon(bounds) || bounds_other_columns
  score_allows && method_allows && bounds_allow
}

is_polygon <- function(bounds) is_spatial(bounds) || inherits(bounds, "bbox")

# sf polygons as one, in a design's coordinates, as well-known binary.
polygon_bytes <- function(bounds, design, call) {
  polygons <- if (inherits(bounds, "bbox")) sf::st_as_sfc(bounds) else sf::st_geometry(bounds)
  if (!length(polygons) || !all(sf::st_is(polygons, c("POLYGON", "MULTIPOLYGON")))) {
    fail("bounds must be polygons that hold every possible point, or pairs such as c(0, Inf)", call)
  }
  polygons <- polygons_in_design(sf::st_zm(polygons), design)
  sf::st_as_binary(sf::st_union(polygons))[[1]]
}

# The columns X, Y and any Z of sf points, in the reference system of a `design` if there is one.
coordinates_of <- function(x, design, call) {
  points <- sf::st_geometry(x)
  if (!length(points)) {
    return(data.frame(X = numeric(), Y = numeric()))
  }
  if (!all(sf::st_is(points, "POINT"))) {
    fail("only POINT geometries can be rows; see sf::st_centroid() and sf::st_cast()", call)
  }
  points <- sf::st_cast(in_crs(points, design$crs), "POINT")
  coordinates <- as.data.frame(sf::st_coordinates(points))
  coordinates$X <- near_longitude(coordinates$X, design$central_longitude)
  new_data_frame(as.list(coordinates[names(coordinates) != "M"]), if (is.data.frame(x)) x)
}

is_known_crs <- function(crs) !is.null(crs) && !is.na(crs)

is_longlat <- function(crs) !is.null(crs) && isTRUE(sf::st_is_longlat(crs))

# The reference system of a set of sf points, and NULL for anything else.
crs_of <- function(result) if (inherits(result, "confsets_region")) design_of(result)$crs

# Geometries with no reference system are taken to be in this one already.
in_crs <- function(geometries, crs) {
  if (is_known_crs(crs) && is_known_crs(sf::st_crs(geometries))) sf::st_transform(geometries, crs) else geometries
}

# The same longitudes, within 180 degrees of `centre`. A transformation gives -175 where the data has 185.
near_longitude <- function(longitudes, centre) {
  if (is.null(centre)) {
    return(longitudes)
  }
  far <- which(abs(longitudes - centre) > 180)
  turns <- round((longitudes[far] - centre) / 360)
  longitudes[far] <- longitudes[far] - 360 * turns
  longitudes
}

# Polygons in the plane of a design's coordinates. A straight edge bends under a transformation, so each is first
# cut into pieces of a five-hundredth of the polygons' width.
polygons_in_design <- function(polygons, design) {
  polygons <- sf::st_geometry(polygons)
  given_crs <- sf::st_crs(polygons)
  # Without a reference system, sf works in the plane and not on the sphere.
  polygons <- sf::st_set_crs(polygons, NA)
  is_other_crs <- is_known_crs(given_crs) && is_known_crs(design$crs) && given_crs != design$crs
  if (is_other_crs && !all(sf::st_is_empty(polygons))) {
    box <- sf::st_bbox(polygons)
    width <- max(box[c("xmax", "ymax")] - box[c("xmin", "ymin")])
    polygons <- polygons |>
      sf::st_segmentize(width / 500) |>
      sf::st_set_crs(given_crs) |>
      sf::st_transform(design$crs) |>
      sf::st_set_crs(NA)
  }
  if (!is.null(design$central_longitude)) polygons[] <- lapply(polygons, rings_near, design$central_longitude)
  sf::st_make_valid(sf::st_sfc(polygons))
}

# Each ring is made continuous across the date line, and moved as a whole to lie near `centre`.
rings_near <- function(shape, centre) {
  if (is.list(shape)) {
    shape[] <- lapply(shape, rings_near, centre)
    return(shape)
  }
  longitudes <- shape[, 1]
  steps <- diff(longitudes)
  # The edge of a box around the whole world is no jump.
  is_jump <- abs(steps) > 180 & abs(steps) < 360
  turns <- ifelse(is_jump, round(steps / 360), 0)
  # A ring around a pole would no longer close.
  if (sum(turns) == 0) longitudes <- longitudes - 360 * cumsum(c(0, turns))
  middle <- mean(range(longitudes))
  shape[, 1] <- longitudes + near_longitude(middle, centre) - middle
  shape
}

in_degrees <- function(result) is_longlat(crs_of(result))

degrees_note <- paste(
  "The points are longitude and latitude, so volume is in square degrees.",
  "For an area, project them first with sf::st_transform()."
)

# The unit of a set's volume, as the package units writes it, if it is of projected points in the plane.
area_unit <- function(result) {
  crs <- crs_of(result)
  is_projected <- is_known_crs(crs) && !is_longlat(crs)
  if (is_projected && call_python("rows.dimension", list(region = result)) == 2) {
    origin <- sf::st_sfc(sf::st_point(c(0, 0)), crs = crs)
    units(sf::st_area(origin))
  }
}

# What a printed set says of its volume.
volume_note <- function(result) {
  if (in_degrees(result)) {
    return(degrees_note)
  }
  unit <- area_unit(result)
  if (!is.null(unit)) paste0("Areas are in ", as.character(unit), ".")
}

map_coordinates <- function(window, crs) {
  if (is.na(crs)) {
    return(coord_fixed(1, window$x, window$y, expand = FALSE))
  }
  if (!is_longlat(crs) || all(abs(window$x) <= 180)) {
    return(coord_sf(window$x, window$y, expand = FALSE, crs = crs))
  }
  # sf's graticule stops at the date line. A degree of longitude is cos(latitude) times as long as one of latitude.
  list(
    coord_fixed(1 / cos(mean(window$y) * pi / 180), window$x, window$y, expand = FALSE),
    scale_x_continuous(labels = function(x) format_degrees(near_longitude(x, 0), "W", "E")),
    scale_y_continuous(labels = function(y) format_degrees(y, "S", "N"))
  )
}

# Labels such as 170 degrees W. Neither 0 nor 180 has a letter.
format_degrees <- function(angles, negative, positive) {
  letter <- ifelse(angles < 0, negative, positive)
  letter[abs(angles) %in% c(0, 180)] <- ""
  paste0(abs(angles), "\u00b0", letter)
}
