"""What users hold: a fit, a classifier, or a fit for each group, on the caller's own index."""
