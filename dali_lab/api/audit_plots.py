"""Draws an audit with Bokeh. Each bar's row in its data source has the samples behind it, and the
node that it is about. The source's name is that of its series, such as "A"."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.model import Model
from bokeh.models import ColumnDataSource, LayoutDOM, Row
from bokeh.plotting import figure

from dali_lab.preview.report.survey import Finding, pixel_shares
from dali_lab.runtime.graph.model import OUTPUT

Points = Sequence[tuple[float, int]]
"""Each value, with the index of the sample that it comes from."""
Runs = Mapping[str, Sequence[Finding]]
Bar = tuple[str, str]
"""A bar's node and its label."""

NO_SAMPLE = -1
"""The index of a finding whose sample cannot be shown."""

_BINS = 20
_MOST_BARS = 8
_HEIGHT, _BAR_HEIGHT, _MARGINS = 170, 13, 60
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


def _plots(findings: Sequence[Finding], baseline: Sequence[Finding]) -> Iterator[LayoutDOM]:
    runs = {"A": baseline, "B": findings} if baseline else {"": findings}
    for verb in ("lost", "gained", "clipped"):
        yield from _events(verb, runs)
    yield from _rankings(
        "Classes lost", runs, lambda f: [(OUTPUT, x) for x in f.lost_classes()], "lost", _MOST_BARS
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

    steps = dict.fromkeys(key for f in (*findings, *baseline) for key in f.steps)
    for policy in dict.fromkeys(node for node, _ in steps):
        yield from _steps(policy, runs)
    for key in dict.fromkeys(key for f in findings for key in f.args if key not in steps):
        drawn = {
            name: [(f.args[key], f.index) for f in run if np.isfinite(f.args.get(key, np.nan))]
            for name, run in runs.items()
        }
        if any(drawn.values()):
            yield _histogram(": ".join(key), drawn, key[0])


def _events(verb: str, runs: Runs) -> Iterator[LayoutDOM]:
    """The total of each node, and then its commonest classes."""

    def totals(finding: Finding) -> list[Bar]:
        return [(node, node) for node, _ in getattr(finding, verb)]

    def classes(finding: Finding) -> list[Bar]:
        return [(node, f"{node}: {name}") for node, name in getattr(finding, verb)]

    yield from _rankings(f"Objects {verb} at each node", runs, totals, verb)
    yield from _rankings(f"Objects {verb} by class", runs, classes, verb, _MOST_BARS)


def _steps(policy: str, runs: Runs) -> Iterator[LayoutDOM]:
    def steps(finding: Finding) -> list[Bar]:
        return [(node, step) for (node, _), step in finding.steps.items() if node == policy]

    return _rankings(f"{policy}: steps", runs, steps, "steps")


def _shares(compared: Mapping[str, tuple[Sequence[Finding], str]]) -> figure:
    shares = {name: pixel_shares(run, side) for name, (run, side) in compared.items()}
    classes = list(dict.fromkeys(x for each in shares.values() for x in each))[:_MOST_BARS]
    plot = _figure("Pixels of each class, %", tools="tap", y_range=classes[::-1])
    for offset, (name, (run, side)) in zip((0.2, -0.2), compared.items(), strict=True):
        bars = [[f.index for f in run if x in f.pixels.get(side, ())] for x in classes]
        source = _source(name, bars, [OUTPUT] * len(bars))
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


def _histogram(title: str, series: Mapping[str, Points], node: str = OUTPUT) -> figure:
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
            source=_source(name, bins, [node] * len(bins), left=left, right=left + width),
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


def _rankings(
    title: str,
    runs: Runs,
    bars_of: Callable[[Finding], list[Bar]],
    kind: str,
    most: int | None = None,
) -> Iterator[LayoutDOM]:
    """A plot for each run, side by side and on one scale, with the `most` longest bars of all."""
    samples: dict[str, dict[Bar, list[int]]] = {name: defaultdict(list) for name in runs}
    totals: Counter[Bar] = Counter()
    for name, run in runs.items():
        for finding in run:
            for bar in bars_of(finding):
                samples[name][bar].append(finding.index)
                totals[bar] += 1
    if not (top := [bar for bar, _ in totals.most_common(most)]):
        return
    nodes, labels = map(list, zip(*top, strict=True))
    longest = max(len(each) for bars in samples.values() for each in bars.values())
    part = f", top {len(top)} of {len(totals)}" if len(top) < len(totals) else ""
    height = max(_HEIGHT, _BAR_HEIGHT * len(top) + _MARGINS)
    plots: list[Any] = []
    for name, bars in samples.items():
        ranges = {"x_range": (0, 1.2 * longest), "y_range": labels[::-1]}
        plot = _figure(f"{name}: " * bool(name) + title + part, height, tools="tap", **ranges)
        source = _source(name, [bars[bar] for bar in top], nodes, name=labels)
        colour, thickness = _COLOURS.get(kind, _ACCENT), min(0.7, 0.2 * len(top))
        plot.hbar(source=source, y="name", right="count", height=thickness, color=colour)
        source.data["text"] = [f"{count:,}" for count in source.data["count"]]
        plot.text(
            source=source, x="count", y="name", text="text", x_offset=3,
            text_baseline="middle", text_color=_INK, text_font_size="10px",
        )  # fmt: skip
        plot.ygrid.visible = False
        plots.append(plot)
    yield Row(children=plots) if plots[1:] else plots[0]


def _source(
    series: str, bars: list[list[int]], nodes: list[str], /, **columns: Any
) -> ColumnDataSource:
    samples = [sorted(set(bar) - {NO_SAMPLE}) for bar in bars]
    data = {**columns, "count": list(map(len, bars)), "samples": samples, "node": nodes}
    return ColumnDataSource(data, name=series)


def _figure(title: str, height: int = _HEIGHT, **options: Any) -> figure:
    plot = figure(
        title=title, width=310, height=height, toolbar_location=None, tooltips="@count",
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
