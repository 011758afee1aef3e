capture_panels <- function(plot_spec) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  before <- graphics::par(c("mar", "mfrow", "oma", "cex", "mgp"))
  force(plot_spec)
  testthat::expect_identical(graphics::par(names(before)), before)
  plot_spec$panels
}

test_that("effects are plotted for numeric, categorical, k-sample and censored outcomes", {
  plot_effects <- function(...) capture_panels(kmerf_plot_effects(..., reps = 19, seed = 1))
  panel <- plot_effects(mpg ~ ., mtcars, columns = "wt")[[1]]
  expect_setequal(paste(panel$points$x, panel$points$y), paste(mtcars$wt, mtcars$mpg))
  expect_length(plot_effects(mtcars[-1], mtcars$mpg, top = 4), 4)
  panel <- plot_effects(split(iris[1:4], iris$Species), top = 1)[[1]]
  expect_setequal(c(panel$xticks$label, panel$yticks$label), levels(iris$Species))
  panel <- plot_effects(survival::Surv(time, status) ~ sex, survival::lung)[[1]]
  expect_identical(nrow(panel$legend), 2L)
  expect_error(kmerf_plot_effects(mpg ~ ., mtcars, columns = "weight"), "\"weight\"")
})

test_that("the proximity plot uses one figure of the current layout", {
  panel <- capture_panels(iris |> kmerf_plot_proximity(Species ~ ., ntrees = 50, seed = 1))[[1]]
  expect_identical(panel$legend$label, levels(iris$Species))
  expect_identical(nrow(panel$points), 150L)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  graphics::par(mfrow = c(1, 3))
  plot(1)
  kmerf_plot_proximity(mpg ~ ., mtcars, ntrees = 50)
  expect_identical(graphics::par("mfg"), c(1L, 2L, 1L, 3L))
})
