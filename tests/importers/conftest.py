import json

import numpy as np
import pytest
from PIL import Image

from dali_lab.runtime.data.formats.tfrecord_io import encode_record
from tests.importers.pictures import scene


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Twelve small JPEG files in two class folders, also as COCO and as a TFRecord."""
    root = tmp_path_factory.mktemp("pictures")
    images, annotations = [], []
    for number in range(12):
        height, width = 48 + 4 * (number % 3), 64 + 6 * (number % 4)
        name = f"class_{number % 2}/{number}.jpg"
        (root / name).parent.mkdir(exist_ok=True)
        Image.fromarray(scene(height, width, number)).save(root / name)
        images.append({"id": number, "file_name": name, "height": height, "width": width})
        for box in np.random.default_rng(number).integers(8, 22, (1 + number % 3, 4)).tolist():
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": 1, "bbox": box}
            )
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "a"}]}
    (root / "coco.json").write_text(json.dumps(coco))
    _write_tfrecord(root, images)
    return root


def _write_tfrecord(root, images):
    content, index = b"", ""
    for image in images:
        record = encode_record(
            {
                "image/encoded": [(root / image["file_name"]).read_bytes()],
                "image/object/bbox/xmin": [0.25] * (1 + image["id"] % 3),
                "image/height": [image["height"]],
            }
        )
        index += f"{len(content)} {len(record)}\n"
        content += record
    (root / "pictures.tfrecord").write_bytes(content)
    (root / "pictures.tfrecord.idx").write_text(index)
