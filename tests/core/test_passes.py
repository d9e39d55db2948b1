"""What the compiler's passes leave for DALI to do."""

import inspect
from collections import Counter

import numpy as np
import pytest
from nvidia.dali.data_node import DataNode

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.compiler.ir.expressions import PLAN
from dali_lab.runtime.compiler.ir.operations import Operation
from dali_lab.runtime.compiler.loading import PipelineFactory, execute_statements
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.planned import Planned
from dali_lab.runtime.plan.schedule import endless_stream
from tests.fixtures import results
from tests.helpers import exported, flat, gpu_form, next_batch, reference_recipe

FIELDS = ["image", "boxes", "labels", "quads", "keypoints", "matrix"]
BRANCHES = results.control_nodes()
NEEDS_DALI = {"When by index", "When by pixels"}  # the first takes a remainder


def read(fields=FIELDS):
    return dl.read(dl.from_records(results.RECORDS, [(0, 1)]), fields)


def test_the_reference_recipe_takes_few_operators():
    graph = dl.Graph(reference_recipe()(dl.read(dl.demo_dataset())))
    operators = Counter(name for name, _ in gpu_form(graph) if not name.startswith("output"))
    del operators["ExternalSource"], operators["Constant"]
    work = {name for name in operators if "conditional" not in name}
    assert work == {
        *("io__file__Read", "decoders__Image", "Resize", "WarpAffine", "ColorTwist"),
        *("CropMirrorNormalize", "Reshape"),  # which only checks the file's size
    }
    assert operators.total() == 10


@pytest.mark.parametrize("name", [*results.GEOMETRY, *sorted(BRANCHES.keys() - NEEDS_DALI)])
def test_objects_take_none_of_dalis_operators(name):
    step = BRANCHES.get(name) or results.GEOMETRY[name](p=0.5)
    sample = T.Compose([T.ZoomOut(), step, T.PadObjects(9)])(read())
    graph = dl.Graph(**{field: getattr(sample, field) for field in FIELDS[1:]})
    operators = {name for name, _ in gpu_form(graph) if not name.startswith("output")}
    assert operators == {"ExternalSource"}


@pytest.mark.parametrize("name", BRANCHES)
def test_each_operation_is_on_the_device_that_its_record_says(name):
    function = lower(dl.Graph(BRANCHES[name](read()))._analyse()).function
    found = []

    def execute(block, names):
        execute_statements(block, names)
        made = [each for item in block if isinstance(item, Operation) for each in item.results]
        found.extend(
            (each.device, PLAN if isinstance(node, Planned) else node.device)
            for each in made
            if isinstance(node := names.get(each.name), DataNode) and each.device != "gpu"
        )

    table = dl.from_records(results.RECORDS, [(0, 1)])._table
    source = Source(endless_stream(1), table.indexed(), 0)
    PipelineFactory(function, execute)(source, "gpu", batch_size=1, num_threads=1, device_id=None)
    assert found
    assert set(found) <= {(PLAN, PLAN), ("cpu", "cpu"), ("cpu", PLAN)}


@pytest.mark.parametrize("wired", [False, True])
def test_a_check_in_a_branch_counts_only_for_the_samples_that_take_it(wired, tmp_path):
    records = [{"image": flat(side, side), "boxes": [(1, 1, 3, 3)]} for side in (4, 20, 4, 4)]
    sample = dl.read(dl.from_records(records))
    sample = sample.replace(image=dl.fn.copy(sample.image)) if wired else sample
    inner = T.When(lambda s: s.index != 2, T.CenterCrop(10, name="crop"))
    graph = dl.Graph(T.When(lambda s: s.index > 0, inner)(sample))
    module = exported(graph, tmp_path)
    pipeline = module.build(3, data=records[:3], device="cpu", shuffle=False)
    for batch in (graph.run(range(3)), next_batch(module, pipeline)):
        assert [len(image) for image in batch["image"]] == [4, 10, 4]
    with pytest.raises(dl.RunError, match=r"crop: sample 3 .*reaches outside"):
        graph.run(range(4))


@pytest.mark.parametrize(
    ("name", "keyword"),
    [
        *[(name, f"{name}_2") for name in ("cache", "annotations", "cache_size", "options", "in")],
        *[(name, name) for name in ("stack", "select", "decoding", "read_only")],
    ],
)
def test_a_source_is_passed_by_its_name_unless_that_is_taken(name, keyword, tmp_path):
    batches = [np.float32([[2]])]
    sample = T.FilterBoxes(min_side=9, p=0.5)(read())
    fed = dl.fn.external_source(batches, cycle=True, name=name)
    module = exported(dl.Graph(boxes=sample.boxes, fed=fed), tmp_path)
    assert keyword in inspect.signature(module.build).parameters
    options = {"data": results.RECORDS, "device": "cpu", keyword: batches}
    assert next_batch(module, module.build(1, **options))["fed"] == [2]
    assert next(iter(module.loader(1, framework="numpy", **options)))["fed"].tolist() == [[2]]
