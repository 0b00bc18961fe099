# A draw is w, then mu and rooti by component. See chains.R for the arguments.
suppressMessages(library(bayesm))
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "chains.R"))

time_chains(function(chain, draws) {
  set.seed(chain)
  # Standardising suits bayesm's default prior, which is centred at zero with unit scale.
  capture.output(fit <- rnmixGibbs(list(y = scale(y)), list(ncomp = settings$k),
                                   list(R = draws, keep = 1, nprint = 0))$nmix)
  cbind(fit$probdraw, matrix(unlist(fit$compdraw, use.names = FALSE), nrow = draws, byrow = TRUE))
})
