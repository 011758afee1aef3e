"""A result as a statsmodels summary that escapes user-supplied text."""

import html
import textwrap

import pandas as pd
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from kmerf.report.account import Record
from kmerf.report.descriptions import describe_importances, describe_result, name_views

_MAX_FEATURES, _MAX_VIEWS = 8, 5
# The column heading and number format, by the name of `views`. Format 1 stored z-scores.
_VIEW_FORMATS = {"share": ("Share", ".0%"), "zscore": ("z-score", ".1f")}
_WIDTH, _HEADING_WIDTH = 78, 16

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        # LaTeX would parse these two as arguments of a preceding line break.
        "[": "{[}",
        "*": "{*}",
    }
)

# The optional headers and the rows of a two-column table.
Section = tuple[list[str] | None, list[tuple[str, str]]]


class KMERFSummary(Summary):
    """statsmodels' own HTML and LaTeX leave some or all special characters unescaped."""

    def __init__(self, title: str, sections: list[Section]) -> None:
        super().__init__()
        self._title, self._sections = title, sections
        self.tables = [_build_text_table(section, title) for section in sections]

    def as_text(self) -> str:
        """Return the summary as plain text."""
        first, *others = (table.as_text().splitlines() for table in self.tables)
        lines = first + [line for table in others for line in table[1:]]
        return "\n".join(line.rstrip() for line in lines)

    def as_csv(self) -> str:
        """Return the summary as comma-separated rows of a name and a value."""
        rows = [row for headers, body in self._sections for row in [headers, *body] if row]
        return str(pd.DataFrame([("Title", self._title), *rows]).to_csv(header=False, index=False))

    def as_html(self) -> str:
        """Return the summary as HTML tables."""
        tables = []
        for headers, rows in self._sections:
            body = "".join(
                f"<tr>{_format_html_cell('th', name)}{_format_html_cell('td', text)}</tr>\n"
                for name, text in rows
            )
            cells = "".join(_format_html_cell("th", header) for header in headers or [])
            head = f"<tr>{cells}</tr>" if headers else f"<caption>{self._title}</caption>"
            # Without these classes, notebooks typeset text between dollar signs as math.
            classes = "simpletable tex2jax_ignore mathjax_ignore"
            tables.append(f'<table class="{classes}">\n{head}\n{body}</table>')
        return "\n".join(tables)

    def as_latex(self) -> str:
        """Return the summary as LaTeX tables, which need the booktabs package."""
        lines = [r"\begin{center}", rf"\textbf{{{self._title}}}"]
        for headers, rows in self._sections:
            columns = r"p{0.68\linewidth}r" if headers else r"lp{0.68\linewidth}"
            lines += ["", rf"\medskip\begin{{tabular}}{{{columns}}}", r"\toprule"]
            if headers:
                lines += [" & ".join(headers) + r" \\", r"\midrule"]
            for row in rows:
                lines.append(" & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\")
            lines += [r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, r"\end{center}"])


def _format_html_cell(tag: str, text: str) -> str:
    return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'


def _build_text_table(section: Section, title: str) -> SimpleTable:
    headers, rows = section
    if headers:
        width = _WIDTH - 11
        cells = [(name if len(name) <= width else name[: width - 3] + "...", v) for name, v in rows]
        style = {"colwidths": [width, 10], "data_aligns": "lr"}
        return SimpleTable(cells, [headers[0].ljust(width), headers[1].rjust(10)], txt_fmt=style)
    width = _WIDTH - _HEADING_WIDTH - 1
    cells = [
        (heading * (index == 0), line)
        for heading, text in rows
        for index, line in enumerate(textwrap.wrap(text, width, break_on_hyphens=False))
    ]
    style = {"colwidths": [_HEADING_WIDTH, width], "data_aligns": "l"}
    return SimpleTable(cells, title=title, txt_fmt=style)


def _join_lines(name: object) -> str:
    return " ".join(str(name).splitlines())


def build_summary(result: Record) -> Summary:
    """Return a summary with the description, the top views and the top features."""
    lines, views, importances = describe_result(result), result.views, result.feature_importances
    sections: list[Section] = [(None, [(name, _join_lines(text)) for name, text in lines.items()])]
    if views is not None:
        heading, spec = _VIEW_FORMATS[str(views.name)]
        top = views[views.abs() >= 0.005].nlargest(_MAX_VIEWS).rename(name_views(result))
        sections.append(
            (["View", heading], [(name, f"{value:{spec}}") for name, value in top.items()])
        )
    if result.test == "interaction":  # It has no forest, and so no importances.
        return KMERFSummary(result._account.title, sections)
    top = importances.sort_values(ascending=False, kind="stable").iloc[:_MAX_FEATURES]
    heading = "Feature" if len(top) == len(importances) else f"Top {len(top)} features"
    if caveat := describe_importances(result):
        heading += f" ({caveat})"
    values = [(_join_lines(name), f"{value:z.3f}") for name, value in top.items()]
    return KMERFSummary(result._account.title, [*sections, ([heading, "Importance"], values)])
