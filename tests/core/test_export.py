"""The exported module: it stands alone, equals the preview, and is right for the GPU."""

import ast
import os
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from nvidia.dali import Pipeline, fn
from PIL import Image
from ruff import find_ruff_bin

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.compiler.backends import verify
from dali_lab.runtime.devices import gpu_count
from tests.helpers import (
    assert_same_batch,
    exported,
    gpu_form,
    next_batch,
    noise,
    reference_recipe,
    run_standalone,
)

RECORDS = [{"image": noise(40 + n, 50, n), "boxes": [(5, 5, 30, 30)]} for n in range(8)]
without_gpu = pytest.mark.skipif(gpu_count() > 0, reason="is about machines with no GPU")


@pytest.fixture(scope="module")
def recipe():
    return dl.Graph(reference_recipe()(dl.read(dl.demo_dataset())))


@pytest.fixture
def sample():
    return dl.read(dl.demo_dataset())


def devices(graph):
    found = defaultdict(set)
    for operator, device in gpu_form(graph):
        found[operator].add(device)
    return found


def test_the_reference_recipe_on_coco_needs_no_dali_lab(coco, tmp_path):
    graph = dl.Graph(reference_recipe()(dl.read(coco)))
    batch = run_standalone(graph, tmp_path, batch_size=50, seed=3)
    assert_same_batch(batch, graph.run(range(50), seed=3, device="cpu"))
    assert sum(map(len, batch["boxes"])) > 300
    module = exported(graph, tmp_path)
    assert module.OUTPUTS == ("image", "boxes", "labels", "index")
    assert len(verify(module.build(4, device="gpu", device_id=None))) in range(
        20, 32
    )  # each one caps a GPU


def test_the_demo_recipe_needs_no_dali_lab(recipe, tmp_path):
    assert_same_batch(run_standalone(recipe, tmp_path), recipe.run(device="cpu"))


@pytest.mark.parametrize("entry", ["build", "loader"])
def test_dalis_host_pool_is_used_unless_the_user_chose(recipe, tmp_path, monkeypatch, entry):
    start = getattr(exported(recipe, tmp_path), entry)
    monkeypatch.setenv("DALI_MALLOC_POOL_THRESHOLD", "2M")
    start(2, device="cpu")
    assert os.environ["DALI_MALLOC_POOL_THRESHOLD"] == "2M"
    monkeypatch.delenv("DALI_MALLOC_POOL_THRESHOLD")
    start(2, device="cpu")
    assert os.environ["DALI_MALLOC_POOL_THRESHOLD"] == "64k"


def test_taps_change_nothing(recipe):
    assert_same_batch(recipe.inspect("crop_mirror_normalize").outputs, recipe.run())


def test_an_export_is_clean_and_opens_with_the_pipeline(sample, tmp_path):
    steps = [T.RandAugment(), T.Perspective(), T.BoxSafeCrop(), T.Jitter(), T.RandomBBoxCrop()]
    steps += [reference_recipe(), T.FilterBoxes(min_side=2), T.PadObjects(50)]
    path = tmp_path / "pipeline.py"
    dl.Graph(T.Compose(steps)(sample)).export(path)
    for command in (["check"], ["format", "--check"]):
        done = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", path], capture_output=True, check=False
        )
        assert done.returncode == 0, done.stdout.decode()
    body = ast.parse(path.read_text()).body
    functions = [each.name for each in body if isinstance(each, ast.FunctionDef)]
    assert functions[:3] == ["pipeline", "build", "loader"]
    imports = [each for each in body if isinstance(each, ast.Import | ast.ImportFrom)]
    packages = {getattr(each, "module", each.names[0].name).split(".")[0] for each in imports}
    assert packages - sys.stdlib_module_names == {"nvidia"}


def test_placement_of_the_recipe(recipe):
    placed = devices(recipe)
    assert placed["decoders__Image"] == {"mixed"}
    for operator in ("WarpAffine", "ColorTwist", "CropMirrorNormalize", "output image"):
        assert placed[operator] == {"gpu"}
    for operator in ("output boxes", "output keypoints"):
        assert placed[operator] == {"cpu"}
    assert not [operator for operator in placed if "experimental" in operator]


def test_tensors_are_moved_only_where_they_must_be(sample):
    mean = dl.fn.reductions.mean(sample.image)
    turned = dl.fn.rotate(sample.image, angle=mean)
    placed = devices(
        dl.Graph(
            turned=turned,
            pinned=dl.fn.flip(turned, device="cpu"),
            pixel=dl.fn.segmentation.random_mask_pixel(turned),
            boxes=dl.fn.bb_flip(sample.boxes),
            noise=dl.fn.random.normal(device="gpu"),
            blurred=dl.fn.experimental.median_blur(dl.fn.flip(turned, device="cpu")),
        )
    )
    on_gpu = {name for name, found in placed.items() if found == {"gpu"} and "output" not in name}
    assert on_gpu == {"reductions__Mean", "Rotate", "random__Normal", "experimental__MedianBlur"}


def test_pixels_of_a_source_go_to_the_gpu():
    image = dl.fn.external_source(lambda: [noise(8, 8)], layout="HWC")
    assert devices(dl.Graph(image=dl.fn.flip(image)))["Flip"] == {"gpu"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: fn.peek_image_shape(x.gpu()), "PeekImageShape: it has no gpu back end"),
        (lambda x: fn.jitter(x), "Jitter: it has no cpu back end"),
        (lambda x: fn.rotate(x.gpu()), "Rotate: .*angle"),
    ],
)
def test_the_verifier_finds_what_dali_does_not(fault, message):
    with Pipeline(batch_size=1, num_threads=1, device_id=None) as pipeline:
        pipeline.set_outputs(fault(fn.external_source(lambda: None)))
    with pytest.raises(dl.GraphError, match=message):
        verify(pipeline)


@without_gpu
def test_devices_without_a_gpu(recipe, sample, tmp_path):
    module = exported(recipe, tmp_path)
    with pytest.warns(UserWarning, match="No GPU was found"):
        assert next_batch(module, module.build(1))["image"][0].shape == (3, 512, 512)
    with pytest.raises(RuntimeError, match="no GPU was found"):
        module.build(1, device="gpu")
    gpu_only = exported(dl.Graph(T.Dilate(name="smooth")(sample)), tmp_path)
    with pytest.raises(RuntimeError, match=r"on the CPU: smooth \(T\.Dilate\)"):
        gpu_only.build(1)


def test_records_become_an_argument_of_build(tmp_path):
    graph = dl.Graph(T.Rotate((-9, 9))(dl.read(dl.from_records(RECORDS))))
    assert_same_batch(run_standalone(graph, tmp_path, data=RECORDS), graph.run(device="cpu"))
    module = exported(graph, tmp_path)
    pipeline = module.build(8, data=dl.from_records(RECORDS), device="cpu", shuffle=False)
    assert_same_batch(next_batch(module, pipeline), graph.run(device="cpu"))


def by_sample(info):
    return RECORDS[info.idx_in_epoch % 8]["image"], np.int32(info.idx_in_epoch)


def by_batch():
    yield [record["image"] for record in RECORDS], np.arange(8, dtype=np.int32)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda: by_sample, {"batch": False}),
        (lambda: by_batch, {"cycle": True}),
        (by_batch, {}),
        (lambda: list(by_batch()), {"cycle": "quiet"}),
    ],
)
def test_a_source_becomes_an_argument_of_build(source, options, tmp_path):
    image, number = dl.fn.external_source(source(), 2, name="feed", **options)
    graph = dl.Graph(T.Rotate((-9, 9))(dl.Sample(image=image)), number=number)
    preview = graph.run(device="cpu")
    assert list(preview["number"]) == list(range(8))
    assert_same_batch(graph.run(device="cpu"), preview)
    with pytest.warns(UserWarning, match="places in the stream"):
        np.testing.assert_array_equal(graph.run([6], device="cpu")["image"][0], preview["image"][6])
    module = exported(graph, tmp_path)
    assert_same_batch(next_batch(module, module.build(8, feed=source(), device="cpu")), preview)


def test_a_parallel_source_previews():
    _, number = dl.fn.external_source(by_sample, 2, batch=False, parallel=True)
    assert dl.Graph(number=number).run()["number"] == list(range(8))


def test_build_shards_raw_readers(tmp_path):
    for number in range(6):
        Image.fromarray(noise(8, 8, number)).save(tmp_path / f"{number}.png")

    def labels(**written):
        files = [f"{number}.png" for number in range(6)]
        encoded, label = dl.fn.readers.file(file_root=tmp_path, files=files, **written)
        graph = dl.Graph(image=dl.fn.decoders.image(encoded), label=label)
        np.testing.assert_array_equal(graph.run()["image"][1], noise(8, 8, 1))
        module = exported(graph, tmp_path)
        pipeline = module.build(3, shard_id=1, num_shards=2, device="cpu")
        return np.concatenate(next_batch(module, pipeline)["label"]).tolist()

    assert labels() == [3, 4, 5]
    assert labels(shard_id=0, num_shards=1) == [3, 4, 5]
