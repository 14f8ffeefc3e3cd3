# sf points and polygons as plain coordinates, in the reference system of a set's data.

is_spatial <- function(x) inherits(x, c("sf", "sfc", "sfg"))

is_polygon <- function(bounds) is_spatial(bounds) || inherits(bounds, "bbox")

is_known_crs <- function(crs) !is.null(crs) && !is.na(crs)

is_longlat <- function(crs) !is.null(crs) && isTRUE(sf::st_is_longlat(crs))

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

# sf polygons as one, in a design's coordinates, as well-known binary.
polygon_bytes <- function(bounds, design, call) {
  polygons <- if (inherits(bounds, "bbox")) sf::st_as_sfc(bounds) else sf::st_geometry(bounds)
  if (!length(polygons) || !all(sf::st_is(polygons, c("POLYGON", "MULTIPOLYGON")))) {
    fail("bounds must be polygons that hold every possible point, or pairs such as c(0, Inf)", call)
  }
  polygons <- polygons_in_design(sf::st_zm(polygons), design)
  sf::st_as_binary(sf::st_union(polygons))[[1]]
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
