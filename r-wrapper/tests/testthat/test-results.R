test_that("set.seed and seed reproduce a result", {
  set.seed(3)
  first <- kmerf_test(mpg ~ ., mtcars)
  set.seed(3)
  expect_identical(kmerf_test(mpg ~ ., mtcars), first)
  expect_false(identical(kmerf_test(mpg ~ ., mtcars)$statistic, first$statistic))
  state <- .Random.seed
  expect_identical(kmerf_test(mpg ~ ., mtcars, seed = first$seed), first)
  expect_identical(.Random.seed, state)
  expect_identical(kmerf_test(mpg ~ ., mtcars, seed = 2^40)$seed, 2^40)
})

test_that("a saved result works without Python", {
  result <- run_test(Species ~ ., iris, adaptive = TRUE)
  expect_s3_class(result, c("kmerf_test", "htest"), exact = TRUE)
  expect_true(all(vapply(result, is.atomic, NA)))
  expect_identical(broom::tidy(result)$p.value, 0.01)
  file <- tempfile(fileext = ".rds")
  saveRDS(result, file)
  output <- run_in_new_session(
    c(
      sprintf("result <- readRDS('%s')", file), "result", "summary(result)",
      "confint(result); kmerf_methods(result)",
      "pdf(NULL); plot(result); nrow(broom::tidy(result))", "reticulate::py_available()"
    ),
    "RETICULATE_PYTHON=/nowhere"
  )
  expect_match(output, "p-value = 0.01", all = FALSE)
  expect_match(output, "Petal.Length +0\\.", all = FALSE)
  expect_identical(utils::tail(output, 2), c("[1] 1", "[1] FALSE"))
})

test_that("a missing Python or package raises an error with a hint", {
  call <- "kmerf_test(mpg ~ ., mtcars)"
  expect_match(run_in_new_session(call, "RETICULATE_PYTHON=/nowhere"), "managed", all = FALSE)
  empty_venv <- tempfile()
  system2(reticulate::py_config()$python, c("-m", "venv", "--without-pip", empty_venv))
  output <- run_in_new_session(call, paste0("RETICULATE_PYTHON=", empty_venv, "/bin/python"))
  expect_match(output, "-m pip install .*numba", all = FALSE)
})

test_that("mclapply works after a call", {
  skip_on_os("windows")
  compute_statistic <- \(seed) kmerf_test(mpg ~ ., mtcars, seed = seed, workers = 2)$statistic
  expected <- lapply(1:2, compute_statistic)
  expect_identical(parallel::mclapply(1:2, compute_statistic, mc.cores = 2), expected)
})

test_that("Ctrl-C interrupts a long test, and the session remains usable", {
  skip_on_os("windows")
  output <- run_in_new_session(c(
    "invisible(kmerf_test(mpg ~ ., mtcars))",
    "system(sprintf('(sleep 1; kill -INT %d) &', Sys.getpid()))",
    "run_long_test <- function() kmerf_test(mag ~ ., quakes, method = 'permutation', reps = 1e5)",
    "tryCatch(run_long_test(), interrupt = function(condition) 'stopped')",
    "kmerf_test(mpg ~ ., mtcars, reps = 99)$p.value"
  ))
  expect_identical(utils::tail(output, 2), c("[1] \"stopped\"", "[1] 0.01"))
})

test_that("samples may be passed as arguments or as a list", {
  samples <- split(iris[1:4], iris$Species)
  expected <- kmerf_test(iris[1:4], iris$Species, seed = 1)
  expect_same(kmerf_ksample(samples, seed = 1), expected)
  expect_same(kmerf_ksample(samples[[1]], rev(samples[[2]]), samples[[3]], seed = 1), expected)
  paired <- kmerf_ksample(split(sleep$extra, sleep$group), strata = list(1:10, 1:10), seed = 1)
  expect_same(paired, kmerf_test(group ~ extra, sleep, strata = ID, seed = 1))
})

test_that("the kernel reproduces the test statistic", {
  kernel <- kmerf_kernel(mtcars[-1], mtcars$mpg, ntrees = 40, seed = 1)
  expect_identical(rownames(kernel), rownames(mtcars))
  correlation <- kmerf_correlation(kernel, -as.matrix(dist(mtcars$mpg)))
  expect_equal(correlation, unname(run_test(mpg ~ ., mtcars)$statistic), tolerance = 1e-12)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(rownames(kmerf_plot_kernel(kernel, mtcars$mpg))[32], "Toyota Corolla")
})

test_that("kmerf_features() returns a data frame that prints and plots", {
  run_features <- function(...) kmerf_features(..., reps = 199, ntrees = 20, seed = 1)
  features <- run_features(mpg ~ wt + drat + I(sin(1:32)), mtcars)
  expect_named(
    features,
    c("feature", "importance", "zscore", "pvalue", "pvalue_adjusted", "qvalue", "effect")
  )
  expect_identical(features$effect, c("falls", "rises", ""))
  expect_contains(run_features(mpg ~ wt + hp, mtcars, interactions = TRUE)$feature, "wt:hp")
  expect_false(any(grepl("approximate", capture.output(features))))
  expect_output(print(run_features(mpg ~ qsec + hp | wt, mtcars)[1, 1:4]), "approximate")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  margins <- graphics::par("mar")
  expect_identical(plot(features, top = 2), features)
  expect_identical(graphics::par("mar"), margins)
  samples <- split(iris[3:4], iris$Species)
  expect_match(run_features(samples)$effect, "virginica")
  expect_match(run_features(unname(samples))$effect, "sample 3")
  expect_identical(run_features(samples)$zscore, run_features(Species ~ ., iris[3:5])$zscore)
})

test_that("summary() qualifies the importances of a nonsignificant result", {
  result <- run_test(mpg ~ wt + I(sin(1:32)), mtcars, adaptive = TRUE)
  expect_equal(sum(result$views), 1)
  expect_equal(sum(result$impurity), 1)
  expect_output(print(summary(result)), "fractions of the evidence.*columns:")
  null_result <- run_test(rep(1:2, 20), rep(1:20, each = 2), duplicates = "keep")
  expect_output(print(summary(null_result)), "no evidence of dependence")
})

test_that("a result supports confint(), tidy() and kmerf_methods()", {
  result <- run_test(mpg ~ wt + hp + strata(am), mtcars)
  expect_output(print(result), "Effect size: out-of-bag partial R-squared 0\\.\\d+ \\(95% interval")
  expect_false(any(grepl("percent confidence", capture.output(result))))
  bounds <- confint(result)
  expect_identical(dimnames(bounds), list("R-squared", c("2.5 %", "97.5 %")))
  expect_identical(c(bounds), c(result$conf.int))
  expect_equal(c(confint(result, level = 0.95 + 1e-9)), c(bounds), tolerance = 1e-6)
  narrow <- confint(result, level = 0.5)
  expect_true(all(diff(c(bounds[1], narrow[1], result$estimate, narrow[2], bounds[2])) > 0))
  expect_error(confint(result, level = 95), "between 0 and 1")
  expect_identical(broom::tidy(result, conf.level = 0.5)$conf.low, narrow[1])
  row <- broom::tidy(result)
  expect_identical(broom::glance(result), row)
  expect_identical(
    as.list(row[c("conf.low", "nobs", "test", "exact", "seed")]),
    list(conf.low = bounds[1], nobs = 32, test = "published", exact = TRUE, seed = 1)
  )
  expect_match(row$design, "2 strata")
  expect_match(kmerf_methods(result), "Panda")
  expect_lte(max(nchar(capture.output(kmerf_methods(result)))), getOption("width"))
})

test_that("kmerf_screen() returns a data frame", {
  expect_warning(
    screened <- kmerf_screen(cbind(mpg, flat = 0 * hp) ~ wt, mtcars, reps = 99, seed = 1),
    "could not be tested"
  )
  expect_identical(screened$outcome, c("mpg", "flat"))
  expect_identical(screened$pvalue, c(1 / 101, NA))
  expect_match(screened$reason[2], "constant")
})

test_that("print() reports a minimum attainable p-value above 0.05", {
  # Three pairs can be swapped in 8 ways, and swapping all three changes nothing.
  expect_warning(result <- run_test(group ~ extra, sleep, ID %in% 1:3, strata = ID), "below 0.25")
  expect_output(print(result), "alternative hypothesis.*only 4 distinct permutations")
})

test_that("an outdated Python package does not meet its requirement", {
  expect_true(is_requirement_met("numpy>=1.26"))
  expect_false(is_requirement_met("numpy>=99.0"))
})

test_that("the citation has the paper and the package", {
  cited <- format(utils::citation("kmerf"), style = "text")
  expect_match(cited[1], "^Panda S, Shen C, Vogelstein JT? \\(2018\\)")
  expect_match(cited[2], "^The kmerf authors \\(20")
})
