#' Print, summarize or plot a test result
#'
#' These methods do not need Python, and also work on a result from [readRDS()].
#'
#' @param object,x A result of [kmerf_test()] or [kmerf_ksample()]; for `print()`, also its summary.
#' @param top The number of columns to show, by decreasing importance.
#' @param ... For `print()`, `digits`. Otherwise not used.
#'
#' @return `summary()` returns a list of the `details`, and the top `views` and `importance`s,
#'   which prints as a report. `plot()` draws the null distribution that the p-value is computed
#'   from and the top importances, and returns `x` invisibly.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' result <- kmerf_test(Species ~ ., iris, seed = 1)
#' summary(result)
#' plot(result)
#' }
#' @export
summary.kmerf_test <- function(object, top = 8, ...) {
  views <- object$views
  is_renamed <- names(views) %in% names(object$view.names)
  if (any(is_renamed)) names(views)[is_renamed] <- object$view.names[names(views)[is_renamed]]
  structure(
    list(
      method = object$method, details = object$details, p.value = object$p.value,
      caveat = get_caveat(object),
      views = select_top(Filter(\(fraction) abs(fraction) >= 0.005, views), 5L),
      importance = if (!identical(object$test, "interaction")) select_top(object$importance, top),
      # Results of version 0.1.0, which have no `impurity`, store z-scores.
      view_scale = if (is.null(object$impurity)) "z-scores" else "fractions of the evidence"
    ),
    class = "summary.kmerf_test"
  )
}

select_top <- function(values, count) utils::head(sort(values, decreasing = TRUE), count)

#' @rdname summary.kmerf_test
#' @export
print.kmerf_test <- function(x, ...) {
  # The htest method would print the R-squared's interval without a label, under the p-value.
  print(structure(x[!names(x) %in% c("estimate", "conf.int")], class = "htest"), ...)
  lines <- x$caution
  if (!is.null(x[["estimate"]])) {
    numbers <- sprintf("%.3f", c(x[["estimate"]], x$conf.int))
    lines <- c(sprintf(
      "Effect size: %s %s (95%% interval %s to %s).",
      x$estimand %||% "out-of-bag R-squared", numbers[1L], numbers[2L], numbers[3L]
    ), lines)
  }
  if (length(lines)) writeLines(c(strwrap(lines, getOption("width"), exdent = 2L), ""))
  invisible(x)
}

#' @rdname summary.kmerf_test
#' @export
print.summary.kmerf_test <- function(x, ...) {
  cat("\n\t", x$method, "\n\n", sep = "")
  writeLines(formatDL(names(x$details), x$details, width = getOption("width") - 2L, indent = 18L))
  print_values(paste0("Views, as ", x$view_scale, ":"), x$views, 2L)
  caveat <- if (isTRUE(nzchar(x$caveat))) paste0(" (", x$caveat, ")")
  print_values(paste0("Most important columns", caveat, ":"), x$importance, 3L)
  invisible(x)
}

# Returns why the importances are likely to be noise, or "". Earlier versions did not store it.
get_caveat <- function(result) {
  result$caveat %||% if (result$p.value > 0.1) "no evidence of dependence" else ""
}

print_values <- function(heading, values, digits) {
  if (length(values)) {
    numbers <- format(round(values, digits), nsmall = digits)
    writeLines(c("", heading, paste0("  ", format(names(values)), "  ", numbers)))
  }
}

#' @rdname summary.kmerf_test
#' @export
plot.kmerf_test <- function(x, top = 10, ...) {
  old_par <- graphics::par(mfrow = c(1L, 2L), mar = c(4.5, 4.5, 3, 1))
  on.exit(graphics::par(old_par))
  draw_null_distribution(x)
  importances <- select_top(x$importance, top)
  title <- sprintf("Top %d of %d", length(importances), length(x$importance))
  is_noise <- nzchar(get_caveat(x))
  if (is_noise) title <- paste0(title, "\n(", get_caveat(x), ")")
  color <- if (is_noise) plot_colors$null else plot_colors$bars
  draw_bars(importances, col = color, main = title, xlab = "Importance", cex.main = 0.9)
  invisible(x)
}

draw_null_distribution <- function(result) {
  null <- result$null.distribution
  # Bins span the observed value too, which sets a minimum bin width for a narrow distribution.
  breaks <- pretty(c(null, result$statistic), min(40L, length(null) %/% 5L + 8L))
  bins <- graphics::hist(null, breaks, plot = FALSE)
  max_count <- max(bins$counts)
  statistic_label <- switch(result$test %||% "",
    published = "Scaled kernel covariance",
    forest = "z-score",
    "Log Bayes factor"
  )
  title <- paste("p =", signif(result$p.value, 3L), if (isFALSE(result$exact)) "(approximate)")
  # Version 0.1.0 stored a null distribution that its p-value was not computed from.
  matches_pvalue <- !is.null(result$test)
  plot(
    bins,
    ylim = c(0, 1.4 * max_count), col = plot_colors$null, border = NA,
    ylab = if (identical(result$scheme, "sign-flip")) "Sign flips" else "Permutations",
    xlab = if (matches_pvalue) statistic_label else "Statistic",
    main = title, cex.main = 0.9
  )
  if (!is.null(result$stopping)) graphics::mtext(result$stopping, cex = 0.7)
  exceedances <- null[null >= result$statistic & matches_pvalue]
  if (length(exceedances)) {
    graphics::hist(exceedances, breaks, col = plot_colors$bars, border = NA, add = TRUE)
  }
  graphics::segments(result$statistic, 0, y1 = max_count, col = plot_colors$observed, lwd = 2)
  if (matches_pvalue) {
    counts <- c(length(null) - length(exceedances), length(exceedances))
    graphics::legend(
      "top", c(paste(counts, c("< observed", ">= observed")), "Observed statistic"),
      fill = unlist(plot_colors[c("null", "bars", "observed")]),
      border = NA, bty = "n", cex = 0.7
    )
  }
}
