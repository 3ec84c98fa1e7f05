# Makes mgcv_variants.json: Gamma, other links, weights, a long table and exact tail areas.
# Run from the repository's root: Rscript tests/reference/statistics/make_mgcv_variants.R
library(mgcv)
boston <- transform(read.csv("examples/data/boston.csv"), w = rep_len(1:3, 506))
belts <- transform(read.csv("examples/data/seatbelts.csv"), w = rep_len(1:3, 192), trials = 25)
belts$share <- belts$VanKilled / belts$trials
# Multiples of square roots spread evenly, and any language can make the same table.
even <- function(prime) (1:20000 * sqrt(prime)) %% 1
long <- data.frame(a = even(2), b = -log(even(3)), noise = even(5))
long$y <- with(long, sin(6 * a) + sqrt(b) + 2 * noise)
long$event <- with(long, as.integer(noise < plogis(sin(6 * a) + sqrt(b) - 1)))

# By default mgcv stops a little short of the minimum.
strict <- gam.control(epsilon = 1e-11, mgcv.tol = 1e-11, newton = list(conv.tol = 1e-10))

case <- function(data, formula, family, link, weights = NULL) {
  table <- get(data)
  table$.w <- if (is.null(weights)) 1 else table[[weights]]
  made <- do.call(if (family == "gamma") "Gamma" else family, list(link))
  fits <- lapply(c(gcv = "GCV.Cp", reml = "REML"), function(method) {
    fit <- gam(as.formula(formula), made, table, weights = .w, method = method, control = strict)
    s <- summary(fit)
    first <- predict(fit, head(table, 12), se.fit = TRUE)
    list(score = unname(fit$gcv.ubre), scale = fit$sig2, r2_adjusted = s$r.sq,
         deviance_explained = s$dev.expl, smooths = unname(s$s.table),
         parametric = unname(s$p.table), link = unname(first$fit), link_se = unname(first$se.fit))
  })
  c(list(data = data, formula = formula, family = family, link = link, weights = weights), fits)
}
houses <- "medv ~ s(lstat) + s(rm, k=6) + s(dis) + chas"
cases <- list(
  gamma = case("boston", houses, "gamma", "inverse"),
  gamma_log_weighted = case("boston", houses, "gamma", "log", "w"),
  gaussian_weighted = case("boston", houses, "gaussian", "identity", "w"),
  gaussian_log = case("boston", "medv ~ s(lstat) + s(rm, k=6) + chas", "gaussian", "log"),
  poisson_weighted = case("belts", "VanKilled ~ s(Month) + Quarter + offset(log(kms))",
                          "poisson", "log", "w"),
  proportions = case("belts", "share ~ s(Month) + Quarter * PetrolPrice", "binomial", "logit",
                     "trials"),
  long_gaussian = case("long", "y ~ s(a) + s(b)", "gaussian", "identity"),
  long_binomial = case("long", "event ~ s(a) + s(b)", "binomial", "logit"))

tails <- expand.grid(statistic = c(3, 30, 70), rank = c(1.3, 2.5, 8.41), df = c(0, 36))
tails$p <- apply(tails, 1, function(at) {
  part <- at[2] %% 1
  weights <- c(rep(1, floor(at[2]) - 1), (1 + part + c(1, -1) * sqrt(1 - part^2)) / 2)
  if (at[3] == 0) return(psum.chisq(at[1], weights, tol = 1e-9, nlim = 1e8))
  psum.chisq(0, c(weights, -at[1] / at[3]), c(weights^0, at[3]), tol = 1e-9, nlim = 1e8)
})
jsonlite::write_json(list(cases = cases, tails = tails), auto_unbox = TRUE, digits = I(9),
                     null = "null", "tests/reference/statistics/mgcv_variants.json")
