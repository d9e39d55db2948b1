"""What `graph.run` and `graph.inspect` give."""

import io
from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from dali_lab.preview.report.choices import arguments_of
from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.scenes import scenes_at
from dali_lab.preview.report.wording import class_shares, describe, is_text
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import did_you_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Batch(Mapping[str, list[np.ndarray]]):
    """Each output's arrays, one for each sample: `batch["boxes"][i]`. Text is `str`."""

    def __init__(self, analysis: Analysis, report: Report, node: str) -> None:
        self._analysis, self._report, self._node = analysis, report, node
        self._columns = report.nodes[node]["outputs"]

    def __getitem__(self, name: str) -> list[np.ndarray]:
        if name not in self._columns:
            hint = did_you_mean(str(name), self._columns)
            raise KeyError(f"The batch has no {name!r}.{hint} Its keys are {', '.join(self)}.")
        arrays = map(np.asarray, self._columns[name].values)
        return [array[()] if is_text(array) else array for array in arrays]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def plot(self, columns: int = 4) -> "Figure":
        """The samples in a grid, with their annotations, as a matplotlib figure."""
        from dali_lab.api.plotting import draw_grid  # matplotlib takes a while to import

        return draw_grid(scenes_at(self._analysis, self._report, self._node), columns)

    def _repr_jpeg_(self) -> bytes:
        picture = io.BytesIO()
        self.plot().savefig(picture, format="jpeg", dpi=90, pil_kwargs={"quality": 88})
        return picture.getvalue()

    def __repr__(self) -> str:
        return f"<Batch of {len(self._report.indices)}: {', '.join(self)}>"


class Inspection:
    """One node at work. `inputs`, `args` and `outputs` each map a name to one value for each
    sample, which is None where the sample did not go through the node. A policy's step is a number
    that has a `name`."""

    def __init__(self, report: Report, node: str, analysis: Analysis) -> None:
        self._report, self._node = report, node
        inputs, outputs = (
            {name: column.values for name, column in report.nodes[node][section].items()}
            for section in ("inputs", "outputs")
        )
        self.inputs, self.args, self.outputs = (
            {name: list(map(_unboxed, values)) for name, values in section.items()}
            for section in (inputs, arguments_of(analysis, report, node), outputs)
        )

    def _table(self) -> list[list[str]]:
        report = self._report
        columns = {
            "sample": [
                f"{i} {file}".strip() for i, file in zip(report.indices, report.files, strict=True)
            ]
        }
        for prefix, section in (("in: ", self.inputs), ("", self.args), ("out: ", self.outputs)):
            for name, values in section.items():
                is_label = name.rpartition(".")[2] == "labels"
                if name != "index" or not prefix:
                    columns[prefix + name] = [
                        (is_label and class_shares(each, report.classes)) or describe(each)
                        for each in values
                    ]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def _repr_html_(self) -> str:
        return html_table(self._node, self._table())

    def __repr__(self) -> str:
        return text_table(self._table())


def html_table(caption: str, table: list[list[str]]) -> str:
    head, *rows = table
    header = "".join(f"<th>{escape(cell)}</th>" for cell in head)
    body = "".join("<tr>" + "".join(f"<td>{escape(c)}</td>" for c in row) + "</tr>" for row in rows)
    title = f"<caption>{escape(caption)}</caption>"
    return f"<table>{title}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def text_table(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _unboxed(value: Any) -> Any:
    return value[()] if isinstance(value, np.ndarray) else value
