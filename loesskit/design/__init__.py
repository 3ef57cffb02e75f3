"""From a formula and a data frame to float arrays and row labels, and back again for new data."""
