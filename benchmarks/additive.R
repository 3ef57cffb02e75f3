# Fits every sample in the file named first with mgcv, and writes the results to the file named second.
# A sample is its rows, smooths and family's number, and then the columns a, b, z, g and y, as doubles.
# A result is the two coefficients and their standard errors, then each smooth and its own at the rows.
suppressMessages(library(mgcv))
paths <- commandArgs(trailingOnly = TRUE)
input <- file(paths[1], "rb")
output <- file(paths[2], "wb")

while (length(sizes <- readBin(input, "double", 3))) {
  values <- matrix(readBin(input, "double", 5 * sizes[1]), sizes[1])
  data <- setNames(as.data.frame(values), c("a", "b", "z", "g", "y"))
  model <- if (sizes[2] == 1) y ~ s(a) + z + g else y ~ s(a) + s(b) + z + g
  fit <- gam(model, list(gaussian(), binomial())[[sizes[3] + 1]], data, method = "REML")
  terms <- predict(fit, type = "terms", se.fit = TRUE)
  smooths <- 2 + seq_len(sizes[2])
  coefficients <- c(coef(fit)[2:3], sqrt(diag(vcov(fit)))[2:3])
  writeBin(as.numeric(c(coefficients, terms$fit[, smooths], terms$se.fit[, smooths])), output)
}
close(output)
