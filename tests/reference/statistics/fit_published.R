# Fits the models in a job file with mgcv, stats, MASS and MuMIn, and writes what they give.
# tests/published.py runs it: Rscript fit_published.R JOBS.json RESULTS.json
suppressMessages({library(mgcv); library(splines); library(MuMIn)})
arguments <- commandArgs(trailingOnly = TRUE)
options(na.action = "na.fail", warn = -1)
strict <- gam.control(epsilon = 1e-9, newton = list(conv.tol = 1e-9), mgcv.tol = 1e-10)
shown <- 1:12

family_of <- function(job) {
  name <- switch(job$family, gamma = "Gamma", tweedie = "tw", beta = "betar", job$family)
  do.call(name, if (is.null(job$link)) list() else list(link = job$link))
}

shape_of <- function(fit) {
  if (!is.null(fit$family$getTheta)) fit$family$getTheta(TRUE) else fit$theta
}

additive <- function(job, formula, data) {
  fit <- gam(formula, family_of(job), data, select = isTRUE(job$select), knots = job$knots,
             method = if (job$criterion == "reml") "REML" else "GCV.Cp", control = strict)
  if (job$family == "gaussian" && job$criterion == "gcv") {
    # For this one kind of model mgcv has a quicker search, which can stop short of the minimum.
    # Its general search, which an equivalent quasi-family brings in, finishes from there.
    select <- isTRUE(job$select)
    finished <- gam(formula, quasi(), data, select = select, control = strict,
                    in.out = list(sp = pmin(fit$sp, 1e6), scale = fit$sig2))
    fit <- gam(formula, data = data, select = select, sp = pmin(finished$sp, 1e6))
  }
  summarised <- summary(fit)
  found <- list(
    edf = I(as.numeric(summarised$edf)), terms = I(as.character(rownames(summarised$s.table))),
    p = I(as.numeric(summarised$s.pv)), score = unname(fit$gcv.ubre), scale = fit$sig2,
    deviance_explained = summarised$dev.expl, aic = AIC(fit),
    wider_se = unname(c(predict(fit, se.fit = TRUE, unconditional = length(fit$smooth) > 0)$se.fit[shown])),
    coefficients = unname(summarised$p.table[, 1:2, drop = FALSE]))
  if (isTRUE(job$checks)) {
    found$concurvity <- unname(concurvity(fit)[, -1])
    found$k_index <- unname(k.check(fit, n.rep = 1)[, "k-index"])
  }
  c(found, common(fit))
}

linear <- function(job, formula, data) {
  if (job$family == "tweedie") return(gam(formula, tw(), data, method = "ML", control = strict))
  if (job$family == "beta") {
    # mgcv's own ML fails on a beta model with no smooth, so phi is profiled here.
    at <- function(phi) gam(formula, betar(theta = phi), data, control = strict)
    fit <- at(optimize(function(phi) logLik(at(phi)), c(1, 100), maximum = TRUE, tol = 1e-7)$maximum)
    fit$family$n.theta <- 1
    return(fit)
  }
  control <- glm.control(1e-12, 200)
  if (job$family == "nb") return(MASS::glm.nb(formula, data, control = control))
  start <- NULL
  if (job$family == "binomial" && identical(job$link, "log")) {
    start <- c(-2, rep(0, ncol(model.matrix(formula, data)) - 1))
  }
  glm(formula, family_of(job), data, start = start, control = control)
}

common <- function(fit) {
  found <- predict(fit, se.fit = TRUE)
  list(fitted = unname(c(fitted(fit))[shown]), se = unname(c(found$se.fit)[shown]),
       shape = shape_of(fit))
}

single <- function(job, formula, data) {
  fit <- linear(job, formula, data)
  c(list(terms = names(coef(fit)), aic = AIC(fit), deviance = deviance(fit),
         coefficients = unname(cbind(coef(fit), sqrt(diag(vcov(fit)))))), common(fit))
}

averaged <- function(job, formula, data) {
  assign("data_", data, globalenv())
  family <- if (job$family == "quasipoisson") poisson() else family_of(job)
  global <- switch(job$family,
    nb = eval(bquote(MASS::glm.nb(.(formula), data_))),
    tweedie = eval(bquote(gam(.(formula), tw(), data_, method = "ML"))),
    eval(bquote(glm(.(formula), .(family), data_))))
  chat <- sum(residuals(global, "pearson")^2) / df.residual(global)
  how <- if (job$family == "quasipoisson") list(rank = "QAICc", chat = chat) else list()
  if (!is.null(job$apart)) how$subset <- str2lang(sprintf("~ !(%s && %s)", job$apart[1], job$apart[2]))
  if (!is.null(how$subset)) how$subset <- eval(how$subset)
  ranked <- suppressMessages(do.call(dredge, c(list(quote(global)), how)))
  scaled <- if (is.null(how$chat)) list() else list(dispersion = chat)
  average <- do.call(model.avg, c(list(ranked, fit = TRUE), scaled))
  table <- summary(average)$coefmat.full
  list(delta = unname(c(ranked$delta)), log_lik = unname(c(ranked$logLik)), terms = rownames(table),
       coefficients = unname(table[, 1:2]))
}

results <- lapply(jsonlite::read_json(arguments[1], simplifyVector = TRUE, simplifyDataFrame = FALSE), function(job) {
  data <- read.csv(job$table, stringsAsFactors = TRUE)
  if (!is.null(data$stage)) data$stage <- as.ordered(data$stage)
  fit <- switch(job$backend, gam = additive, glm = single, averaged_glm = averaged)
  tryCatch(Filter(Negate(is.null), fit(job, as.formula(job$formula), data)),
           error = function(error) list(error = conditionMessage(error)))
})
jsonlite::write_json(results, arguments[2], auto_unbox = TRUE, digits = I(7), na = "null")
