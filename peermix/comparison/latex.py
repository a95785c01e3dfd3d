"""Tables as LaTeX that needs no package."""

import re
from collections.abc import Sequence

from peermix.comparison.tables import Table

_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # which `\\` would take as its own at the start of the next row
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"±": r"$\pm$", "²": "$^2$", "–": "--", "…": r"\ldots{}"}
)


def as_latex(tables: Sequence[Table]) -> str:
    return "\n".join(map(_tabular, tables))


def _tabular(table: Table) -> str:
    alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    header, *rows = (" & ".join(map(_escaped, row)) + r" \\" for row in (table.header, *table.rows))
    comment = f"% {table.title}. {_escaped(table.note)}".rstrip()
    lines = [comment, rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).translate(_ESCAPES)
