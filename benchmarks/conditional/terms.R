# The percentage of clear terms in R's data sets that kmerf_terms finds at unadjusted p <= 0.05.
# A term is clear if glm or coxph (by drop1) and mgcv's gam both find it at p < 0.01.
# Run: Rscript benchmarks/conditional/terms.R [data set names]

library(survival)

min_percent_found <- c(default = 85, linear = 95)

define_model <- function(data, formula, family = "gaussian") {
  data <- droplevels(na.omit(as.data.frame(data)[all.vars(formula)]))
  list(data = data, formula = formula, family = family)
}

# Every term is a column name. With family "cox", the response is Surv(time, event).
models <- list(
  airquality = define_model(airquality, Ozone ~ Solar.R + Wind + Temp),
  attitude = define_model(attitude, rating ~ complaints + privileges + learning + raises),
  infert = define_model(infert, case ~ spontaneous + induced + age + parity, "binomial"),
  iris = define_model(iris, Sepal.Length ~ Sepal.Width + Petal.Length + Species),
  LifeCycleSavings = define_model(LifeCycleSavings, sr ~ pop15 + pop75 + dpi + ddpi),
  quakes = define_model(quakes, stations ~ mag + depth + lat + long, "quasipoisson"),
  rock = define_model(rock, log(perm) ~ area + peri + shape),
  stackloss = define_model(stackloss, stack.loss ~ Air.Flow + Water.Temp + Acid.Conc.),
  swiss = define_model(
    swiss, Fertility ~ Agriculture + Examination + Education + Catholic + Infant.Mortality
  ),
  ToothGrowth = define_model(ToothGrowth, len ~ supp + dose),
  trees = define_model(trees, Volume ~ Girth + Height),
  Boston = define_model(MASS::Boston, log(medv) ~ crim + chas + nox + rm + dis + ptratio + lstat),
  Cars93 = define_model(MASS::Cars93, log(Price) ~ Horsepower + Weight + Origin + AirBags),
  cats = define_model(MASS::cats, Hwt ~ Bwt + Sex),
  cpus = define_model(MASS::cpus, log(perf) ~ syct + mmin + mmax + cach + chmax),
  Pima = define_model(
    rbind(MASS::Pima.tr, MASS::Pima.te), type ~ npreg + glu + bp + bmi + ped + age, "binomial"
  ),
  quine = define_model(MASS::quine, Days ~ Eth + Sex + Age + Lrn, "quasipoisson"),
  UScrime = define_model(MASS::UScrime, y ~ M + Ed + Po1 + U2 + Ineq + Prob),
  whiteside = define_model(MASS::whiteside, Gas ~ Insul + Temp),
  MathAchSchool = define_model(
    nlme::MathAchSchool, MEANSES ~ Size + Sector + PRACAD + DISCLIM + HIMINTY
  ),
  Melanoma = define_model(
    transform(MASS::Melanoma, event = status == 1),
    Surv(time, event) ~ sex + age + thickness + ulcer, "cox"
  ),
  gbsg = define_model(gbsg, Surv(rfstime, status) ~ age + size + nodes + pgr + hormon, "cox"),
  pbc = define_model(
    transform(pbc, event = status == 2),
    Surv(time, event) ~ age + edema + bili + albumin + protime, "cox"
  ),
  veteran = define_model(veteran, Surv(time, status) ~ trt + celltype + karno + age, "cox")
)

get_term_names <- function(model) labels(terms(model$formula))

compute_linear_pvalues <- function(model) {
  fit <- if (model$family == "cox") {
    do.call(coxph, list(model$formula, model$data))
  } else {
    do.call(glm, list(model$formula, model$family, model$data))
  }
  table <- drop1(fit, test = if (model$family %in% c("cox", "binomial")) "Chisq" else "F")
  table[get_term_names(model), ncol(table)]
}

# A numeric column with at least 10 distinct values gets a spline, of dimension 5 below 100 rows.
compute_gam_pvalues <- function(model) {
  term_names <- get_term_names(model)
  is_smooth <- vapply(model$data[term_names], \(x) is.numeric(x) && length(unique(x)) >= 10, NA)
  dimension <- if (nrow(model$data) < 100) 5L else 10L
  labels <- ifelse(is_smooth, sprintf("s(%s, k = %d)", term_names, dimension), term_names)
  response <- model$formula[[2]]
  arguments <- if (model$family == "cox") {
    event <- as.numeric(eval(response[[3]], model$data))
    list(reformulate(labels, response[[2]]), family = mgcv::cox.ph(), weights = event)
  } else {
    list(reformulate(labels, response), family = model$family)
  }
  fit <- summary(do.call(mgcv::gam, c(arguments, list(data = model$data, method = "REML"))))
  pvalues <- c(
    setNames(as.numeric(fit$pTerms.pv), rownames(fit$pTerms.table)),
    setNames(as.numeric(fit$s.pv), term_names[is_smooth])
  )
  unname(pvalues[term_names])
}

# An error is printed and gives NA for every term, which counts as a miss.
compute_kmerf_pvalues <- function(model, name, ...) {
  tryCatch(
    {
      table <- kmerf::kmerf_terms(model$formula, model$data, seed = 1, workers = 1, ...)
      table$pvalue[match(get_term_names(model), table$term)]
    },
    error = function(error) {
      message("kmerf_terms failed on ", name, ": ", conditionMessage(error))
      NA_real_
    }
  )
}

print_row <- function(...) cat("|", paste(c(...), collapse = " | "), "|\n")

is_found <- function(pvalues) !is.na(pvalues) & pvalues <= 0.05

evaluate_model <- function(name) {
  model <- models[[name]]
  table <- data.frame(
    dataset = name,
    term = get_term_names(model),
    regression = compute_linear_pvalues(model),
    gam = compute_gam_pvalues(model),
    default = compute_kmerf_pvalues(model, name),
    linear = compute_kmerf_pvalues(model, name, adjustment = "linear")
  )
  stopifnot(!anyNA(table[c("regression", "gam")]))
  clear <- table[table$regression < 0.01 & table$gam < 0.01, ]
  print_row(
    name, nrow(model$data), nrow(clear), sum(is_found(clear$default)), sum(is_found(clear$linear))
  )
  clear
}

main <- function(selected) {
  if (!all(selected %in% names(models))) {
    stop("Data set names must be among: ", toString(names(models)), call. = FALSE)
  }
  print_row("Data set", "Rows", "Clear terms", "Found by default", "Found by linear")
  print_row(rep("---", 5))
  clear <- do.call(rbind, lapply(if (length(selected)) selected else names(models), evaluate_model))
  found <- cbind(default = is_found(clear$default), linear = is_found(clear$linear))
  percent_found <- 100 * colMeans(found)
  print_row("all", "", nrow(clear), sprintf("%d (%.1f%%)", colSums(found), percent_found))
  print_row("target", "", "", sprintf("%d%%", min_percent_found))

  cat("\nMissed terms, with their p-values:\n\n")
  print_row("Data set", "Term", "glm or coxph", "gam", "Default", "Linear")
  print_row(rep("---", 6))
  for (index in which(rowSums(!found) > 0)) {
    print_row(unlist(clear[index, 1:2]), sprintf("%.2g", unlist(clear[index, -(1:2)])))
  }
  quit(status = as.integer(!isTRUE(all(percent_found >= min_percent_found))))
}

if (sys.nframe() == 0) main(commandArgs(trailingOnly = TRUE))
