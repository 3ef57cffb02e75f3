"""A report's parts, and how they are set as text, HTML and LaTeX."""

import html
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from loesskit.report.escape import latex

WIDTH = 80
# Colours come from the page, so that light and dark themes both work.
STYLE = """<style>
.loesskit {max-width: 46em}
.loesskit table.simpletable {border-collapse: collapse; margin: .7em 0; width: auto; color: inherit}
.loesskit table.simpletable caption {caption-side: top; text-align: left; font-weight: 600;
  color: inherit; padding: .2em .6em; white-space: nowrap; border-bottom: 1px solid #8888}
.loesskit table.simpletable tbody tr {background: none}
.loesskit table.simpletable :is(th, td) {padding: .15em .6em; text-align: right; border: 0;
  font-weight: normal; font-variant-numeric: tabular-nums}
.loesskit table.simpletable th {opacity: .75}
.loesskit table.simpletable .left {text-align: left}
.loesskit p {margin: .4em .6em}
.loesskit p > code {white-space: pre-wrap; color: inherit; background: none}
</style>"""


@dataclass(frozen=True)
class Section:
    """Rows of text. Without `headers` each row is a label and its value."""

    title: str
    rows: Sequence[Sequence[str]]
    headers: Sequence[str] | None = None

    def table(self, escape: Callable[[str], str], **formats: Any) -> Any:
        from statsmodels.iolib.table import SimpleTable

        rows = [list(map(escape, row)) for row in self.rows]
        table = SimpleTable([row[1:] for row in rows], None, [row[0] for row in rows], **formats)
        if self.headers:
            table.insert_header_row(0, list(map(escape, self.headers)))
        return table


class Summary:
    """A report. It prints as text, and shows as a table in a notebook.

    Examples
    --------
    >>> import loesskit as lk
    >>> summary = lk.loess("dist ~ speed", lk.datasets.load("cars")).summary()
    >>> "Number of Observations: 50" in str(summary)
    True
    """

    def __init__(
        self,
        calls: Sequence[str],
        sections: Sequence[Section],
        notes: Sequence[str] = (),
        methods: str = "",
        heading: str = "Call:",
        figures: Callable[[], pd.DataFrame] = pd.DataFrame,
    ) -> None:
        self._calls, self._sections, self._notes = calls, sections, notes
        self._methods, self._heading, self._figures = methods, heading, figures

    def as_text(self) -> str:
        """The report as plain text."""
        blocks = ["\n".join([self._heading, *self._calls]).strip(), *map(_text, self._sections)]
        return "\n\n".join(blocks + [textwrap.fill(note, WIDTH) for note in self._notes])

    def as_html(self) -> str:
        """The report as HTML, in the colours of the page around it."""
        parts = [f"<p><code>{html.escape(call, False)}</code></p>" for call in self._calls]
        parts += map(_html, self._sections)
        parts += [f"<p>{html.escape(note)}</p>" for note in self._notes]
        # The other two classes keep a notebook from reading $...$ as mathematics.
        return "\n".join(
            ['<div class="loesskit tex2jax_ignore mathjax_ignore">', STYLE, *parts, "</div>"]
        )

    def as_latex(self) -> str:
        """The report as LaTeX tables, which need no package."""
        parts = [rf"\texttt{{{latex(call)}}}" for call in self._calls]
        parts += [*map(_latex, self._sections), *map(latex, self._notes)]
        return "\n".join([r"\begin{flushleft}", "\n\n\\medskip\n".join(parts), r"\end{flushleft}"])

    def to_frame(self) -> pd.DataFrame:
        """The report's figures, unrounded: one row, or one for each group."""
        return self._figures()

    def methods_text(self) -> str:
        """What was done, in words for a paper's methods section."""
        return self._methods

    __repr__ = as_text
    _repr_html_ = as_html


def _text(section: Section) -> str:
    lines = [section.title + ":" * (":" not in section.title)] if section.title else []
    if section.headers:
        rows = [section.headers, *section.rows]
        first, *widths = (max(map(len, column)) for column in zip(*rows))
        for label, *cells in rows:
            lines.append("  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
    elif section.title:
        width = max(len(label) for label, _ in section.rows)
        lines += [f"  {label:<{width}}:  {value}" for label, value in section.rows]
    else:
        lines += [f"{label}: {value}" for label, value in section.rows]
    return "\n".join(lines)


def _html(section: Section) -> str:
    cell = "<td>%s</td>" if section.headers else '<td class="left">%s</td>'
    formats = {"stub": '<th class="left">%s</th>', "data_fmts": [cell]}
    return section.table(html.escape, title=html.escape(section.title), html_fmt=formats).as_html()


def _latex(section: Section) -> str:
    rules = dict.fromkeys(("table_dec_above", "table_dec_below", "header_dec_below"), r"\hline")
    align = "r" if section.headers else "l"
    formats = {"data_aligns": align, "header_align": align, "stub": "%s", "header": "%s"}
    table = section.table(latex, ltx_fmt=rules | formats | {"replacements": {}})
    table[0][0].datatype = "stub"  # One alignment for all rows keeps them in one tabular.
    title = rf"\textbf{{{latex(section.title)}}}\\*[2pt]" + "\n" if section.title else ""
    return title + table.as_latex_tabular(center=False)
