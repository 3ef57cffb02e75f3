# Tests the richer of two models with mgcv, for each sample in a CSV file.
# The arguments are the file, the family, and the terms of the plainer and the richer model.
# Each line of output has the added smooths' least p-value, times their number; and that of anova.
suppressMessages(library(mgcv))
given <- commandArgs(trailingOnly = TRUE)
for (d in split(all <- read.csv(given[1]), all$sample)) {
  d$g <- ordered(d$g)
  d$status <- if (given[2] == "cox.ph") d$event else 1
  fit <- function(terms) gam(as.formula(paste("y ~", terms)), given[2], d, status, method = "REML")
  plainer <- fit(given[3])
  richer <- fit(given[4])
  smooths <- summary(richer)$s.table
  added <- smooths[!rownames(smooths) %in% rownames(summary(plainer)$s.table), "p-value"]
  table <- anova(plainer, richer, test = if (given[2] == "gaussian") "F" else "Chisq")
  cat(min(added) * length(added), table[2, ncol(table)], "\n")
}
