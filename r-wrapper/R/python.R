python_packages <- c(
  "formulaic>=1.2.2", "joblib>=1.6", "narwhals>=2.31", "numba>=0.68.1", "numpy>=2.5",
  "pandas>=3.1.2", "psutil>=7.2.2", "scikit-learn>=1.10", "scipy>=1.18.1", "statsmodels>=0.15",
  "tqdm>=4.70.2"
)

# The R code that is shared with rpy2, and the Python module `bridge` once it is imported.
bundled <- new.env()

.onLoad <- function(libname, pkgname) {
  path <- system.file("python/kmerf/inputs/conversion/serialize_table.R", package = pkgname)
  if (!nzchar(path)) {
    stop(
      "kmerf was installed without its Python code, from a checkout without symbolic links. ",
      "Clone it with `git clone -c core.symlinks=true` and reinstall it.",
      call. = FALSE
    )
  }
  sys.source(path, bundled)
  reticulate::py_require(python_packages, python_version = ">=3.14")
}

get_python_bridge <- function() {
  if (is.null(bundled$bridge)) {
    validate_python()
    path <- system.file("python", package = "kmerf")
    # A kmerf module that Python has already imported takes precedence over the bundled one.
    imported_version <- reticulate::import_from_path("kmerf", path)$`__version__`
    if (imported_version != getNamespaceVersion("kmerf")) {
      raise_error(
        "Python has already imported kmerf ", imported_version, ", but this package is version ",
        getNamespaceVersion("kmerf"), ". Restart R and call the R package first."
      )
    }
    bundled$bridge <- reticulate::import("kmerf.rbridge.reticulate_adapter")
  }
  bundled$bridge
}

validate_python <- function() {
  hint <- paste(
    "Restart R and run `Sys.setenv(RETICULATE_PYTHON = \"managed\"); library(kmerf)` before",
    "Python is initialized, so that reticulate downloads Python and the dependencies."
  )
  config <- tryCatch(reticulate::py_config(), error = function(error) {
    raise_error("kmerf could not initialize Python. ", hint, "\n", conditionMessage(error))
  })
  if (config$version < "3.14") {
    raise_error("kmerf requires Python 3.14 or newer; got ", format(config$version), ". ", hint)
  }
  unmet <- Filter(Negate(is_requirement_met), python_packages)
  if (length(unmet)) {
    # reticulate's ephemeral environments have no pip, and must not be modified.
    pip_hint <- if (!isTRUE(config$ephemeral)) {
      command <- c(shQuote(config$python), "-m pip install", shQuote(unmet))
      paste0("In a terminal, run:\n  ", paste(command, collapse = " "), "\nOr: ")
    }
    raise_error("kmerf requires the Python packages ", toString(unmet), ". ", pip_hint, hint)
  }
}

is_requirement_met <- function(requirement) {
  get_version <- reticulate::import("importlib.metadata", convert = TRUE)$version
  version <- tryCatch(get_version(sub(">=.*", "", requirement)), error = \(error) "0")
  numeric_version(sub("[.]?[^0-9.].*", "", version)) >= sub(".*>=", "", requirement)
}

# Calls a function of the Python package, and signals its warnings and errors as R conditions.
call_python <- function(function_name, tables, options = list()) {
  row_count <- if (length(validate_status(tables))) count_rows(tables[[1L]]) else 0L
  serialized <- Map(serialize_option, options, names(options), row_count)
  # reticulate converts a list to a dict only if it has a names attribute, even an empty one.
  options <- stats::setNames(serialized, as.character(names(options)))
  tables <- unname(Map(serialize_argument, tables, names(tables)))
  response <- get_python_bridge()$call_function(function_name, tables, options)
  for (message in response$warnings) warning(warningCondition(message, class = "kmerf_warning"))
  if (!is.null(response$error)) stop(errorCondition(response$error, class = "kmerf_error"))
  response$value
}

# Adds the options whose defaults R determines: `progress`, and `seed`, so that set.seed() works.
build_options <- function(..., seed = NULL, progress = "auto") {
  options <- list(...)
  if ("" %in% methods::allNames(options)) raise_error("Arguments after x and y must be named.")
  if ("random_state" %in% names(options)) raise_error("Use seed instead of random_state.")
  if (identical(progress, "auto") && !interactive()) progress <- FALSE
  seed <- seed %||% sample.int(.Machine$integer.max, 1L)
  c(options, list(random_state = seed, progress = progress))
}
