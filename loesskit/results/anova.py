"""`anova`: it reads our results and statsmodels', and tabulates the tests between them."""

from typing import Any

import numpy as np
import pandas as pd

from loesskit.analysis.anova import Entry, compare_models, entry_of
from loesskit.errors import LoessError
from loesskit.families import FAMILIES
from loesskit.inference.comparison import project
from loesskit.report import describe, phrases
from loesskit.results.regression import RegressionResults

# The links of statsmodels' families that ours have too.
LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "log"}


class AnovaTable(pd.DataFrame):
    """A DataFrame that prints under R's heading. `attrs` has the models and the denominator df.

    Examples
    --------
    >>> import loesskit as lk
    >>> cars = lk.datasets.load("cars")
    >>> table = lk.anova(*(lk.loess("dist ~ speed", cars, span=span) for span in (1, 0.5)))
    >>> round(table.attrs["denominator_df"], 1)
    42.6
    """

    def __repr__(self) -> str:
        return describe.anova(self).as_text()

    def _repr_html_(self) -> str:
        return describe.anova(self).as_html()


def anova(*fits: Any) -> AnovaTable:
    """Compare fits to the same data by approximate F tests, each against the one before.

    Parameters
    ----------
    *fits : LoessResults, AdditiveResults, or statsmodels OLS, WLS or GLM results
        Two or more. Between curves the test is R's, and the one with the most parameters supplies
        the error variance. If the richer of two had its window chosen from the data, or has
        clusters or sampling weights, it is tested as in `LoessResults.tests`, against the other.
        Beside an additive fit, one of the two must hold all the other's terms. Its further terms
        are tested as in `AdditiveResults.tests`, under its own noise.

    Returns
    -------
    AnovaTable
        A DataFrame with `ENP`, `RSS` (`Deviance` for a likelihood family), `Df`, `F-value` and
        `Pr(>F)`.

    Examples
    --------
    >>> import loesskit as lk, statsmodels.formula.api as smf
    >>> cars = lk.datasets.load("cars")
    >>> line = smf.ols("dist ~ speed", cars).fit()
    >>> lk.anova(line, lk.loess("dist ~ speed", cars, span=0.75))["Pr(>F)"].round(2).tolist()
    [nan, 0.35]
    >>> air = lk.datasets.load("airquality")
    >>> fits = [lk.loess(f"Ozone ~ lo(Temp) + {wind}", air) for wind in ("Wind", "lo(Wind)")]
    >>> bool(lk.anova(*fits).loc[2, "Pr(>F)"] < 0.05)
    True
    """
    if len(fits) < 2:
        raise LoessError("anova compares two or more fits. For one, see its summary().")
    entries, tests, scale_df, loss_name = compare_models(list(map(_entry, fits)))
    f, df, p = np.array([[np.nan] * 3, *tests]).T
    columns = {
        "ENP": [entry.enp for entry in entries],
        loss_name: [entry.residuals.loss for entry in entries],
    }
    index = pd.RangeIndex(1, len(entries) + 1, name="Model")
    table = AnovaTable(columns | {"Df": df, "F-value": f, "Pr(>F)": p}, index)
    table.attrs = {
        "models": [entry.call for entry in entries],
        "denominator_df": scale_df,
    }
    return table


def _entry(fit: Any) -> Entry:
    if isinstance(fit, RegressionResults):
        return entry_of(fit._analysis, phrases.call(fit._analysis))
    model: Any = getattr(fit, "model", None)
    if type(model).__name__ not in ("OLS", "WLS", "GLM"):
        raise LoessError(
            "anova takes the results of one fit by lk.loess, or of statsmodels' OLS, WLS or GLM, "
            f"not {type(fit).__name__}."
        )
    family, exposure, times = "gaussian", 1.0, 1
    if is_glm := type(model).__name__ == "GLM":
        family, link = (type(own).__name__.lower() for own in (model.family, model.family.link))
        if LINKS.get(family) != link:
            known = ", ".join(f"{name} ({own})" for name, own in LINKS.items())
            raise LoessError(
                f"The GLM is {family} ({link}). The families and links here are {known}."
            )
        weights, times = model.var_weights * model.n_trials, np.rint(model.freq_weights).astype(int)
        exposure = np.exp(
            sum(own for k in ("offset", "exposure") if (own := getattr(model, k, None)) is not None)
        )
    else:
        weights = np.broadcast_to(model.weights, len(model.endog)).astype(float)
    # Without labels statsmodels makes names up, which may be ours for other columns.
    named = model.data.row_labels is not None
    columns = dict(zip(model.exog_names, model.exog.T)) if named else {}
    columns |= {Entry.RESPONSE: model.endog, Entry.WEIGHTS: weights, Entry.EXPOSURE: exposure}
    used = np.repeat(np.arange(len(weights)), (weights > 0) * times)
    residuals = project(model.endog[used], weights[used], model.exog[used])
    if is_glm:
        is_plain = hasattr(fit, "deviance") and not hasattr(fit, "constraints")
        residuals = residuals._replace(loss=getattr(fit, "deviance", np.nan))
    else:
        theirs = weights @ np.square(model.endog - model.exog @ np.asarray(fit.params))
        rounding = 1e-9 * (residuals.loss + weights @ np.square(model.endog) / 1e6)
        is_plain = theirs <= residuals.loss + rounding
    if not is_plain:
        raise LoessError(
            "A regularised or constrained linear fit has no F test, since its degrees of freedom "
            "are unknown. Compare the result of the model's plain fit()."
        )
    formula = getattr(model, "formula", None) or f"{model.endog_names} ~ {model.exog_names}"
    call, rank = f"{type(model).__name__.lower()}({str(formula)!r})", len(used) - residuals.delta1
    data = pd.DataFrame(columns).iloc[used]
    regressors, names = model.exog[used], model.exog_names
    return Entry(call, FAMILIES[family](), data, rank, residuals, None, regressors, names)
