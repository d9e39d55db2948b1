"""Pipelines as users write them. Each takes the folder of pictures and its pixels' device."""

import numpy as np
from nvidia.dali import Pipeline, fn, math, newaxis, ops, pipeline_def, tfrecord, types
from nvidia.dali.auto_aug import auto_augment, rand_augment, trivial_augment

from tests.importers.pictures import scene

BATCH = 6
SETTINGS = {"batch_size": BATCH, "num_threads": 1, "device_id": None}
plain = pipeline_def(**SETTINGS)
branching = pipeline_def(enable_conditionals=True, **SETTINGS)


def decoder(device):
    return "mixed" if device == "gpu" else "cpu"


def read(root, device):
    encoded, labels = fn.readers.file(file_root=str(root), name="Reader")
    return fn.decoders.image(encoded, device=decoder(device)), labels


@plain
def classification(root, device):
    encoded, labels = fn.readers.file(file_root=str(root), random_shuffle=True, seed=1)
    image = fn.decoders.image_random_crop(
        encoded, device=decoder(device), random_area=[0.1, 1.0], output_type=types.BGR, seed=2
    )
    image = fn.resize(image, size=[32, 32], interp_type=types.INTERP_TRIANGULAR, name="shrink")
    image = fn.crop_mirror_normalize(
        image,
        mirror=fn.random.coin_flip(seed=3),
        mean=[0.485 * 255, 0.456 * 255, 0.406 * 255],
        std=np.array([58.4, 57.1, 57.4], np.float32),
        dtype=types.FLOAT16,
    )
    return image, labels.gpu() if device == "gpu" else labels


@plain
def detection(root, device):
    encoded, boxes, labels = fn.readers.coco(
        file_root=str(root), annotations_file=str(root / "coco.json"), ratio=True, ltrb=True
    )
    anchor, shape, boxes, labels = fn.random_bbox_crop(
        boxes, labels, scaling=[0.5, 1.0], thresholds=[0, 0.1], bbox_layout="xyXY", seed=4
    )
    image = fn.decoders.image_slice(encoded, anchor, shape, device=decoder(device))
    flip = fn.random.coin_flip(seed=5)
    image = fn.hsv(fn.flip(image, horizontal=flip), hue=fn.random.uniform(range=[-9, 9], seed=6))
    anchors = [0, 0, 0.5, 0.5, 0.2, 0.2, 1, 1, 0, 0, 1, 1]
    return image, *fn.box_encoder(
        fn.bb_flip(boxes, ltrb=True, horizontal=flip), labels, anchors=anchors
    )


@pipeline_def(seed=2**33 + 12, **SETTINGS)
def seeded_as_a_whole(root, device):
    fn.random.normal()  # unused
    angle = fn.random.uniform(range=[-30, 30])
    encoded, labels = fn.readers.file(file_root=str(root), random_shuffle=True)
    image = fn.decoders.image(encoded, device=decoder(device))
    first, second = fn.random_resized_crop([image, ~image], size=[24, 24])
    first = fn.noise.gaussian(first, stddev=fn.random.uniform(range=[1, 9], seed=8))
    return fn.rotate(first, angle=angle), second, labels, fn.random.normal(shape=[2])


@plain
def records(path, device):
    example = fn.readers.tfrecord(
        path=str(path),
        index_path=f"{path}.idx",
        features={
            "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
            "image/object/bbox/xmin": tfrecord.VarLenFeature(tfrecord.float32, 0.0),
            "image/height": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
        },
    )
    image = fn.decoders.image(example["image/encoded"], device=decoder(device))
    return (
        fn.resize(image, resize_shorter=24),
        example["image/object/bbox/xmin"],
        example["image/height"],
    )


def from_tfrecord(root, device):
    return records(root / "pictures.tfrecord", device)


@plain
def arithmetic(root, device):
    image, labels = read(root, device)
    scaled = (image / 255 - np.array([0.1, 0.2, 0.3], np.float32)) * 2.5
    return (
        math.clamp(-(scaled**2) + math.atan2(scaled, 0.3), -1, 0.5),
        image * np.uint8(3) + types.Constant(7, types.UINT8),
        (image // 3 % 5 << 2) ^ (~image & 12 | image >> 1),
        ((image > 40) & (image <= 200)) | (image == 3) | (image != 9) * (image >= 7),
        labels * types.Constant(2, types.INT64)
        - math.fpow(2, labels) * types.Constant(0.1, types.FLOAT64),
        1 - math.max(math.sqrt(abs(scaled)), math.min(scaled, float("inf"))),
    )


@plain
def indexing(root, device):
    image, _ = read(root, device)
    height = image.shape(dtype=types.INT32)[0]
    start = fn.random.uniform(range=[0, 9], dtype=types.INT32, seed=1)
    return (
        image[start : height - 2 : 2, ::-1],
        image[-1, :5, 0],
        image[:, :, 1][newaxis("C")],
        image[:, :][3:, newaxis, start],
        fn.reshape(image, shape=fn.stack(height, -1)),
    )


@plain
def constants(root, device):
    image, _ = read(root, device)
    matrix = np.array([[1, 0.2, 0], [0.1, 1, 3]], np.float32)
    filters = fn.random.choice([types.INTERP_NN, types.INTERP_CUBIC], seed=3)
    return (
        fn.warp_affine(image, matrix=matrix, fill_value=9),
        fn.resize(image, size=np.float32([20, 30]), interp_type=filters),
        fn.cat(image, types.Constant(7, types.UINT8, [1, 1, 3], "HWC", device) + image[:1]),
        fn.lookup_table(image, keys=[0, 255], values=[0.5, 2.0], default_value=-1),
        types.Constant([1.5, -2.5, 300], types.UINT8, name="levels"),
        types.Constant(np.arange(6).reshape(2, 3), types.INT64, layout="HW"),
        np.zeros((0, 4), np.float32),
        42,
    )


@branching
def if_elif_else(root, device):
    image, labels = read(root, device)
    dice = fn.random.uniform(range=[0, 3], seed=1)
    if dice < 1:
        image, kind = fn.flip(image), 0
    elif dice < 2:
        image, kind = fn.rotate(image, angle=fn.random.uniform(range=[5, 25], seed=2)), 1
    else:
        kind = 2
    if dice * 0.1:
        labels = labels + 10
    if (kind - 1) * 256:
        labels = -labels
    return image, kind, labels


@branching
def logic_and_nesting(root, device):
    image, labels = read(root, device)
    first = fn.random.coin_flip(dtype=types.BOOL, seed=1)
    second = fn.random.coin_flip(dtype=types.BOOL, seed=2)
    if first and not second or labels[0] == 1:  # noqa: RUF021
        image = fn.brightness(image, brightness=1.5)
        if second:  # noqa: SIM108
            image = fn.noise.salt_and_pepper(image, seed=3)
        else:
            image = image[4:]
    if first:
        image = fn.flip(image)
    if first:
        image = image[:, 3:]
    return image, first or second


@branching
def draws_around_branches(root, device):
    """A random operator with inputs draws by a sample's place in the branch that it is in."""
    image, labels = read(root, device)
    before = fn.noise.gaussian(image, stddev=9.0, seed=1)
    if fn.random.coin_flip(seed=2):  # noqa: SIM108
        inner = fn.noise.shot(image, seed=7)
    else:
        inner = fn.flip(image)
    if fn.random.coin_flip(seed=3):
        size = fn.random.choice([9, 12, 15, 20], seed=4)
        window = fn.random_resized_crop(before, size=[24, 24], seed=5)
        image, labels = window[:size], labels + size
    elif fn.random.coin_flip(probability=0.7, seed=6):
        image = inner
    return image, labels


@branching
def guarded(root, device):
    """The crop fails for the samples that the condition keeps away from it."""
    image, _ = read(root, device)
    mirrored = image
    if image.shape()[1] >= 76:
        image = fn.crop(image, crop=[40, 76])
        mirrored = fn.flip(image)
    return image, mirrored


@plain
def split_by_hand(root, device):
    image, _ = read(root, device)
    flag = fn.random.coin_flip(seed=1)
    taken, rest = fn._conditional.split(image, predicate=flag)
    return fn._conditional.merge(fn.noise.shot(taken, seed=2), rest, predicate=flag)


@branching
def auto_augmented(root, device):
    image, labels = read(root, device)
    return auto_augment.auto_augment_image_net(image, shape=image.shape(), seed=1), labels


@branching
def rand_augmented(root, device):
    suite = rand_augment.get_rand_augment_suite()[::3]
    return rand_augment.apply_rand_augment(suite, read(root, device)[0], n=2, m=17, seed=2)


@pipeline_def(enable_conditionals=True, seed=3, **SETTINGS)
def trivially_augmented(root, device):
    return trivial_augment.trivial_augment_wide(read(root, device)[0])


def one_sample(info):
    return scene(20, 24, info.idx_in_epoch), np.int32([info.idx_in_epoch]), np.float32(0.5)


def gains():
    for number in range(2):
        yield np.linspace(0.5, 1 + number, BATCH, dtype=np.float32)


@plain
def external_sources(_, device):
    image, _, share = fn.external_source(
        one_sample, 3, batch=False, layout=["HWC"], dtype=[types.UINT8]
    )
    gain = fn.external_source(gains, cycle=True, name="gain", dtype=types.FLOAT, ndim=0)
    step = fn.external_source(lambda info: np.full(BATCH, info.iteration), batch_info=True)
    image = image.gpu() if device == "gpu" else image
    return fn.brightness(image, brightness=gain * share), step


def halves(image):
    return image[::2].copy(), np.array(image.mean(), np.float32)


@branching
def python_functions(root, device):
    image, labels = read(root, "cpu")
    if labels[0] == 0:
        image, _ = fn.python_function(image, function=halves, num_outputs=2, output_layouts=["HWC"])
    turned = fn.python_function(labels, function=lambda batch: batch[::-1], batch_processing=True)
    return fn.flip(image.gpu() if device == "gpu" else image), turned


def with_block(root, device):
    pipeline = Pipeline(**SETTINGS)
    with pipeline:
        image, labels = read(root, device)
        shuffled = fn.permute_batch(image, indices=fn.batch_permutation(seed=1))
        pipeline.set_outputs(
            fn.gaussian_blur(shuffled, sigma=1.5), fn.one_hot(labels, num_classes=2)
        )
    return pipeline


class Legacy(Pipeline):
    def __init__(self, root, device):
        super().__init__(**SETTINGS, seed=12)
        self.input = ops.FileReader(file_root=str(root), random_shuffle=True)
        self.decode = ops.ImageDecoder(device=decoder(device), split_stages=True)
        self.angle = ops.Uniform(range=(-20.0, 20.0))
        self.coin = ops.CoinFlip(probability=0.4)
        self.rotate = ops.Rotate(device=device, keep_size=True)
        self.finish = ops.Compose([
            ops.Resize(device=device, size=(30, 30)),
            ops.CropMirrorNormalize(device=device, output_dtype=types.FLOAT, image_type=types.RGB),
        ])  # fmt: skip

    def define_graph(self):
        encoded, labels = self.input(name="Reader")
        image = self.rotate(self.decode(encoded), angle=self.angle(), fill_value=128)
        return [self.finish(image), labels, self.coin()]


@plain
def deprecated_names(root, device):
    encoded, _ = fn.file_reader(file_root=str(root))
    image = fn.experimental.decoders.image(encoded, device=decoder(device))
    return (
        fn.fast_resize_crop_mirror(image, resize_shorter=20, crop=[16, 16]),
        fn.experimental.equalize(image),
        fn.shapes(image),
        fn.normal_distribution(shape=[3], seed=1),
    )


ALL = [
    classification, detection, seeded_as_a_whole, from_tfrecord, arithmetic, indexing, constants,
    if_elif_else, logic_and_nesting, draws_around_branches, guarded, split_by_hand,
    external_sources, python_functions, with_block, Legacy, deprecated_names,
    rand_augmented, auto_augmented, trivially_augmented,
]  # fmt: skip
