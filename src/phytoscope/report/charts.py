"""Charts as SVG, fit for a paper. Names stay text: never mathematics, never outlines."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phytoscope.text import printable

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "phytoscope",  # the same ids, and so the same bytes, every time
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
COLOURS = ("#2e7d4f", "#d9822b", "#3f6fb5", "#b5453f", "#7e5aa2", "#7a6a53", "#c95f9d", "#555555", "#9aa52a", "#2a9da5")
LONGEST_NAME = 44
MOST_CONFUSED = 50


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= LONGEST_NAME else f"{name[:20]}…{name[21 - LONGEST_NAME :]}"


@contextmanager
def _axes(out: io.BytesIO, width: float, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the viewer's own fonts draw the text
        figure = Figure((width, height))
        axes = figure.subplots()
        axes.set_prop_cycle(color=COLOURS)
        yield axes
        figure.savefig(out, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})


def _legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    if len(names) > 1:
        axes.legend(handles, [_short(name) for name in names], loc="upper left", bbox_to_anchor=(1, 1))


def lines(series: Mapping[str, Sequence[tuple[float, float]]], x_label: str, y_label: str) -> bytes:
    with _axes(out := io.BytesIO(), 4.2, 2.6) as axes:
        _legend(axes, [axes.plot(*zip(*points, strict=True))[0] for points in series.values()], list(series))
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_ylim(bottom=0)
    return out.getvalue()


def bars(names: Sequence[str], series: Mapping[str, Sequence[float | None]], x_label: str) -> bytes:
    """A group of bars from 0 to 1 for each name. None draws no bar."""
    thickness = 0.8 / len(series)
    with _axes(out := io.BytesIO(), 5, 0.4 + len(names) * (0.12 + 0.12 * len(series))) as axes:
        groups = []
        for index, values in enumerate(series.values()):
            places = np.arange(len(names)) - 0.4 + thickness * (index + 0.5)
            groups.append(axes.barh(places, [value or 0 for value in values], thickness))
            axes.bar_label(
                groups[-1], ["–" if value is None else f"{value:.2f}" for value in values], padding=2, size=7
            )
        _legend(axes, groups, list(series))
        axes.set_yticks(range(len(names)), [_short(name) for name in names])
        axes.set(xlabel=x_label, xlim=(0, 1.08), ylim=(len(names) - 0.4, -0.6))
    return out.getvalue()


def confusion(classes: Sequence[str], counts: np.ndarray[Any, Any]) -> bytes:
    """Shaded by each row's share. Of very many classes it shows the most confused."""
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CONFUSED])
    shares = (counts / counts.sum(1, keepdims=True).clip(1))[shown][:, shown]
    names, counts, side = [_short(classes[index]) for index in shown], counts[shown][:, shown], 2 + 0.2 * len(shown)
    with _axes(out := io.BytesIO(), side, side) as axes:
        axes.imshow(shares, cmap="Greens", vmin=0, vmax=1, interpolation="none")
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black" if row == column else COLOURS[3]
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=7.5)
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted", ylabel="Labelled")
    return out.getvalue()
