test_that("lags find a leading indicator, with a time of two columns", {
  index <- seq_along(BJsales) - 1
  sales <- data.frame(
    y = c(BJsales), lead = c(BJsales.lead), year = index %/% 12, month = index %% 12
  )
  result <- run_test(y ~ lead, sales, time = ~ year + month, lags = 3)
  expect_identical(result$p.value, 0.01)
  expect_match(result$details[["Null hypothesis"]], "lags 1 to 3 of lead given its own past")
  expect_same(run_test(y ~ lead, sales[1:2], time = TRUE, lags = 3), result)
  expect_error(run_test(y ~ lead, sales, lags = 3), "lags requires a series")
})

test_that("windows of a series are compared by blocks", {
  set.seed(1)
  series <- c(stats::arima.sim(list(ar = 0.5), 800))
  result <- kmerf_ksample(series[1:400], series[401:800], time = TRUE, reps = 99, ntrees = 8)
  expect_match(result$design, "blocks of at least")
  expect_false(result$exact)
})
