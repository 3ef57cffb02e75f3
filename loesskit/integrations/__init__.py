"""Adapters for scikit-learn, seaborn, plotnine and statsmodels. Each is imported on request."""
