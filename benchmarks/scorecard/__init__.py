"""How good the default curve and band are, beside mgcv's `gam(y ~ s(x, k=20), method="REML")`.

python -m benchmarks.scorecard [section ...] [--quick] [--curves tuning|fresh] [--against NAME]

The sections are independent, serial, families, robust, surfaces, designs, quantiles, worst, tests,
prediction and pairs; without one, all run. Everything is seeded. Tune on the default, and report on
`--curves fresh`, which has other curves and other real pairs. `--detail` breaks each table down,
`--rows 50 150` keeps only those sizes, and `--sheets FOLDER` draws the real pairs, 20 to a picture.

`--settings N --runs M` tries a balanced part of each section. `--quick` is 16 settings and 3 runs
of the first seven sections: enough to compare two versions, but not to report on one.

`--save NAME` keeps the figures of each run in those seven, and `--against NAME` sets ours beside
them, on the runs that both have.

It needs R with mgcv, and the `bench` extra. mgcv's answers are kept on disk (see
benchmarks/cache.py); `--warm` does only that.

The columns:

error, score
    Squared error and interval score, as ratios: the geometric mean over the settings. The
    interval score of a 95% band is its width plus 40 times any miss of the true curve.
cover, whole
    The share of points at which the band holds the true curve, and the share of runs in which the
    simultaneous band holds it at every point.
contrast ..., slope ...
    The same for the contrast with the median of x, and for the slope, both on the link scale.
grid ...
    The same on an even grid, gaps included; the plain columns are at evenly spaced ranks of x. With
    two predictors, the plain columns are at rows of the data and these at new rows.
"""
