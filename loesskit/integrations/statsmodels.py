"""statsmodels' ``lowess`` on loesskit's engine, so that old code changes only its import."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loesskit.arrays import Floats, Ints
from loesskit.engine.kernels import KERNELS
from loesskit.engine.sites import Sites, collapse
from loesskit.engine.smoother import THIN, Smoother
from loesskit.engine.space import Points, make_space
from loesskit.engine.terms import polynomial
from loesskit.engine.windows import LocalModel
from loesskit.errors import LoessError, count, suggest

__all__ = ["lowess"]

MISSING = ("drop", "raise", "none")
# Residuals below this share of the range of y are rounding error.
ROUNDING_OF_RANGE = 1e-12


def lowess(
    endog: ArrayLike,
    exog: ArrayLike,
    frac: float = 2.0 / 3.0,
    it: int = 3,
    delta: float = 0.0,
    xvals: ArrayLike | None = None,
    is_sorted: bool = False,
    missing: str = "drop",
    return_sorted: bool = True,
) -> Floats:
    """Robust local lines, with the signature and the return values of statsmodels' ``lowess``.

    Parameters
    ----------
    endog, exog : array_like
        The response and the predictor, as vectors of one length.
    frac : float, default 2/3
        The share of the rows in each window, from 0 to 1.
    it : int, default 3
        How many times to refit with less weight on rows that have large residuals.
    delta : float, default 0
        Fit only at rows about this far apart, and join those fits by straight lines.
    xvals : float or array_like, optional
        Where to evaluate the curve, in place of `exog`. It cannot be combined with `delta`.
    is_sorted : bool, default False
        Accepted for old code. The rows are always sorted, which costs little.
    missing : {"drop", "raise", "none"}, default "drop"
        What to do about NaN and infinite values. "none" says that there are none, and gives
        NaN throughout if there are.
    return_sorted : bool, default True
        Whether to return the sorted x beside the fit, or the fit alone in the order of the rows.

    Returns
    -------
    numpy.ndarray
        With `xvals`, the curve there. Otherwise, with `return_sorted`, two columns that hold the
        sorted x and the fit, less the missing rows; or without it the fit at every row, with NaN
        at the missing ones.

    Notes
    -----
    The numbers are statsmodels' to rounding, with three exceptions. Where a window holds only rows
    with one x, the fit is their mean, while statsmodels returns one of them. The fit does not
    depend on the unit of x, however small. And where over half of the rows are fitted exactly, they
    keep their full weight, while statsmodels' weights then depend on rounding error.

    Examples
    --------
    >>> import loesskit as lk
    >>> from loesskit.integrations.statsmodels import lowess
    >>> cars = lk.datasets.load("cars")
    >>> lowess(cars["dist"], cars["speed"])[-1].round(2).tolist()
    [25.0, 84.33]
    >>> lowess(cars["dist"], cars["speed"], xvals=[10, 20]).round(2).tolist()
    [21.28, 56.49]
    """
    y, x = _vector("endog", endog), _vector("exog", exog)
    at = None if xvals is None else _vector("xvals", [xvals] if np.ndim(xvals) == 0 else xvals)
    if len(x) != len(y):
        raise LoessError(f"exog and endog must have same length, but have {len(x)} and {len(y)}.")
    if not 0 <= frac <= 1:
        raise LoessError(f"frac must be from 0 to 1, not {frac}.")
    if it < 0:
        raise LoessError(f"it must be 0 or more, not {it}.")
    if at is not None and delta != 0:
        raise LoessError(f"xvals cannot be combined with delta={delta}. Leave delta out.")
    if missing not in MISSING:
        raise LoessError(f"missing cannot be {missing!r}. {suggest(missing, MISSING)}")

    complete = np.isfinite(x) & np.isfinite(y)
    gaps = len(x) - np.count_nonzero(complete)
    if missing == "raise" and (found := gaps + (0 if at is None else np.sum(~np.isfinite(at)))):
        raise LoessError(f"nan or inf found in {count(int(found), 'row')}. Use missing='drop'.")
    rows = np.flatnonzero(complete) if missing == "drop" else np.arange(len(x))
    fitted = np.full(len(x if at is None else at), np.nan)
    if gaps == len(x) or (gaps and missing == "none"):
        order = rows[np.argsort(x[rows])]
    else:
        curve = _Lowess(x[rows], y[rows], frac, delta)
        order = rows[curve.order]
        for _ in range(int(it)):
            curve.reweigh()
        if at is None:
            fitted[order] = curve.at_rows()
        elif (known := np.isfinite(at)).any():
            fitted[known] = curve.at(curve.sites.space.locate(at[None, known]))
    return np.column_stack([x[order], fitted[order]]) if return_sorted and at is None else fitted


class _Lowess:
    """Cleveland's 1979 smoother, one pass at a time. Its arrays are by sorted row."""

    def __init__(self, x: Floats, y: Floats, frac: float, delta: float) -> None:
        space = make_space(x[None], "euclidean", None, np.ones(1))
        self.sites, self.order = collapse(space, x[None])
        # Sums lose digits to a level that is far from zero.
        self.level = y[0]
        self.y, self.robustness = y[self.order] - self.level, np.ones(len(y))
        self.x = self.sites.points.values[0]
        self.knots = _spaced(self.sites, delta) if delta > 0 else None
        neighbors = min(max(int(frac * len(x) + 1e-10), 2), len(x))
        self.model = LocalModel(KERNELS["tricube"], polynomial((0,), 1), neighbors)

    def at(self, points: Points) -> Floats:
        """The curve at the points. It is NaN where fewer than two rows have any weight."""
        sites = self.sites
        weights = sites.total(self.robustness)
        smoother = Smoother(sites, weights, self.model)
        found = smoother.smooth(sites.total(self.robustness * self.y)[None], points)
        values = self.level + found.values[0]
        # A window without a slope has weight on one site alone, so this gives that site's rows.
        if len(thin := np.flatnonzero(found.status == THIN)):
            rows = sites.total(np.sign(self.robustness))
            values[thin[smoother.smooth((weights * rows)[None], points[thin]).values[0] < 1.5]] = (
                np.nan
            )
        return values

    def at_rows(self) -> Floats:
        knots = slice(None) if self.knots is None else self.knots
        found = self.at(self.sites.points if self.knots is None else self.sites.points[knots])
        # Where a window has too few rows left, a row is its own fit.
        if (empty := np.isnan(found)).any():
            means = self.level + self.sites.total(self.y) / self.sites.row_counts
            found[empty] = means[knots][empty]
        if self.knots is not None:
            found = np.interp(self.x, self.x[knots], found)
        return np.asarray(self.sites.spread(found))

    def reweigh(self) -> None:
        """Give each row Tukey's biweight of its residual, which is 0 at six median residuals."""
        size = np.abs(self.y - (self.at_rows() - self.level))
        cutoff = 6 * max(np.median(size), ROUNDING_OF_RANGE * np.ptp(self.y), np.finfo(float).tiny)
        self.robustness = np.square(1 - np.square(np.minimum(size, cutoff) / cutoff))


def _spaced(sites: Sites, delta: float) -> Ints:
    """From the first site, each time the furthest within `delta`, or else the next.

    The last two rows are always fitted.
    """
    x, places = sites.points.values[0], [0]
    furthest = len(x) - (2 if sites.row_counts[-1] == 1 else 1)
    while (last := places[-1]) < len(x) - 1:
        within = int(x.searchsorted(x[last] + delta, "right")) - 1
        places.append(max(last + 1, min(within, furthest)))
    return np.array(places)


def _vector(name: str, values: Any) -> Floats:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise LoessError(f"{name} must hold numbers: {error}") from None
    if array.ndim != 1:
        raise LoessError(f"{name} must be a vector, but has shape {array.shape}.")
    return array
