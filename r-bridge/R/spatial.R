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

# The reference system of a set of sf points, and NULL for anything else.
crs_of <- function(result) if (inherits(result, "confsets_region")) design_of(result)$crs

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
