# Makes mumin_variants.json: other families, case weights and criteria than the main tables use.
# Run from the repository's root: Rscript tests/reference/statistics/make_mumin_variants.R
library(MuMIn)
options(na.action = "na.fail")
cement <- transform(read.csv("examples/data/cement.csv"), w = rep_len(1:3, 13))
ships <- transform(read.csv("examples/data/ships.csv"), w = rep_len(1:3, 34))
ships <- transform(ships, share = incidents / service, any = as.integer(incidents > 2))

describe <- function(global, rank = "AICc", chat = NULL, ...) {
  ranked <- if (is.null(chat)) dredge(global, rank = rank, ...) else
    dredge(global, rank = rank, chat = chat, ...)
  best <- get.models(ranked, 1:3)
  average <- if (is.null(chat)) model.avg(best, rank = rank) else
    model.avg(best, rank = rank, rank.args = list(chat = chat), dispersion = chat)
  table <- summary(average)$coefmat.full
  list(df = ranked$df, log_lik = as.numeric(ranked$logLik), criterion = ranked[[ncol(ranked) - 2]],
       term = rownames(table), estimate = unname(table[, 1]), se = unname(table[, 2]),
       adjusted_se = unname(table[, 3]))
}

counts <- glm(incidents ~ type + year + period + offset(log(service)), poisson, ships)
chat <- sum(residuals(counts, "pearson")^2) / df.residual(counts)
offset <- "offset(log(service))"
heat <- y ~ X1 + X2 + X3 + X4
cases <- list(
  gamma = describe(glm(heat, Gamma, cement)),
  gamma_log_weighted = describe(glm(heat, Gamma("log"), cement, weights = w)),
  gaussian_log = describe(glm(heat, gaussian("log"), cement), "AIC"),
  gaussian_weighted = describe(lm(heat, cement, weights = w), "BIC"),
  fixed_and_capped = describe(lm(heat, cement), fixed = "X3", m.lim = c(0, 3)),
  poisson_weighted = describe(update(counts, weights = w), "BIC", fixed = offset),
  quasi = describe(counts, "QAICc", chat, fixed = offset),
  proportions = describe(glm(share ~ type + factor(year) + period, binomial, ships,
                             weights = service)),
  binary_weighted = describe(glm(any ~ year + period + log(service), binomial, ships, weights = w))
)
text <- function(x) if (is.character(x)) sprintf('"%s"', x) else sprintf("%.15g", x)
object <- function(x, each) paste0("{", paste0('"', names(x), '": ', sapply(x, each),
                                               collapse = ",\n"), "}")
array <- function(x) paste0("[", paste(text(x), collapse = ", "), "]")
writeLines(object(cases, function(case) object(case, array)),
           "tests/reference/statistics/mumin_variants.json")
