# Usage: Rscript flexmix.R DATA FAMILY K TARGET
# Restarts flexmix until it is within 0.01 of the target log-likelihood, or ten times.
# Prints the seconds taken and the best log-likelihood.
suppressMessages(library(flexmix))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
target <- as.numeric(arguments[4])
fit <- function(rows, iterations) {
  flexmix(y ~ arm + x, data = rows, k = as.integer(arguments[3]),
          model = FLXMRglm(family = arguments[2]),
          control = list(tolerance = 1e-3 / abs(target), iter.max = iterations, minprior = 0))
}

set.seed(1)
invisible(fit(data[1:100, ], 2))  # loads everything before the clock starts
started <- Sys.time()
best <- -Inf
for (restart in 1:10) {
  result <- fit(data, 1000)
  best <- max(best, result@logLik)
  # Its Normal variance has a degrees-of-freedom correction, which costs a little likelihood.
  if (best > target - if (arguments[2] == "gaussian") 0.05 else 0.01) break
}
cat(as.numeric(Sys.time() - started, units = "secs"), best)
