"""What every figure shares: colours, layout, and the conversion of numbers and users' text.

A figure is Plotly's JSON, written directly since its Python classes take longer to import than a chart takes to draw.
Only SVG traces are used: the WebGL ones need `eval`. Colours are CSS `light-dark()` pairs, which draw.js resolves.
"""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.model.kernels.arrays import Longs

type Figure = dict[str, Any]
type Trace = dict[str, Any]
type Column = Sequence[Any] | NDArray[Any]

INK = "light-dark(#1f2430,#e6e8ee)"
MUTED = "light-dark(#8a909c,#7d8492)"
GRID = "light-dark(#e4e6eb,#30343d)"
SURFACE = "light-dark(#ffffff,#1c1f26)"
CLEAR = "#00000000"

# Okabe and Ito's colour-blind-safe set, lightened for dark pages. Marker shapes repeat the distinction.
SERIES = (
    "light-dark(#0072b2,#56b4e9)",
    "light-dark(#e69f00,#f0b429)",
    "light-dark(#009e73,#2fc79b)",
    "light-dark(#cc79a7,#e39bc4)",
    "light-dark(#d55e00,#f07f35)",
    "light-dark(#56b4e9,#7a86f5)",
    "light-dark(#222222,#f2f2f2)",
)
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "triangle-down", "cross", "x")

# Ordered by lightness, so that levels read in order without hue; the top level stands out most on either page.
_LIGHT_RAMP = ("#e8b923", "#5cb85f", "#21918c", "#3b528b", "#440154")
_DARK_RAMP = ("#7059b8", "#3b83bd", "#22a89a", "#7ad151", "#fde725")

MOST_MARKS = 6_000


def level_colours(levels: int) -> list[str]:
    return [
        f"light-dark({_along(_LIGHT_RAMP, share)},{_along(_DARK_RAMP, share)})" for share in np.linspace(0, 1, levels)
    ]


def _along(ramp: Sequence[str], share: float) -> str:
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp]).T
    return "#" + bytes(round(float(np.interp(share, np.linspace(0, 1, len(ramp)), c))) for c in channels).hex()


def translucent(colour: str) -> str:
    return colour.replace(",", "30,").replace(")", "30)")


def text(value: object, longest: int = 80) -> str:
    """Plotly reads a subset of HTML in every label, so users' text is escaped."""
    plain = str(value)
    return html.escape(plain if len(plain) <= longest else plain[: longest - 1] + "…", quote=False)


def numbers(values: Column) -> list[float | None]:
    """Seven significant digits keep figures small, and JSON has no NaN."""
    return [float(f"{v:.7g}") if math.isfinite(v) else None for v in np.asarray(values, np.float64).tolist()]


def dates(times: Column) -> list[str]:
    """As text, since Plotly would show a number in the reader's own time zone rather than UTC."""
    return list(np.datetime_as_string(np.asarray(times, np.int64).astype("datetime64[ms]"), "s").tolist())


def thin(x: Column, y: Column, weight: Column | None = None, most: int = MOST_MARKS) -> Longs:
    """Which points to draw: all, or the weightiest in each cell of a grid, which drops only crowded ones."""
    if len(x) <= most:
        return np.arange(len(x))
    order = np.arange(len(x)) if weight is None else np.argsort(-np.asarray(weight), kind="stable")
    across, up = ((v - v.min()) / (np.ptp(v) or 1) for v in (np.asarray(c, np.float64)[order] for c in (x, y)))
    kept, side = np.arange(len(x)), 400
    while len(kept) > most:
        cell = (across[kept] * side).astype(np.int64) * (side + 1) + (up[kept] * side).astype(np.int64)
        first = np.full((side + 1) ** 2, len(x))
        np.minimum.at(first, cell, kept)
        kept, side = first[first < len(x)], side * 5 // 6
    return np.sort(order[kept])


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    lines = {"gridcolor": GRID, "linecolor": GRID, "zerolinecolor": MUTED, "zeroline": False}
    return {"title": {"text": text(title), "standoff": 8}, "automargin": True, **lines, **options}


def level_axis(levels: int, title: str = "Level") -> dict[str, Any]:
    return axis(title, tickvals=list(range(1, levels + 1)), showgrid=False)


def label_axis(labels: Iterable[object], title: str = "", **options: Any) -> dict[str, Any]:
    """Labels at 0, 1, 2...: Plotly's own category axis would merge equal names and guess at numeric ones."""
    ticks = [text(label, 26) for label in labels]
    return axis(title, tickvals=list(range(len(ticks))), ticktext=ticks, showgrid=False, **options)


def band(x: Column, low: Column, high: Column, colour: str) -> list[Trace]:
    """A shaded interval around a line, or nothing if it has no bounds."""
    if all(bound is None for bound in low):
        return []
    edge = {"type": "scatter", "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    return [
        {**edge, "x": numbers(x), "y": numbers(low)},
        {**edge, "x": numbers(x), "y": numbers(high), "fill": "tonexty", "fillcolor": translucent(colour)},
    ]


def line(name: str, x: Column, y: Column, series: int = 0, marks: bool = True, control: bool = False) -> Trace:
    """A control is the dotted twin of the series with the same number."""
    colour = SERIES[series % len(SERIES)]
    return {
        "type": "scatter",
        "mode": "lines+markers" if marks and not control else "lines",
        "name": text(name),
        "x": np.asarray(x).tolist(),
        "y": numbers(y),
        "line": {"color": colour, "width": 1.5 if control else 2.5, "dash": "dot" if control else "solid"},
        "marker": {"color": colour, "size": 7, "symbol": SYMBOLS[series % len(SYMBOLS)]},
        "hovertemplate": "%{fullData.name}<br>%{x}: %{y:.3~f}<extra></extra>",
    }


def figure(label: str, data: list[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    """`label` is what a screen reader says."""
    entries = sum(trace.get("showlegend", True) for trace in data)
    top_left = {"xref": "container", "x": 0, "yref": "container", "y": 1, "yanchor": "top"}
    shared = {
        "xaxis": x,
        "yaxis": y,
        "height": 340,
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": SURFACE, "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
        "showlegend": entries > 1,
        "legend": {"orientation": "h", "itemsizing": "constant", "traceorder": "normal", **top_left},
        # On a phone the legend wraps, and needs room of its own.
        "meta": {"label": label, "narrow_height": 12 * entries},
    }
    return {"data": data, "layout": shared | layout}
