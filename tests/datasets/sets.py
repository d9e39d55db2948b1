"""One small data set, written in each format, whose pixels say where its objects are."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
from nvidia.dali import Pipeline, fn
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data.formats.tfrecord_io import encode_record
from dali_lab.runtime.data.rows import encoded_image, report_problems
from dali_lab.runtime.data.schema import IMAGE_DATA
from tests.helpers import assert_same_batch, exported

COLOURS = {"cat": (255, 0, 0), "dog": (0, 255, 0)}
# Each image's height and width, and its objects.
SCENES = {
    "a.png": ((40, 80), [("cat", (10, 5, 30, 25)), ("dog", (40, 10, 80, 40))]),
    "b.png": ((50, 25), []),
    "café 1.png": ((32, 64), [("dog", (8, 4, 24, 20))]),
}
BOX = "image/object/bbox/"


def paint(size, objects):
    pixels = np.zeros((*size, 3), np.uint8)
    for name, (left, top, right, bottom) in objects:
        pixels[top:bottom, left:right] = COLOURS[name]
    return pixels


def encode(pixels, kind="PNG", **options):
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, kind, **options)
    return encoded.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def write_images(folder, scenes=SCENES):
    for name, scene in scenes.items():
        put(folder / name, encode(paint(*scene)))


def coco_document(scenes=SCENES):
    images, annotations = [], []
    for number, (name, ((height, width), objects)) in enumerate(scenes.items()):
        images.append({"id": number, "file_name": name, "height": height, "width": width})
        for kind, (x0, y0, x1, y1) in objects:
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": number,
                    "category_id": {"cat": 4, "dog": 9}[kind],
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
                }
            )
    categories = [{"id": 9, "name": "dog"}, {"id": 0, "name": "pet"}, {"id": 4, "name": "cat"}]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco(root, split="train", scenes=SCENES, document=None):
    write_images(root / split, scenes)
    text = json.dumps(document or coco_document(scenes), ensure_ascii=False)
    return put(root / "annotations" / f"instances_{split}.json", text)


def voc_xml(name, size, objects):
    lines = ["<annotation>", f"<filename>{name}</filename>", r"<path>C:\old\x.png</path>"]
    lines.append(f"<size><width>{size[1]}</width><height>{size[0]}</height></size>")
    for kind, box in objects:
        corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
        lines.append(f"<object><name>{kind}</name><bndbox>{inner}</bndbox></object>")
    return "\n".join([*lines, "</annotation>\n"])


def write_voc(root, split="train", scenes=SCENES):
    write_images(root / "JPEGImages", scenes)
    for name, scene in scenes.items():
        put(root / "Annotations" / f"{Path(name).stem}.xml", voc_xml(name, *scene))
    put(root / f"ImageSets/Main/{split}.txt", "".join(f"{Path(n).stem}\n" for n in scenes))
    return root


def write_yolo_labels(folder, scenes=SCENES):
    for name, ((h, w), objects) in scenes.items():
        lines = [
            f"{int(kind == 'dog')} {(x0 + x1) / 2 / w} {(y0 + y1) / 2 / h} "
            f"{(x1 - x0) / w} {(y1 - y0) / h}\n"
            for kind, (x0, y0, x1, y1) in objects
        ]
        if lines:
            put(folder / f"{Path(name).stem}.txt", "".join(lines))


def write_yolo(root, split="train", scenes=SCENES):
    write_images(root / "images" / split, scenes)
    write_yolo_labels(root / "labels" / split, scenes)
    splits = "".join(f"{p.name}: images/{p.name}\n" for p in (root / "images").iterdir())
    return put(root / "data.yaml", f"path: /elsewhere/pets\n{splits}names:\n  0: cat\n  1: dog\n")


def write_csv(root, split="train", scenes=SCENES):
    write_images(root / "images", scenes)
    lines = ["filename,width,height,class,xmin,ymin,xmax,ymax"]
    for name, ((height, width), objects) in scenes.items():
        for kind, box in objects or [("", [""] * 4)]:
            lines.append(",".join(map(str, [name, width, height, kind, *box])))
    return put(root / f"{split}_labels.csv", "\n".join(lines) + "\n")


def examples(scenes=SCENES):
    for name, ((height, width), objects) in scenes.items():
        features = {
            "image/encoded": [encode(paint((height, width), objects))],
            "image/filename": [name.encode()],
            "image/height": [height],
            "image/width": [width],
        }
        if objects:
            boxes = np.array([box for _, box in objects]) / (width, height, width, height)
            for corner, values in zip(("xmin", "ymin", "xmax", "ymax"), boxes.T, strict=True):
                features[BOX + corner] = values.tolist()
            features["image/object/class/text"] = [kind.encode() for kind, _ in objects]
            features["image/object/class/label"] = [1 + (kind == "dog") for kind, _ in objects]
        yield features


def put_records(path, records):
    return put(path, b"".join(map(encode_record, records)))


def write_tfrecord(root, split="train", scenes=SCENES):
    return put_records(root / f"{split}.record", examples(scenes))


WRITERS = {
    "coco": write_coco,
    "voc": write_voc,
    "yolo": write_yolo,
    "csv": write_csv,
    "tfrecord": write_tfrecord,
}


def decode(image):
    """A record's image as DALI decodes it."""
    if isinstance(image, np.ndarray):
        return image
    data = np.frombuffer(image, "u1")
    pipeline = Pipeline(1, 1, None, prefetch_queue_depth=1)
    with pipeline:
        pipeline.set_outputs(fn.decoders.image(fn.external_source(lambda: [data.copy()])))
    return np.array(pipeline.run()[0][0])


def read_record(data, index, fields=None):
    """A record as a pipeline gets it, with its image as bytes or as an array."""
    table = data._table
    fields = list(fields or [x for x in table.fields if table.fields[x].dtype != "str"])
    columns = table.rows(np.array([index]), ["image", *fields])
    report_problems(columns, range(1))
    image = columns[IMAGE_DATA][0] if table.storage == "array" else encoded_image(columns, 0)
    return {"image": image} | {x: np.asarray(columns[x][0]) for x in fields if x != "image"}


def read_all(data, fields=None):
    return [read_record(data, index, fields) for index in range(len(data))]


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def assert_boxes_fit_pixels(data, scenes=SCENES):
    """Each image has one box for each colour in it, on that colour, and with its name."""
    assert len(data) == len(scenes)
    for record, (size, objects) in zip(read_all(data), scenes.values(), strict=True):
        image = decode(record["image"]).astype(int)
        assert image.shape == (*size, 3)
        assert (record["boxes"].dtype, record["boxes"].shape) == ("float32", (len(objects), 4))
        assert (record["labels"].dtype, record["labels"].shape) == ("int32", (len(objects),))
        for box, label in zip(record["boxes"], record["labels"], strict=True):
            painted = np.abs(image - COLOURS[data.classes[label]]).max(2) < 100
            np.testing.assert_allclose(box, box_of(painted), atol=1e-3)


def picture(path, level=128, size=(20, 30)):
    """A flat RGB image, in the format of its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size[::-1], (level,) * 3).save(path)
    return path


def put_shard(path, members):
    """`members` is pairs of a name, and bytes or text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as shard:
        for name, content in members:
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            shard.addfile(info, io.BytesIO(data))
    return path


def epoch_of(graph, folder=None, **options):
    """Each field of every sample in order, from the loader of the graph or of its export."""
    owner = exported(graph, folder) if folder else graph
    batches = list(owner.loader(3, framework="numpy", device="cpu", shuffle=False, **options))
    return {name: [np.array(x) for batch in batches for x in batch[name]] for name in batches[0]}


def everywhere(data, folder, fields=None, steps=()):
    """All samples, once a preview, an export, a saved graph and the code have agreed on them."""
    graph = dl.Graph(T.Compose(list(steps))(dl.read(data, fields)))
    batch = graph.run(range(len(data)), device="cpu")
    given = {"data": data} if data._ref.is_in_memory else {}
    assert_same_batch(epoch_of(graph, folder, **given), batch)
    graph.save(folder / "saved.dalilab")
    variables = dict(given)
    exec(graph.to_code(), variables)
    objects = {"read": data} if "items" in {x.format for x in data._ref.leaves()} else {}
    assert dl.load(folder / "saved.dalilab", objects=objects) == variables["graph"] == graph
    return batch
