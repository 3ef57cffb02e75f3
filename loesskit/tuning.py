"""The numbers that were tuned for the default curve and band, each with its reason.

Each is here because the scorecard or the field trial is worse without it. Limits of time and
memory, and guards against rounding, stay beside the code that they protect.
"""

# ---- The ladder of windows ----


# ---- Choosing among the windows ----


# ---- The noise model ----


# ---- Bands and tests ----
