"""Recipes against their owners' transforms, and batches in the real trainers.

Each test needs torchvision, Ultralytics or Transformers, and is skipped without it.
"""

import numpy as np
import pytest
import torch
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import read_all
from tests.transforms.painted import painted_record, painted_records, read_painted

COUNT = 1500
RECORDS = [painted_record(n, size) for n, size in enumerate([(96, 128), (128, 80), (128, 128)] * 2)]
DETECTIONS = [{name: each[name] for name in ("image", "boxes", "labels")} for each in RECORDS]


@pytest.fixture
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


def described(image, boxes):
    """Of a CHW image: its size and colour, and the number and size of its boxes."""
    image, boxes = np.asarray(image, float), np.reshape(np.asarray(boxes, float), (-1, 4))
    sides = (boxes[:, 2:] - boxes[:, :2]).sum(axis=0) / max(len(boxes), 1)
    return [*image.shape[1:], *image.mean((1, 2)), image.std(), len(boxes), *sides]


def ours(transform, records=DETECTIONS):
    loader = dl.Graph(transform(read_all(records))).loader(6, framework="numpy", device="cpu")
    batches = (batch for _ in range(COUNT // 6) for batch in loader)
    return np.array(
        [described(*x) for b in batches for x in zip(b["image"], b["boxes"], strict=True)]
    )


def by_torchvision(transform):
    tensors = pytest.importorskip("torchvision.tv_tensors")
    torch.manual_seed(0)

    def one(record):
        image = tensors.Image(torch.from_numpy(record["image"]).permute(2, 0, 1))
        size = image.shape[1:]
        boxes = tensors.BoundingBoxes(record["boxes"] * 1.0, format="XYXY", canvas_size=size)
        image, target = transform(image, {"boxes": boxes, "labels": torch.tensor(record["labels"])})
        return described(image / 255, target["boxes"])

    return np.array([one(DETECTIONS[n % 6]) for n in range(COUNT)])


def assert_same_spread(found, expected):
    """The means agree within four standard errors and 1%, and the deviations within 15%."""
    slack = 4 * expected.std(0) * np.sqrt(2 / COUNT) + 0.01 * np.abs(expected.mean(0)) + 1e-6
    np.testing.assert_array_less(np.abs(found.mean(0) - expected.mean(0)), slack)
    np.testing.assert_allclose(found.std(0), expected.std(0), rtol=0.15, atol=2e-3)


def sanitizing(v2):
    """Rounding can put a box just past the edge, for which it would be dropped."""
    return v2.ClampBoundingBoxes(), v2.SanitizeBoundingBoxes()


PAIRS = {
    "PhotometricDistort": (T.PhotometricDistort(), lambda v2: [v2.RandomPhotometricDistort()]),
    "RandomIoUCrop": (T.RandomIoUCrop(), lambda v2: [v2.RandomIoUCrop()]),
    "RandomErasing": (T.RandomErasing(), lambda v2: [v2.RandomErasing()]),
    "RandomResizedCrop": (
        T.RandomResizedCrop(48, sampling="torchvision"),
        lambda v2: [v2.RandomResizedCrop(48)],
    ),
}


@pytest.mark.filterwarnings("ignore:RandomErasing")
@pytest.mark.parametrize("name", PAIRS)
def test_a_transform_draws_as_torchvision_does(name, v2):
    step, theirs = PAIRS[name]
    expected = by_torchvision(v2.Compose([*theirs(v2), *sanitizing(v2)]))
    assert_same_spread(ours(T.Compose([step, T.FilterBoxes(min_side=1), T.ToTensor()])), expected)


def test_rtdetr_draws_as_its_steps_in_torchvision_do(v2):
    sizes = [128, 160, 160, 160, 192]  # multiples of 32 within a quarter of the size
    steps = [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(),
        v2.RandomApply([v2.RandomIoUCrop()], 0.8),
        v2.SanitizeBoundingBoxes(),
        v2.RandomHorizontalFlip(),
        v2.RandomChoice([v2.Resize((size, size)) for size in sizes]),
    ]
    assert_same_spread(ours(dl.recipes.rtdetr(160)), by_torchvision(v2.Compose(steps)))


def test_large_scale_jitter_draws_as_torchvision_s_steps_do(v2):
    def crop_and_pad(image, target):
        size = [min(side, 128) for side in image.shape[1:]]
        padding = [0, 0, 128 - size[1], 128 - size[0]]
        return v2.Compose([v2.RandomCrop(size), v2.Pad(padding, 128)])(image, target)

    steps = [v2.ScaleJitter((128, 128)), crop_and_pad, v2.RandomHorizontalFlip()]
    expected = by_torchvision(v2.Compose([*steps, *sanitizing(v2)]))
    assert_same_spread(
        ours(T.Compose([dl.recipes.large_scale_jitter(128), T.FilterBoxes(min_side=1)])), expected
    )


def smooth(height, width):
    small = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    return np.array(Image.fromarray(small).resize((width, height), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("name", ["imagenet", "detr", "segmentation"])
def test_a_validation_form_gives_torchvision_s_pixels(name, v2):
    resize = {
        "imagenet": [v2.Resize(256), v2.CenterCrop(224)],
        "detr": [v2.Resize(800, max_size=1333)],
        "segmentation": [v2.Resize(520)],
    }[name]
    normalize = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    image = smooth(400, 600)
    expected = v2.Compose([v2.ToImage(), *resize, v2.ToDtype(torch.float, True), normalize])(image)
    recipe = getattr(dl.recipes, name)(train=False)
    (found,) = dl.Graph(recipe(read_all([{"image": image}]))).run()["image"]
    np.testing.assert_allclose(found, expected, atol=1.5 / 57)


@pytest.fixture
def ultralytics_set(tmp_path):
    reading = pytest.importorskip("ultralytics.data")
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for number, record in enumerate(DETECTIONS):
        Image.fromarray(record["image"]).save(tmp_path / f"images/{number}.png")
        boxes = record["boxes"] / np.tile(record["image"].shape[1::-1], 2)
        rows = np.hstack(
            [boxes[:, :1] * 0, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
        )
        np.savetxt(tmp_path / f"labels/{number}.txt", rows, "%g")

    def make(mode="train", **settings):
        config = pytest.importorskip("ultralytics.cfg")
        settings = config.get_cfg(overrides={"imgsz": 128, "augmentations": [], **settings})
        about = {"names": {0: "a"}, "channels": 3}
        return reading.build_yolo_dataset(settings, str(tmp_path / "images"), 6, about, mode)

    return make


def corners(item):
    centres, sides = np.split(item["bboxes"].numpy() * 128, 2, axis=1)
    return np.hstack([centres - sides / 2, centres + sides / 2])


@pytest.mark.parametrize(
    ("options", "settings"),
    [({}, {}), ({"close_mosaic_at": 0}, {"mosaic": 0.0}), ({"mixup": 0.5}, {"mixup": 0.5})],
)
def test_yolo_draws_as_ultralytics_does(ultralytics_set, options, settings):
    theirs = ultralytics_set(**settings)
    items = (theirs[n % 6] for n in range(COUNT))
    expected = np.array([described(each["img"] / 255, corners(each)) for each in items])
    found = ours(dl.recipes.yolo(128, **options))
    assert_same_spread(found, expected)


def test_yolo_s_validation_form_gives_ultralytics_pixels_and_boxes(ultralytics_set):
    batch = dl.Graph(dl.recipes.yolo(128, train=False)(read_all(DETECTIONS))).run()
    for image, boxes, item in zip(
        batch["image"], batch["boxes"], ultralytics_set("val"), strict=True
    ):
        np.testing.assert_allclose(image * 255, item["img"], atol=0.01)
        np.testing.assert_allclose(boxes, corners(item), atol=0.01)


def losses(model, sample, loss_of, steps=40, rate=1e-3, **options):
    """Over a few images, through the loader."""
    loader = dl.Graph(sample).loader(8, device="cpu", **options)
    optimizer, found = torch.optim.AdamW(model.train().parameters(), rate), []
    for _ in range(steps):
        for batch in loader:
            optimizer.zero_grad()
            (loss := loss_of(batch)).backward()
            optimizer.step()
            found.append(loss.item())
    return found


def assert_falls(found):
    assert np.mean(found[-5:]) < 0.75 * np.mean(found[:5]), found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "file", "fields"),
    [
        ("Detection", "yolo11n.yaml", ["boxes"]),
        ("Segmentation", "yolo26n-seg.yaml", ["boxes", "masks"]),
        ("Pose", "yolo11n-pose.yaml", ["boxes", "keypoints"]),
        ("OBB", "yolo11n-obb.yaml", ["quads"]),
    ],
)
def test_ultralytics_models_learn(task, file, fields):
    kind = getattr(pytest.importorskip("ultralytics.nn.tasks"), f"{task}Model")
    torch.manual_seed(0)
    model = kind(
        file, nc=25, verbose=False, **({"data_kpt_shape": (1, 3)} if task == "Pose" else {})
    )
    model.args = pytest.importorskip("ultralytics.cfg").get_cfg()
    sample = dl.recipes.yolo(96, train=False)(read_painted(fields=["image", "labels", *fields]))
    assert_falls(losses(model, sample, lambda b: model.loss(b)[0].sum(), 60, 3e-3, collate="yolo"))


@pytest.mark.slow
def test_a_detr_of_transformers_learns():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    stages = {"hidden_sizes": [16, 32], "depths": [1, 1], "out_features": ["stage2"]}
    backbone = transformers.ResNetConfig(embedding_size=16, layer_type="basic", **stages)
    sizes = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 6}
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=25, **sizes)
    model = transformers.DetrForObjectDetection(config)
    sample = dl.recipes.detr(64, train=False)(read_painted(fields=["image", "boxes", "labels"]))
    assert_falls(losses(model, sample, lambda batch: model(**batch).loss, 120, collate="detr"))


@pytest.mark.slow
def test_mask_r_cnn_learns():
    detection = pytest.importorskip("torchvision.models.detection")
    torch.manual_seed(0)
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    few = {"rpn_post_nms_top_n_train": 20, "box_batch_size_per_image": 8}
    model = detection.MaskRCNN(backbone, 25, min_size=64, max_size=64, **few)
    recipe = dl.recipes.large_scale_jitter(64, copy_paste=0.5)
    sample = recipe(read_painted(fields=["image", "boxes", "labels", "masks"]))
    found = losses(
        model, sample, lambda x: sum(model(*x).values()), 20, 1e-4, collate="torchvision"
    )
    assert_falls(found)


@pytest.mark.slow
def test_a_segmentation_net_learns():
    nets = pytest.importorskip("torchvision.models.segmentation")
    torch.manual_seed(0)
    model = nets.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=25)
    data = dl.from_records(painted_records())
    sample = dl.recipes.segmentation(64)(dl.read(data, ["image", "mask"]))

    def loss_of(batch):
        scores = model(batch["image"])["out"]
        return torch.nn.functional.cross_entropy(scores, batch["mask"].long(), ignore_index=255)

    assert_falls(losses(model, sample, loss_of))
