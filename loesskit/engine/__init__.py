"""Arrays in, arrays out: a distance, a neighbourhood, a kernel and a local polynomial.

Arrays hold one point per column, so that each coordinate is contiguous.
"""
