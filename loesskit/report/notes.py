"""The sentences under a report: what to beware of, and what was found of the noise."""

from collections.abc import Iterator

from loesskit.analysis.fitted import Analysis
from loesskit.errors import count
from loesskit.report import phrases

FEW_CLUSTERS = 10
SUBJECTS = "If several rows come from one subject, give cluster=."
_EDGES = {
    "narrowest": "The choice is the narrowest window that the search allows. The curve may be "
    "following noise, or have detail that the data cannot resolve.",
    "widest": "The choice is the widest window that the search tries, so the curve is close to "
    "one global polynomial.",
    "none": "The data has too few rows or distinct points for a search, so a very wide window "
    "was used.",
}


def cautions(analysis: Analysis) -> Iterator[str]:
    """What a reader should know before trusting the curve. Every display of a fit has these."""
    settings, selection = analysis.settings, analysis.fit.selection
    if selection and selection.edge and settings.preset == "knn":
        yield f"The choice of k lies at the {selection.edge} end of its range."
    elif selection and selection.edge:
        yield _EDGES[selection.edge]
    if selection and not selection.steady and len(analysis.design.x) == 1:
        yield (
            "The predictor has a gap too wide for any one window to bridge, and the curve means "
            "little inside it. The default, span='auto', widens the window there."
        )
    if analysis.design.classes is not None:
        return
    yield from analysis.family.cautions(len(analysis.sample))
    if not analysis.statistics.has_freedom:
        yield "The fit leaves no residual degrees of freedom, so it has no bands or tests."
    elif 0 < analysis.clusters < FEW_CLUSTERS:
        yield f"With only {analysis.clusters} clusters, the bands and tests are rough."
    elif not analysis.clusters and analysis.noise.is_notable:
        yield noise(analysis)


def remarks(analysis: Analysis) -> Iterator[str]:
    """What only the full summary adds."""
    selection = analysis.fit.selection
    if selection and selection.held_out:
        yield f"Block CV left out the {count(selection.held_out, 'row')} nearest to each point."
    if analysis.design.classes is not None or not analysis.statistics.has_freedom:
        return
    if analysis.clusters or not analysis.noise.is_notable:
        yield noise(analysis)
    if not analysis.clusters:
        yield SUBJECTS


def noise(analysis: Analysis) -> str:
    """What the noise model found, what follows it, and how to overrule it."""
    errors, found = analysis.settings.errors, phrases.joined(phrases.findings([analysis]))
    followers = "The window, bands and tests" if analysis.fit.found else "The bands and tests"
    if analysis.clusters:
        return f"{followers} allow for {found}."
    if analysis.family.noise_name and not analysis.noise.is_dependent:
        return f"{followers} allow for {analysis.family.noise_name}, in independent rows."
    if not found:
        alike = (
            "were taken as independent, and" if errors == "independent" else "look independent and"
        )
        return f"The errors {alike} show no unequal variance."
    text = f"The noise has {found}. {followers} allow for that."
    pilot, edf = analysis.fit.found, analysis.statistics.edf
    if pilot and any(abs(rival.edf - edf) > 1 for rival in pilot.rivals):
        curves = [f"errors={rival.errors!r} (edf {rival.edf:.1f})" for rival in pilot.rivals]
        text += (
            " The evidence of dependence is mixed, so the band also allows for the curve that "
            f"comes from {' or from '.join(curves)}."
        )
    elif analysis.noise.is_dependent and errors == "auto":
        text += " If that pattern belongs to the curve, give errors='independent'."
        text += " The default, span='auto', allows for it in the window too." * bool(
            analysis.settings.criterion and analysis.settings.criterion != "blockcv"
        )
    elif not analysis.noise.is_dependent:
        text += " method='classical' gives R's band, which does not."
    return text
