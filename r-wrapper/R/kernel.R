#' The forest's proximity kernel
#'
#' `kmerf_kernel()` returns the fraction of trees in which each pair of rows is in the same leaf.
#' `kmerf_correlation()` returns the unbiased correlation of two kernels; for distances `d`, pass
#' `-as.matrix(d)`. `kmerf_plot_kernel()` draws a kernel with its rows sorted by `y`.
#'
#' The kernel is fitted to `y`, so permuting `y` against it does not yield a valid p-value.
#'
#' @inheritParams kmerf_test
#' @param oob Whether to count, for each pair, only the trees for which both rows are out of bag.
#' @param kx,ky,kernel Symmetric similarity matrices.
#' @param ... For `kmerf_kernel()`: the arguments of [kmerf_test()], except `time`, `reps`,
#'   `method` and `adaptive`. For `kmerf_plot_kernel()`: arguments of [graphics::image()].
#'
#' @return `kmerf_kernel()` returns a square matrix, with the names of the retained rows,
#'   `kmerf_correlation()` a number, and `kmerf_plot_kernel()` the sorted kernel, invisibly.
#' @examples
#' \donttest{
#' # The first call after installing compiles the engine, which takes some seconds.
#' kernel <- kmerf_kernel(Species ~ ., iris, seed = 1)
#' kmerf_correlation(kernel, outer(iris$Species, iris$Species, "=="))
#' kmerf_plot_kernel(kernel, iris$Species)
#' }
#' @export
kmerf_kernel <- function(x, ...) UseMethod("kmerf_kernel", get_dispatch_arg(x, ...))

#' @rdname kmerf_kernel
#' @export
kmerf_kernel.default <- function(x, y, ..., oob = FALSE) {
  options <- build_options(oob = oob, ...)
  response <- call_python("compute_kernel_with_row_indices", list(x = x, y = y), options)
  kernel <- response[[1L]]
  labels <- attr(x, "kmerf_rows")$labels %||% bundled$get_row_labels(x)
  if (is.null(labels) && nrow(kernel) < count_rows(x)) labels <- seq_len(count_rows(x))
  if (!is.null(labels)) dimnames(kernel) <- rep(list(labels[response[[2L]] + 1L]), 2L)
  kernel
}

#' @rdname kmerf_kernel
#' @export
kmerf_kernel.formula <- function(formula, data = NULL, subset = NULL, na.action = NULL, ...) {
  model <- parse_formula(formula, data, substitute(subset), na.action, parent.frame(), ...)
  do.call(kmerf_kernel.default, model$arguments)
}

#' @rdname kmerf_kernel
#' @export
kmerf_correlation <- function(kx, ky) {
  if (inherits(kx, "dist") || inherits(ky, "dist")) {
    raise_error("kx and ky must be similarity matrices; got a dist object d. Pass -as.matrix(d).")
  }
  kernels <- list(kx = 1 * as.matrix(kx), ky = 1 * as.matrix(ky))
  indices <- match_row_names(kernels$ky, kernels$kx)
  kernels$ky <- kernels$ky[indices, indices]
  call_python("kernel_correlation", kernels)
}

# Returns the indices of the kernel's rows in `other`, or TRUE to align by position. Digit labels
# are ignored, because as.matrix() assigns them to every unlabeled dist.
match_row_names <- function(other, kernel) {
  expected <- bundled$get_row_index(kernel)
  actual <- bundled$get_row_index(other)
  is_named <- expected$kind == "names" && actual$kind == "names"
  is_permutation <- is_named && setequal(expected$labels, actual$labels)
  if (is_permutation) match(expected$labels, actual$labels) else TRUE
}

#' @rdname kmerf_kernel
#' @export
kmerf_plot_kernel <- function(kernel, y, ...) {
  xlab <- paste("Rows sorted by", format_expression(substitute(y)))
  if (!identical(dim(kernel), rep(length(y), 2L)) || anyNA(y)) {
    raise_error("kernel must be square, and y must have one non-missing value per row of kernel.")
  }
  y <- y[match_row_names(y, kernel)]
  sorted <- kernel[order(y), order(y)]
  clipped <- sorted
  diag(clipped) <- NA # The diagonal of ones would dominate the color scale.
  clipped <- pmin(clipped, max(stats::quantile(clipped, 0.99, na.rm = TRUE), 1e-3))
  rows <- seq_along(y)
  defaults <- list(
    x = rows, y = rows, z = clipped, ylim = c(length(y), 0) + 0.5, useRaster = TRUE, ylab = "",
    xlab = xlab, col = grDevices::hcl.colors(64L, "Blues", rev = TRUE)
  )
  do.call(graphics::image, utils::modifyList(defaults, list(...)))
  invisible(sorted)
}
