run_terms <- function(...) kmerf_terms(..., adjustment = "linear", reps = 19, ntrees = 5, seed = 1)

test_that("estimates are the coefficients of lm() and coxph()", {
  table <- run_terms(mpg ~ wt + factor(am), mtcars)
  expect_equal(table$estimate, unname(coef(lm(mpg ~ wt + factor(am), mtcars))[-1]))
  expect_output(print(table), "estimate \\(95% CI\\).*-5.35 \\(.*mean difference, 1 vs 0")
  formula <- survival::Surv(tstart, tstop, status) ~ treat + age + cluster(id)
  table <- run_terms(formula, survival::cgd)
  fit <- survival::coxph(formula, survival::cgd)
  expect_equal(table$estimate, unname(coef(fit)), tolerance = 1e-5)
  # The leverage correction only enlarges the robust standard errors.
  ratios <- table$std_error / sqrt(diag(vcov(fit)))
  expect_true(all(ratios > 1 & ratios < 1.1))
  expect_equal(broom::tidy(table, exponentiate = TRUE)$conf.low, exp(table$conf_low))
})

test_that("the partial R-squared of distances is that of adonis2()", {
  utils::data(dune, dune.env, package = "vegan", envir = environment())
  distances <- vegan::vegdist(dune)
  squares <- vegan::adonis2(distances ~ Management + A1, dune.env, by = "margin")$SumOfSqs
  table <- run_terms(distances ~ Management + A1, dune.env)
  expect_equal(table$partial_rsquared, squares[1:2] / (squares[1:2] + squares[3]))
  expect_output(print(table), "No estimates: the outcome is multivariate")
})

test_that("Kaplan-Meier bands are those of survfit(), also with clusters", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  formula <- survival::Surv(tstart, tstop, status) ~ treat
  plot_spec <- kmerf_plot_effects(formula, survival::cgd, clusters = id, columns = "treat")
  band <- subset(plot_spec$panels[[1]]$bands, band == 0)
  placebo <- subset(survival::cgd, treat == "placebo")
  fit <- survival::survfit(formula, placebo, id = id, robust = TRUE, conf.type = "log-log")
  expected <- summary(fit, times = c(100, 200, 300))$lower
  expect_equal(band$bottom[findInterval(c(100, 200, 300), band$x)], expected, tolerance = 1e-6)
})

test_that("tidy() and kmerf_methods() take every table", {
  options <- list(reps = 19, ntrees = 5, seed = 1)
  tables <- list(
    run_terms(mpg ~ wt + factor(cyl), mtcars),
    do.call(kmerf_pairwise, c(list(weight ~ group, PlantGrowth), options)),
    do.call(kmerf_features, c(list(split(iris[1:2], iris$Species)), options)),
    do.call(kmerf_features, c(list(mpg ~ wt + hp, mtcars), options)),
    do.call(kmerf_screen, c(list(cbind(mpg, qsec) ~ wt, mtcars), options))
  )
  for (table in tables) {
    tidied <- broom::tidy(table)
    expect_contains(names(tidied), c("term", "estimate", "statistic", "p.value"))
    expect_identical(tidied$p.value, table$pvalue)
    expect_false(is.na(tidied$estimate[1]))
    expect_match(kmerf_methods(table[1, 1:3]), "^We tested")
  }
  for (table in tables[1:3]) {
    expect_equal(broom::tidy(table, conf.level = 0.95 + 1e-12)$conf.low, table$conf_low)
  }
  terms <- tables[[1]]
  expected <- terms$estimate + qt(0.9, terms$estimate_df) * terms$std_error
  expect_equal(broom::tidy(terms, conf.level = 0.8)$conf.high, expected)
  expect_identical(broom::tidy(tables[[2]])$term[1], "trt1 - ctrl")
  expect_error(broom::tidy(terms, conf.level = 80), "conf.level must be between")
  expect_error(broom::tidy(terms, exponentiate = TRUE), "requires log odds")
})

test_that("a determined column prints as not testable", {
  data <- data.frame(age = sin(1:60), copy = sin(1:60) + 0.05 * cos(7 * (1:60)^2))
  data$y <- residuals(lm(sin(3 * (1:60)^2) ~ age + copy, data))
  result <- run_test(y ~ copy | age, data, adjustment = "linear", time = FALSE)
  expect_output(print(result), "x is not testable")
  expect_output(print(summary(result)), "columns \\(not testable given the covariates\\)")
  expect_false(any(grepl("published", capture.output(summary(result)))))
})
