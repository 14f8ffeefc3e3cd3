# A cloud around the date line, with longitudes from -180 to 180.
cloud <- withr::with_seed(1, data.frame(x = rnorm(150, 180, 3), y = rnorm(150, -20, 2), herd = c("a", "b")))
on_globe <- function(x) sf::st_as_sf(replace(cloud, "x", list(x)), coords = c("x", "y"), crs = 4326)
across <- on_globe((cloud$x + 180) %% 360 - 180)

test_that("longitudes wrap unasked, and polygons are cut at the date line", {
  s <- prediction_set(across, "mean")
  expect_identical(suppressMessages(s$summary$components), 1L)
  shape <- sf::st_as_sfc(s)
  expect_true(sf::st_is_valid(shape))
  expect_equal(as.vector(sf::st_bbox(shape)[c("xmin", "xmax")]), c(-180, 180))
  expect_identical(unique(s$regions$part), 1:2)
  for (set in list(s, prediction_set(across, "mean", by = "herd"))) {
    drawn <- lapply(1:2, ggplot2::layer_data, plot = autoplot(set))
    expect_true(all(abs(c(drawn[[1]]$x, drawn[[2]]$x) - 180) < 15))
    expect_equal(sort(drawn[[2]]$x), sort(cloud$x))
  }
  eastward <- prediction_set(on_globe(cloud$x), score_mean)
  expect_equal(eastward$pvalues(across), s$pvalues(across))
  expect_length(sf::st_as_sfc(eastward)[[1]], 1)
  expect_gt(suppressMessages(overlap(s, eastward))$jaccard, 0.99)
  own <- prediction_set(across[1:20, ], function(points) abs(points[, 2] + 20))
  expect_true(own$contains(data.frame(X = 0, Y = -20)))
})

test_that("a period goes by its column's name", {
  winds <- data.frame(direction = (cloud$x + 180) %% 360, speed = -cloud$y)
  for (period in list(c(direction = 360), list(direction = c(-180, 180)))) {
    s <- prediction_set(~ direction + speed, winds, "mean", period = period)
    expect_identical(s$contains(data.frame(direction = c(359, 1, 180), speed = 20)), c(TRUE, TRUE, FALSE))
  }
  expect_error(prediction_set(winds, period = 360), "as in c(direction = 360)", fixed = TRUE)
})

test_that("a polygon in any reference system cuts a set", {
  points <- sf::st_transform(across, 3832)
  sea <- sf::st_buffer(sf::st_convex_hull(sf::st_union(points)), 1e4)
  island <- sf::st_buffer(sf::st_centroid(sea), 5e4)
  sea <- sf::st_difference(sea, island)
  points <- points[lengths(sf::st_is_within_distance(points, island, 1e4)) == 0, ]
  s <- prediction_set(points, "mean", 0.05, bounds = sf::st_transform(sea, 3460))
  expect_false(s$contains(sf::st_centroid(island)))
  outside <- sum(sf::st_area(sf::st_difference(sf::st_as_sfc(s), sea)))
  expect_lt(as.numeric(outside) / s$summary$volume, 1e-3)
  expect_identical(max(s$regions$ring), 2L)
  expect_error(prediction_set(points, bounds = points), "must be polygons")
})

test_that("overlaps of projected points are areas with units", {
  points <- sf::st_transform(across, 3832)
  s <- prediction_set(points, "mean", by = "herd")
  expect_output(print(s), "Areas are in m^2", fixed = TRUE)
  shapes <- sf::st_as_sfc(s)
  shared <- overlap(s)
  expect_identical(c(shared$a, shared$b), c("a", "b"))
  expect_equal(shared$volume, sf::st_area(sf::st_intersection(shapes[1], shapes[2])), tolerance = 0.01)
  expect_identical(overlap(a = s$group("a"), b = s$group("b")), shared)
  in_km <- sf::st_transform(points[points$herd == "b", ], "+proj=merc +lon_0=150 +datum=WGS84 +units=km")
  mixed <- overlap(list(a = s$group("a"), b = prediction_set(in_km, "mean")))
  expect_equal(mixed[1:7], shared[1:7], tolerance = 0.01)
  expect_identical(overlap(prediction_set(1:20, "mean"), prediction_set(101:120, "mean"))$volume, 0)
})

test_that("a chain is noticed, and serial = TRUE counts its effective rows", {
  chain <- withr::with_seed(1, as.vector(stats::arima.sim(list(ar = 0.9), 4000)))
  expect_output(print(prediction_set(chain, "mean")), "serial ?= ?TRUE")
  s <- prediction_set(chain, "mean", serial = TRUE)
  expect_lt(s$summary$n_effective, 400)
  expect_warning(prediction_set(chain[1:100], "mean", serial = TRUE), "more rows are needed")
})
