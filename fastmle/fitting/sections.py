"""Titled tables and paragraphs, laid out as text within 100 columns, or as HTML."""

import html
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

WIDTH = 100
_LONGEST_LABEL = 18


class Section(NamedTuple):
    """A titled table and the notes under it. The first row is the header; the first `keys` columns name the rows."""

    title: str
    rows: list[list[str]]
    keys: int
    text_columns: set[int]
    notes: list[str]


def printable(text: str) -> str:
    """With control characters spelt out, so that a label cannot break a line or steer a terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)


def abbreviate(labels: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """What to show in a column for each label, and notes that spell out the shortened ones."""
    shown: dict[str, str] = {}
    notes: list[str] = []
    for label in dict.fromkeys(labels):
        shown[label] = text = printable(label)
        if _width(text) > _LONGEST_LABEL:
            start = text[: _LONGEST_LABEL - 6]
            shown[label] = f"{start[: len(start) ** 2 // _width(start)]}...[{len(notes) + 1}]"
            notes.append(f"[{len(notes) + 1}] {text}")
    return shown, notes


def _wrapped(text: str, indent: str = "") -> list[str]:
    text = printable(text)
    width = WIDTH if _width(text) == len(text) else WIDTH // 2  # textwrap counts a wide character as one column
    return textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False)


def _aligned(section: Section) -> list[str]:
    """Text to the left, numbers to the right. A wide table closes up, or else continues underneath beside its keys."""
    widths = [max(map(_width, column)) for column in zip(*section.rows, strict=True)]
    gap = " " if sum(widths) + len(widths) - 1 <= WIDTH < sum(widths) + 2 * (len(widths) - 1) else "  "
    parts = [list(range(section.keys))]
    for at in range(section.keys, len(widths)):
        if sum(widths[each] + len(gap) for each in parts[-1]) + widths[at] > WIDTH:
            parts.append(list(range(section.keys)))
        parts[-1].append(at)

    def padded(cell: str, at: int) -> str:
        space = " " * (widths[at] - _width(cell))
        return cell + space if at in section.text_columns else space + cell

    return [gap.join(padded(row[at], at) for at in part).rstrip() for part in parts for row in section.rows]


def as_text(sections: Iterable[Section]) -> str:
    blocks = [
        [*_wrapped(each.title), *_aligned(each), *(line for note in each.notes for line in _wrapped(note, "  "))]
        for each in sections
    ]
    return "\n\n".join("\n".join(block) for block in blocks)


def as_html(sections: Iterable[Section]) -> str:
    def escaped(text: str) -> str:
        # A dollar sign in an element of its own cannot open a notebook's TeX.
        return html.escape(printable(text)).replace("$", "<span>$</span>")

    def row(cells: list[str], tag: str, text_columns: set[int]) -> str:
        sides = ["left" if at in text_columns else "right" for at in range(len(cells))]
        shown = (f'<{tag} style="text-align:{a}">{escaped(b)}</{tag}>' for a, b in zip(sides, cells, strict=True))
        return f"<tr>{''.join(shown)}</tr>"

    parts = []
    for title, rows, _, text_columns, notes in sections:
        parts.append(f"<p><b>{escaped(title)}</b></p>" if rows else f"<p>{escaped(title)}</p>")
        if rows:
            body = "".join(row(each, "td", text_columns) for each in rows[1:])
            parts.append(f"<table><thead>{row(rows[0], 'th', text_columns)}</thead><tbody>{body}</tbody></table>")
        parts += [f"<div><small>{escaped(note)}</small></div>" for note in notes]
    return "\n".join(["<div>", *parts, "</div>"])


def paragraph(text: str) -> Section:
    return Section(text, [], 0, set(), [])
