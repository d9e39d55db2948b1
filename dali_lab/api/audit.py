"""What `graph.audit` gives."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from tqdm.auto import tqdm

from dali_lab.api.results import html_table, text_table
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.accounts import Objects
from dali_lab.preview.report.survey import DEFAULT_COUNT, Finding, pixel_shares, spread, survey
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import RunError

if TYPE_CHECKING:
    from bokeh.models import LayoutDOM


class Audit:
    """What a graph does to many samples. Each array has a row for each of `indices`, but for
    those of `box_sizes`, which have one for each object.

    Attributes:
        indices: The records.
        args: By node and argument, the per-sample values; NaN where a sample skipped the node.
        steps: How often each (node, step name) of a policy was drawn.
        image_sizes: "before" and "after" the graph, as (height, width).
        box_sizes: The same for boxes.
        lost: How many objects each (node, class name) lost, those of partners included.
        gained: How many objects each (node, class name) got from partners, or made by mirroring.
        clipped: How many boxes each (node, class name) brought to the edge of the frame.
        empty: Whether the sample comes out with no objects.
        fill: The share of each image that is fill; NaN where that cannot be followed.
        pixel_shares: "before" and "after" the graph, each class's share of all pixels of `mask`.
        lost_classes: For each class, how many images had it in `mask` before, and not after.
    """

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._findings = found = list(findings)
        self.indices = np.array([each.index for each in found])
        self.args: dict[str, dict[str, np.ndarray]] = {}
        for node, name in dict.fromkeys(key for each in found for key in each.args):
            values = [each.args.get((node, name), np.nan) for each in found]
            self.args.setdefault(node, {})[name] = np.array(values, float)
        self.steps = Counter((key[0], x) for each in found for key, x in each.steps.items())
        self.image_sizes = self._sides(lambda seen: [seen.size])
        self.box_sizes = self._sides(lambda s: (s.boxes[:, 2:] - s.boxes[:, :2])[:, ::-1])
        self.lost = Counter(event for each in found for event in each.lost)
        self.gained = Counter(event for each in found for event in each.gained)
        self.clipped = Counter(event for each in found for event in each.clipped)
        self.empty = np.array([not (each.after and each.after.names) for each in found])
        self.fill = np.array([each.fill for each in found], float)
        self.pixel_shares = {side: pixel_shares(found, side) for side in ("before", "after")}
        self.lost_classes = Counter(name for each in found for name in each.lost_classes())

    @classmethod
    def _run(cls, analysis: Analysis, selection: Selection) -> Self:
        given = selection.indices
        if given is not None and not isinstance(given, Iterable):
            raise RunError(f"indices needs a list of whole numbers, not {given!r}.")
        indices = spread(analysis, DEFAULT_COUNT) if given is None else list(given)
        findings = survey(analysis, replace(selection, indices=indices))
        return cls(tqdm(findings, "Auditing", len(indices), delay=3, leave=False))

    def _sides(self, rows: Callable[[Objects], Iterable[object]]) -> dict[str, np.ndarray]:
        def gathered(side: str) -> np.ndarray:
            found = filter(None, (getattr(each, side) for each in self._findings))
            return np.array([row for seen in found for row in rows(seen)]).reshape(-1, 2)

        return {side: gathered(side) for side in ("before", "after")}

    def plot(self) -> "LayoutDOM":
        """The distributions as a Bokeh layout, for `bokeh.io.show` or `save`."""
        from dali_lab.api.audit_plots import draw_audit  # Bokeh takes a while to import

        return draw_audit(self._findings)

    def _measures(self) -> dict[str, tuple[float, str]]:
        """The main numbers, each with its format."""
        found: dict[str, tuple[float, str]] = {"samples": (len(self.indices), ",")}
        before = sum(len(each.before.names) for each in self._findings if each.before)
        gained, lost = self.gained.total(), self.lost.total()
        if before + gained:
            found |= {"objects": (before, ",")} | ({"gained": (gained, ",")} if gained else {})
            found |= {"kept": (before + gained - lost, ","), "lost": (lost, ",")}
            found["share lost"] = lost / (before + gained), ".1%"
            found |= {
                "clipped": (self.clipped.total(), ","),
                "empty images": (self.empty.mean(), ".1%"),
            }
        if self.pixel_shares["before"]:
            found["classes lost"] = self.lost_classes.total(), ","
        return found | ({} if np.isnan(self.fill).any() else {"fill": (self.fill.mean(), ".1%")})

    def _headlines(self) -> dict[str, str]:
        return {name: format(*measure) for name, measure in self._measures().items()}

    def _table(self) -> list[list[str]]:
        rows = [["measure", "value"], *map(list, self._headlines().items())]
        events = {"gained": self.gained, "lost": self.lost, "clipped": self.clipped}
        for verb, counts in events.items():
            totals = Counter(node for node, _ in counts.elements())
            rows += [[f"{node}: {verb} in all", f"{count:,}"] for node, count in totals.items()]
            rows += [
                [f"{node}: {name} {verb}", f"{count:,}"]
                for (node, name), count in counts.most_common(10)
            ]
        before, after = self.pixel_shares.values()
        for name in list({**before, **after})[:20]:
            shares = f"{before.get(name, 0):.2%} to {after.get(name, 0):.2%}"
            rows.append(
                [f"pixels: {name}", f"{shares}, lost from {self.lost_classes[name]} images"]
            )
        rows += [
            [f"{node}: {step} drawn", f"{n:,}"] for (node, step), n in self.steps.most_common()
        ]
        named = {key for each in self._findings for key in each.steps}
        return rows + [
            [f"{node}: {name}", f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}"]
            for node, args in self.args.items()
            for name, values in args.items()
            if (node, name) not in named
        ]

    def _repr_html_(self) -> str:
        return html_table("Audit", self._table())

    def __repr__(self) -> str:
        return text_table(self._table())
