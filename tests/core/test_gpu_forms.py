"""The forms that the runtime takes for a GPU, run on the CPU and examined as graphs."""

import cv2
import numpy as np
import pytest
from nvidia.dali import fn, types

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime import dali_private
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.compiler.backends import operators_of
from dali_lab.runtime.ops import remapping
from dali_lab.runtime.transforms._params import COLOUR
from tests.helpers import as_if_on_a_gpu, assert_same_batch, exported, gpu_form, noise, read_all
from tests.importers.pictures import scene
from tests.transforms.painted import painted_records
from tests.transforms.test_grid import CONTROL, NEEDS_MOSAIC, make

PASTING = {
    "grey": [T.Mosaic(96)],
    "coloured": [T.Mosaic(96, fill_value=(114, 7, 200))],
    "black": [T.Mosaic((70, 101), fill_value=0)],
    "hidden tiles": [T.Mosaic(128), T.RandomCrop(24)],
    "flipped": [T.Mosaic(128), T.RandomCrop(60), T.Flip(horizontal=True, vertical=True)],
    "some samples": [T.Mosaic(96, p=0.5)],
    "floats": [T.Cast(dtype="FLOAT"), T.Mosaic(96)],
}
BENDING = [T.Elastic(6, 20), T.GridDistortion(3, 0.8), T.Elastic(6, 20, p=0.5)]


def awkward_records():
    """They differ in size, one has no objects, and their labels are too large for a float."""
    records = painted_records()
    for number, record in enumerate(records):
        image = noise(*record["mask"].shape, seed=number)
        record["image_bands"] = np.dstack([image, 255 - image[..., :2]])
        record["depth"] = image[..., 0] / np.float32(7)
        record["mask"] = record["mask"] + 2**30 + 1
    return records


def first_batch(module, records):
    options = {"framework": "numpy", "device": "cpu", "shuffle": False}
    return next(iter(module.loader(len(records), data=records, **options)))


def both_forms(graph, records, folder):
    """The first batch of an export, and that of one which takes the CPU for a GPU."""
    module = exported(graph, folder)
    usual = first_batch(module, records)
    with as_if_on_a_gpu() as patch:
        patch.setattr(remapping, "remap_frames", remapped_by_opencv)
        return usual, first_batch(module, records)


def copies_to_the_cpu(graph, records, folder):
    """The operators of the GPU pipeline whose results a later one reads on the CPU."""
    pipeline = exported(graph, folder).build(2, data=records, device="gpu", device_id=None)
    nodes = [each for instance in operators_of(pipeline) for each in instance.inputs]
    nodes += dali_private.output_nodes(pipeline)
    makers = [dali_private.operator_of(each.source) for each in nodes if each.device == "cpu"]
    return {each.schema.Name() for each in makers if each.device != "cpu"}


def remapped_by_opencv(frames, maps, interp):
    """Takes the place of `remap_frames`, whose operator has no CPU back end."""
    flag = cv2.INTER_NEAREST if interp == types.INTERP_NN else cv2.INTER_LINEAR

    def remap(frames, x, y):
        assert frames.dtype in (np.uint8, np.float32)
        assert frames.shape[1:] == (*x.shape, 1) == (*y.shape, 1)
        # The GPU's library has no border, so every source must lie among the pixels.
        assert 0 <= x.min() <= x.max() <= x.shape[1] - 1
        assert 0 <= y.min() <= y.max() <= y.shape[0] - 1
        return np.stack([cv2.remap(frame, x, y, flag) for frame in frames])[..., None]

    return fn.python_function(frames, *maps, function=remap, output_layouts="FHWC")


@pytest.mark.parametrize("name", PASTING)
def test_tiles_are_pasted_alike_without_multi_paste(name, tmp_path):
    records = painted_records() if name == "coloured" else awkward_records()
    graph = dl.Graph(T.Compose(PASTING[name])(read_all(records)))
    assert ("MultiPaste", "gpu") not in gpu_form(graph)
    assert_same_batch(*both_forms(graph, records, tmp_path))


def test_the_gpu_form_of_yolo_s_recipe_gives_the_same_picture(tmp_path):
    """The two forms resample with different operators, which round differently."""
    records = [{k: x[k] for k in ("image", "boxes", "labels")} for x in painted_records() * 4]
    graph = dl.Graph(dl.recipes.yolo(64)(read_all(records)))
    assert ("MultiPaste", "gpu") not in gpu_form(graph)
    usual, forced = both_forms(graph, records, tmp_path)
    for one, other in zip(usual["image"], forced["image"], strict=True):
        assert np.ptp(one) > 0.2
        assert np.abs(one - other).mean() < 1 / 255


@pytest.mark.parametrize("size", [12, 96])
def test_hidden_tiles_are_resized_inside_their_images(size, tmp_path):
    """The two forms resample with different operators, which round differently."""
    records = [{"image": each["image"]} for each in painted_records() * 6]
    steps = [T.Mosaic(128), T.RandomResizedCrop((size, size), scale=(0.02, 0.2))]
    usual, forced = both_forms(dl.Graph(T.Compose(steps)(read_all(records))), records, tmp_path)
    for one, other in zip(usual["image"], forced["image"], strict=True):
        assert np.abs(one.astype(int) - other).mean() < 1


def test_multi_paste_as_a_transform_runs_on_the_cpu():
    image = noise(8, 8)
    paste = T.MultiPaste(output_size=(6, 6), shapes=np.int32([[4, 5]]))
    graph = dl.Graph(T.Compose([T.Flip(horizontal=True), paste])(read_all([{"image": image}])))
    placed = gpu_form(graph)
    assert [device for name, device in placed if name == "MultiPaste"] == ["cpu"]
    assert ("output image", "gpu") in placed
    expected = np.pad(image[:, ::-1][:4, :5], [(0, 2), (0, 1), (0, 0)])
    np.testing.assert_array_equal(graph.run()["image"][0], expected)


@pytest.mark.parametrize("step", BENDING, ids=repr)
def test_a_smooth_warp_gives_the_same_rasters(step, tmp_path):
    records = awkward_records()
    graph = dl.Graph(step(read_all(records)))
    usual, forced = both_forms(graph, records, tmp_path)
    assert any((a != b["mask"]).any() for a, b in zip(usual["mask"], records, strict=True))
    for name in ("image", "image_bands"):
        for one, other in zip(usual.pop(name), forced.pop(name), strict=True):
            assert (one.dtype, one.shape) == (other.dtype, other.shape)
            # OpenCV rounds a position to 1/32 of a pixel, which on noise is up to 8 levels.
            np.testing.assert_allclose(one.astype(int), other, atol=8)
    assert_same_batch(usual, forced)


def test_a_smooth_warp_keeps_soft_masks(tmp_path):
    records = painted_records()
    sample = read_all(records)
    graph = dl.Graph(BENDING[0](sample.replace(masks=sample.masks * 0.25)))
    usual, forced = both_forms(graph, records, tmp_path)
    assert set(np.unique(forced["masks"][0])) == {0, 0.25}
    assert_same_batch({"masks": usual["masks"]}, {"masks": forced["masks"]})


@pytest.mark.parametrize("step", BENDING, ids=repr)
def test_a_smooth_warp_stays_on_the_gpu(step, tmp_path):
    records = awkward_records()
    graph = dl.Graph(T.Compose([T.Flip(horizontal=True), step])(read_all(records)))
    assert gpu_form(graph).count(("experimental__Remap", "gpu")) == 5
    assert copies_to_the_cpu(graph, records, tmp_path) == set()


def test_colour_steps_stay_on_the_gpu(tmp_path):
    records = [{"image": noise(20, 24), "image_other": noise(20, 24, seed=1)}]
    sample = T.Flip(horizontal=True)(read_all(records))
    outputs = {}
    for name in sorted(set(T.__all__) - CONTROL - NEEDS_MOSAIC):
        if (spec := spec_of(f"T.{name}")).group == COLOUR:
            names = {param.name for param in spec.params}
            both = "shared_draws" in names or "targets" not in names
            result = make(name, **{} if both else {"targets": ["image"]})(sample)
            outputs |= {name.lower(): result.image, f"{name.lower()}_other": result.image_other}
    assert {"huesaturationvalue", "photometricdistort", "colortwist_other"} < set(outputs)
    assert copies_to_the_cpu(dl.Graph(**outputs), records, tmp_path) == set()


@pytest.mark.parametrize(
    "step",
    [
        T.Blur(),
        T.RandomGamma(),
        T.RGBShift(),
        T.Solarize((0.2, 0.8)),
        T.Downscale((0.2, 0.6)),
        T.RandomShadow(),
        T.RandomFog(),
        T.RandomRain(color=(200, 90, 30)),
        T.ColorJitter(brightness=(0.6, 1.4), contrast=(0.6, 1.4), saturation=(0, 2)),
        T.ColorJitter(contrast=(0.6, 1.4), saturation=(0.5, 1.5), hue=(-0.3, 0.3)),
        T.HueSaturationValue((-90, 90), saturation_shift=(-0.2, 0.2), value_shift=(-0.2, 0.2)),
        T.OpticalDistortion((-0.3, 0.3), fill_value=(9, 99, 199), mask_fill=-7),
        T.OpticalDistortion((0.1, 0.3), mode="fisheye", border="reflect"),
        T.Rotate((-40, 40), border="reflect_101"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_gpu_gives_what_opencv_gives_on_the_cpu(step, tmp_path):
    records = [{**x, "image": scene(*x["mask"].shape)} for x in painted_records() * 3]
    usual, forced = both_forms(dl.Graph(step(read_all(records))), records, tmp_path)
    assert any(
        a.shape != b["image"].shape or (a != b["image"]).any()
        for a, b in zip(usual["image"], records, strict=True)
    )
    for one, other in zip(usual["image"], forced["image"], strict=True):
        assert np.percentile(np.abs(one.astype(int) - other), 90) <= 4
    for name in ("mask", "masks"):
        for one, other in zip(usual[name], forced[name], strict=True):
            assert (one != other).sum() <= one.size / 100


@pytest.mark.parametrize(
    "step",
    [T.GaussNoise(0.1, 0.05), T.GaussNoise(0.1, per_channel=False), T.ISONoise(1, 0.9)],
    ids=repr,
)
def test_a_gpu_s_noise_has_the_same_distribution(step, tmp_path):
    records = [{"image": scene(200, 240) // 2 + 64}] * 2
    forms = both_forms(dl.Graph(step(read_all(records))), records, tmp_path)
    usual, forced = (each["image"].astype(float) - records[0]["image"] for each in forms)
    for statistic in (np.mean, np.std, lambda x: np.percentile(x, 99.5)):
        assert statistic(forced) == pytest.approx(statistic(usual), rel=0.08, abs=0.3)
    for axis in range(3):  # Neither the samples, nor the rows, nor the columns are alike.
        pair = forced.ravel(), np.roll(forced, 1, axis).ravel()
        assert abs(np.corrcoef(*pair)[0, 1]) < 0.02


def test_a_copy_to_the_cpu_is_noticed(tmp_path):
    records = [{"image": noise(8, 8)}]
    bright = T.Brightness(brightness=2)(read_all(records)).image
    graph = dl.Graph(result=dl.fn.flip(bright, device="cpu"))
    assert copies_to_the_cpu(graph, records, tmp_path) == {"Brightness"}


@pytest.mark.parametrize(
    "step",
    [
        T.RandomErasing(p=1, value=100.5),
        T.Erase(anchor=(2, 3), shape=(9, 9), fill_value=100.5),
        T.GaussianBlur(sigma=1),
    ],
    ids=lambda step: type(step).__name__,
)
def test_float16_passes_through_float32(step, tmp_path):
    records = [{"image": noise(20, 24)}]
    graph = dl.Graph(T.Compose([T.Cast(dtype="FLOAT16"), step])(read_all(records)))
    assert ("CastLike", "gpu") in gpu_form(graph)  # which fails if a GPU would refuse the type
    (usual,), (forced,) = (x["image"] for x in both_forms(graph, records, tmp_path))
    assert forced.dtype == np.float16
    assert (forced != records[0]["image"]).any()
    np.testing.assert_allclose(forced, usual, atol=0.25)


def test_masks_are_cast_only_while_they_have_a_spare_frame(tmp_path):
    """A GPU cannot cast a batch that has no values, such as the masks of images without objects."""
    records = [{"image": noise(20, 24), "masks": np.zeros((0, 20, 24), np.uint8)}]
    sample = read_all(records)
    graph = dl.Graph(T.Resize((10, 12))(sample.replace(masks=sample.masks > 0)))
    (masks,) = graph.run()["masks"]
    assert (masks.dtype, masks.shape) == (np.bool_, (0, 10, 12))
    pipeline = exported(graph, tmp_path).build(1, data=records, device="gpu", device_id=None)
    made = {dali_private.operator_of(each): each for each in operators_of(pipeline)}
    casts = [x for op, x in made.items() if op.device == "gpu" and "Cast" in op.schema.Name()]
    sources = {dali_private.operator_of(each.inputs[0].source).schema.Name() for each in casts}
    assert sources == {"Reshape", "WarpAffine"}  # which give the frames, before and after
