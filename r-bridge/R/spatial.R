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

coordinates_of <- function(x, crs, call) {
  points <- sf::st_geometry(x)
  if (length(points) && !all(sf::st_is(points, "POINT"))) {
    fail("only POINT geometries can be rows; see sf::st_centroid() and sf::st_cast()", call)
  }
  if (!is.null(crs) && !is.na(crs) && !is.na(sf::st_crs(points))) points <- sf::st_transform(points, crs)
  coordinates <- as.data.frame(sf::st_coordinates(if (length(points)) sf::st_cast(points, "POINT") else points))
  if (!length(points)) coordinates <- data.frame(X = numeric(), Y = numeric())
  as_rows_of(as.list(coordinates[names(coordinates) != "M"]), if (is.data.frame(x)) x)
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
