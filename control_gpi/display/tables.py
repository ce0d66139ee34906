"""Tables for the terminal, for notebooks and for pandas."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas

_MAX_ROWS = 30


@dataclass(frozen=True)
class SummaryTable:
    """A title, a table and notes. Everything in it is shown as plain text."""

    title: str
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()
    has_header: bool = True

    def format_text(self) -> str:
        """Format the table for a terminal."""
        rows = self._format_cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
        ]
        notes = [textwrap.fill(note, 88) for note in self.notes]
        return "\n".join([self.title, *(f"  {line}" for line in lines), *notes])

    def format_html(self) -> str:
        """Format the table for a notebook."""
        rows = []
        for i, row in enumerate(self._format_cells()):
            tag = "th" if i == 0 and self.has_header else "td"
            cells = (f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            rows.append(f"<tr>{''.join(cells)}</tr>")
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep MathJax from reading dollar signs in names as formulas.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{html.escape(self.title)}</b></p>"
            f"<table>{''.join(rows)}</table>{notes}</div>"
        )

    def _format_cells(self) -> list[list[str]]:
        rows = list(self.rows)
        if len(rows) > _MAX_ROWS:
            half = _MAX_ROWS // 2
            rows = [*rows[:half], ["..."] * len(rows[0]), *rows[-half:]]
        return [[format_cell(cell) for cell in row] for row in rows]


class SummaryMixin:
    """Shows an object as its summary table, in a terminal and in a notebook."""

    def _create_summary(self) -> SummaryTable:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._create_summary().format_text()

    def _repr_html_(self) -> str:
        return self._create_summary().format_html()


def format_cell(value: Any) -> str:
    """Format one value briefly."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.4g}"
    return str(value)


def convert_columns_to_rows(columns: Mapping[str, Any]) -> list[Sequence[Any]]:
    """Turn named columns into a header and rows."""
    return [list(columns), *zip(*columns.values(), strict=True)]


def create_data_frame(columns: Mapping[str, Any]) -> Any:
    """Return the columns as a DataFrame, indexed by the first of them."""
    return pandas.DataFrame(dict(columns)).set_index(next(iter(columns)))
