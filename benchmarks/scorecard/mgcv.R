# Fits every sample in the file named first, and writes each curve and band to the file named second.
# A sample is its rows, points, predictors and family's number, then x, y and the points, as doubles.
suppressMessages(library(mgcv))
paths <- commandArgs(trailingOnly = TRUE)
input <- file(paths[1], "rb")
output <- file(paths[2], "wb")
families <- list(gaussian(), binomial(), poisson(), Gamma("log"))

read_frame <- function(rows, predictors) {
  values <- matrix(readBin(input, "double", rows * predictors), rows, byrow = TRUE)
  setNames(as.data.frame(values), c("a", "b")[1:predictors])
}

while (length(sizes <- readBin(input, "double", 4))) {
  data <- read_frame(sizes[1], sizes[3])
  data$y <- readBin(input, "double", sizes[1])
  points <- read_frame(sizes[2], sizes[3])
  family <- families[[sizes[4] + 1]]
  k <- min(20, length(unique(data$a)) - 1)
  model <- if (sizes[3] == 1) y ~ s(a, k = k) else y ~ te(a, b, k = 7)
  link <- predict(gam(model, family, data, method = "REML"), points, se.fit = TRUE)
  half <- qnorm(0.975) * link$se.fit
  writeBin(family$linkinv(as.numeric(c(link$fit, link$fit - half, link$fit + half))), output)
}
close(output)
