births <- MASS::birthwt[c("bwt", "smoke", "ui", "age", "lwt")]
lung <- survival::lung[c("time", "status", "age", "sex")]

test_that("covariates accept every form, and print() labels fitted ones as approximate", {
  expected <- run_test(bwt ~ smoke + ui | age + lwt, births)
  expect_false(expected$exact)
  expect_output(print(expected), "The p-value is approximate")
  expect_same(run_test(births[2:3], births$bwt, covariates = births[4:5]), expected)
  expect_same(run_test(births[-1], births$bwt, covariates = c("age", "lwt")), expected)
  expect_same(run_test(births[-1], births$bwt, covariates = ~ age + lwt), expected)
  expect_same(run_test(births[2:3], births$bwt, covariates = ~ age + lwt, data = births), expected)
  by_factor <- run_test(bwt ~ age + lwt | factor(smoke), births)
  expect_true(by_factor$exact)
  printed <- capture.output(by_factor)
  expect_identical(printed[1:6], capture.output(structure(by_factor, class = "htest"))[1:6])
  expect_match(paste(printed[-(1:6)], collapse = "\n"), "^\nEffect size: [^\n]*\n$", perl = TRUE)
})

test_that("Surv() is equivalent to a time with an event indicator", {
  expected <- run_test(time ~ age + sex, lung, event = status == 2)
  expect_false(expected$exact)
  expect_same(run_test(survival::Surv(time, status) ~ ., lung), expected)
  outcome <- survival::Surv(lung$time, lung$status)
  expect_same(run_test(lung[3:4], outcome), expected)
  expect_same(run_test(outcome ~ ., data.frame(lung[-2], outcome)), expected)
  lung$age[1] <- NA
  expect_same(
    run_test(outcome ~ age + sex, lung, time > 90, na.omit),
    run_test(time ~ age + sex, na.omit(lung[lung$time > 90, ]), event = status == 2)
  )
})

test_that("time = TRUE uses the times of a ts, which never select the series test by themselves", {
  months <- data.frame(Seatbelts, month = seq_len(nrow(Seatbelts)))
  expected <- run_test(drivers ~ kms, months, time = month)
  expect_false(expected$exact)
  expect_same(run_test(drivers ~ kms, months[rev(months$month), ], time = month), expected)
  expect_same(run_test(drivers ~ kms, months, time = TRUE), expected)
  expect_same(run_test(drivers ~ kms, Seatbelts, time = TRUE), expected)
  expect_same(run_test(months$kms, Seatbelts[, "drivers"], time = TRUE), expected)
  expect_same(run_test(Seatbelts[, "drivers"] ~ kms, months, time = TRUE), expected)
  expect_error(run_test(drivers ~ kms, Seatbelts), "time=TRUE.*time=FALSE")
  expect_error(run_test(months$kms, Seatbelts[, "drivers"]), "time=TRUE.*time=FALSE")
  set.seed(1)
  independent <- matrix(stats::rnorm(240), 120, dimnames = list(NULL, c("a", "b")))
  expect_same(run_test(a ~ b, ts(independent, frequency = 12)), run_test(a ~ b, independent))
  expect_true(run_test(drivers ~ kms, Seatbelts, time = FALSE)$exact)
  # A subset creates missing periods.
  expect_same(
    run_test(drivers ~ kms, Seatbelts, -(50:60), time = TRUE),
    run_test(drivers ~ kms, months, -(50:60), time = month)
  )
})
