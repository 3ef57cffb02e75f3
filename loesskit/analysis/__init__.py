"""A fit in the caller's rows and units: what the reports and the public results both read."""
