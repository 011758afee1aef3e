skip_if_not_installed("survival")

test_that("start-stop times equal the entry argument, and agree with coxph", {
  heart <- survival::heart
  formula <- survival::Surv(start, stop, event) ~ transplant | age + surgery + cluster(id)
  result <- run_test(formula, heart)
  expected <- run_test(
    stop ~ transplant | age + surgery, heart, event = event, entry = start, clusters = id
  )
  expect_same(result, expected)
  expect_identical(result$nobs, 172)
  # Ignoring the start times gives the transplant the time that patients waited for it.
  expect_gt(result$p.value, 0.2)
})

test_that("a status with several causes is an error that shows the cause-specific spelling", {
  pbc <- survival::pbc
  message <- "Surv\\(time, status == 2\\)"
  expect_error(run_test(survival::Surv(time, status) ~ age, pbc), message)
  expect_error(run_test(survival::Surv(time, factor(status)) ~ age, pbc), message)
  expect_error(run_test(pbc$age, survival::Surv(pbc$time, pbc$status)), message)
  expect_error(run_test(pbc$age, y = survival::Surv(pbc$time, pbc$status)), message)
  expect_identical(run_test(survival::Surv(time, status == 2) ~ bili, pbc)$p.value, 0.01)
})
