"""Timings beside other packages, and seeded simulations. See docs/performance.md."""
