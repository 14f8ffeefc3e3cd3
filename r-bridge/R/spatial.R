#' Sets of points on a map
#'
#' [kde_prediction_set()] and the other functions of points take the POINT geometries of an sf object, and
#' ignore its other columns. The set keeps their coordinate reference system: new points are transformed to it,
#' `autoplot()` draws a map with equal scales, and `st_as_sf()` gives the set back as polygons.
#'
#' The guarantee holds in any coordinates, but with longitude and latitude the set is smallest in square
#' degrees, and its `volume` is no area on the ground. Project the points first, with `sf::st_transform()`.
#'
#' @param x A set in the plane.
#' @param ... Ignored.
#' @return `st_as_sf()` gives a row for each level and group, with the set's `summary` and a MULTIPOLYGON. `st_as_sfc()`
#'   gives the polygons alone.
#' @examplesIf requireNamespace("sf", quietly = TRUE)
#' shocks <- sf::st_as_sf(quakes[1:100, ], coords = c("long", "lat"), crs = 4326)
#' shocks <- sf::st_transform(shocks, 3460)
#' sf::st_as_sf(kde_prediction_set(shocks))[c("alpha", "volume")]
#' @seealso [set_methods], [geom_confset()]
#' @name spatial
#' @exportS3Method sf::st_as_sf
st_as_sf.confsets_region <- function(x, ...) { # nolint: object_name_linter.
  sf::st_sf(x$summary, geometry = st_as_sfc.confsets_region(x))
}

#' @rdname spatial
#' @exportS3Method sf::st_as_sfc
st_as_sfc.confsets_region <- function(x, ...) { # nolint: object_name_linter.
  shapes <- structure(call_python("pictures.polygons", list(region = x), call = sys.call(-1)), class = "WKB")
  crs <- part(x, "design")$crs
  sf::st_as_sfc(shapes, crs = if (is.null(crs)) sf::NA_crs_ else crs)
}

is_spatial <- function(x) inherits(x, c("sf", "sfc", "sfg"))

# The design of a set of sf points.
map_design <- function(points, arguments, call) {
  design <- list(crs = sf::st_crs(points), by = named_columns(arguments[["by"]], points))
  if (isTRUE(sf::st_is_longlat(design$crs))) {
    longitudes <- stats::na.omit(coordinates_of(points, NULL, call)$X)
    # Rounded, so that it gives away no point.
    if (length(longitudes)) design$central_longitude <- round(mean(range(longitudes)), -1)
  }
  design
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
  coordinates <- as.data.frame(sf::st_coordinates(sf::st_cast(in_crs(points, design$crs), "POINT")))
  coordinates$X <- near_longitude(coordinates$X, design$central_longitude)
  as_rows_of(as.list(coordinates[names(coordinates) != "M"]), if (is.data.frame(x)) x)
}

is_known <- function(crs) !is.null(crs) && !is.na(crs)

# Geometries with no reference system are taken to be in this one already.
in_crs <- function(geometries, crs) {
  if (is_known(crs) && is_known(sf::st_crs(geometries))) sf::st_transform(geometries, crs) else geometries
}

# The same longitudes, within 180 degrees of `centre`. A transformation gives -175 where the data has 185.
near_longitude <- function(longitudes, centre) {
  if (is.null(centre)) {
    return(longitudes)
  }
  is_far <- which(abs(longitudes - centre) > 180)
  replace(longitudes, is_far, longitudes[is_far] - 360 * round((longitudes[is_far] - centre) / 360))
}

# Polygons in the plane of a design's coordinates. A straight edge bends under a transformation, so each is first
# cut into pieces of a five-hundredth of the polygons' width.
polygons_in_design <- function(polygons, design) {
  polygons <- sf::st_geometry(polygons)
  own_crs <- sf::st_crs(polygons)
  polygons <- sf::st_set_crs(polygons, NA)
  if (is_known(own_crs) && is_known(design$crs) && own_crs != design$crs && !all(sf::st_is_empty(polygons))) {
    box <- sf::st_bbox(polygons)
    polygons <- sf::st_segmentize(polygons, max(box[3:4] - box[1:2]) / 500)
    polygons <- sf::st_set_crs(sf::st_transform(sf::st_set_crs(polygons, own_crs), design$crs), NA)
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
  steps <- diff(shape[, 1])
  # The edge of a box around the whole world is no jump.
  turns <- ifelse(abs(steps) > 180 & abs(steps) < 360, round(steps / 360), 0)
  longitudes <- shape[, 1] - if (sum(turns) == 0) 360 * cumsum(c(0, turns)) else 0
  middle <- mean(range(longitudes))
  shape[, 1] <- longitudes + near_longitude(middle, centre) - middle
  shape
}

in_degrees <- function(result) {
  crs <- if (inherits(result, "confsets_region")) part(result, "design")$crs
  !is.null(crs) && isTRUE(sf::st_is_longlat(crs))
}

degrees_note <- paste(
  "The points are longitude and latitude, so volume is in square degrees.",
  "For an area, project them first with sf::st_transform()."
)

map_coordinates <- function(window, crs) {
  if (is.na(crs)) {
    return(coord_fixed(1, window$x, window$y, expand = FALSE))
  }
  coord_sf(window$x, window$y, expand = FALSE, crs = crs)
}

# Whether the coordinates of these sets mean the same places.
share_a_plane <- function(sets) {
  designs <- Filter(function(design) is_known(design$crs), lapply(sets, part, "design"))
  is_like_first <- function(design) {
    design$crs == designs[[1]]$crs && all(abs(design$central_longitude - designs[[1]]$central_longitude) < 180)
  }
  all(vapply(designs, is_like_first, NA))
}

# symmetric_difference() of two sets in different reference systems.
difference_on_map <- function(a, b, call) {
  if (inherits(a, "confsets_grouped_set") || inherits(b, "confsets_grouped_set")) {
    fail("compare one group at a time, from $group(label)", call)
  }
  alpha <- intersect(a$levels, b$levels)
  if (!length(alpha)) fail("the two sets have no level in common", call)
  polygons_of <- function(set) {
    polygons_in_design(st_as_sfc.confsets_region(set), part(a, "design"))[match(alpha, set$levels)]
  }
  area_outside <- function(shapes, others) {
    vapply(seq_along(alpha), function(at) sum(sf::st_area(sf::st_difference(shapes[at], others[at]))), 0)
  }
  in_a <- polygons_of(a)
  in_b <- polygons_of(b)
  only_a <- area_outside(in_a, in_b)
  only_b <- area_outside(in_b, in_a)
  # The outlines are taken to be as accurate, for their size, as the sets' own volumes.
  error_of <- function(set, shapes) {
    summary <- suppressMessages(set$summary)[match(alpha, set$levels), ]
    sf::st_area(shapes) * summary$volume_error / summary$volume
  }
  error <- sqrt(error_of(a, in_a)^2 + error_of(b, in_b)^2)
  data.frame(alpha = alpha, volume = only_a + only_b, only_a = only_a, only_b = only_b, volume_error = error)
}
