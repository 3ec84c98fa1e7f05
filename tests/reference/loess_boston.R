# Writes loess_boston.csv: R's loess of degree 1, computed exactly at each point.
at <- c(1.73, 4, 7.5, 12, 20, 37.97)
fit <- loess(medv ~ lstat, MASS::Boston, span = 0.5, degree = 1, surface = "direct")
write.csv(data.frame(lstat = at, medv = predict(fit, data.frame(lstat = at))),
          "loess_boston.csv", row.names = FALSE)
