"""The numbers that were tuned for the default curve and band, each with its reason.

Each is here because the scorecard or the field trial is worse without it. Limits of time and
memory, and guards against rounding, stay beside the code that they protect.
"""

# ---- The ladder of windows ----

# The spline that joins the local fits has so many knots in a radius, enough to follow them.
KNOTS_A_RADIUS = 4
# Its stiffness, in rows. It hardly moves a fit to many rows, and evens out fits to few.
STIFFNESS = 0.15
# Its knots take a radius as at most this share of the range, or it would flatten a parabola.
WIDEST_STIFFNESS = 0.25
# A predictor of a surface is tried at these scales: with longer windows, and as all but straight.
SURFACE_SCALES = 0.3, 0.06
# Those trials share the choice by exp(−risk / this). A sharper choice would follow the noise.
SCALE_TEMPERATURE = 2.0


# ---- Choosing among the windows ----

PRICE, TEMPERATURE = 4.3, 1.3
SURFACE_PRICE, LINK_PRICE = 2.6, 3.45
REACH, BLUR, NARROWING = 0.55, 0.35, 0.25
PILOT_INFLATION = 1.7


# ---- The noise model ----

NEAR_TIE = 1e-3
HEAP = 10
VARIANCE_PRICE, VARIANCE_TEMPERATURE = 3.5, 3.0
SPENT, TAIL_A, TAIL_B = 1.1, 1.6, 1.8
DEPENDENCE_PRICE = 4.0
DOUBTFUL_EVIDENCE = 4.0
MIXED_PRICE, UNEVEN_PRICE, FEW_SITES_PRICE = 6.0, 8.0, 250.0
MOST_SHARING_EDF, PLAUSIBLE_EDF = 0.65, 24
FEWEST_SITES, FEWEST_SERIAL = 8, 20
LINE_HEIGHT = 9.0
CYCLE_EDF = 1.3
NEGLIGIBLE = 0.05
VUONG, CYC = 1.0, 1
LONGEST_MEMORY, LONGEST_MIXED_MEMORY = 1 / 16, 1 / 200


# ---- Bands and tests ----

# A modelled variance has at least so many degrees of freedom.
LEAST_DF = 4.0
# The automatic curve's squared bias is at least this share of its variance. Events and amounts
# show a feature less clearly, so their curves more often miss one.
BIAS_SHARE, LINK_BIAS_SHARE = 0.27, 0.8
# To that is added what the curve would blunt of a fit so many rungs narrower, over so many radii.
BIAS_RUNGS, BIAS_POOLING = 1.2, 0.5
# A whole curve is left where its bias peaks, which a normal law understates by about this factor.
BIAS_PEAK = 1.45
# A cusp in the true curve is rounded over the first number of radii, and fades over the second.
CUSP_TIP, CUSP_RADII = 0.12, 1.0
# A cusp's radius is at most this share of the length that the data cover.
WIDEST_CUSP = 0.35
# A window is taken to miss at least this much of such cusps, as a sum of squares.
LEAST_MISSED = 0.003
# Beyond this many radii from the data, the error grows towards half the range of the curve.
GAP_RADII = 0.4


# ---- Additive models ----

# A smooth of events has a prior with this standard deviation on the link scale, which keeps it
# finite where it separates the outcomes.
LINK_SPREAD = 20.0
# Any other automatic smooth has one with this many standard deviations of the response, which
# keeps smooths of related predictors from being huge and cancelling.
SPREAD = 0.7
# A monotone smooth that fell by one would pay as if every row were off by the root of this.
WRONG_WAY = 2.0
# The fit that gives the coefficients passes half of the wave of this order, on 300 rows.
WAVE_ORDER = 6.5
# The windows are chosen again if they lowered the residual sum of squares by this share.
MISSED_SHARE = 0.05
