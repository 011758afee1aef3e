library(testthat)
library(kmerf)

test_check("kmerf")
