"""Draws an audit with Bokeh. Each bar's row in its data source lists the samples behind it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from bokeh.model import Model
from bokeh.models import ColumnDataSource, LayoutDOM, Row
from bokeh.plotting import figure

from dali_lab.preview.report.survey import Finding, pixel_shares

Points = Sequence[tuple[float, int]]
"""Each value, with the index of the sample that it comes from."""

_BINS = 20
_MOST_BARS = 8
# These read on a light page and on a dark one, so that the plots need no theme.
_INK = "#858c99"
_COLOURS = {
    "A": "#9aa3b2",
    "before": "#9aa3b2",
    "gained": "#3fb68b",
    "lost": "#e5566d",
    "clipped": "#e8a33d",
}
_ACCENT = "#4c8bf5"


def draw_audit(findings: Sequence[Finding], baseline: Sequence[Finding] = ()) -> LayoutDOM:
    """With the findings of a `baseline`, A, it compares the results with those of A."""
    styles: dict[str, str | None] = {"flex-wrap": "wrap"}
    return Row(
        children=list(_plots(findings, baseline)), sizing_mode="stretch_width", styles=styles
    )


def _plots(findings: Sequence[Finding], baseline: Sequence[Finding]) -> Iterator[figure]:
    runs = {"A": baseline, "B": findings} if baseline else {"": findings}
    for verb, (name, run) in product(("gained", "lost", "clipped"), runs.items()):
        if events := [(": ".join(event), f.index) for f in run for event in getattr(f, verb)]:
            yield _ranking(
                f"Objects {verb}" + (f" in {name}" if name else ""), events, _COLOURS[verb]
            )
    for name, run in runs.items():
        if events := [(lost, f.index) for f in run for lost in f.lost_classes()]:
            yield _ranking(
                "Classes lost" + (f" in {name}" if name else ""), events, _COLOURS["lost"]
            )

    compared = {side: (findings, side) for side in ("before", "after")}
    compared = {name: (run, "after") for name, run in runs.items()} if baseline else compared
    if any(f.pixels for f in findings):
        yield _shares(compared)
    sides = {
        name: [(seen, f.index) for f in run if (seen := getattr(f, side))]
        for name, (run, side) in compared.items()
    }
    if any(len(seen.boxes) for found in sides.values() for seen, _ in found):
        roots = {
            side: [
                (root, index)
                for seen, index in found
                for root in np.sqrt((seen.boxes[:, 2:] - seen.boxes[:, :2]).prod(axis=1))
            ]
            for side, found in sides.items()
        }
        yield _histogram("Box size: root of area, px", roots)
        counts = {side: [(len(s.boxes), i) for s, i in found] for side, found in sides.items()}
        yield _histogram("Objects in an image", counts)
    if all(sides.values()):
        for axis, name in enumerate(("height", "width")):
            sizes = {side: [(s.size[axis], i) for s, i in found] for side, found in sides.items()}
            yield _histogram(f"Image {name}, px", sizes)
    if any(f.fill for f in (*findings, *baseline)):
        fills = {name: [(100 * (f.fill or 0), f.index) for f in run] for name, run in runs.items()}
        yield _histogram("Fill, % of the image", fills)

    for key in dict.fromkeys(key for f in findings for key in f.args):
        drawn = {
            name: [(f.args[key], f.index) for f in run if np.isfinite(f.args.get(key, np.nan))]
            for name, run in runs.items()
        }
        if any(drawn.values()):
            yield _histogram(": ".join(key), drawn)


def _shares(compared: Mapping[str, tuple[Sequence[Finding], str]]) -> figure:
    shares = {name: pixel_shares(run, side) for name, (run, side) in compared.items()}
    classes = list(dict.fromkeys(x for each in shares.values() for x in each))[:_MOST_BARS]
    plot = _figure("Pixels of each class, %", tools="tap", y_range=classes[::-1])
    for offset, (name, (run, side)) in zip((0.2, -0.2), compared.items(), strict=True):
        source = _source([[f.index for f in run if x in f.pixels.get(side, ())] for x in classes])
        source.data["count"] = [round(100 * shares[name].get(x, 0), 2) for x in classes]
        source.data["name"] = [(x, offset) for x in classes]
        colour = _COLOURS.get(name, _ACCENT)
        plot.hbar(
            source=source, y="name", right="count", height=0.36, color=colour, legend_label=name
        )
    plot.x_range.update(start=0)
    plot.ygrid.visible = False
    _style_legend(plot, "bottom_right")
    return plot


def _histogram(title: str, series: Mapping[str, Points]) -> figure:
    values = np.array([value for points in series.values() for value, _ in points], float)
    low, high = values.min(), values.max()
    whole = (values == np.rint(values)).all() and high - low <= 2 * _BINS
    edges = np.arange(low - 0.5, high + 1) if whole else np.histogram_bin_edges(values, _BINS)
    plot = _figure(title, tools="tap,xbox_select", active_drag="xbox_select")
    for number, (name, points) in enumerate(series.items()):
        bins: list[list[int]] = [[] for _ in edges[1:]]
        for value, index in points:
            bins[min(int(np.searchsorted(edges, value, "right")), len(bins)) - 1].append(index)
        # Series stand side by side, so that each bar can be clicked.
        width = (edges[1] - edges[0]) * 0.9 / len(series)
        left = edges[:-1] + (edges[1] - edges[0]) * 0.05 + number * width
        legend: dict[str, Any] = {"legend_label": name} if len(series) > 1 else {}
        plot.quad(
            source=_source(bins, left=left, right=left + width),
            left="left", right="right", top="count", bottom=0,
            fill_color=_COLOURS.get(name, _ACCENT), line_color=None, **legend,
        )  # fmt: skip
    plot.y_range.update(start=0, range_padding=0.4 if len(series) > 1 else 0.1)  # for the legend
    plot.xgrid.visible = False
    if whole and high - low < 6:
        plot.xaxis.ticker = list(range(int(low), int(high) + 1))
    _style_legend(plot, "top_right")
    return plot


def _style_legend(plot: figure, location: str) -> None:
    for key in plot.legend:
        key.update(
            background_fill_alpha=0, border_line_alpha=0, label_text_color=_INK, padding=0,
            label_text_font_size="10px", glyph_width=9, glyph_height=9, label_height=9, margin=2,
            orientation="horizontal", location=location,
        )  # fmt: skip


def _ranking(title: str, events: Sequence[tuple[str, int]], colour: str) -> figure:
    top = dict(Counter(event for event, _ in events).most_common(_MOST_BARS))
    bars: dict[str, list[int]] = defaultdict(list, {event: [] for event in top})
    for event, index in events:
        bars[event if event in top else "others"].append(index)
    plot = _figure(title, tools="tap", y_range=list(bars)[::-1])
    source = _source(list(bars.values()), name=list(bars))
    plot.hbar(source=source, y="name", right="count", height=0.7, color=colour)
    plot.x_range.update(start=0)
    plot.ygrid.visible = False
    return plot


def _source(bars: list[list[int]], **columns: Any) -> ColumnDataSource:
    samples = [sorted(set(bar)) for bar in bars]
    return ColumnDataSource({**columns, "count": list(map(len, bars)), "samples": samples})


def _figure(title: str, **options: Any) -> figure:
    plot = figure(
        title=title, width=310, height=170, toolbar_location=None, tooltips="@count",
        background_fill_alpha=0, border_fill_alpha=0, outline_line_alpha=0, **options,
    )  # fmt: skip
    assert isinstance(plot.title, Model)
    plot.title.update(text_color=_INK, text_font_size="12px")
    for grid in plot.grid:
        grid.update(grid_line_color=_INK, grid_line_alpha=0.18)
    for axis in plot.axis:
        axis.update(
            axis_line_alpha=0, major_tick_line_alpha=0, minor_tick_line_alpha=0,
            major_label_text_color=_INK, major_label_text_font_size="10px", major_label_standoff=0,
        )  # fmt: skip
    return plot
