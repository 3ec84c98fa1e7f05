# Writes jags_outliers.json: the SAT model with three gross outliers. Run from the project's root.
library(rjags)
sat <- read.csv("examples/data/sat.csv")
y <- sat$SATT
y[c(4, 21, 42)] <- y[c(4, 21, 42)] + c(3000, -2500, 20000)
x <- as.matrix(sat[c("Spend", "PrcntTake")])
model <- jags.model(textConnection("model {
  for (i in 1:length(y)) { y[i] ~ dt(a + inprod(b, x[i, ]), 1 / s^2, nu) }
  a ~ dnorm(0, 1 / 4)
  for (j in 1:2) { b[j] ~ dnorm(0, 1 / 4) }
  s ~ dunif(1e-5, 10)
  nu ~ dexp(1 / 30)
}"), list(y = c(scale(y)), x = scale(x)), n.chains = 4, n.adapt = 2000, quiet = TRUE,
  inits = lapply(1:4, function(i) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i)))
draws <- coda.samples(model, c("b", "nu", "s"), 20000, progress.bar = "none")
found <- summary(draws)$statistics * c(sd(y) / apply(x, 2, sd), 1, sd(y))
entries <- sprintf('"%s": {"mean": %.6g, "mcse": %.3g}',
  c(colnames(x), "nu", "sigma"), found[, "Mean"], found[, "Time-series SE"])
writeLines(paste0("{", paste(entries, collapse = ",\n "), "}"),
  "tests/reference/statistics/jags_outliers.json")
