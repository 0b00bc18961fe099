# A draw is mu, tau and w, for one column. See chains.R for the arguments.
suppressMessages(library(rjags))
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "chains.R"))

model <- "model {
  for (i in 1:n) { z[i] ~ dcat(w); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }
  for (j in 1:k) { mu[j] ~ dnorm(centre, 1 / span^2); tau[j] ~ dgamma(2, rate) }
  rate ~ dgamma(0.2, 10 / span^2)
  w ~ ddirch(ones)
}"

time_chains(function(chain, draws) {
  k <- settings$k
  data <- list(y = y[, 1], n = settings$n, k = k, centre = mean(range(y)), span = diff(range(y)),
               ones = rep(1, k))
  starts <- list(mu = unname(quantile(y, (seq_len(k) - 0.5) / k)), tau = rep(k^2 / var(y[, 1]), k),
                 .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain + 1)
  sampler <- jags.model(textConnection(model), data, starts, n.adapt = 0, quiet = TRUE)
  as.matrix(coda.samples(sampler, c("mu", "tau", "w"), draws, progress.bar = "none"))
})
