"""The numbers that were tuned for the default curve and band, each with its reason.

After changing one, run the scorecard and the field trial. Limits of time and
memory, guards against rounding, and what concerns one family or one test stay beside their code.
"""

# ---- The ladder of windows ----

# The widest window with all its curvature holds this share of the rows. Over so many wider rungs
# the curvature fades away, which lets a nearly straight curve be chosen.
WIDEST_CURVED, BENDING_RUNGS = 1.35, 3
# Each rung holds this many times fewer rows than the last. Coarser steps miss the best window, but
# on a surface a step changes the radius less, and a rung costs more.
RUNG_RATIO, SURFACE_RUNG_RATIO = 1.3, 1.45
# A window holds so many bins for each local term, or the curve chases lone rows and the effects
# that tied rows share. Ties count as so many more bins, so that a few levels can be followed.
BINS_PER_TERM, TIED_BINS = 2.6, 14
# A window of counts holds about so many events, or the curve draws a spike at each.
LEAST_INFORMATION = 3.0
# A radius is at least the span's, times the span to this power. That keeps sparse tails calm.
TAIL_POWER = 0.25
# A degree of freedom costs more where the radius is this many times shorter than it would be under
# even x, up to so many times its price. Otherwise the crowded end of a skewed x is a scribble.
CROWDING, MOST_SURCHARGE = 2.5, 4.0
# Curvature gives way once it adds this share of one row's variance to the fit, and a slope at this
# multiple of that. Otherwise a surface swings wildly beside its outermost rows.
TOLERANCE, SLOPE_TOLERANCE = 0.25, 12.0
# The spline that joins the local fits has so many knots in a radius, enough to follow them.
KNOTS_A_RADIUS = 4
# Its stiffness, in rows. It hardly moves a fit to many rows, and evens out fits to few.
STIFFNESS = 0.15
# Its knots take a radius as at most this share of the range, or it would flatten a parabola.
WIDEST_STIFFNESS = 0.25
# Derivatives of the curve are its differences over this share of the radius: for a slope, and for
# higher orders, which shorter steps would make noisy.
DERIVATIVE_STEPS = 0.08, 0.25
# A predictor of a surface is tried at these scales: with longer windows, and as all but straight.
SURFACE_SCALES = 0.3, 0.06
# Those trials share the choice by exp(−risk / this). A sharper choice would follow the noise.
SCALE_TEMPERATURE = 2.0


# ---- Choosing among the windows ----

# A degree of freedom costs this much, where Mallows' Cp charges 2, which overfits. Counts and
# amounts show a feature less clearly, and a surface has one score for the whole, so they pay less.
PRICE, LINK_PRICE, SURFACE_PRICE = 4.3, 3.45, 2.6
# The rungs share the choice by exp(−score / this), so that the curve moves smoothly with the data.
TEMPERATURE = 1.3
# A place pools the scores within the first number of radii. Neighbours then average their choices
# within the second, which takes out much of their noise.
REACH, BLUR = 0.55, 0.35
# The high price keeps noise out but blunts what is real, so a curved fit narrows by so many rungs.
NARROWING = 0.25
# And by so many more at a break: a one-sided window has more bias, and its value is what is asked.
BREAK_NARROWING = 1.5
# A quantile's window is at most so many rungs wider than the mean's: a tail can hide a peak.
WIDER_RUNGS = 1.2


# ---- The noise model ----

# The noise is measured around the curve that GCV picks if it counts each edf so many times. A
# wider curve would pass its bias off as noise.
PILOT_INFLATION = 1.7
# In comparing noise models by −2 log likelihood, a degree of freedom costs this much. A difference
# of less than this much leaves the matter open, and both models count.
EVIDENCE = 4.0
# Serial correlation needs more evidence where x is neither a time nor evenly spaced, and the second
# number over the sites. On few sites it is hard to tell from the curve.
UNEVEN_PRICE, FEW_SITES_PRICE = 8.0, 250.0
# Errors that stay correlated over more than this share of the sites are the curve itself. With an
# independent part as well the model can mimic any wiggly curve, so it gets less memory.
LONGEST_MEMORY, LONGEST_MIXED_MEMORY = 1 / 16, 1 / 200
# A line in the spectrum begins to count as a cycle at this χ² above chance, and does so fully at
# half as much again. A window follows it if it has so many edf for each half wave.
LINE_HEIGHT, CYCLE_EDF = 18.0, 1.3
# With fewer sites than this, or rows to spare within them, or cycles, dependence cannot be told.
FEWEST_UNITS = 8
# Where tied rows share an effect, a curve through every site's mean would explain nothing. Its edf
# are at most this share of the sites, or this number, which lets it follow months and hours.
MOST_SHARING_EDF, PLAUSIBLE_EDF = 0.65, 24
# Values of x are tied if they differ by less than the first share of their mean spacing, or if most
# lie in clusters no wider than the second share of the gaps between them.
NEAR_TIE, CLUSTER_WIDTH = 1e-3, 0.1
# A site with so many times the usual number of tied rows is a heap, which may hold many subjects.
# Its scatter can tell that only if the effect is over the second share of a row's variance.
HEAP, TELLING_EFFECT = 10, 0.1
# A sandwich gives this share to the variance function, lest a run of small residuals mislead it.
MODELLED_SHARE = 0.1


# ---- Bands and tests ----

# A modelled variance has at least so many degrees of freedom.
LEAST_DF = 4.0
# The automatic curve's squared bias is at least a share of its variance: this over the root of the
# most edf that the data could bear. Events and amounts show a feature less clearly, so their curves
# more often miss one.
BIAS, LINK_BIAS = 1.9, 4.2
# To that is added what the curve would blunt of a fit so many rungs narrower, over so many radii.
BIAS_RUNGS, BIAS_POOLING = 1.2, 0.5
# A simultaneous band fails where the bias is largest. A normal law understates that by this factor.
BIAS_PEAK = 1.45
# Random curves have this share of the bias. With all of it, its cusps move a peak too far.
DRAWN_BIAS = 0.75
# A cusp in the true curve is rounded over the first number of radii, and fades over the second.
CUSP_TIP, CUSP_RADII = 0.12, 1.0
# A cusp's radius is at most this share of the length that the data cover.
WIDEST_CUSP = 0.35
# A window is taken to miss at least this much of such cusps, as a sum of squares.
LEAST_MISSED = 0.003
# A break often lies between two of the few values of x, where a cusp would be missed far more than
# at them. So on a line with breaks, what a point itself misses has this share in sizing the cusps.
OWN_MISSED = 0.15
# A gap matters if its middle is this many radii from the data. At twice that distance, the error
# is about half the range of the curve.
GAP_RADII = 0.4
# On a line it needs a gap of about the first share of the range of x. And even a straight curve may
# stray there by the second share of its own range.
WIDE_GAP, LEAST_STRAYED = 0.15, 0.2


# ---- Additive models ----

# A smooth of events has a prior with this standard deviation on the link scale, which keeps it
# finite where it separates the outcomes.
LINK_SPREAD = 20.0
# Any other automatic smooth has one with this many standard deviations of the response, which
# keeps smooths of related predictors from being huge and cancelling.
SPREAD = 0.7
# A monotone smooth pays for going the wrong way: a steady fall by d costs as much as residuals of d
# in all the rows would, times this.
WRONG_WAY = 2.0
# The fit that gives the coefficients passes half of the wave of this order, on 300 rows.
WAVE_ORDER = 6.5
# The windows are chosen again if they lowered the residual sum of squares by this share.
MISSED_SHARE = 0.05
