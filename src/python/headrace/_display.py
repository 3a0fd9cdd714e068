"""A dataset as text, and as a notebook's table. Neither reads any data."""

import html

from . import _core
from ._options import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY

_MOST_STAGES = 60
_HEADINGS = "stage", "length", "element"
_LENGTHS = {INFINITE_CARDINALITY: "endless", UNKNOWN_CARDINALITY: "?"}


def _rows(dataset: _core.Dataset) -> list[tuple[str, str, str]]:
    stages = dataset.stages(_MOST_STAGES + 1)
    rows = [
        (
            "  " * level + name.decode(errors="backslashreplace"),
            _LENGTHS.get(length, f"{length:,}"),
            spec or "?",
        )
        for level, name, length, spec in reversed(stages[:_MOST_STAGES])
    ]
    return [("...", "", "")] * (len(stages) > _MOST_STAGES) + rows


def as_text(dataset: _core.Dataset) -> str:
    rows = [_HEADINGS, *(tuple(map(_printable, row)) for row in _rows(dataset))]
    names, lengths = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{row[0]:{names}}  {row[1]:>{lengths}}  {row[2]}".rstrip() for row in rows)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_html(dataset: _core.Dataset) -> str:
    def line(tag: str, cells: tuple[str, ...]) -> str:
        # A notebook would take text between dollar signs for mathematics, except within <code>.
        start = f'<{tag} style="text-align: left; white-space: pre-wrap"><code>'
        return "".join(f"{start}{html.escape(cell)}</code></{tag}>" for cell in cells)

    lines = [line("th", _HEADINGS), *(line("td", row) for row in _rows(dataset))]
    return "<table>" + "".join(f"<tr>{each}</tr>" for each in lines) + "</table>"
