# Makes cox.json: Cox models, their curves and tests, and MuMIn's averages of them.
# Run from the repository's root: Rscript tests/reference/survival/make_cox_reference.R
library(survival)
library(splines)
library(MuMIn)
options(na.action = "na.fail")
veteran <- read.csv("examples/data/veteran.csv")
veteran <- transform(veteran, w = rep_len(c(1, 2, 3), 137), part = rep_len(c(0.4, 1, 2.3), 137),
                     site = rep_len(1:40, 137), shift = age / 50, month = ceiling(time / 30))
exact <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
shown <- veteran[c(1, 20, 50, 137), ]

describe <- function(fit, times = c(30, 100, 400)) {
  curves <- summary(survfit(fit, shown), times = times)
  test <- cox.zph(fit)
  list(term = names(coef(fit)), estimate = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))),
       log_lik = fit$loglik, aic = AIC(fit), times = times, survival = t(unname(curves$surv)),
       survival_se = t(unname(curves$std.err)), martingale = unname(head(residuals(fit), 10)),
       zph = list(term = rownames(test$table), statistic = unname(test$table[, 1]),
                  df = unname(test$table[, 2]), p_value = unname(test$table[, 3]),
                  scaled_by_time = t(unname(rowsum(test$y, test$time)))[, 1:10]))
}

averaged <- function(global, rank = "AICc", ...) {
  ranked <- dredge(global, rank = rank, ...)
  models <- get.models(ranked, TRUE)
  average <- model.avg(models[1:6], rank = rank)
  table <- function(found) list(term = rownames(found), estimate = unname(found[, 1]),
                                se = unname(found[, 2]), z = unname(found[, 3]))
  list(terms = unname(lapply(models, function(fit) I(attr(terms(fit), "term.labels")))),
       df = ranked$df, log_lik = as.numeric(ranked$logLik), criterion = ranked[[ncol(ranked) - 2]],
       weight = as.numeric(ranked$weight), full = table(summary(average)$coefmat.full),
       conditional = table(summary(average)$coefmat.subset), importance = as.list(c(sw(average))))
}

plain <- Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior
tied <- Surv(month, status) ~ trt + celltype + karno + offset(shift)
fits <- list(
  plain = describe(coxph(plain, veteran, control = exact)),
  curved = describe(coxph(Surv(time, status) ~ ns(karno, 3) + trt * celltype + log(diagtime),
                          veteran, control = exact)),
  tied = describe(coxph(tied, veteran, weights = w, control = exact), c(1, 3, 12)),
  fractional = describe(coxph(plain, veteran, weights = part, control = exact)),
  grouped = describe(coxph(tied, veteran, weights = w, cluster = site, control = exact), c(1, 3, 12))
)
ridged <- coxph(Surv(time, status) ~ ridge(trt, prior, theta = 20, scale = FALSE), veteran,
                control = exact)
averages <- list(
  plain = averaged(coxph(plain, veteran, control = exact)),
  crossed = averaged(coxph(Surv(time, status) ~ trt * karno + age + prior, veteran, control = exact),
                     "BIC"),
  tied = averaged(coxph(tied, veteran, weights = w, control = exact), fixed = "offset(shift)"),
  fractional = averaged(coxph(plain, veteran, weights = part, control = exact), "AIC")
)
jsonlite::write_json(list(fits = fits, ridge = unname(coef(ridged)), averages = averages),
                     "tests/reference/survival/cox.json", digits = I(11), auto_unbox = TRUE)
