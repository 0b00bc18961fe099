# Usage: Rscript mclust.R DATA ROWS COLUMNS K TOLERANCE. Prints the seconds and the log-likelihood.
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
sizes <- as.numeric(arguments[2:5])
y <- matrix(readBin(arguments[1], "double", sizes[1] * sizes[2]), sizes[1], byrow = TRUE)
set.seed(1)
started <- Sys.time()
fit <- Mclust(y, sizes[3], "VVV", control = emControl(tol = sizes[4], itmax = 200), verbose = FALSE)
cat(as.numeric(Sys.time() - started, units = "secs"), format(fit$loglik, digits = 15))
