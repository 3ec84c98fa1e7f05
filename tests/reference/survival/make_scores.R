# Scores of given predictions, and forests' concordance. Run it from the repository's root.
library(survival)
library(randomForestSRC)

scores <- function(data, formula, horizon, weights = NULL) {
  data$w <- if (is.null(weights)) 1 else weights
  fit <- eval(bquote(coxph(.(formula), data = .(data), weights = w, robust = FALSE)))
  edges <- unique(c(0, sort(data$time[data$time < horizon]), horizon))
  # Just before each edge, where R's shift of censored times by half a step has been passed.
  curve <- brier(fit, edges[-1] - 1e-6)
  at <- brier(fit, horizon, detail = TRUE)
  chances <- as.vector(at$phat)
  observed <- summary(survfit(Surv(time, status) ~ 1, data, weights = w), times = horizon)
  ranked <- concordance(Surv(time, status) ~ chances, data, weights = w, reverse = TRUE)
  list(
    horizon = horizon, weights = weights, score = unname(fit$linear.predictors), chances = chances,
    concordance = ranked$concordance, concordance_se = sqrt(ranked$var),
    brier = at$brier, brier_baseline = at$brier / (1 - at$rsquared),
    integrated_brier = sum(curve$brier * diff(edges)) / horizon,
    kaplan_meier = observed$surv, greenwood = observed$std.err
  )
}

forest <- function(data) {
  mean(sapply(1:10, function(seed) {
    set.seed(seed)
    grown <- rfsrc(Surv(time, status) ~ ., data, use.uno = FALSE)
    1 - tail(grown$err.rate, 1)
  }))
}

pbc <- read.csv("examples/data/pbc.csv", stringsAsFactors = TRUE)[-1]
veteran <- read.csv("examples/data/veteran.csv", stringsAsFactors = TRUE)
of_veteran <- Surv(time, status) ~ karno + celltype
values <- list(
  scores = list(
    pbc = scores(pbc, Surv(time, status) ~ age + log(bili) + albumin + edema, 1825),
    # Two rows end at 100, one by the event and one censored.
    veteran = scores(veteran, of_veteran, 100),
    weighted = scores(veteran, of_veteran, 200, 0.5 + seq_len(nrow(veteran)) %% 4)
  ),
  forest_concordance = list(pbc = forest(na.omit(pbc)), veteran = forest(veteran))
)
jsonlite::write_json(values, "tests/reference/survival/scores.json", auto_unbox = TRUE, digits = 12, null = "null")
