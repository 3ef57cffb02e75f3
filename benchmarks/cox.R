# Fits every sample in the file named first with mgcv's cox.ph, and writes to the file named second.
# A sample is its rows and places, then the columns x, u, z, time and died, and then the places.
# A result is the log hazard ratio of each place against the last, and then its standard error.
suppressMessages(library(mgcv))
paths <- commandArgs(trailingOnly = TRUE)
input <- file(paths[1], "rb")
output <- file(paths[2], "wb")

while (length(sizes <- readBin(input, "double", 2))) {
  values <- matrix(readBin(input, "double", 5 * sizes[1]), sizes[1])
  data <- setNames(as.data.frame(values), c("x", "u", "z", "time", "died"))
  places <- data.frame(x = readBin(input, "double", sizes[2]), u = 0, z = 0)
  fit <- gam(time ~ s(x) + u + z, cox.ph(), data, weights = died)
  rows <- predict(fit, places, type = "lpmatrix")
  rows <- sweep(rows, 2, rows[sizes[2], ])
  writeBin(c(rows %*% coef(fit), sqrt(rowSums(rows %*% vcov(fit) * rows))), output)
}
close(output)
