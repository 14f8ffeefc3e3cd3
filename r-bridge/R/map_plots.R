# The axes of a set that is drawn as a map.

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
