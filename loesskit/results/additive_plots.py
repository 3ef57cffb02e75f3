"""The figures of an additive fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from loesskit.analysis.bands import BandOptions
from loesskit.analysis.units import with_per
from loesskit.analysis.whole import whole
from loesskit.results.additive_figures import AdditiveFigures
from loesskit.results.regression import Derivative


class AdditivePlots(AdditiveFigures):
    def plot(
        self,
        ax: Any = None,
        *,
        term: str | None = None,
        points: bool = True,
        band: bool = True,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        prediction: bool = False,
        derivative: Derivative = 0,
        per: Any = None,
        bins: int | bool | None = None,
        paths: bool = False,
        reference: Any = None,
        scatter_kws: Mapping[str, Any] | None = None,
        band_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw the adjusted curve: the mean response along a smooth, averaged over the other terms.

        The data are adjusted too: each row is moved by what its other terms explain. With several
        smooths and no `term`, this draws their effects, as `plot_effects` does.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        term : str, optional
            The smooth, if there are several.
        prediction : bool, default False
            Not available, since a new row has covariates of its own. See `get_prediction`.
        points, band, level, method, simultaneous, derivative, per, bins, paths, reference
            As for `LoessResults.plot`.
        scatter_kws, band_kws, **style
            As for `LoessResults.plot`.

        Returns
        -------
        matplotlib.axes.Axes, or an array of them for panels

        Examples
        --------
        >>> import loesskit as lk
        >>> ax = lk.loess("hwy ~ lo(displ) + drv", lk.datasets.load("mpg")).plot()
        >>> ax.get_ylabel().splitlines()
        ['hwy', 'adjusted: averaged over drv']
        """
        from loesskit.report.plots.effects import draw_adjusted, draw_effects
        from loesskit.report.plots.options import PlotOptions

        analysis, options = (
            self._analysis,
            BandOptions(level, method, simultaneous, with_per(derivative, per)),
        )
        styles = scatter_kws or {}, band_kws or {}, style
        look = PlotOptions(options, points, band, prediction, bins, paths, *styles, reference)
        if term is None and analysis.smooths[1:] and reference is None and not prediction:
            return draw_effects(analysis, range(len(analysis.smooths)), ax, look)
        return draw_adjusted(analysis, analysis.smooth(term, "This plot"), ax, look)

    def plot_effects(
        self,
        terms: str | Sequence[str] | None = None,
        ax: Any = None,
        *,
        points: bool = True,
        band: bool = True,
        level: float = 0.95,
        method: str = "corrected",
        simultaneous: bool = False,
        bins: int | bool | None = None,
        scatter_kws: Mapping[str, Any] | None = None,
        band_kws: Mapping[str, Any] | None = None,
        **style: Any,
    ) -> Any:
        """Draw each term's `effect` in a panel, with its band and the partial residuals.

        Parameters
        ----------
        terms : str or list of str, optional
            By default the smooths, and then the linear terms that are one number or one factor.
        ax : matplotlib.axes.Axes or an array of them, optional
            One for each term; or just one, whose place the panels take.
        points, band, level, method, simultaneous, bins, scatter_kws, band_kws, **style
            As for `LoessResults.plot`.

        Returns
        -------
        numpy.ndarray of matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> [ax.get_xlabel() for ax in fit.plot_effects()]
        ['Temp', 'Wind']
        """
        from loesskit.report.plots.effects import draw_effects
        from loesskit.report.plots.options import PlotOptions

        analysis, options = self._analysis, BandOptions(level, method, simultaneous)
        shown: list[int | str] = [*range(len(analysis.smooths)), *analysis.simple_terms]
        if terms is not None:
            shown = list(map(analysis.term, terms if isinstance(terms, list | tuple) else [terms]))
        styles = scatter_kws or {}, band_kws or {}, style
        look = PlotOptions(options, points, band, False, bins, False, *styles)
        return draw_effects(analysis, shown, ax, look)

    def plot_diagnostics(self, fig: Any = None, **style: Any) -> Any:
        """Draw residuals against fitted values and predictors, their scale, quantiles and leverage.

        Parameters
        ----------
        fig, **style
            As for `LoessResults.plot_diagnostics`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> len(fit.plot_diagnostics().axes)
        6
        """
        from loesskit.report.plots.diagnostics import draw_diagnostics

        return draw_diagnostics(whole(self._analysis), fig, style)

    def plot_selection(self, ax: Any = None, *, term: str | None = None, **style: Any) -> Any:
        """Draw how one smooth's window was chosen.

        Parameters
        ----------
        ax, **style
            As for `LoessResults.plot_selection`.
        term : str, optional
            The smooth, if there are several.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import loesskit as lk
        >>> fit = lk.loess("Ozone ~ lo(Temp) + lo(Wind)", lk.datasets.load("airquality"))
        >>> fit.plot_selection(term="Wind").get_xlabel()
        'Wind'
        """
        from loesskit.report.plots.selection import draw_selection

        analysis = self._analysis
        return draw_selection(analysis.smooths[analysis.smooth(term, "This plot")], ax, style)
