# The R side of one benchmark row: Rscript peers.R JOB WORKLOAD FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
folder <- arguments[3]
data <- read.csv(file.path(folder, paste0(arguments[2], ".csv")))
features <- setdiff(names(data), "y")
options(rf.cores = parallel::detectCores(), mc.cores = parallel::detectCores(), na.action = "na.fail")
set.seed(1)

# Loading a package is not part of the timed call.
package <- switch(job, subsets = "MuMIn", leaps = "leaps", gam = , bam = , site_gam = , site_bam = "mgcv", robust = "rjags", ranger = "ranger", "randomForestSRC")
suppressMessages(library(package, character.only = TRUE))
grow <- function() rfsrc(y ~ ., data, ntree = 1000, mtry = 5, nodesize = 5, nsplit = 0, samptype = "swr")
if (job %in% c("dependence", "vimp", "pairs", "depth")) forest <- grow()
importance <- function(...) vimp(forest, ..., importance = "permute", block.size = 1)$importance
smooths <- as.formula(paste("y ~", paste0("s(", features, ")", collapse = " + ")))
at_sites <- y ~ te(x0, x1) + s(x2) + s(site, bs = "re")
if ("site" %in% features) data$site <- factor(data$site)
per_draw <- 1

robust <- function() {
  code <- "model {
    for (i in 1:n) { y[i] ~ dt(b0 + inprod(x[i, ], b), pow(s, -2), nu) }
    b0 ~ dnorm(0, 0.25)
    for (j in 1:2) { b[j] ~ dnorm(0, 0.25) }
    s ~ dunif(0.00001, 10)
    nu ~ dexp(1 / 30)
  }"
  given <- list(y = as.vector(scale(data$y)), x = scale(data[features]), n = nrow(data))
  model <- jags.model(textConnection(code), given, n.chains = 4, n.adapt = 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  draws <- coda.samples(model, c("b0", "b", "s", "nu"), 10000, progress.bar = "none")
  per_draw <<- 1000 / min(coda::effectiveSize(draws))
  colMeans(as.matrix(draws))[c("b[1]", "b[2]")] * sd(data$y) / sapply(data[features], sd)
}

# It gives residual sums alone, a row for each number of coefficients. One call is too short to time.
by_leaps <- function() {
  per_draw <<- 1 / 20
  count <- length(features)
  for (turn in 1:20) {
    sums <- regsubsets(y ~ ., data, nbest = choose(count, count %/% 2), nvmax = count, really.big = TRUE)$ress
  }
  n <- nrow(data)
  k <- row(sums) + 1
  sort(n * log(2 * pi * sums / n) + n + 2 * k * n / (n - k - 1))[1:20]
}

seconds <- system.time(values <- switch(job,
  grow = grow()$ntree,
  dependence = {
    curves <- plot.variable(forest, features, partial = TRUE, npts = 25, granule = 1,
                            sorted = FALSE, show.plots = FALSE)$pData
    unlist(lapply(curves, `[[`, "yhat"))
  },
  vimp = importance()[c("lstat", "rm")],
  pairs = {
    importance()
    pairs <- combn(features, 2, simplify = FALSE)
    paired <- sapply(pairs, importance, joint = TRUE)
    paired[sapply(pairs, setequal, c("lstat", "rm"))]
  },
  depth = t(max.subtree(forest, max.order = 1, sub.order = TRUE)$sub.order),
  subsets = {
    global <- if (all(data$y %in% 0:1)) glm(y ~ ., binomial(), data) else lm(y ~ ., data)
    suppressMessages(dredge(global))$AICc[1:20]
  },
  leaps = by_leaps(),
  gam = fitted(gam(smooths, data = data))[1:2000],
  bam = fitted(bam(smooths, data = data, discrete = TRUE))[1:2000],
  site_gam = fitted(gam(at_sites, nb(), data))[1:2000],
  site_bam = fitted(bam(at_sites, nb(), data, discrete = TRUE))[1:2000],
  ranger = sqrt(ranger(y ~ ., data, num.trees = 100, mtry = 7, min.node.size = 8)$prediction.error),
  survival = 1 - rfsrc(Surv(y, event) ~ ., data, ntree = 100, mtry = 5, nodesize = 15, use.uno = FALSE)$err.rate[100],
  robust = robust()
))[["elapsed"]]

writeLines(sprintf('{"seconds": %.6f, "values": [%s]}', seconds * per_draw,
                   paste(sprintf("%.15g", as.vector(values)), collapse = ",")),
           file.path(folder, "outcome.json"))
