petals <- iris[c("Petal.Length", "Petal.Width", "Species")]
alone <- function(species, ...) prediction_set(petals[petals$Species == species, 1:2], "mean", ...)

test_that("each group has the set of its own rows, however the groups are given", {
  new <- petals[c(101, 1, 51), ]
  expected <- unname(sapply(1:3, function(at) alone(new$Species[[at]])$pvalues(new[at, ])))
  sets <- list(
    prediction_set(petals, "mean", by = "Species"), prediction_set(petals, "mean", by = 3),
    through_file(prediction_set(~ Petal.Length + Petal.Width, iris, "mean", by = "Species"))
  )
  for (s in sets) {
    expect_equal(predict(s, new)$p_value, expected)
    expect_equal(augment(s, new[1:2], by = new$Species)$.p_value, expected)
    expect_equal(s$group("setosa")$pvalues(new[2, 1:2]), expected[2], ignore_attr = TRUE)
    expect_identical(summary(s)$Species, levels(iris$Species))
    expect_identical(min(tidy(s)$ring), 1L)
    expect_equal(augment(s)[2:3], petals[1:2])
  }
  by_vector <- prediction_set(petals[1:2], "mean", by = iris$Species)
  expect_identical(predict(by_vector), predict(sets[[1]]))
  expect_equal(conformal_pvalues(petals[1:2], new, "mean", by = iris$Species, by_new = new$Species)$p_value, expected)
  new$Species[[1]] <- NA
  new$Petal.Width[[2]] <- NA
  expect_equal(predict(sets[[3]], new)$p_value, c(NA, NA, expected[[3]]))
  expect_equal(predict(by_vector, new, by = iris$Species[c(101, 1, 51)])$p_value, replace(expected, 2, NA))
})

test_that("groups are drawn in their own colours, panels and polygons", {
  s <- prediction_set(petals, "mean", c(0.1, 0.5), by = "Species")
  expect_length(unique(ggplot2::layer_data(autoplot(s, new = petals[1, ]))$colour), 3)
  expect_length(unique(ggplot2::layer_data(autoplot(s, panels = TRUE))$PANEL), 3)
  expect_length(unique(ggplot2::layer_data(autoplot(prediction_set(petals[2:3], "mean", by = 2)))$PANEL), 3)
  plot <- ggplot2::ggplot(iris, ggplot2::aes(Petal.Length, Petal.Width)) + ggplot2::facet_wrap(~Species)
  drawn <- ggplot2::layer_data(plot + autolayer(s))
  expect_equal(drawn$x[drawn$PANEL == 2], alone("versicolor", c(0.1, 0.5))$regions$x)
  points <- sf::st_as_sf(petals, coords = 1:2, crs = 3857)
  shapes <- sf::st_as_sf(prediction_set(points, "mean", c(0.1, 0.5), by = "Species"))
  expect_equal(as.numeric(sf::st_area(shapes)), summary(s)$volume, tolerance = 0.01)
})

test_that("subjects and incomplete rows reach a set through a formula", {
  chicks <- as.data.frame(ChickWeight)
  s <- prediction_set(~ . - Diet, chicks, "mean", subjects = "Chick")
  expect_identical(s$summary, prediction_set(chicks[1:2], "mean", subjects = chicks$Chick)$summary)
  expect_output(print(s), "new subject")
  omitting <- prediction_set(~ Ozone + Wind, airquality, "mean", na.rm = TRUE)
  expect_identical(omitting$summary$n, sum(!is.na(airquality$Ozone)))
  expect_identical(is.na(unname(omitting$contains(airquality))), is.na(airquality$Ozone))
})
