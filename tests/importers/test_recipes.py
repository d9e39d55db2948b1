"""Whole recipes: control flow, box filtering, files and the report."""

import json
import random
import subprocess
import sys
from collections import Counter

import albumentations as A
import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.importers import from_albumentations
from tests.helpers import flat, run, run_one
from tests.importers.pictures import scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def add(level, p):
    """Each power of two that reaches a black image shows that its transform ran."""
    return A.RGBShift((level, level), (0, 0), (0, 0), p=p)


@pytest.mark.parametrize(
    "make",
    [
        lambda: A.Compose([add(2, 0.3), add(4, 0.8)], p=0.6),
        lambda: A.Compose([A.OneOf([add(2, 0.1), add(4, 0.3), A.NoOp(p=0.2)], p=0.7)]),
        lambda: A.Compose([A.SomeOf([add(2, 1), add(4, 0.5), add(8, 0.9)], 2, p=0.8)]),
        lambda: A.Compose([A.SomeOf([add(2, 1), add(8, 0.5)], 2, replace=True)]),
        lambda: A.Compose([A.RandomOrder([add(2, 1), add(4, 0.5), add(8, 1)], 2)]),
        lambda: A.Compose([A.OneOrOther(add(2, 0.1), add(4, 0.1), p=0.8)]),
        lambda: A.Compose(
            [A.Sequential([add(2, 1), add(4, 0.5)], p=0.4), A.Compose([add(8, 1)], p=0.5)]
        ),
        lambda: A.Compose(
            [A.OneOf([A.Sequential([add(2, 0.5)], p=0.2), A.SomeOf([add(4, 1)], p=0.4)], p=1)]
        ),
    ],
)
def test_each_path_is_as_likely_as_in_albumentations(make):
    recipe, black, count = make(), flat(2, 2, 0), 1500
    recipe.set_random_state(np.random.default_rng(0), random.Random(0))
    theirs = Counter(int(recipe(image=black)["image"][0, 0, 0]) for _ in range(count))
    batch = run(from_albumentations(recipe), [{"image": black}] * count)
    ours = Counter(int(image[0, 0, 0]) for image in batch["image"])
    assert set(ours) == set(theirs)
    assert max(abs(ours[level] - theirs[level]) for level in theirs) < 0.06 * count


def as_format(boxes, name, size):
    start, sides = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    return {
        "pascal_voc": boxes,
        "coco": np.hstack([start, sides]),
        "yolo": np.hstack([start + sides / 2, sides]) / size,
        "albumentations": boxes / size,
    }[name]


@pytest.mark.parametrize(
    "params",
    [
        {"format": "pascal_voc", "min_area": 150},
        {"format": "coco", "min_visibility": 0.6},
        {"format": "yolo", "min_width": 9, "min_height": 9},
        {"format": "albumentations", "min_area": 600, "check_each_transform": False},
    ],
)
def test_the_same_boxes_are_kept_in_the_same_format(params):
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 70, (60, 2))
    boxes = np.hstack([start, start + rng.uniform(4, 30, (60, 2))]).astype(np.float32)
    steps = [A.Crop(20, 10, 100, 100), A.Resize(180, 160), A.Crop(0, 50, 130, 170)]
    recipe = A.Compose(steps, A.BboxParams(**params, label_fields=["labels"]))
    image, labels = scene(100, 100), np.arange(60)
    theirs = recipe(image=image, bboxes=as_format(boxes, params["format"], 100), labels=labels)
    ours = run_one(from_albumentations(recipe), image=image, boxes=boxes, labels=labels)
    assert 5 < len(ours["labels"]) < 45
    np.testing.assert_array_equal(ours["labels"], theirs["labels"])
    np.testing.assert_allclose(ours["boxes"], theirs["bboxes"], atol=1e-3)


def detection_recipe():
    steps = [
        A.LongestMaxSize(64),
        A.PadIfNeeded(64, 64, fill=(114, 114, 114)),
        A.OneOf([A.HorizontalFlip(), A.Affine(rotate=(-9, 9), shear=(-3, 3))]),
        A.SomeOf([A.RGBShift(), A.Blur(), A.CLAHE()], 2),
        A.Normalize(),
    ]
    return A.Compose(steps, A.BboxParams("yolo", ["labels"], min_visibility=0.2))


def graph_of(compose):
    return dl.Graph(compose(dl.read(dl.demo_dataset())))


@pytest.mark.parametrize(
    ("name", "kind"), [("a.json", "json"), ("a.yml", "yaml"), ("b.yml", "json")]
)
def test_a_file_gives_what_the_live_recipe_gives(name, kind, tmp_path):
    A.save(detection_recipe(), tmp_path / name, kind)
    assert graph_of(from_albumentations(tmp_path / name)) == graph_of(
        from_albumentations(detection_recipe())
    )


def test_a_file_needs_no_albumentations(tmp_path):
    A.save(detection_recipe(), tmp_path / "recipe.json")
    code = (
        "import sys; sys.modules['albumentations'] = None\n"
        "from dali_lab.importers import from_albumentations\n"
        "print(from_albumentations('recipe.json').report[-1].transform)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout == "Normalize\n"


def written(tmp_path, *transforms, version="2.0.8"):
    listed = [{"__class_fullname__": name, **args} for name, args in transforms]
    root = {"__class_fullname__": "Compose", "transforms": listed}
    (tmp_path / "recipe.json").write_text(json.dumps({"__version__": version, "transform": root}))
    return tmp_path / "recipe.json"


def test_a_typed_file_may_leave_out_defaults_and_give_one_number_for_a_range(tmp_path):
    path = written(tmp_path, ("Rotate", {"limit": 30}), ("HorizontalFlip", {"p": 1}))
    wanted = T.Compose([T.Rotate((-30, 30), keep_size=True, p=0.5), T.Flip(horizontal=True)])
    assert from_albumentations(path) == wanted
    assert wanted == from_albumentations(path)


def test_an_old_file_is_marked_and_its_old_arguments_are_not_dropped(tmp_path):
    flip = (
        "albumentations.augmentations.transforms.VerticalFlip",
        {"always_apply": True, "p": 0.5},
    )
    path = written(tmp_path, flip, ("GaussNoise", {"grain": 3}), version="1.3.1")
    compose = from_albumentations(path, unsupported="skip")
    assert [row.status for row in compose.report] == ["approximate", "exact", "unsupported"]
    assert "'grain'" in compose.report[2].detail
    np.testing.assert_array_equal(run_one(compose, image=scene(9, 9))["image"], scene(9, 9)[::-1])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("Rotate", {"value": None, "mask_value": None}, {}),
        ("Rotate", {"value": [1, 2, 3], "mask_value": 9}, {"fill": [1, 2, 3], "fill_mask": 9}),
        ("PadIfNeeded", {"value": 70}, {"fill": 70}),
        ("Affine", {"cval": 5, "cval_mask": 2, "mode": 0}, {"fill": 5, "fill_mask": 2}),
        ("RandomResizedCrop", {"height": 32, "width": 48}, {"size": [32, 48]}),
        ("RandomResizedCrop", {"height": None, "width": None, "size": [3, 4]}, {"size": [3, 4]}),
        (
            "GaussNoise",
            {"var_limit": [4, 25], "mean": 51},
            {"std_range": [2 / 255, 5 / 255], "mean_range": 0.2},
        ),
        ("Solarize", {"threshold": [51, 102]}, {"threshold_range": [0.2, 0.4]}),
        ("RandomGamma", {"eps": None}, {}),
        (
            "ImageCompression",
            {"quality_lower": 20, "quality_upper": 40, "compression_type": 0},
            {"quality_range": [20, 40]},
        ),
        (
            "CoarseDropout",
            {"max_holes": 3, "min_holes": 2, "max_height": 8, "max_width": 6, "fill_value": 7},
            {"num_holes_range": [2, 3], "hole_height_range": 8, "hole_width_range": 6, "fill": 7},
        ),
    ],
)
def test_arguments_of_version_1_do_what_their_successors_do(tmp_path, name, old, new):
    record = {"image": scene(30, 40), "mask": np.ones((30, 40), np.int32)}
    first, second = (
        run_one(from_albumentations(written(tmp_path, (name, {"p": 1, **args}))), **record)
        for args in (old, new)
    )
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("limit", [(3, 7), 3, 5])
def test_a_range_of_blur_sizes(tmp_path, limit):
    path = written(tmp_path, ("GaussianBlur", {"p": 1, "blur_limit": limit, "sigma_limit": [1, 2]}))
    image = np.zeros((41, 41, 3), np.uint8)
    image[20, 20] = 255
    graph = dl.Graph(from_albumentations(path)(dl.read(dl.from_records([{"image": image}] * 32))))
    widths = {np.count_nonzero(each[20, :, 0]) for each in graph.run(range(32))["image"]}
    assert widths >= ({3, 5, 7} if limit == (3, 7) else {1, limit})


def test_floats_are_refused_by_the_transforms_that_are_translated_for_bytes(tmp_path):
    image = np.full((9, 9, 3), 0.4, np.float32)
    with pytest.raises(
        dl.GraphError, match=r"HueSaturationValue: .* for uint8, and image is float32"
    ):
        run_one(from_albumentations(written(tmp_path, ("HueSaturationValue", {}))), image=image)
    args = {"p": 1, "brightness_limit": [0.5, 0.5], "contrast_limit": 0, "brightness_by_max": False}
    path = written(tmp_path, ("RandomBrightnessContrast", args), ("Blur", {"p": 1}))
    np.testing.assert_allclose(run_one(from_albumentations(path), image=image)["image"], 0.6, 1e-5)


def test_to_tensor_puts_channels_first_and_keeps_the_type(tmp_path):
    path = written(tmp_path, ("ToTensorV2", {"p": 1, "transpose_mask": False}))
    found = run_one(from_albumentations(path), image=scene(9, 12))["image"]
    np.testing.assert_array_equal(found, scene(9, 12).transpose(2, 0, 1), strict=True)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (("Resize", {"height": 9}), "Resize: width: Field required"),
        (("Rotate", {"limit": "wide"}), "Rotate: limit: .*'wide'"),
        (("Rotate", {"p": 2}), "Rotate: p must be"),
        (("LongestMaxSize", {}), "LongestMaxSize: it needs max_size"),
        (("RandomResizedCrop", {"size": [9, 9], "scale": [1, 3]}), "RandomResizedCrop: scale must"),
        (("OneOf", {}), "OneOf: it has no list of transforms"),
        (("OneOf", {"transforms": [3]}), "3 is not a transform"),
    ],
)
def test_bad_arguments_name_their_transform(transform, message, tmp_path):
    with pytest.raises(dl.GraphError, match=message):
        from_albumentations(written(tmp_path, transform))


_LAUGHS = "a0: &a0 [0, 0]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'no "transform"'),
        ('{"transform": ', "line 1"),
        ("transform: !!python/object/apply:os.mkdir [ran]", "tags are never run"),
        (_LAUGHS, "more than 100,000 values"),
        ("transform: &t {__class_fullname__: OneOf, transforms: [*t]}", "more than 100,000"),
    ],
)
def test_bad_files_are_refused_by_name(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(dl.GraphError, match=f"(?s)recipe.yaml: .*{message}"):
        from_albumentations("recipe.yaml")
    assert not (tmp_path / "ran").exists()


def test_other_things_than_recipes_are_refused():
    with pytest.raises(dl.GraphError, match="needs a Compose"):
        from_albumentations([A.Blur()])
    with pytest.raises(dl.GraphError, match=r"Cannot read nothing\.json"):
        from_albumentations("nothing.json")
    with pytest.raises(dl.GraphError, match="not 'ignore'"):
        from_albumentations(A.Blur(), unsupported="ignore")


class Rotate(A.ImageOnlyTransform):
    """The user's own, under a name that Albumentations has too."""

    def apply(self, img, **_):
        return img // 2


def test_unsupported_transforms_are_all_listed_or_else_skipped():
    steps = [A.RandomSnow(), A.VerticalFlip(p=1), A.OneOf([Rotate()]), A.ToFloat(), A.RandomGamma()]
    with pytest.raises(
        dl.GraphError, match=r"(?s)RandomSnow.*\.Rotate.*RandomGamma.*ToFloat.*skip"
    ):
        from_albumentations(A.Compose(steps))
    compose = from_albumentations(A.Compose(steps), unsupported="skip")
    assert [row.status == "exact" for row in compose.report] == [False, True, False, True, False]
    found = run_one(compose, image=scene(9, 9))["image"]
    np.testing.assert_allclose(found, scene(9, 9)[::-1] / 255, atol=1e-6)


def test_an_approximation_warns_and_says_how():
    with pytest.warns(UserWarning, match="approximately: Rotate"):
        compose = from_albumentations(A.Compose([A.Rotate(interpolation=2), A.ToGray()]))
    assert repr(compose.report).splitlines() == [
        "Rotate  approximate  it interpolates linearly",
        "ToGray  exact",
    ]


@pytest.mark.parametrize("mode", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("kind", "args"),
    [
        (A.Rotate, {"limit": (30, 30)}),
        (A.Affine, {"scale": (0.4, 0.4), "translate_percent": (0.2, 0.2)}),
        (A.PadIfNeeded, {"min_height": 99, "min_width": 70}),
    ],
)
def test_a_border_gives_the_same_pixels(kind, args, mode):
    recipe, image = A.Compose([kind(**args, border_mode=mode, p=1)]), scene(40, 56)
    mask = image[..., 0] // 64
    found, right = (
        run_one(from_albumentations(recipe), image=image, mask=mask),
        recipe(image=image, mask=mask),
    )
    assert np.abs(found["image"].astype(int) - right["image"]).max() <= 2
    assert (found["mask"] != right["mask"]).mean() < 0.03
