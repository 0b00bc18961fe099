# Shared by the samplers. Usage: Rscript PEER.R DATA OUT ROWS COLUMNS K CHAINS CORES DRAWS BURN_IN
# Writes each draw as doubles, and prints the seconds taken.
arguments <- commandArgs(TRUE)
settings <- as.list(setNames(as.integer(arguments[3:9]),
                             c("n", "d", "k", "chains", "cores", "draws", "burn_in")))
y <- matrix(readBin(arguments[1], "double", settings$n * settings$d), settings$n, byrow = TRUE)

time_chains <- function(run_chain) {
  invisible(run_chain(0, 2))  # loads everything before the clock starts
  started <- Sys.time()
  chains <- parallel::mclapply(seq_len(settings$chains), run_chain,
                               draws = settings$burn_in + settings$draws, mc.cores = settings$cores)
  cat(as.numeric(Sys.time() - started, units = "secs"))
  writeBin(unlist(lapply(chains, function(draws) t(draws[-seq_len(settings$burn_in), ]))),
           arguments[2])
}
