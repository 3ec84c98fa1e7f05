# Prints the edf that mgcv gives on two_minima.csv: simulated rows whose GCV has several minima.
library(mgcv)
rows <- read.csv("two_minima.csv")
print(summary(gam(y ~ s(a) + s(b) + s(c) + g, gaussian("log"), rows, weights = w))$edf)
