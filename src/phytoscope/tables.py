"""Rows of results as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phytoscope.text import printable, write_csv

Rows = Sequence[dict[str, Any]]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
}


def _cells(rows: Rows) -> list[list[str]]:
    def shown(value: object) -> str:
        return "–" if value is None else f"{value:.4f}" if isinstance(value, float) else printable(str(value))

    return [list(map(shown, row)) for row in (rows[0], *(row.values() for row in rows))]


def markdown(rows: Rows) -> str:
    cells = [[re.sub(r"([\\|<\[`*])", r"\\\1", cell) for cell in row] for row in _cells(rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def latex(rows: Rows) -> str:
    head, *body = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _cells(rows))
    start = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([start, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def write_rows(path: Path, rows: Rows) -> None:
    write_csv(path, rows[0], (list(row.values()) for row in rows))
