"""The look that all figures share. It is set on each figure, never in Matplotlib's global state."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fastmle.fitting.sections import printable

# Okabe and Ito's colours, which stay distinct with colour blindness; markers keep curves apart in grey.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^DvPX*"
ORANGE, BLUE = COLOURS[:2]
REFERENCE: dict[str, Any] = {"color": "0.15", "linewidth": 0.9, "linestyle": "--"}
MOST_PANELS = 12
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


class Picture(Figure):
    """A figure that a notebook shows although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        self.savefig(data := io.BytesIO(), format="png", dpi=110)
        return data.getvalue()


def panels(count: int, remedy: str) -> tuple[Figure, list[Axes]]:
    if count > MOST_PANELS:
        raise ValueError(f"that plot would have {count:,} panels, and the limit is {MOST_PANELS}; {remedy}")
    columns = 1 if count == 1 else 2 if count in (2, 4, 8) else 3
    rows = math.ceil(count / columns)
    size = (6.4, 4.0) if count == 1 else (3.6 * columns, 2.9 * rows + 0.5)
    figure = Picture(figsize=size, dpi=150, layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06))
    found = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    for axes in found:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=8)
        axes.locator_params("x", nbins=8 if count == 1 else 5)
    return figure, found


def _plain(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...", break_on_hyphens=False)


def label(axes: Axes, title: str, x: str, y: str, notes: Sequence[str] = ()) -> None:
    """The notes, under the x label, say what is not drawn."""
    width = 80 if len(axes.figure.axes) == 1 else 42
    axes.set_title(_plain(title, width), fontsize=9, **_PLAIN)
    axes.set_xlabel(_plain(x, width), fontsize=9, **_PLAIN)
    axes.set_ylabel(_plain(y, 40), fontsize=9, **_PLAIN)
    if notes:
        place: dict[str, Any] = {"xycoords": axes.xaxis.label, "textcoords": "offset points", "ha": "center"}
        text = _plain("; ".join(notes), width + 8)
        axes.annotate(text, (0.5, 0), (0, -3), va="top", fontsize=7.5, color="0.35", **place, **_PLAIN)


def heading(figure: Figure, text: str) -> None:
    figure.suptitle(_plain(text, 80), fontsize=9, **_PLAIN)


def legend(figure: Figure, entries: Mapping[str, Any]) -> None:
    texts = [_plain(each, 40) for each in entries]
    room, widths = 18 * figure.get_figwidth(), [min(len(each), 40) + 9 for each in texts]  # in characters
    columns = len(texts) if sum(widths) <= room else int(room // max(widths))
    # The texts are set afterwards, since Matplotlib drops an entry that starts with an underscore.
    box = figure.legend(
        list(entries.values()), ["-"] * len(texts), loc="outside lower center", ncols=columns, frameon=False, fontsize=8
    )
    for item, text in zip(box.get_texts(), texts, strict=True):
        item.set(text=text, **_PLAIN)
