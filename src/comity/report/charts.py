"""The four kinds of chart, as Vega-Lite. Their colours are Okabe and Ito's, or scales safe for colour-blind eyes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from comity.report.blocks import number

Spec = dict[str, Any]
Datum = dict[str, Any]
"""A mark. `tip` describes it, and `link` opens the trials behind it."""

ROLES = {
    "plain": "#8c8c8c",
    "steered up": "#0072B2",
    "steered down": "#E69F00",
    "mixed": "#CC79A7",
    "prompted": "#009E73",
    "random direction": "#56B4E9",
}
_PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#333333", "#999933"]
_CLICK = {"href": {"field": "link"}, "description": {"field": "tip"}}
_MOST_BARS = 150
_MOST_CELLS = 40
# In pixels: a scatter plot, and one of its numbered discs.
_PLOT = (360, 300)
_DISC = 18


def _quantity(name: str, **more: Any) -> Spec:
    return {"field": name, "type": "quantitative", **more}


def _role_colour(data: Sequence[Datum]) -> Spec:
    present = [role for role in ROLES if any(datum["role"] == role for datum in data)]
    scale = {"domain": present, "range": [ROLES[role] for role in present]}
    return {"field": "role", "scale": scale, "legend": {"title": None} if len(present) > 1 else None}


def bars(
    panels: Mapping[str, Sequence[Datum]], *, shares: Sequence[str] = (), mark: tuple[float, str] | None = None
) -> Spec:
    """One panel a measure, one bar a `label`, with its interval and a tick at its median.

    Bars run sideways, so that any number of long labels stays legible. Panels in `shares` run from 0 to 1.
    """
    everything = [datum for data in panels.values() for datum in data]
    labels = list(dict.fromkeys(datum["label"] for datum in everything))
    colour, drawn = _role_colour(everything), []
    for index, (title, data) in enumerate(panels.items()):
        axis = {"title": None, "labels": index % 2 == 0, "ticks": False, "labelLimit": 330, "labelPadding": 6}
        scale = {"domain": [0, 1]} if title in shares else {}
        layers: list[Spec] = [
            {
                "mark": "bar",
                "encoding": {"x": _quantity("estimate", title=None, scale=scale), "color": colour, **_CLICK},
            },
            {"mark": {"type": "rule", "aria": False}, "encoding": {"x": _quantity("low"), "x2": {"field": "high"}}},
            {
                "mark": {
                    "type": "point",
                    "shape": "diamond",
                    "fill": "white",
                    "stroke": "black",
                    "strokeWidth": 1,
                    "opacity": 1,
                },
                "encoding": {"x": _quantity("median"), **_CLICK},
            },
        ]
        rows = {"y": {"field": "label", "type": "nominal", "axis": axis, "scale": {"domain": labels[:_MOST_BARS]}}}
        layers = [{"encoding": rows, "layer": layers}]
        if mark and index == len(panels) - 1:
            at = {"data": {"values": [{"at": mark[0]}]}, "encoding": {"x": _quantity("at")}}
            label = {"type": "text", "text": mark[1], "y": -5, "fontSize": 10}
            layers += [at | {"mark": {"type": "rule", "strokeDash": [4, 3]}}, at | {"mark": label}]
        shown = [datum for datum in data if datum["label"] in labels[:_MOST_BARS]]
        drawn.append({"title": title, "data": {"values": shown}, "width": 320, "height": {"step": 19}, "layer": layers})
    cut = (
        {"title": f"The first {_MOST_BARS} of {len(labels)}; the metrics table has all"}
        if len(labels) > _MOST_BARS
        else {}
    )
    return {"concat": drawn, "columns": 2, "spacing": 24, **cut}


def heatmap(
    data: Sequence[Datum],
    x: str,
    y: str,
    *,
    digits: int = 2,
    domain: tuple[float, float] | None = None,
    diverging: bool = False,
    expected: tuple[Sequence[str], Sequence[str]] = ((), ()),
) -> Spec:
    """Cells at `x` and `y`, each with its `estimate` in it. `expected` columns and rows come first, even if empty."""
    every = [
        list(dict.fromkeys([*names, *(datum[axis] for datum in data)]))
        for axis, names in zip("xy", expected, strict=True)
    ]
    if set(every[0]) == set(every[1]):
        every[0] = every[1]
    across, down = (names[:_MOST_CELLS] for names in every)
    data = [datum for datum in data if datum["x"] in across and datum["y"] in down and datum["estimate"] is not None]
    values = [datum["estimate"] for datum in data] or [0]
    reach = max(map(abs, values)) or 1
    low, high = domain or ((-reach, reach) if diverging else (min(values), max(max(values), min(values) + 1e-9)))
    for datum in data:
        place = (datum["estimate"] - low) / (high - low)
        datum |= {
            "text": number(datum["estimate"], digits),
            "dark": abs(place - 0.5) > 0.33 if diverging else place > 0.55,
        }
    colour = _quantity(
        "estimate", title=None, scale={"scheme": "blueorange" if diverging else "blues", "domain": [low, high]}
    )
    ink = {"condition": {"test": "datum.dark", "value": "white"}, "value": "black"}
    cut = (
        {"title": f"The first {_MOST_CELLS} of each; the metrics table has all"}
        if max(map(len, every)) > _MOST_CELLS
        else {}
    )
    return cut | {
        "data": {"values": data},
        "width": {"step": 44},
        "height": {"step": 28},
        "encoding": {
            "x": {
                "field": "x",
                "title": x,
                "scale": {"domain": across},
                "axis": {"labelAngle": -40, "labelLimit": 220},
            },
            "y": {"field": "y", "title": y, "scale": {"domain": down}, "axis": {"labelLimit": 220}},
        },
        "layer": [
            {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": colour, **_CLICK}},
            {
                "mark": {"type": "text", "fontSize": 11, "aria": False},
                "encoding": {"text": {"field": "text"}, "color": ink},
            },
        ],
    }


def curves(
    panels: Mapping[str, Sequence[Datum]],
    x: str,
    *,
    share: bool = True,
    levels: Mapping[str, Sequence[Datum]] | None = None,
) -> Spec:
    """One line a `series` over `x`, with its interval. `levels` are drawn as dashed lines across a panel."""
    series = list(dict.fromkeys(datum["series"] for data in panels.values() for datum in data))
    kind = {"field": "series", "title": None, "legend": {"labelLimit": 300, "columns": 3, "symbolOpacity": 1}}
    colour = kind | {"scale": {"domain": series, "range": _PALETTE}}
    drawn = []
    for title, data in panels.items():
        y = _quantity("estimate", title=None, scale={"domain": [0, 1]} if share else {"zero": False})
        at = {"x": _quantity("x", title=x), "color": colour}
        layers: list[Spec] = [
            {
                "mark": {"type": "area", "opacity": 0.15, "aria": False},
                "encoding": at | {"y": _quantity("low"), "y2": {"field": "high"}},
            },
            {"mark": {"type": "line", "aria": False}, "encoding": at | {"y": y}},
            {
                "mark": {"type": "point", "filled": True, "size": 50, "opacity": 1},
                "encoding": at | {"y": y, "shape": kind | {"scale": {"domain": series}}, **_CLICK},
            },
        ]
        if across := (levels or {}).get(title):
            level = {"data": {"values": across}}
            text = {"type": "text", "align": "left", "x": 4, "dy": -6}
            layers += [
                level | {"mark": {"type": "rule", "strokeDash": [5, 3]}, "encoding": {"y": y, **_CLICK}},
                level | {"mark": text, "encoding": {"y": y, "text": {"field": "label"}}},
            ]
        drawn.append({"title": title, "data": {"values": data}, "width": 300, "height": 200, "layer": layers})
    return {"concat": drawn, "columns": 2, "spacing": 24}


def scatter(data: Sequence[Datum], x: str, y: str, *, y_share: bool, line: Sequence[Datum] = ()) -> Spec:
    """Numbered points at `x` (a share) and `estimate`, each with both intervals, and a key beside them."""
    data = [datum | {"number": n, "key": f"{n}  {datum['label']}"} for n, datum in enumerate(data[:_MOST_CELLS], 1)]
    reach = [datum[end] for datum in data for end in ("low", "estimate", "high") if datum[end] is not None]
    low, high = (0, 1) if y_share else (min(reach), max(max(reach), min(reach) + 1))
    _place_numbers(data, 1 / _PLOT[0], (high - low) / _PLOT[1], (low, high))
    at = {
        "x": _quantity("x", title=x, scale={"domain": [0, 1]}),
        "y": _quantity("estimate", title=y, scale={"domain": [low, high], "zero": False}),
    }
    beside = {"x": _quantity("number_x"), "y": _quantity("number_y")}
    faint = {"type": "rule", "opacity": 0.18, "aria": False}
    colour = _role_colour(data)
    layers: list[Spec] = [
        {"mark": faint, "encoding": {"x": _quantity("x_low"), "x2": {"field": "x_high"}, "y": at["y"]}},
        {"mark": faint, "encoding": {"y": _quantity("low"), "y2": {"field": "high"}, "x": at["x"]}},
        {
            "data": {"values": line},
            "mark": {"type": "line", "color": "black", "strokeDash": [5, 3], "strokeWidth": 1},
            "encoding": at,
        },
        {"mark": {"type": "circle", "size": 16, "color": "black", "aria": False}, "encoding": at},
        {
            "mark": {"type": "rule", "aria": False},
            "encoding": at | {"x2": {"field": "number_x"}, "y2": {"field": "number_y"}},
        },
        {
            "mark": {"type": "circle", "size": 260, "opacity": 1, "stroke": "white"},
            "encoding": beside | {"color": colour, **_CLICK},
        },
        {
            "mark": {"type": "text", "fontSize": 10, "color": "white", "fontWeight": "bold", "aria": False},
            "encoding": beside | {"text": {"field": "number"}},
        },
    ]
    key = {
        "width": 1,
        "height": {"step": 16},
        "view": {"stroke": None},
        "mark": {"type": "text", "align": "left", "aria": False, "limit": 330},
        "encoding": {"y": {"field": "number", "type": "ordinal", "axis": None}, "text": {"field": "key"}},
    }
    return {"data": {"values": data}, "hconcat": [{"width": _PLOT[0], "height": _PLOT[1], "layer": layers}, key]}


def _place_numbers(data: Sequence[Datum], pixel_x: float, pixel_y: float, span: tuple[float, float]) -> None:
    """A number sits on its point or, if an earlier one is in the way, at the nearest free place on a spiral."""
    taken: list[tuple[float, float]] = []
    for datum in data:
        for turn in itertools.count():
            distance = _DISC * math.sqrt(turn) / 2
            x = datum["x"] + distance * math.cos(2.4 * turn) * pixel_x
            y = datum["estimate"] + distance * math.sin(2.4 * turn) * pixel_y
            place, inside = (x / pixel_x, y / pixel_y), 0 <= x <= 1 and span[0] <= y <= span[1]
            if (inside or not turn) and all(math.dist(place, other) >= _DISC for other in taken):
                break
        taken.append(place)
        datum |= {"number_x": x, "number_y": y}
