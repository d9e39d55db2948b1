"""Small data sets, and ways to run a graph or its export."""

import importlib.util
import pickle
import subprocess
import sys
import uuid
from contextlib import contextmanager

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.export.verify import verify_program
from dali_lab.runtime.compiler.lowering import lower


def reference_recipe():
    return T.Compose(
        [
            T.Rotate(angle=(-15, 15), keep_size=True, name="rotate"),
            T.RandomResizedCrop(size=(512, 512), scale=(0.5, 1.0), aspect_ratio=(0.75, 1.33)),
            T.Flip(horizontal=True, p=0.5),
            T.ColorTwist(
                brightness=(0.8, 1.2), contrast=(0.8, 1.2), saturation=(0.8, 1.2), hue=(-10, 10)
            ),
            T.CropMirrorNormalize(mean=[123.7, 116.3, 103.5], std=[58.4, 57.1, 57.4]),
        ]
    )


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def flat(height, width, level=200):
    return np.full((height, width, 3), level, np.uint8)


def read_all(records, **options):
    """A sample with every field that the records have."""
    fields = list(dict.fromkeys(name for record in records for name in record))
    return dl.read(dl.from_records(records, **options), fields=fields)


def run(transform, records, flip_pairs=None, **options):
    """The batch of all the records after a transform, or a list of them."""
    transform = T.Compose(transform) if isinstance(transform, list) else transform
    graph = dl.Graph(transform(read_all(records, flip_pairs=flip_pairs)))
    return graph.run(range(len(records)), device="cpu", **options)


def run_one(transform, flip_pairs=None, **record):
    return {name: values[0] for name, values in run(transform, [record], flip_pairs).items()}


def gpu_form(graph):
    """The (operator, device) pairs of the graph's GPU pipeline, once that has been verified."""
    return [(each.operator, each.device) for each in verify_program(lower(graph._analyse()))]


def exported(graph, folder, runtime="installed"):
    """The graph's export, imported into this process."""
    path = folder / f"export_{uuid.uuid4().hex}.py"
    graph.export(path, runtime=runtime)
    return imported(path)


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def as_if_on_a_gpu():
    """The pipelines that are made meanwhile get the operators that the runtime takes for a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("dali_lab.runtime.") and hasattr(module, "is_on_cpu"):
                patch.setattr(module, "is_on_cpu", lambda _: False)
        yield patch


def next_batch(module, pipeline):
    outputs = zip(module.OUTPUTS, pipeline.run(), strict=True)
    return {name: [np.array(sample) for sample in batch.as_cpu()] for name, batch in outputs}


_STANDALONE = """
import pickle, sys
sys.modules["dali_lab"] = None  # importing it now fails
import numpy as np
import standalone

pipeline = standalone.build(**pickle.loads(sys.stdin.buffer.read()))
outputs = zip(standalone.OUTPUTS, pipeline.run())
with open("batch.pickle", "wb") as file:
    pickle.dump({name: [np.array(s) for s in batch.as_cpu()] for name, batch in outputs}, file)
"""


def run_standalone(graph, folder, batch_size=8, **options):
    """The first batch of the graph's export, in a process that cannot import dali_lab."""
    graph.export(folder / "standalone.py")
    options = {"batch_size": batch_size, "device": "cpu", "shuffle": False, **options}
    command = [sys.executable, "-c", _STANDALONE]
    done = subprocess.run(
        command, cwd=folder, input=pickle.dumps(options), capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads((folder / "batch.pickle").read_bytes())


def assert_same_batch(first, second):
    assert list(first) == list(second)
    for name in first:
        for one, other in zip(first[name], second[name], strict=True):
            np.testing.assert_array_equal(one, other, err_msg=name, strict=True)
