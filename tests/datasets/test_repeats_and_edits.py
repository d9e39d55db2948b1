"""Parts of a data set follow its label files, and never share an image."""

import numpy as np
import pytest

import dali_lab as dl
from tests.datasets import sets
from tests.datasets.sets import picture, put
from tests.helpers import flat


def levels(data):
    return [int(image[0, 0, 0]) for image in sets.epoch_of(dl.Graph(dl.read(data)))["image"]]


def label(root, *classes):
    for number, kind in enumerate(classes):
        put(root / f"labels/{number}.txt", f"{kind} 0.5 0.5 0.2 0.2\n")


def test_a_filter_follows_edited_labels(tmp_path):
    for number in range(3):
        picture(tmp_path / f"images/{number}.png", number)
    label(tmp_path, 1, 0, 0)
    data = dl.open_dataset(tmp_path)
    graph = dl.Graph(dl.read(data.filter(classes=[1], min_objects=1)))
    loader = graph.loader(1, framework="numpy", device="cpu")
    assert len(list(loader)) == 1
    label(tmp_path, 0, 1, 1)
    with pytest.raises(ValueError, match="would give other records"):
        list(loader)
    assert len(sets.epoch_of(graph)["image"]) == 2
    again = data.filter(classes=[1], min_objects=1)
    assert (again.files, levels(again)) == (["1.png", "2.png"], [1, 2])


def listed_twice(root, files):
    return dl.open_dataset(put(root / "list.txt", "\n".join(map(str, files * 2))))


def copied(root, files):
    for file in files:
        put(file.with_stem(f"copy of {file.stem}"), file.read_bytes())
    return dl.open_dataset(root)


def with_items(*_):
    items = [(flat(4, 4, level), 0) for level in range(8)]
    return dl.concat([dl.from_dataset(items), dl.from_dataset(items)])


@pytest.mark.parametrize(
    "make",
    [
        listed_twice,
        copied,
        with_items,
        lambda root, _: dl.concat([dl.open_dataset(root)] * 2),
        lambda root, _: dl.concat([dl.open_dataset(root)[:6], dl.open_dataset(root)[2:]]),
        lambda root, files: dl.concat(
            [dl.open_dataset(root), dl.from_records([{"image": x.read_bytes()} for x in files])]
        ),
        lambda *_: dl.from_records([{"image": flat(4, 4, n % 8)} for n in range(16)]),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_image_is_in_one_part_of_a_split(tmp_path, make):
    data = make(tmp_path, [picture(tmp_path / f"{n}.png", n) for n in range(8)])
    for seed in range(3):
        one, other = (
            {int(sets.decode(x["image"]).max()) for x in sets.read_all(part, ["image"])}
            for part in data.split(0.5, seed)
        )
        assert sorted([*one, *other]) == list(np.arange(8))
        assert len(one) == 4
