"""Adapters for scikit-learn, seaborn and plotnine. Each is imported only on request."""
