"""How good the default curve and band are, beside mgcv's `gam(y ~ s(x, k=20), method="REML")`.

python -m benchmarks.scorecard [section ...] [--runs N] [--curves tuning|held-out] [--detail]

The sections are independent, worst, serial, families, robust, surfaces, tests, prediction and
pairs; without one, all run. Everything is seeded. Tune on `--curves tuning`, which has other curves
and other real pairs, and report on the default. `--detail` breaks each table down, `--rows 50 150`
keeps only those sizes, and `--sheets FOLDER` draws the real pairs, 20 to a picture.

It needs R with mgcv, and the `bench` extra. mgcv's answers are kept in the folder named by
LOESSKIT_SCORECARD_CACHE, by default build/scorecard; `--warm` fills it without running loesskit.

The columns:

error, score
    Squared error and interval score, as ratios to mgcv's: the geometric mean over the settings. The
    interval score of a 95% band is its width plus 40 times any miss of the true curve.
cover, whole
    The share of points at which the band holds the true curve, and the share of runs in which the
    simultaneous band holds it at every point.
grid ...
    The same on an even grid, gaps included; the plain columns are at evenly spaced ranks of x. With
    two predictors, the plain columns are at rows of the data and these at new rows.
"""
