"""A table, as Markdown, LaTeX and CSV. Text from users and models stays text in all three."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import Template
from typing import Literal

from pylatexenc.latexencode import unicode_to_latex

from signsmith.spreadsheet import to_csv

Style = Literal["percent", "points", "decimal", "p", "count", "tenths", "money"]
_SHOWN: dict[Style, tuple[int, str]] = {
    "percent": (100, ".1f"),
    "points": (100, "+.1f"),
    "decimal": (1, ".3f"),
    "p": (1, ".3f"),
    "count": (1, ",.0f"),
    "tenths": (1, ".1f"),
    "money": (1, ".2f"),
}
SMALLEST_P_SHOWN = 0.001
NO_VALUE = "–"
_LATEX = Template(r"""\begin{table}
\centering
\caption{$caption}
\label{tab:$name}
\begin{adjustbox}{max width=\linewidth}
\begin{tabular}{$columns}
\toprule
$body
\bottomrule
\end{tabular}
\end{adjustbox}
\end{table}
""")


@dataclass(frozen=True)
class Number:
    value: float | None
    style: Style = "percent"
    interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        if self.value is None or math.isnan(self.value):
            return NO_VALUE
        if self.style == "p" and self.value < SMALLEST_P_SHOWN:
            return f"<{SMALLEST_P_SHOWN}"
        scale, form = _SHOWN[self.style]
        value, *ends = (format(scale * each, form).replace("-", "−") for each in (self.value, *(self.interval or ())))
        return f"{value} ({ends[0]}, {ends[1]})" if ends else value

    def plain(self) -> list[float | str]:
        """The value and the ends of its interval, in the table's units but with more digits."""
        known = () if self.value is None or math.isnan(self.value) else (self.value, *(self.interval or ()))
        numbers = [round(_SHOWN[self.style][0] * float(each or 0), 5) for each in known]
        return [*numbers, *[""] * (3 - len(numbers))]


Cell = str | Number


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str

    def _is_numeric(self) -> list[bool]:
        return [any(isinstance(cell, Number) for cell in column) for column in zip(*self.rows, strict=True)]

    def markdown(self) -> str:
        rule = ["--:" if numeric else "---" for numeric in self._is_numeric()]
        header, *rows = ([markdown_text(str(cell)) for cell in row] for row in (self.header, *self.rows))
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        return f"## {markdown_text(self.title)}\n\n{lines}\n{markdown_text(self.note)}\n"

    def latex(self) -> str:
        """It needs the packages booktabs and adjustbox."""
        columns = "".join("r" if numeric else "l" for numeric in self._is_numeric())
        # The braces stop a row that begins with [ or * from being read as an argument of the line break before it.
        header, *rows = (
            "{}" + " & ".join(_latex_text(str(cell)) for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        caption, body = _latex_text(f"{self.title}. {self.note}"), "\n".join([header, r"\midrule", *rows])
        return _LATEX.substitute(caption=caption, name=self.name, columns=columns, body=body)

    def csv(self) -> str:
        """An interval gets two columns of its own."""
        columns: list[Sequence[object]] = []
        for name, cells in zip(self.header, zip(*self.rows, strict=True), strict=True):
            spread = zip(*(cell.plain() if isinstance(cell, Number) else (cell, "", "") for cell in cells), strict=True)
            named = [(name + suffix, *values) for suffix, values in zip(("", " low", " high"), spread, strict=True)]
            columns += named if any(isinstance(cell, Number) and cell.interval for cell in cells) else named[:1]
        return to_csv(zip(*columns, strict=True))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|&#~$]|<(?!\d))", r"\\\1", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return unicode_to_latex(" ".join(text.split()), unknown_char_policy="keep", unknown_char_warning=False)
