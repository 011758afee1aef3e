# Lints the R code, checks that the manual matches it, and runs R CMD check on the tarball.
# Any note, warning or skipped test is a failure.
root <- getwd()
options(lintr.linter_file = file.path(root, "r-wrapper", ".lintr"), warn = 1L)
lints <- c(
  lintr::lint_package("r-wrapper", exclusions = list("inst")),
  unlist(lapply(c("kmerf", ".ci", "benchmarks"), lintr::lint_dir), recursive = FALSE)
)
if (length(lints)) {
  print(structure(lints, class = "lints"))
  stop("lintr found problems.")
}

check_directory <- tempfile()
contrib_directory <- file.path(check_directory, "repository", "src", "contrib")
dir.create(contrib_directory, recursive = TRUE)
invisible(file.create(file.path(contrib_directory, "PACKAGES")))
setwd(check_directory)
stopifnot(system2("R", c("CMD", "build", shQuote(file.path(root, "r-wrapper")))) == 0L)
tarball <- Sys.glob("kmerf_*.tar.gz")

untar(tarball)
read_manual <- function() lapply(c("kmerf/NAMESPACE", Sys.glob("kmerf/man/*")), readLines)
committed <- read_manual()
suppressMessages(roxygen2::roxygenise("kmerf", load_code = "installed"))
if (!identical(read_manual(), committed)) stop("Run roxygen2::roxygenise(\"r-wrapper\").")

# An empty repository and these settings let the check run offline.
writeLines(sprintf("options(repos = c(CRAN = 'file://%s/repository'))", check_directory), "profile")
Sys.setenv(
  R_PROFILE_USER = file.path(check_directory, "profile"),
  "_R_CHECK_CRAN_INCOMING_REMOTE_" = "false",
  "_R_CHECK_SYSTEM_CLOCK_" = "false"
)
system2("R", c("CMD", "check", "--as-cran", "--no-manual", tarball))
output <- readLines(Sys.glob("kmerf.Rcheck/tests/testthat.Rout*"))
test_summary <- utils::tail(grep("[ FAIL", output, fixed = TRUE, value = TRUE), 1L)
writeLines(test_summary)
stopifnot(
  "R CMD check is not clean." = "Status: OK" %in% readLines("kmerf.Rcheck/00check.log"),
  "An R test was skipped or warned." = grepl("WARN 0 | SKIP 0", test_summary, fixed = TRUE)
)
