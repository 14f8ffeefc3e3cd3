library(ggplot2)

outline_of <- function(rows, ...) prediction_set(rows, "mean", ...)$regions
petals <- ggplot(transform(iris, wide = Sepal.Width > 3), aes(Petal.Length, Sepal.Length))

test_that("the layer makes a set for each group, in its own panel", {
  layer <- geom_confset(aes(colour = Species, fill = Species), score = "mean")
  drawn <- layer_data(petals + layer + facet_wrap(~Species))
  for (at in 1:3) {
    own <- drawn[drawn$PANEL == at, ]
    expect_equal(own$y, outline_of(iris[as.integer(iris$Species) == at, c(3, 1)])$y)
    expect_identical(unique(c(own$colour, own$fill)), scales::hue_pal()(3)[[at]])
  }
  expect_identical(unique(layer_data(petals + geom_confset(score = "mean"))$fill), NA)
})

test_that("the layer follows transformed scales and several levels", {
  layer <- stat_confset(aes(linetype = after_stat(level)), level = c(0.5, 0.9), score = "mean")
  drawn <- layer_data(petals + layer + scale_x_log10())
  expected <- outline_of(cbind(log10(iris[[3]]), iris[[1]]), c(0.1, 0.5))
  expect_equal(drawn$x, expected$x)
  expect_identical(as.character(drawn$level), ifelse(expected$alpha == 0.1, "90%", "50%"))
  expect_identical(nrow(unique(drawn[c("level", "group", "linetype")])), 2L)
  expect_error(layer_data(petals + geom_confset(level = 90)), "between 0 and 1")
})

test_that("a hole is a hole in a polygon, and a line of its own in a path", {
  circle <- ggplot(data.frame(x = cos(1:60), y = sin(1:60)), aes(x, y))
  painted <- function(score) centre_red(circle + geom_confset(score = score, fill = "blue", alpha = 1))
  expect_identical(c(painted(score_kde(0.2)), painted("mean")), c(255L, 0L))
  expect_length(unique(layer_data(circle + stat_confset(geom = "path", score = score_kde(0.2)))$group), 2)
})

test_that("a group that is too small gets a warning, and the others their sets", {
  few <- ggplot(iris[1:53, ], aes(Petal.Length, Sepal.Length, colour = Species)) + geom_confset(score = "mean")
  expect_warning(drawn <- layer_data(few), class = "confsets_small_sample_warning")
  expect_equal(drawn$x, outline_of(iris[1:50, c(3, 1)])$x)
})

test_that("autolayer follows the plot's axes, takes aesthetics and adds no scale", {
  s <- prediction_set(faithful, "mean")
  swapped <- ggplot(faithful, aes(waiting, log(eruptions + 5))) + autolayer(s, color = "red", linewidth = 2)
  expect_length(swapped$scales$scales, 0)
  drawn <- layer_data(swapped)
  expect_equal(drawn[c("x", "y")], data.frame(x = s$regions$y, y = log(s$regions$x + 5)))
  expect_identical(unique(drawn$colour), "red")
  expect_identical(get_labs(swapped)[c("x", "y")], list(x = "waiting", y = "log(eruptions + 5)"))
  expect_equal(layer_data(ggplot() + autolayer(s))$x, s$regions$x)
  expect_equal(layer_data(autoplot(prediction_set(faithful[2:1], "mean")) + autolayer(s), 3)$x, s$regions$y)
  named <- ggplot(faithful) + geom_point(aes(waiting, eruptions)) + autolayer(s, aes(linetype = level))
  expect_identical(get_guide_data(named, "linetype")$.label, "90%")

  line <- prediction_set(faithful["waiting"], "mean")
  ends <- unlist(line$regions[c("lower", "upper")], use.names = FALSE)
  expect_equal(layer_data(ggplot(faithful, aes(eruptions, waiting)) + autolayer(line))$yintercept, ends)
  expect_equal(layer_data(ggplot(faithful, aes(waiting)) + autolayer(line))$xintercept, ends)
  logged <- prediction_set(~ log(waiting) + eruptions, faithful, "mean")
  expect_error(ggplot(faithful, aes(waiting, eruptions)) + autolayer(logged), "is in log\\(waiting\\)")
})

test_that("a band is a layer, along the plot's covariate", {
  band <- prediction_band(Volume ~ Height + Girth, trees, alpha = 0.2)
  drawn <- layer_data(ggplot(trees, aes(Girth, Volume)) + autolayer(band, fill = "red"))
  expect_equal(range(drawn$x), range(trees$Girth))
  ends <- predict(band, data.frame(Girth = range(trees$Girth), Height = median(trees$Height)))
  expect_equal(range(drawn$y[drawn$x == max(drawn$x)]), range(ends[ends$row == 2, c("lower", "upper")]))
})

test_that("sf points give a set that keeps their reference system", {
  degrees <- sf::st_as_sf(quakes[1:60, ], coords = c("long", "lat"), crs = 4326)
  metres <- sf::st_transform(degrees, 3460)
  s <- through_file(expect_silent(prediction_set(metres, "mean", c(0.1, 0.5))))
  shapes <- sf::st_as_sf(s)
  expect_true(sf::st_crs(shapes) == sf::st_crs(metres))
  expect_equal(as.numeric(sf::st_area(shapes)), s$summary$volume, tolerance = 0.01)
  expect_identical(s$pvalues(degrees), s$pvalues(unname(sf::st_coordinates(metres))))
  added <- augment(s, degrees, alpha = 0.5)
  expect_s3_class(added, "sf")
  expect_gt(mean(added$.contains == (lengths(sf::st_intersects(metres, shapes[2, ])) > 0)), 0.95)
  expect_s3_class(autoplot(s)$coordinates, "CoordSf")
  expect_true(is.na(sf::st_crs(sf::st_as_sfc(prediction_set(faithful, "mean")))))

  s <- expect_silent(prediction_set(sf::st_geometry(degrees), "mean"))
  expect_message(summary(s), "square degrees.*project them")
  expect_output(print(s), "square degrees")
  expect_error(kde_prediction_set(shapes), "only POINT")
  expect_error(sf::st_as_sf(prediction_set(precip, "mean")), "two columns")
})

test_that("an outline that passes a scale's limits, or zero on a log scale, is still drawn", {
  s <- kde_prediction_set(datasets::cars)
  expect_lt(min(s$regions$y), 0)
  base <- ggplot2::ggplot(datasets::cars, ggplot2::aes(speed, dist))
  red_at <- function(x, y, ...) {
    suppressWarnings(centre_red(base + list(...) + ggplot2::coord_cartesian(x + c(-1, 1), y * c(0.9, 1.1))))
  }
  made <- geom_confset(fill = "black", alpha = 1)
  ready <- autolayer(s, fill = "black", alpha = 1)
  expect_equal(red_at(15, 40, made, ggplot2::xlim(4, 25), ggplot2::ylim(2, 120)), 0)
  expect_equal(red_at(15, 40, ready, ggplot2::xlim(10, 14)), 0)
  inside <- data.frame(speed = 6, dist = 0.1)
  expect_true(s$contains(inside))
  expect_equal(red_at(inside$speed, inside$dist, ready, ggplot2::scale_y_log10()), 0)
  expect_equal(red_at(20, 0.1, ready, ggplot2::scale_y_log10()), 255)
})

test_that("a set of sf points is drawn in the map's reference system", {
  points <- sf::st_transform(sf::st_as_sf(quakes[1:60, ], coords = c("long", "lat"), crs = 4326), 3460)
  s <- prediction_set(points, "mean")
  map <- ggplot(sf::st_transform(points, 3832)) + geom_sf() + autolayer(s, aes(linetype = level))
  expect_equal(sf::st_bbox(layer_data(map, 2)$geometry), sf::st_bbox(sf::st_transform(sf::st_as_sfc(s), 3832)))
  expect_equal(sf::st_bbox(layer_data(ggplot() + autolayer(s))$geometry), sf::st_bbox(sf::st_as_sfc(s)))
})

test_that("a band follows its groups into their panels, and says what it holds fixed", {
  grouped <- regression_set(Sepal.Length ~ Petal.Length, iris, model = "lasso", by = "Species", alpha = 0.2)
  drawn <- layer_data(petals + autolayer(grouped) + facet_wrap(~Species))
  expect_equal(tapply(drawn$x, drawn$PANEL, max), tapply(iris$Petal.Length, iris$Species, max), ignore_attr = TRUE)
  held <- regression_set(Sepal.Length ~ Petal.Length + Species, iris, model = "lasso")
  expect_match((petals + autolayer(held))$labels$caption, "Band at Species = setosa")
})
