test_that("results that 0.1.0 saved still print, summarize and plot", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  saved <- readRDS(test_path("format-1.rds"))
  expect_named(saved, c("published", "adaptive"))
  for (result in saved) {
    expect_output(print(result), "p-value = 0.01")
    expect_output(print(summary(result)), "n = 32 rows.*wt +0\\.3")
    expect_identical(plot(result), result)
    expect_identical(broom::tidy(result)$p.value, 0.01)
  }
  expect_error(confint(saved$published), "Run the test again")
  expect_error(kmerf_methods(saved$published), "Run the test again")
  expect_output(print(summary(saved$adaptive)), "z-scores.*diffuse trend.* 19.0")
})

test_that("results that 0.2.0 saved keep their numbers and methods", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  # The p-value, the statistic, the R-squared and its 90% interval, as 0.2.0 printed them.
  expected <- list(
    published = c(0.01, 0.4634, 0.7968, 0.5871, 0.9056),
    adaptive = c(0.01, 39.85, 0.7968, 0.5871, 0.9056),
    holdout = c(0.01, 0.4173, 0.7782, 0.6931, 0.8419),
    covariates = c(0.01, 37.27, 0.7141, 0.6042, 0.7982),
    series = c(0.02, 0.05916, 0.0447, -0.0133, 0.2469),
    survival = c(0.03, 3.293, 0.002111, -0.0118, 0.03934),
    distances = c(0.01, 0.7502, 0.8662, 0.8293, 0.8955),
    ksample = c(0.01, 0.9265, 0.8927, 0.7678, 0.9523)
  )
  saved <- readRDS(test_path("format-2.rds"))$results
  expect_named(saved, names(expected))
  for (kind in names(saved)) {
    result <- saved[[kind]]
    actual <- c(result$p.value, result$statistic, result$estimate, confint(result, level = 0.9))
    expect_equal(signif(unname(actual), 4L), expected[[kind]])
    expect_identical(result$exact, !kind %in% c("covariates", "series", "survival"))
    expect_output(print(result), paste("p-value =", result$p.value))
    expect_output(print(summary(result)), "Null hypothesis.*Most important columns")
    expect_output(print(kmerf_methods(result)), "0.2.0", fixed = TRUE)
    expect_identical(plot(result), result)
    expect_identical(broom::tidy(result)$p.value, result$p.value)
  }
})

test_that("tables that 0.2.0 saved still print and plot", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  saved <- readRDS(test_path("format-2.rds"))$tables
  expect_output(print(saved$features), "qsec .* 2.79 +0.03 ")
  expect_output(print(saved$terms), "Petal.Length +17.26 +0.00498 +0.0199 +150 +200 +FALSE")
  expect_output(print(saved$pairs), "versicolor +virginica +66.1 +0.00662 ")
  expect_output(print(saved$screen), "cyl +0.913 +0.0099 ")
  expect_identical(plot(saved$features), saved$features)
  for (table in saved) expect_identical(broom::tidy(table)$p.value, table$pvalue)
  expect_error(kmerf_methods(saved$terms), "Run the test again")
})
