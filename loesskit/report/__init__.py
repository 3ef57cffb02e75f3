"""Summaries and plots. They read a fitted model and compute no statistics."""
