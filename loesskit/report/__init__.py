"""Summaries and plots. They read an analysis and compute no statistics."""
