# Usage: Rscript bayesm.R DATA K CHAINS CORES DRAWS BURN_IN SEED OUT
# Writes each draw as doubles (w, then mu and rooti by component); prints the seconds taken.
suppressMessages({library(bayesm); library(parallel)})
arguments <- commandArgs(TRUE)
y <- as.matrix(read.csv(arguments[1], header = FALSE))
settings <- as.list(setNames(as.integer(arguments[2:7]),
                             c("k", "chains", "cores", "draws", "burn_in", "seed")))

run_chain <- function(chain, draws) {
  set.seed(settings$seed + chain)
  # Standardising suits bayesm's default prior, which is centred at zero with unit scale.
  capture.output(fit <- rnmixGibbs(list(y = scale(y)), list(ncomp = settings$k),
                                   list(R = draws, keep = 1, nprint = 0))$nmix)
  components <- matrix(unlist(fit$compdraw, use.names = FALSE), nrow = draws, byrow = TRUE)
  cbind(fit$probdraw, components)
}

invisible(run_chain(0, 5))  # loads everything before the clock starts
started <- Sys.time()
chains <- mclapply(seq_len(settings$chains), run_chain,
                   draws = settings$burn_in + settings$draws, mc.cores = settings$cores)
cat(as.numeric(Sys.time() - started, units = "secs"))
kept <- lapply(chains, function(draws) t(draws[-seq_len(settings$burn_in), ]))
writeBin(unlist(kept), arguments[8])
