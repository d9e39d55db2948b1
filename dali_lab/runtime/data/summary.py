"""How a data set shows itself in a notebook."""

import base64
import io
from collections import Counter
from dataclasses import replace
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ..columns import Columns, taken
from .lazy_pixels import LazyPixels
from .readers.images import opened_image
from .readers.native_images import native_pixels
from .rows import encoded_image, unreadable
from .schema import IMAGE_DATA, PROBLEMS
from .subsets import labels_by_record
from .table import Table
from .video_frames import Frames

# Showing a set must not cost a scan of it.
_MOST_RECORDS = 500
_MOST_ITEMS = 50
_MOST_CLASSES = 10
_PICTURES = 6
_PICTURE_HEIGHT = 120
_SIDES = [0, 16, 32, 64, 128, 256, 512, np.inf]
_COLOURS = ["#22d3ee", "#f472b6", "#a3e635", "#fb923c", "#a78bfa", "#facc15", "#f87171", "#34d399"]
_MUTED = "color:var(--jp-ui-font-color2,#666)"


def summary_html(title: str, records: Table, skipped: int) -> str:
    count = len(records)
    most = _MOST_ITEMS if records.form.is_fetched else _MOST_RECORDS
    places = np.linspace(0, count - 1, min(count, most)).round().astype(int)
    fields = records.fields.keys() & {"boxes", "labels", "quads", "object_frame"}
    columns = records.rows(places, ["image", *fields])
    faulty = np.count_nonzero(columns[PROBLEMS].counts)
    sound = np.flatnonzero(~unreadable(columns))
    columns, labels, sides = taken(columns, sound), Counter[int](), []
    if "labels" in fields:
        labels.update(labels_by_record(records, columns)[0].tolist())
    if "boxes" in fields:
        boxes = columns["boxes"].values
        sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1)).tolist()
    pictures = [
        _picture(records, columns, place, records.file(index))
        for place, index in enumerate(places[sound][:_PICTURES])
        if records.form.record_name != "video"
    ]
    facts = [f"{count:,} {records.form.record_name}s"]
    if sampled := count > len(places):
        if "boxes" in fields:
            facts.append(f"about {len(sides) * count / len(places):,.0f} objects")
    elif "boxes" in fields:
        facts.append(f"{len(sides):,} objects")
    if records.classes:
        facts.append(f"{len(records.classes):,} classes")
    if skipped:
        facts.append(f"{skipped:,} skipped")
    notes = [f"Fields: {', '.join(records.fields)}."]
    if sampled:
        notes.append(f"Charts cover {len(places)} images, evenly spread.")
    if faulty:
        notes.append(f"{faulty} of {len(places)} images have problems: see .problems.")
    charts = _class_chart(labels, records.classes) + _size_chart(sides)
    html = (
        '<div style="font:13px/1.5 var(--jp-ui-font-family,sans-serif);display:grid;gap:10px">'
        f"<div><b>{escape(title)}</b> &nbsp; {' · '.join(facts)}"
        f'<div style="{_MUTED}">{escape(" ".join(notes))}</div></div>'
        f'<div style="display:flex;flex-wrap:wrap;gap:6px">{"".join(pictures)}</div>'
        f'<div style="display:flex;flex-wrap:wrap;gap:10px 40px">{charts}</div></div>'
    )
    return html.encode(errors="replace").decode()  # names may hold half a character


def _colour(label: int) -> str:
    return _COLOURS[label % len(_COLOURS)]


def _class_chart(labels: Counter[int], classes: dict[int, str]) -> str:
    ranked = labels.most_common()
    bars = [(classes.get(key, str(key)), n, _colour(key)) for key, n in ranked[:_MOST_CLASSES]]
    if rest := ranked[_MOST_CLASSES:]:
        bars.append((f"{len(rest)} more", sum(n for _, n in rest), "#94a3b8"))
    return _bar_chart("Classes", bars)


def _size_chart(sides: list[float]) -> str:
    counts = np.histogram(sides, _SIDES)[0].tolist() if sides else []
    names = [f"{a}\N{EN DASH}{b}" for a, b in pairwise(_SIDES[:-1])]
    bars = zip([*names, f"{_SIDES[-2]}+"], counts, strict=False)
    return _bar_chart("Box size (√area, pixels)", [(name, n, "#94a3b8") for name, n in bars])


def _bar_chart(title: str, bars: list[tuple[str, int, str]]) -> str:
    if not bars:
        return ""
    most = max(count for _, count, _ in bars)
    rows = "".join(
        f'<span style="text-align:right">{escape(name)}</span><span style="white-space:nowrap">'
        f'<span style="display:inline-block;height:10px;border-radius:2px;background:{colour};'
        f'width:{160 * count / most:.0f}px"></span> {count:,}</span>'
        for name, count, colour in bars
    )
    grid = "display:grid;grid-template-columns:auto auto;gap:0 8px"
    return f'<div><div style="{_MUTED}">{title}</div><div style="{grid}">{rows}</div></div>'


def _thumbnail(source: Any) -> tuple[Image.Image, float]:
    """At twice the height shown, for dense screens; and how much it was scaled."""
    if isinstance(source, np.ndarray):
        full = 255 if source.dtype.kind == "f" and source.max() <= 1 else 1
        image = Image.fromarray(np.nan_to_num(source * full).clip(0, 255).astype(np.uint8))
    else:
        with opened_image(source) as file:
            image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    scale = min(6 * _PICTURE_HEIGHT / image.width, 2 * _PICTURE_HEIGHT / image.height)
    width, height = (max(round(side * scale), 1) for side in image.size)
    return image.convert("RGB").resize((width, height)), scale


def _stretched(bands: np.ndarray) -> np.ndarray:
    """The first three bands, or else the first, from 0 to 1."""
    shown = np.nan_to_num(bands[..., [0, 1, 2] if bands.shape[2] > 2 else [0, 0, 0]].astype("f4"))
    return np.asarray((shown - shown.min()) / (np.ptp(shown) or 1))


def _picture(records: Table, columns: Columns, place: int, name: str) -> str:
    try:
        source = columns[IMAGE_DATA][place]
        source = encoded_image(columns, place) if source is None else source
        if isinstance(source, Frames):
            source = replace(source, numbers=source.numbers[:1]).read()[0]
        elif isinstance(source, LazyPixels):
            source = _stretched(source.read()) if records.form.channels else source.read()
        elif records.form.channels:
            source = _stretched(native_pixels(source))
        image, scale = _thumbnail(source)
    except (OSError, ValueError):
        return f'<span style="{_MUTED}">{escape(name)} cannot be shown</span>'
    values = {
        name: columns[name][place] for name in ("boxes", "labels", "quads") if name in columns
    }
    if "object_frame" in columns:
        values = {name: x[columns["object_frame"][place] == 0] for name, x in values.items()}
    boxes = values.get("boxes", np.zeros((0, 4)))
    outlines = values.get("quads", boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
    labels = np.resize(values.get("labels", 0), len(outlines)).tolist()
    pen = ImageDraw.Draw(image)
    for outline, label in zip(outlines * scale, labels, strict=True):
        pen.line([*map(tuple, outline.tolist())] * 2, _colour(label), width=2)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=80)
    source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    style = f"height:{image.height // 2}px;border-radius:4px"
    return f'<img src="{source}" alt="{escape(name)}" title="{escape(name)}" style="{style}">'
