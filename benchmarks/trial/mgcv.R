# Fits each model listed in the folder's models.csv to the rows of its table that are not held out.
# It writes the predictions at the other rows, or an empty file if mgcv cannot fit the model.
suppressMessages(library(mgcv))
setwd(commandArgs(trailingOnly = TRUE)[1])
families <- list(
  gaussian = gaussian(), binomial = binomial(), poisson = poisson(), gamma = Gamma("log")
)
models <- read.csv("models.csv")

for (i in seq_len(nrow(models))) {
  data <- read.csv(paste0(i, ".csv"))
  known <- data[data$held == 0, ]
  size <- function(x) min(10, length(unique(x)) - 1)
  values <- tryCatch(suppressWarnings({
    fit <- gam(as.formula(models$formula[i]), families[[models$family[i]]], known, method = "REML")
    predict(fit, if (any(data$held == 1)) data[data$held == 1, ] else known, type = "response")
  }), error = function(e) numeric())
  writeBin(as.numeric(values), paste0(i, ".out"))
}
