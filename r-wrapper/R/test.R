# The arguments that have one value per row. To add one, list it here, and declare and document it
# in kmerf_test() below. The other functions accept it through `...`.
design_arguments <- c("strata", "clusters", "covariates", "time", "event", "entry")

#' Test whether y depends on the columns of x
#'
#' A random forest of `y` on `x` defines a proximity kernel between rows. The statistic is the
#' unbiased correlation of that kernel with similarity in `y`. The p-value compares it with
#' permutations of `y`, and is valid at any sample size. With fitted covariates, time series or
#' censoring, the p-value is approximate, and the result is labeled as such.
#'
#' @param x A vector, matrix, data frame or sparse `Matrix` with one row per observation.
#'   Columns may be numeric, logical, factor, character, dates or durations.
#' @param y The outcome. Several columns are standardized and tested jointly. It may also be
#'   a `dist` object, or right-censored times from [survival::Surv()]. A non-negative column with a
#'   binary one is ambiguous, and an error: use `Surv()`, or `cbind(a, b) ~ x` for two outcomes.
#' @param strata Permute only within these groups, such as sites or matched pairs. With a
#'   formula it may be a column of `data`: `block`, `"block"` or `~block`.
#' @param clusters Groups of dependent rows, such as repeated measures of a subject, specified
#'   like `strata`. Whole clusters are permuted; if `y` varies within them, only among clusters
#'   of similar size.
#' @param covariates Test whether `y` depends on `x` conditionally on these: a table of any type
#'   that `x` accepts, column names, or `~ age + sex`. The p-value is approximate unless they are
#'   all factors.
#' @param time The observation time of each row, specified like `strata`. The test is then
#'   conditional on lagged values of `y`, and approximate. Each stratum is one series. With
#'   `clusters`, it only orders each cluster's rows. `TRUE` uses the times of a `ts`, or else the
#'   row order, and `FALSE` declares the rows independent. If `time` is unset, a `ts` is an error
#'   when `y` and a column of `x` are both serially correlated. Several columns, such as
#'   `~ year + quarter`, go from coarse to fine.
#' @param lags With `time`, test whether lags 1 to `lags` of `x` predict `y` given its own past, as
#'   Granger's test does. A column of `x` that is near a unit root is differenced first.
#' @param event `TRUE` or 1 where `y` was observed, and `FALSE` or 0 where it is right-censored,
#'   specified like `strata`. The p-value is approximate. A `Surv` object needs no `event`.
#' @param entry The time after which each row is at risk, specified like `strata`: for delayed entry
#'   and time-varying covariates. `Surv(start, stop, event)` needs no `entry`. Pass the subjects as
#'   `clusters` if they have several rows.
#' @param metric Compare the rows of `y` by this SciPy metric, such as `"braycurtis"`, without
#'   storing the distance matrix. `"precomputed"` declares that `y` is a square distance matrix.
#'   A `dist` object needs no `metric`. `"canberra"` skips double zeros, as in vegan and
#'   [stats::dist()]. `"jaccard"` uses only presence, like vegan's with `binary = TRUE`.
#' @param missing `"drop"` incomplete rows with a warning, `"keep"` missing values in `x` for the
#'   trees to split on, or `"raise"` an error.
#' @param duplicates How to treat rows that repeat `x`, `y` and the design. `"auto"` keeps ties that
#'   chance explains, drops others with a warning, and is an error if those exceed 5% of the rows.
#'   `"keep"`, `"drop"` and `"raise"` apply to every repeated row.
#' @param adjustment How an approximate test models the covariates. `"flexible"` adds the nonlinear
#'   functions of them that predict `x` or `y`. `"linear"` assumes a linear, logistic or Cox model
#'   of `y`, has more power in small samples, and does not test the dispersion.
#' @param adaptive Whether to combine the published test with evidence of linear and nonlinear
#'   effects, changes of variance, interactions and dense signals. By default `TRUE` with
#'   `covariates`, `time` or `event`, and otherwise `FALSE`, which is the published test.
#' @param method `"permutation"` grows a full forest for each permutation. `"race"` also refits,
#'   but allocates its trees to the permutations whose statistic is near the observed one.
#'   `"holdout"` grows one forest on training rows and tests the others. `"auto"` is `"race"`
#'   unless the data is large.
#' @param reps The number of permutations. The minimum p-value is `1 / (reps + 1)`.
#' @param ntrees The number of trees in a forest.
#' @param forest `"regressor"`, `"classifier"`, or `"auto"`, which uses a classifier for a
#'   character, logical, unordered factor or binary `y`.
#' @param workers The number of threads, or -1 for all cores. It never changes a result.
#' @param seed The random seed, like `random_state` in Python. By default it is drawn from
#'   R's generator, so [set.seed()] works too.
#' @param progress `TRUE`, `FALSE`, or `"auto"` for a progress bar after two seconds in an
#'   interactive session.
#' @param ... Parameters of scikit-learn's random forests, such as `min_samples_leaf` or
#'   `max_features`. A whole number is a count, and any other a fraction; `max_features = NULL`
#'   and `max_samples = 1` mean all. The formula method also forwards the arguments above.
#' @param formula Such as `y ~ .`, `y ~ a + log(b)` or `cbind(y1, y2) ~ . - id`, or the same as a
#'   string. Covariates follow `|`: `y ~ a + b | age + sex`. `strata(site)`, `cluster(id)` and
#'   `Condition(age)` declare the design, as in survival and vegan, and `(1 | id)` is `cluster(id)`.
#'   `.` excludes the columns that the left side or the design references. An identifier column is
#'   dropped, with a warning, unless the formula names it. `y ~ a:b | a + b` tests the interaction
#'   alone, approximately: its null hypothesis is that the mean, log odds or log hazard of `y` is
#'   additive in `a` and `b`, with curves of any shape.
#' @param data A data frame that contains the variables of the formula. It may be piped in.
#' @param subset The rows of `data` to use.
#' @param na.action A function such as [stats::na.omit()], applied before `missing`.
#'
#' @section Row names:
#' Tables that both have row names (names, for a vector, and labels, for a `dist`) are aligned by
#' them, and must have the same ones. Otherwise rows are aligned by position. The numbers 1 to n in
#' two different orders are ambiguous, and an error: shuffling one table and sorting it to match
#' the other both produce them.
#'
#' @return A list of class `c("kmerf_test", "htest")` that contains no Python objects. In addition
#'   to `statistic` and `p.value`, it has:
#'   * `estimate`: the forest's out-of-sample R-squared, which is partial with strata or
#'     covariates, and its approximate `conf.int`. See [confint.kmerf_test()]. [kmerf_terms()] has
#'     the in-sample R-squared of `lm()` and PERMANOVA, and estimates in the unit of `y`.
#'   * `importance`: for each column, the fraction of the variance of `y` that its splits predict in
#'     out-of-bag rows. Its mean is 0 for an irrelevant column, so it can be negative.
#'   * `impurity`: the published importance, each column's fraction of the decrease in impurity.
#'   * `views`: for the adaptive test, each alternative model's fraction of the evidence.
#'   * `exact`: whether the p-value is exact. `caution` has the caveats that [print()] appends.
#'   * `test` (`"published"` or `"adaptive"`), `design`, `nobs`, `seed`, the `scheme` that ran,
#'     `covariance`, `null.distribution`, and the inputs of [summary()], [kmerf_methods()] and
#'     [confint()]: `details`, `methods` and `fit`.
#' @references Panda, Shen and Vogelstein (2018), "Learning Interpretable Characteristic Kernels
#'   via Decision Forests", arXiv:1812.00029.
#' @seealso [kmerf_features()], [kmerf_terms()], [kmerf_ksample()], [kmerf_pairwise()],
#'   [kmerf_screen()], [summary.kmerf_test()], [kmerf_methods()]
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' result <- kmerf_test(mpg ~ ., data = mtcars, seed = 1)
#' result
#' summary(result)
#'
#' # Each chick was weighed repeatedly, and had one diet.
#' kmerf_test(Diet ~ weight + Time, ChickWeight, clusters = Chick, reps = 99, seed = 1)
#'
#' # Does mpg depend on horsepower, conditionally on weight?
#' kmerf_test(mpg ~ hp | wt, mtcars, seed = 1)
#' }
#' @export
kmerf_test <- function(x, ...) UseMethod("kmerf_test", get_dispatch_arg(x, ...))

#' @rdname kmerf_test
#' @export
kmerf_test.default <- function(x, y, ..., strata = NULL, clusters = NULL, covariates = NULL,
                               time = NULL, lags = NULL, event = NULL, entry = NULL, metric = NULL,
                               missing = "drop", duplicates = "auto", adjustment = "flexible",
                               adaptive = NULL, method = "auto", reps = 1000, ntrees = 500,
                               forest = "auto", workers = -1, seed = NULL, progress = "auto") {
  data_name <- paste(format_expression(substitute(x)), "and", format_expression(substitute(y)))
  if (base::missing(y)) raise_error("y is missing. Pass x and y, or a formula: y ~ ., data.")
  # The defaults in the signature document Python's. Only supplied arguments are forwarded.
  supplied <- intersect(names(match.call()), setdiff(names(formals()), c("x", "y")))
  options <- do.call(build_options, c(mget(supplied), list(...)), quote = TRUE)
  as_htest(call_python("independence_test", list(x = x, y = y), options), data_name)
}

#' @rdname kmerf_test
#' @export
kmerf_test.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  result <- do.call(kmerf_test.default, model$arguments)
  result$data.name <- model$data_name
  result
}
