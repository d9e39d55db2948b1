"""An export never hands DALI a value that crashes or hangs it, whatever the data.

A crash would take pytest along, so the exports run in a process of their own.
"""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.compiler.ir.printer import body_lines
from dali_lab.runtime.compiler.lowering import lower
from tests.helpers import exported, noise
from tests.transforms.test_grid import CONTROL, MIXING, NEED_AN_OBJECT, NEEDS_MOSAIC, ROWS, make

NAN, INF = float("nan"), float("inf")
SOUND = {
    "image": noise(30, 40),
    "mask": np.ones((30, 40), np.int32),
    "corners": np.float32([3, 4, 20, 22]),
    "rows": np.int32([30, 30, 1, 1]),  # of the image, the mask, the boxes and the labels
    "value": np.float32(1),
}
ON_CPU = [
    name
    for name in sorted(set(T.__all__) - CONTROL - NEEDS_MOSAIC - MIXING)
    if not spec_of(f"T.{name}").gpu_only
]
# Each takes seconds to build, and is made of steps that other transforms have too.
QUICK = sorted(set(ON_CPU) - {"RandAugment", "TrivialAugment"} - NEED_AN_OBJECT)

_RUN = """
import pickle, re, resource, runpy, sys
import numpy as np

resource.setrlimit(resource.RLIMIT_CPU, (200, 200))
results = []
for path, records in pickle.load(sys.stdin.buffer):
    print(path, flush=True)
    module = runpy.run_path(path)
    # After an error, DALI goes on with the next batch.
    pipeline = module["build"](1, data=records, device="cpu", shuffle=False, num_threads=1)
    results.append([])
    for _ in records:
        try:
            outputs = zip(module["OUTPUTS"], pipeline.run())
            results[-1].append({name: np.array(batch[0]) for name, batch in outputs})
        except RuntimeError as error:
            checks = re.findall(r"in (check_\\w+)", str(error))
            results[-1].append(checks[-1] if checks else str(error))
with open("results.pickle", "wb") as file:
    pickle.dump(results, file)
"""


def wired():
    """A sample whose fields no reader has checked."""
    record = dl.read(dl.from_records([SOUND]), list(SOUND))
    rows = record.rows
    sample = dl.Sample(
        image=record.image[: rows[0]],
        mask=record.mask[: rows[1]],
        boxes=dl.fn.reshape(record.corners, shape=[1, 4])[: rows[2]],
        labels=rows[:1][: rows[3]],
    )
    return sample, record.value


def outcomes(cases, folder):
    """For each (name, sample, changes to SOUND): the outputs, or the check that refused."""
    jobs = []
    for number, (name, sample, changes) in enumerate(cases):
        path = folder / f"{name}_{number}.py"
        dl.Graph(sample).export(path, runtime="installed")
        jobs.append((str(path), [SOUND | change for change in changes]))
    done = subprocess.run(
        [sys.executable, "-c", _RUN],
        cwd=folder, input=pickle.dumps(jobs), capture_output=True, check=False,
    )  # fmt: skip
    assert done.returncode == 0, (done.stdout.splitlines()[-1:], done.stderr.decode()[-999:])
    return pickle.loads((folder / "results.pickle").read_bytes())


def test_awkward_fields_from_wires(tmp_path):
    rows = [(0, 30, 1, 1), (1, 1, 0, 0), (30, 0, 1, 1), (30, 30, 1, 0)]
    corners = [(0, 0, 0, 0), (-1e8, -1e8, 1e8, 1e8), (NAN, 0, 5, 5), (0, 0, INF, 5), (9, 9, 2, 2)]
    changes = [{"rows": np.int32(each)} for each in rows]
    changes += [{"corners": np.float32(each)} for each in corners]
    sample, _ = wired()
    cases = [(name, make(name)(sample), changes) for name in QUICK]
    for name, found in zip(QUICK, outcomes(cases, tmp_path), strict=True):
        group = spec_of(f"T.{name}").group
        empty, thin, no_mask, no_labels, flat, huge, nan, inf, inverted = found
        assert empty in ("check_image", "check_extent") or group == "Objects", name
        for result in (thin, flat, huge):
            assert np.isfinite(result["boxes"]).all(), name
            assert len(result["boxes"]) == len(result["labels"]), name
            assert result["image"].size, name
        if isinstance(nan, str):  # it is a transform that uses the boxes
            assert (nan, inf, inverted) == ("check_points", "check_points", "check_boxes"), name
        else:
            assert group not in ("Geometry", "Crop and pad", "Objects")
            assert_array_equal(nan["boxes"], [corners[2]])
        assert no_mask == "check_extent" or no_mask["mask"].shape == (0, 40), name
        assert isinstance(no_labels, str) or name != "BoxEncoder"


def test_every_computed_argument_is_checked():
    """Where no value could get past `check_argument`, running it shows nothing more."""
    sample, value, count = *wired(), 0
    for name in ON_CPU:
        for param in spec_of(f"T.{name}").params:
            if param.per_sample and param.kind in ("float", "int"):
                given = [value] * max(param.lengths or [2]) if param.vector else value
                needed = {p.name: ROWS.get(name, {}).get(p.name, p.suggested)
                          for p in spec_of(f"T.{name}").params[1:] if p.required}  # fmt: skip
                try:
                    step = getattr(T, name)(**needed | {param.name: given})
                    graph = dl.Graph(step(dl.Sample(image=sample.image, boxes=sample.boxes)))
                except dl.GraphError:  # it needs other arguments, or moves no boxes
                    continue
                lines = [
                    text
                    for text in body_lines(lower(graph._analyse()).function.body)
                    if "read['value']" in text
                ]
                assert all("check_argument(" in text for text in lines), (name, param.name)
                count += bool(lines)
    assert count > 90


ARGUMENT, STEP, CANVAS, ROI = "check_argument", "check_step", "check_canvas", "check_roi"
ALONE = {"targets": ["image"]}
COMPUTED = [
    (lambda v: T.Rotate(v), {NAN: ARGUMENT, INF: ARGUMENT, 90: (40, 30)}),
    (lambda v: T.Resize(v), {NAN: ARGUMENT, -5: ARGUMENT, 1e5: ARGUMENT, 3e4: CANVAS, 7: (7, 7)}),
    (lambda v: T.Resize(8, roi_start=(v, v), roi_end=(v + 9, v + 9)), {NAN: ARGUMENT, 99: ROI}),
    (lambda v: T.RandomResizedCrop(8, v), {0: ARGUMENT, 2: ARGUMENT, 1e-6: (8, 8)}),
    (lambda v: T.BoxSafeCrop(1, v), {NAN: ARGUMENT, 0: ARGUMENT, 4 / 3: (30, 40)}),
    (lambda v: T.WarpAffine([v, 0, 0, 0, 1, 0]), {NAN: ARGUMENT, 0: STEP, 2: (30, 40)}),
    (lambda v: T.Affine(scale=v), {-1: ARGUMENT, 1e-8: STEP, 1e-4: (30, 40)}),
    (lambda v: T.Pad(left=v, top=v, p=0.999), {-5: ARGUMENT, 3e4: CANVAS, 2: (32, 42)}),
    (lambda v: T.Slice(start=(v, v), shape=(5, 5)), {-5: "check_crop", 2: (5, 5)}),
    (lambda v: T.GaussianBlur(sigma=v), {NAN: ARGUMENT, 1e8: ARGUMENT}),
    (lambda v: T.Normalize(0, v), {0: ARGUMENT}),
    (lambda v: T.ShotNoise(factor=v), {1e-8: (30, 40), -1: ARGUMENT}),
    (lambda v: T.Paste(ratio=v, fill_value=0, **ALONE), {3e4: ARGUMENT, 2: (60, 80)}),
    (
        lambda v: T.ResizeCropMirror(
            size=(v, v), roi_start=(v, v), roi_end=(v + 1, v + 1), **ALONE
        ),
        {NAN: ARGUMENT, 99: ROI, 8: (8, 8)},
    ),
    (
        lambda v: T.TensorResize(
            sizes=(8, 8), axis_names="WH", roi_start=(0, 0), roi_end=(v, 30), **ALONE
        ),
        {41: ROI, 40: (8, 8)},
    ),
]


def test_computed_arguments(tmp_path):
    sample, value = wired()
    cases = [
        ("case", step(value)(sample), [{"value": np.float32(each)} for each in expected])
        for step, expected in COMPUTED
    ]
    found = [
        [each if isinstance(each, str) else each["image"].shape[:2] for each in results]
        for results in outcomes(cases, tmp_path)
    ]
    assert found == [list(expected.values()) for _, expected in COMPUTED]


@pytest.mark.parametrize(
    ("step", "reason"),
    [(T.ZoomOut(100), "side outside 1 to 32767"), (T.CenterCrop(20), "reaches outside the image")],
)
def test_what_the_source_can_tell_is_refused_in_words(step, reason, tmp_path):
    records = [{"image": noise(20, 20)}, {"image": noise(9, 400)}]
    module = exported(dl.Graph(step(dl.read(dl.from_records(records)))), tmp_path)
    with pytest.raises(RuntimeError, match=rf"Sample 1 \(record 1\).*{reason}"):
        module.build(2, data=records, device="cpu").run()


def test_a_loader_gives_the_reason_of_a_check_that_dali_made():
    sample, value = wired()
    loader = dl.Graph(T.Rotate(value / 0)(sample)).loader(1, framework="numpy", device="cpu")
    with pytest.raises(RuntimeError, match=r"check_argument: An argument .* is not finite"):
        list(loader)


def test_a_check_spares_the_samples_that_skip_its_branch(tmp_path):
    records = [{"image": noise(30, 30)}, {"image": noise(9, 400)}]
    steps = T.When(
        lambda s: s.index == 0, T.Compose([T.CenterCrop(20), T.ZoomOut(100), T.Resize(8)])
    )
    graph = dl.Graph(steps(dl.read(dl.from_records(records))))
    images, _ = exported(graph, tmp_path).build(2, data=records, device="cpu", shuffle=False).run()
    assert (
        images.shape() == [each.shape for each in graph.run()["image"]] == [(8, 8, 3), (9, 400, 3)]
    )


def test_a_mask_from_a_wire_is_stretched_to_the_image():
    record = dl.read(
        dl.from_records([{"image": noise(2, 4), "ids": np.int32([[1, 2]])}]), ["image", "ids"]
    )
    graph = dl.Graph(T.Flip(horizontal=True)(dl.Sample(image=record.image, mask=record.ids)))
    assert_array_equal(graph.run()["mask"][0], [[2, 2, 1, 1]] * 2)
