"""`dl.from_dali`."""

from collections.abc import Mapping, Sequence
from typing import Any

from dali_lab.api.graph import Graph
from dali_lab.documents import edits
from dali_lab.importers.pipelines.listing import list_outputs, supplied
from dali_lab.importers.pipelines.naming import output_names
from dali_lab.importers.pipelines.translation import translate
from dali_lab.runtime.errors import GraphError, did_you_mean


def from_dali(
    pipeline: Any, *, outputs: Sequence[str] | None = None, objects: Mapping[str, Any] | None = None
) -> Graph:
    """The graph of a DALI pipeline, with its names, seeds and devices. The pipeline is not run,
    and need not be built, so a GPU pipeline imports without a GPU.

    `outputs` names the pipeline's outputs, in order. `objects` gives a source, by node name, to
    each `external_source` that the pipeline feeds with `feed_input`.
    """
    edges = list_outputs(pipeline)
    values = translate(edges)
    names = output_names(edges, values, outputs)
    return _with_sources(Graph(**dict(zip(names, values, strict=True))), objects or {})


def _with_sources(graph: Graph, objects: Mapping[str, Any]) -> Graph:
    model = graph._model
    sources = {n.name: n.args["source"] for n in model.nodes.values() if "source" in n.args}
    for name, content in objects.items():
        if name not in sources:
            raise GraphError(
                f"objects names {name!r}, which is no external source.{did_you_mean(name, sources)}"
                f" The pipeline has: {', '.join(sources) or 'none'}."
            )
        if not (callable(content) or hasattr(content, "__iter__")):
            raise GraphError(f"it needs a callable or an iterable, not {content!r}.", node=name)
        model = edits.set_arg(model, name, "source", supplied(content))
    unfed = [name for name, held in sources.items() if held.content is None and name not in objects]
    if unfed:
        example = ", ".join(f"{name!r}: batches" for name in unfed)
        raise GraphError(
            "fn.external_source has no source, and a graph has no feed_input. "
            f"Give it one, as in dl.from_dali(pipeline, objects={{{example}}}).",
            node=unfed[0],
        )
    return Graph._of(model)
