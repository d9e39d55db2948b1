"""Text stays with its record or its object, from the data to a batch."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat, gpu_form, next_batch

WORDS = ["", "Ж 123", "<b>$x$</b>", "a\nb", "𝄞" * 300]


def record(number):
    """Each object's text says which its label is."""
    labels = [3 * number + n for n in range(number % 4)]
    return {
        "image": flat(40, 60),
        "boxes": np.array([[20 * n, 5, 20 * n + 4 + 6 * n, 30] for n in range(len(labels))]),
        "labels": labels,
        "text": WORDS[number % 5],
        "object_text": [f"né {label}" for label in labels],
        "captions": [f"{number}.{n}" for n in range(number % 3)],
    }


RECORDS = [record(number) for number in range(10)]


def check(batch):
    for place, index in enumerate(batch["index"]):
        source = RECORDS[int(index)]
        assert batch["text"][place] == source["text"]
        assert list(batch["captions"][place]) == source["captions"]
        labels = np.asarray(batch["labels"][place]).tolist()
        assert list(batch["object_text"][place]) == [f"né {n}" if n >= 0 else "" for n in labels]


STEPS = {
    "crop": T.RandomCrop((30, 25)),
    "filter": T.FilterBoxes(min_side=8),
    "mosaic": T.Compose([T.Mosaic(70, p=0.7), T.Resize(32)]),
    "mixup": T.MixUp(1),
    "padded": T.PadObjects(4),
    "in DALI": T.When(lambda s: dl.fn.reductions.mean(s.image) > 0, T.RandomCrop((30, 25))),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_it_follows_the_objects(step):
    graph = dl.Graph(step(dl.read(dl.from_records(RECORDS))))
    gpu_form(graph)
    check(graph.run(range(10)))
    for collate in ("list", "padded"):
        for batch in graph.loader(4, device="cpu", collate=collate):
            check(batch)
            assert {type(each) for each in batch["text"]} == {str}
            assert {type(each) for each in batch["object_text"]} == {list}


def test_derived_sets_keep_it():
    data = dl.from_records(RECORDS)
    assert (data[3]["text"], data[3]["object_text"]) == ("a\nb", ["né 9", "né 10", "né 11"])
    assert data.to_arrow()["text"].to_pylist() == [each["text"] for each in RECORDS]
    assert data.to_arrow()["captions"].to_pylist() == [each["captions"] for each in RECORDS]
    kept = dl.concat([data[:2], data[2:]]).filter(classes=[10, 15])
    assert [each["object_text"] for each in kept if each["labels"].size] == [["né 10"], ["né 15"]]
    assert [each["text"] for each in kept] == [each["text"] for each in RECORDS]


def test_an_item_is_fetched_once_for_its_text():
    class Items(list):
        fetched = 0

        def __getitem__(self, index):
            Items.fetched += 1
            return super().__getitem__(index)

    data = dl.from_dataset(Items([{"image": flat(4, 4), "text": f"n{n}"} for n in range(400)]))
    texts = [x for b in dl.Graph(dl.read(data)).loader(8, device="cpu") for x in b["text"]]
    assert sorted(texts) == sorted(f"n{n}" for n in range(400))
    assert Items.fetched < 600


def test_trainers_and_exports_get_it(tmp_path):
    sample = dl.read(dl.from_records(RECORDS))
    graph = dl.Graph(sample, title=sample.text)
    _, targets = next(iter(graph.loader(4, device="cpu", shuffle=False, collate="torchvision")))
    assert (targets[1]["title"], targets[1]["object_text"]) == ("Ж 123", ["né 3"])
    module = exported(graph, tmp_path)
    check(next(iter(module.loader(4, data=RECORDS, device="cpu"))))
    numbers = next_batch(module, module.build(4, data=RECORDS, device="cpu", shuffle=False))
    assert module.open_data(RECORDS).texts(numbers["object_text"][2]) == ["né 6", "né 7"]
