# Kaplan-Meier curves of the veteran table. Run it from the repository's root.
library(survival)
d <- read.csv("examples/data/veteran.csv")
d$w <- 0.5 + (seq_len(nrow(d)) %% 4) / 3
d$pair <- (seq_len(nrow(d)) - 1) %/% 2
curve <- function(fit) {
  median <- quantile(fit, 0.5)
  list(
    time = fit$time, at_risk = fit$n.risk, events = fit$n.event, censored = fit$n.censor,
    estimate = fit$surv, lower = fit$lower, upper = fit$upper,
    median = c(t(cbind(median$quantile, median$lower, median$upper)))
  )
}
shares <- function(fit) curve(fit)[c("estimate", "lower", "upper")]
plain <- survfit(Surv(time, status) ~ 1, d)
out <- list(
  all = curve(plain),
  celltype = curve(survfit(Surv(time, status) ~ celltype, d)),
  at_risk = summary(plain, times = seq(0, 800, 200))$n.risk,
  narrow = shares(survfit(Surv(time, status) ~ 1, d, conf.int = 0.8)),
  weighted = shares(survfit(Surv(time, status) ~ 1, d, weights = w, robust = TRUE)),
  grouped = shares(survfit(Surv(time, status) ~ 1, d, weights = w, cluster = pair))
)
jsonlite::write_json(out, "tests/reference/survival/curves.json", digits = I(10), na = "null")
