set.seed(1)
row_count <- 120
patients <- data.frame(id = seq_len(row_count), age = stats::rnorm(row_count, 60, 10))
patients$score <- patients$id / 20 + stats::rnorm(row_count)

test_that("a survival outcome is declared by type, never by column name", {
  trial <- with(survival::lung, data.frame(time, status = status - 1, age))
  expected <- run_test(survival::Surv(time, status) ~ age, trial)
  for (name in c("years_to_event", "age_at_death", "time_to_event")) {
    renamed <- stats::setNames(trial, c(name, "status", "age"))
    expect_same(run_test(sprintf("survival::Surv(%s, status) ~ .", name), renamed), expected)
  }
  expect_error(run_test(trial["age"], trial[1:2]), "Surv\\(time, event\\).*cbind\\(a, b\\)")
  expect_error(run_test(. ~ age, trial), "Surv\\(time, event\\)")
  expect_true(run_test(cbind(time, status) ~ age, trial)$exact)
  expect_identical(kmerf_ksample(trial[1:99, 1:2], trial[100:228, 1:2], reps = 19)$nobs, 228)
})

test_that("an arm without events is tested", {
  trial <- data.frame(arm = gl(2, 10), days = c(rep(30, 10), 2 * 1:10), died = rep(0:1, each = 10))
  formula <- survival::Surv(days, died) ~ arm
  expect_lte(run_test(formula, trial)$p.value, 0.02)
  expect_lte(kmerf_features(formula, trial, reps = 99, seed = 1)$pvalue, 0.02)
  expect_lte(kmerf_pairwise(formula, trial, reps = 99, seed = 1)$pvalue, 0.02)
})

test_that("duplicates controls the handling of duplicate rows", {
  births <- unique(MASS::birthwt[c("low", "age", "lwt", "bwt")])[70:169, ]
  expected <- run_test(low ~ ., births)
  doubled <- rbind(births, births)
  expect_error(run_test(low ~ ., doubled), "100 of 200 rows.*duplicates=", class = "kmerf_error")
  expect_warning(actual <- run_test(low ~ ., doubled, duplicates = "drop"), "100 of 200 rows")
  expect_same(actual, expected)
  expect_identical(run_test(low ~ ., doubled, duplicates = "keep")$nobs, 200)
  expect_warning(expect_same(run_test(low ~ ., doubled[1:104, ]), expected), "4 of 104 rows")
  expect_error(run_test(low ~ ., doubled[1:104, ], duplicates = "raise"), "4 of 104 rows")
})

test_that("ties in a constant or rounded sample are not duplicate rows", {
  for (tied in list(rep(61.5, row_count), round(patients$age, -1))) {
    expect_silent(result <- kmerf_ksample(patients$age, tied, reps = 99, seed = 1))
    expect_identical(result$nobs, 2 * row_count)
  }
})

test_that("an identifier column is dropped only if the formula does not name it", {
  expect_warning(actual <- run_test(score ~ ., patients), "\"id\".*dropped")
  expected <- run_test(score ~ age, patients)
  expect_identical(actual[c("statistic", "p.value")], expected[c("statistic", "p.value")])
  for (formula in c(score ~ age + id, score ~ . + id)) {
    expect_silent(actual <- run_test(formula, patients))
    expect_named(actual$importance, c("age", "id"))
    expect_identical(actual$p.value, 0.01)
  }
  expect_identical(kmerf_terms(score ~ age + id, patients, reps = 19)$term, c("age", "id"))
})

test_that("a column that separates the samples perfectly is an error", {
  expect_error(kmerf_ksample(split(iris, iris$Species)), "\"Species\".*kmerf_test\\(\\)")
  expect_identical(kmerf_ksample(split(iris[1:4], iris$Species), reps = 99)$p.value, 0.01)
})

test_that("a missing value in a computed term drops its row, and an all-missing term is an error", {
  patients$age[1] <- NA
  expect_warning(actual <- run_test(score ~ id | scale(age), patients), "1 of 120 rows")
  expect_equal(actual$p.value, run_test(score ~ id | scale(age), patients[-1, ])$p.value)
  expect_match(actual$details[["Null hypothesis"]], "scale(age)", fixed = TRUE)
  expect_error(run_test(score ~ id | I(age - mean(age)), patients), "only missing values")
  expect_error(run_test(score ~ id + I(age - mean(age)), patients), "only missing values")
})

test_that("seasonal, short and k-sample series require time to be declared", {
  make_series <- function() ts(stats::rnorm(120) + 5 * (1:120 %% 12 == 0), frequency = 12)
  expect_error(run_test(make_series(), make_series()), "time=TRUE.*time=FALSE")
  expect_error(run_test(window(Nile, end = 1885), ts(patients$age[1:15], 1871)), "time=FALSE")
  windows <- list(window(LakeHuron, end = 1923), window(LakeHuron, start = 1924))
  expect_error(kmerf_ksample(windows), "time=FALSE")
  expect_identical(kmerf_ksample(windows, time = FALSE, reps = 19)$nobs, 98)
})

test_that("integer site codes as a covariate are an error, and a factor is exact", {
  sites <- data.frame(site = rep(1:150, 3))
  sites[c("x", "y")] <- stats::rnorm(150)[sites$site] + matrix(stats::rnorm(900), 450)
  expect_error(run_test(y ~ x | site, sites), "factor\\(\\).*as.double\\(\\)")
  expect_warning(run_test(y ~ x | as.double(site), sites), "site codes")
  expect_true(run_test(y ~ x | factor(site), sites)$exact)
})
