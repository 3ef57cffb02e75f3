"""Many responses on the same rows: what their fits have in common is computed once."""
