"""The ways in which exports save time give what the long way gives."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.feeding import reading
from tests.fixtures import results
from tests.helpers import assert_same_batch, exported, gpu_form, next_batch, noise, read_all, run
from tests.transforms.test_chains import RECORDS, STEPS


def encoded(seed, kind="JPEG", orientation=1, mode="RGB", **options):
    image, file = Image.fromarray(noise(67, 101, seed)).convert(mode), io.BytesIO()
    exif = image.getexif()
    exif[0x0112] = orientation
    image.save(file, kind, **options, **({"exif": exif} if orientation > 1 else {}))
    return file.getvalue()


FILES = [
    *(encoded(n, orientation=n) for n in range(1, 9)),
    *(encoded(n, subsampling=n, progressive=n == 1) for n in range(3)),
    *(encoded(0, mode=mode) for mode in ("L", "CMYK")),
    *(encoded(0, kind) for kind in ("PNG", "WEBP", "BMP", "TIFF", "PPM", "JPEG2000", "GIF")),
    *(encoded(0, kind, orientation=6) for kind in ("PNG", "WEBP", "TIFF")),
]


@pytest.mark.parametrize("interp_type", ["INTERP_LINEAR", "INTERP_LANCZOS3"])
def test_a_decoded_region_gives_the_pixels_of_the_whole_image(interp_type, tmp_path):
    records = [{"image": file} for file in FILES]
    sample = dl.read(dl.from_records(records))
    crop = T.RandomResizedCrop(24, (0.02, 0.9), interp_type=interp_type)
    crop = T.Compose([crop, T.Flip(horizontal=True, p=0.5)])
    graph = dl.Graph(crop(sample))
    decoders = {each for each in gpu_form(graph) if "decoders" in each[0]}
    assert decoders == {("decoders__Image", "mixed")}  # a region can crash a GPU's decoder
    module = exported(graph, tmp_path)
    batch = next_batch(module, module.build(len(FILES), data=records, device="cpu", shuffle=False))
    assert_same_batch(batch, graph.run(range(len(FILES)), device="cpu"))

    whole = dl.Graph(crop(sample.replace(image=dl.fn.copy(sample.image))))
    assert_allclose(batch["image"], whole.run(range(len(FILES)), device="cpu")["image"], atol=2)


def test_the_region_of_a_warp_holds_all_that_it_shows(tmp_path):
    ramp = np.dstack([*np.mgrid[:200, :250], np.full((200, 250), 255)]).astype(np.uint8)
    Image.fromarray(ramp).save(file := tmp_path / "ramp.png")
    records = [{"image": file}] * 32
    sample = dl.read(dl.from_records(records))
    turn = T.Affine(rotate=(-180, 180), shear_x=(-20, 20), translate_x=(-1.5, 1.5))
    steps = T.Compose([turn, T.RandomResizedCrop(40, (0.01, 0.3))])
    graph, module = dl.Graph(steps(sample)), exported(dl.Graph(steps(sample)), tmp_path)
    batch = next_batch(module, module.build(32, data=records, device="cpu", shuffle=False))
    assert_same_batch(batch, graph.run(range(32), device="cpu"))
    whole = dl.Graph(steps(sample.replace(image=dl.fn.copy(sample.image)))).run(range(32))
    found, expected = np.int32(batch["image"]), np.int32(whole["image"])
    inside = expected[..., 2] == 255
    assert 0.2 < inside.mean() < 0.8
    assert np.abs(found - expected).mean() < 0.5  # antialiasing has another grid
    assert (np.abs(found - expected)[inside].max(1) > 3).mean() < 0.01


def test_an_image_that_is_needed_whole_is_decoded_once():
    sample = dl.read(dl.from_records([{"image": FILES[5]}]))
    graph = dl.Graph(T.CenterCrop((21, 9))(sample), whole=sample.image)
    assert [name for name, _ in gpu_form(graph) if "decoders" in name] == ["decoders__Image"]
    batch = graph.run(device="cpu")
    assert (
        batch["whole"][0].shape[1::-1]
        == ImageOps.exif_transpose(Image.open(io.BytesIO(FILES[5]))).size
    )
    assert_array_equal(batch["image"][0], batch["whole"][0][40:61, 29:38])


@pytest.mark.parametrize("start", range(0, len(STEPS), 3))
def test_geometry_is_the_same_in_numpy_and_in_dali(start):
    """Only DALI knows the size of an image from a wire."""
    steps = T.Compose([step() for step in STEPS[start : start + 3]])
    sample = dl.read(dl.from_records(RECORDS), ["image", "boxes", "labels", "matrix"])
    wired = sample.replace(image=dl.fn.copy(sample.image))
    known, computed = (dl.Graph(steps(each)).run() for each in (sample, wired))
    for name, tolerance in (("matrix", 1e-3), ("boxes", 1e-2), ("image", 1)):
        for one, other in zip(known[name], computed[name], strict=True):
            assert_allclose(one, other, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", [*results.GEOMETRY, "PadObjects"])
def test_objects_are_the_same_in_numpy_and_in_dali(name):
    """Only DALI knows objects from a wire. Record 1 has none, which its operators take badly."""
    step = results.GEOMETRY.get(name, lambda: T.PadObjects(4, truncate=True))()
    steps = T.Compose([T.RandomCrop(38), step])
    names = ["boxes", "labels", "quads", "keypoints"]
    sample = dl.read(dl.from_records(results.RECORDS, [(0, 1)]), ["image", *names])
    wired = sample.replace(**{field: dl.fn.copy(getattr(sample, field)) for field in names})
    for indices in (range(4), [1, 1]):
        planned, computed = (dl.Graph(steps(each)).run(indices) for each in (sample, wired))
        for field in names:
            for one, other in zip(planned[field], computed[field], strict=True):
                assert_allclose(one, other, atol=1e-3, err_msg=field, strict=True)


def test_arithmetic_on_objects_and_whole_numbers_is_dalis():
    def arithmetic(boxes, labels, crowd, index):
        values = [labels / 2, labels * 1.5, labels - index, crowd + labels, crowd * crowd, -labels]
        values += [
            index & 1,
            (labels > 1) * crowd,
            (labels > 1) * (index > 0),
            index / 3,
            crowd - 2,
        ]
        values += [boxes[:, 2] - labels, boxes[:, ::-1] * index, boxes[:, None, :2] - boxes[:, 2:]]
        return {f"x{place}": value for place, value in enumerate(values)}

    records = [{**each, "crowd": each["labels"] * 50} for each in results.RECORDS]
    sample = dl.read(dl.from_records(records), ["image", "boxes", "labels", "crowd", "index"])
    wires = [sample.boxes, sample.labels, sample.crowd, sample.index]
    planned, computed = (
        dl.Graph(**arithmetic(*each)).run() for each in (wires, map(dl.fn.copy, wires))
    )
    assert_same_batch(planned, computed)


def test_arithmetic_on_draws_is_dalis():
    def arithmetic(a, b):
        values = [a + 1, 2 - a, a * b, 3 / b, -a, a < b, (a > 0) & (b > 2), (a > 0) * 2, a == a]
        return {f"x{place}": value for place, value in enumerate(values)}

    sample = read_all(RECORDS)
    draws = [dl.select(0, dl.Uniform(low, 3, name=f"from_{low + 3}")) for low in (-3, 1)]
    folded = dl.Graph(sample, **arithmetic(*draws)).run()
    assert_same_batch(folded, dl.Graph(sample, **arithmetic(*map(dl.fn.copy, draws))).run())


def test_mask_ids_keep_all_their_bits():
    ids = np.int32([[-(2**31), 2**31 - 1, -1], [2**24 + 1, 0x7FC00001, 1]])
    record = {"image": noise(2, 3), "mask": ids}
    batch = run(T.Pad(left=1, mask_fill=-70000), [record])
    assert_array_equal(batch["mask"][0], np.pad(ids, [(0, 0), (1, 0)], constant_values=-70000))


def test_an_interrupted_source_keeps_its_outputs_in_step(tmp_path, monkeypatch):
    records = [{"image": noise(8 + n, 9), "boxes": [(0, 0, 1, n + 1)]} for n in range(8)]
    module = exported(dl.Graph(T.Flip(vertical=True)(dl.read(dl.from_records(records)))), tmp_path)
    as_batch, calls = reading.as_batch, iter(range(1000))

    def interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return as_batch(*arguments)

    monkeypatch.setattr(reading, "as_batch", interrupted)
    pipeline, batches = module.build(1, data=records, device="cpu"), []
    with pytest.raises(KeyboardInterrupt):
        batches.extend(next_batch(module, pipeline) for _ in range(4))
    for batch in (next_batch(module, pipeline) for _ in range(6)):
        n = batch["index"][0]
        assert batch["image"][0].shape == (8 + n, 9, 3)
        assert_allclose(batch["boxes"][0], [(0, 7, 1, 8 + n)])


@pytest.mark.parametrize("floats", [False, True])
def test_wide_and_tall_images_shrink_as_pillow_shrinks_them(floats):
    images = [noise(*sides) for sides in ((60, 150), (150, 60), (70, 70), (40, 200))]
    steps = [T.Cast("FLOAT")] * floats + [T.Resize((32, 24)), T.Flip(horizontal=True)]
    batch = run(steps, [{"image": each} for each in images])
    for found, image in zip(batch["image"], images, strict=True):
        expected = np.array(Image.fromarray(image).resize((24, 32), Image.BILINEAR))[:, ::-1]
        assert found.dtype == (np.float32 if floats else np.uint8)
        assert_allclose(found[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1.5)
