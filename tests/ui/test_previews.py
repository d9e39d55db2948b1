"""What the inspector sends to the browser, and in which order."""

import io
from queue import SimpleQueue

import numpy as np
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.inspector.auditing import Auditing
from dali_lab.ui.inspector.baseline import Baseline
from dali_lab.ui.inspector.previews import Previews
from tests.helpers import flat


def test_a_node_with_a_card_is_shown_and_then_held_for_the_zoom():
    sample = dl.read(dl.from_records([{"image": flat(16, 16, 200)}]))
    graph = dl.Graph(T.Flip(horizontal=True)(T.Brightness(brightness=0.5)(sample)))
    news = SimpleQueue()

    def send(kind, **content):
        news.put((kind, content))

    def next_of(*kinds):
        while (item := news.get(timeout=120))[0] not in kinds:
            pass
        return item

    canvas = Editing(graph._model, lambda _: None).history.now
    previews = Previews(canvas, send, lambda: send("settled"))
    try:
        previews.greet()
        next_of("batch")
        previews.want_cards(["brightness"])
        next_of("cards")
        next_of("settled")
        previews.inspect("brightness", compare=False)
        while (item := next_of("ahead", "batch"))[0] == "ahead":
            assert_half_as_bright(item[1])
        assert_half_as_bright(item[1])
        assert previews.pixel(3, 3, index=0)["values"] == ["100"] * 3
    finally:
        previews.close()


def test_a_new_editor_on_the_same_graph_recalls_its_audit():
    sample = dl.read(dl.from_records([{"image": flat(16, 16, 200)}] * 3))
    news = SimpleQueue()

    def send(kind, **content):
        if kind == "audit":
            news.put(content["headlines"][0])

    def auditing(angle):
        editing = Editing(dl.Graph(T.Rotate(angle=angle)(sample))._model, lambda _: None)
        previews = Previews(editing.history.now, send, lambda: None)
        return Auditing(previews, Baseline(editing, previews, send), send)

    auditing(5).audit(2)
    assert news.get(timeout=120) == {"name": "samples", "value": "2"}
    auditing(6).recall_audit()
    assert news.empty()
    auditing(5).recall_audit()
    assert news.get_nowait() == {"name": "samples", "value": "2"}


def assert_half_as_bright(batch):
    assert batch["node"] == "brightness"
    picture = Image.open(io.BytesIO(batch["samples"][0]["after"]["image"]))
    np.testing.assert_allclose(np.asarray(picture), 100, atol=2)
