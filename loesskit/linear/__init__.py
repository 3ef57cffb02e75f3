"""A linear smoother applied to a sample: what every family's fit and inference rest on."""
