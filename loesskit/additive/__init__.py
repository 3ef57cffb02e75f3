"""Additive models, on arrays: several smooths and a linear part, fitted together."""
