import json

import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api.graph import Graph
from dali_lab.runtime.catalog.registry import specs
from dali_lab.ui.canvas import palette
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.canvas.graph_view import graph_view
from dali_lab.ui.canvas.templates import TEMPLATES
from tests.helpers import noise
from tests.transforms.test_grid import CONTROL, MIXING, ROWS

DATA = dl.from_records([{"image": noise(8, 8), "boxes": [(1, 1, 4, 4)], "labels": [1]}])
FLIP, GRAY, TURN = T.Flip(horizontal=True), T.Grayscale(), T.Rotate(angle=(-15, 15))
NEEDS_MORE = {"CropNonEmptyMask", "Rectify"}  # than the boxes that DATA has


def chain(*steps):
    return dl.Graph(T.Compose(steps)(dl.read(DATA)))


def editing(graph):
    return Editing(graph._model, lambda _: None)


def result(editor):
    return Graph._of(editor.history.now.model)


@pytest.mark.parametrize(
    ("kind", "counts", "expected"),
    [
        ("when", {}, T.When(dl.Bernoulli(0.5), T.Compose([TURN, FLIP]))),
        ("one_of", {}, T.OneOf([TURN, FLIP])),
        ("keep_in_frame", {}, T.KeepInFrame(T.Compose([TURN, FLIP]))),
        ("some_of", {"low": 1, "high": 1}, T.SomeOf([TURN, FLIP], 1)),
        ("some_of", {"low": 0, "high": 2}, T.SomeOf([TURN, FLIP], (0, 2))),
        ("repeat", {"low": 3, "high": 3}, T.Repeat(T.Compose([TURN, FLIP]), 3)),
        ("repeat", {"low": 0, "high": 2}, T.Repeat(T.Compose([TURN, FLIP]), (0, 2))),
    ],
)
def test_wrapping_gives_the_graph_that_code_does(kind, counts, expected):
    editor = editing(chain(TURN, FLIP, GRAY))
    editor.wrap(kind, ["flip", "rotate"], **counts)
    assert result(editor) == chain(expected, GRAY)


@pytest.mark.parametrize(
    ("command", "args", "message"),
    [
        ("wrap", ("when", ["rotate", "grayscale"]), "one sample in"),
        ("wrap", ("when", ["read"]), "one sample in"),
        ("wrap", ("one_of", ["flip"]), "two or more"),
        ("connect", (("flip", "sample"), ("rotate", "sample")), "cycle"),
        ("connect", (("read", "image"), ("flip", "sample")), "takes a whole sample"),
        ("connect", (("read", "index"), ("rotate", "keep_size")), "fixed for the whole pipeline"),
        ("add", ("fn.flip", (0, 0), ("read", "sample")), "none of its ports takes a sample"),
        ("add", ("T.Rotat", (0, 0)), "Did you mean 'T.Rotate'"),
        ("set_value", ("rotate", "angle", {"uniform": {"low": 2, "high": 1}}), "low end last"),
        ("set_value", ("rotate", "p", "half"), "p needs a number"),
        ("set_formula", ("rotate", "angle", "epoc * 2"), "Did you mean 'epoch'"),
        ("set_formula", ("rotate", "angle", "__import__('os')"), "is no formula"),
        ("set_formula", ("rotate", "angle", "9 ** 9 ** 9"), "is no formula"),
        ("set_formula", ("rotate", "angle", "read.index + 1"), "in a node of its own"),
        ("rename", ("flip", "rotate"), "two nodes have this name"),
        ("rename", ("flip", " "), "A name is text"),
        ("bypass", (["read"],), "cannot be bypassed"),
        ("delete", (["output"], []), "cannot be deleted"),
        ("wrap", ("whn", ["flip"]), "Did you mean 'when'"),
        ("toggle_group", ([],), "Select a group"),
        ("use_template", ("poses",), "Did you mean 'pose'"),
        ("move", ({"flip": [None, 0]},), "A place on the canvas is two numbers"),
        ("rename", ("flip", "\udc80"), "half of a character"),
        ("set_value", ("rotate", "angle", {"choice": {"values": [{"normal": {}}]}}), "dl.select"),
        ("paste", ("some text", (0, 0)), "not valid JSON"),
        ("open_data", ("read", "data", "/no/such/place"), "does not exist"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(command, args, message):
    editor = editing(chain(TURN, FLIP, GRAY))
    before = editor.history.now
    with pytest.raises(dl.LabError, match=message):
        getattr(editor, command)(*args)
    assert editor.history.now is before
    assert not editor.history.past


def test_bypasses_come_off_in_any_order():
    editor = editing(chain(TURN, FLIP, GRAY))
    editor.bypass(["rotate"])
    editor.bypass(["flip"])
    assert result(editor) == chain(GRAY)
    editor.bypass(["rotate"])
    assert result(editor) == chain(TURN, GRAY)


def test_deleting_heals_the_wires_of_fields_and_tensors_too():
    flipped = FLIP(dl.read(DATA))
    editor = editing(dl.Graph(flipped, copy=dl.fn.cast(dl.fn.copy(flipped.boxes), dtype="int32")))
    editor.delete(["flip", "copy"], [("flip", "sample"), ("cast", "input")])
    sample = dl.read(DATA)
    assert result(editor) == dl.Graph(sample, copy=dl.fn.cast(sample.boxes, dtype="int32"))


def test_unwiring_an_option_takes_its_weight_along():
    editor = editing(chain(T.OneOf([TURN, FLIP, GRAY], [1, 2, 3])))
    editor.delete([], [("one_of", "input_1")])
    assert result(editor) == chain(T.OneOf([TURN, GRAY], [1, 3]))


def test_unfinished_nodes_can_be_wired_in_any_order():
    editor = editing(chain())
    editor.add("T.Grayscale", (0, 0))
    editor.add("select", (0, 0), ("grayscale", "sample"))
    editor.connect(("select", "sample"), ("output", "sample"))
    editor.connect(("read", "sample"), ("grayscale", "sample"))
    editor.add("fn.bbox_rotate", (0, 0), None, ("output", "*"))
    editor.set_value("bbox_rotate", "angle", 5)
    editor.connect(("read", "boxes"), ("bbox_rotate", "bboxes"))
    editor.connect(("read", "labels"), ("bbox_rotate", "labels"))
    editor.set_value("bbox_rotate", "input_shape", [8, 8])
    sample = dl.read(DATA)
    boxes, _ = dl.fn.bbox_rotate(sample.boxes, sample.labels, angle=5, input_shape=[8, 8])
    assert result(editor) == dl.Graph(dl.select(0, GRAY(sample)), bbox_rotate=boxes)


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("epoch < 10", dl.epoch < 10),
        ("epoch * 2 > dl.epoch > 5", (dl.epoch * 2 > dl.epoch) & (dl.epoch > 5)),
        ("epoch > 3 or Uniform(-1, 1) < 1 / 4", (dl.epoch > 3) | (dl.Uniform(-1, 1) < 0.25)),
    ],
)
def test_a_typed_formula_is_the_one_that_code_makes(text, condition):
    editor = editing(chain(T.When(dl.Bernoulli(0.5), FLIP)))
    editor.set_formula("when", "condition", text)
    assert result(editor) == chain(T.When(condition, FLIP))


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_formula_of_a_template_can_be_typed_back(name):
    editor = editing(dl.Graph())
    editor.use_template(name)
    before = result(editor)
    for node in graph_view(editor.history.now)["nodes"]:
        for key, text in node["formulas"].items():
            assert "{" not in text
            editor.set_formula(node["name"], key, text)
    assert result(editor) == before


def test_the_epoch_is_no_flag():
    editor = editing(chain(T.When(dl.epoch < 3, FLIP), T.When(dl.Bernoulli(0.5), GRAY)))
    with pytest.raises(dl.GraphError, match="every epoch but the first") as refusal:
        editor.connect(("epoch", "output"), ("when#2", "condition"))
    editor.set_formula(**refusal.value.remedy["args"])
    assert result(editor) == chain(T.When(dl.epoch < 3, FLIP), T.When(dl.epoch < 10, GRAY))


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("when", T.When(lambda sample: sample.index < 1, T.When(dl.epoch < 2, FLIP, name="inner"))),
        ("one_of", T.OneOf([FLIP, T.Transpose()])),
        ("keep_in_frame", T.KeepInFrame(FLIP)),
    ],
)
def test_a_choice_moves_with_its_branches(name, choice):
    editor = editing(chain(TURN, choice, GRAY))
    editor.insert(name, (0, 0), ("output", "sample"))
    assert result(editor) == chain(TURN, GRAY, choice)
    editor.insert(name, (0, 0), ("rotate", "sample"))
    assert result(editor) == chain(choice, TURN, GRAY)


def test_keep_in_frame_is_added_on_a_wire_and_then_given_its_step():
    editor = editing(chain())
    name = editor.add("T.KeepInFrame", None, ("read", "sample"), ("output", "sample"))
    editor.add("T.Rotate", None, ("read", "sample"), (name, "step"))
    assert result(editor) == chain(T.KeepInFrame(TURN))
    assert graph_view(editor.history.now)["branches"][0]["nodes"] == ["rotate"]


def test_a_gesture_is_undone_as_one():
    editor = editing(chain(TURN))
    for angle in (1, 2, 3):
        editor.set_value("rotate", "angle", angle, "drag")
    editor.undo()
    assert result(editor) == chain(TURN)
    editor.redo()
    assert result(editor) == chain(T.Rotate(angle=3))


def test_a_copy_keeps_the_records_out_of_the_clipboard_and_gets_them_back():
    editor = editing(chain(FLIP))
    text = editor.copy(["read", "flip", "output"])
    assert '"records": [' not in text
    assert editor.paste(text, (0, 0)) == ["read#2", "flip#2"]
    editor.connect(("flip#2", "sample"), ("output", "sample"))
    assert (result(editor).run([0])["image"][0] == noise(8, 8)[:, ::-1]).all()


def test_every_operator_can_be_added_drawn_and_given_a_form():
    """A transform that can move the annotations also runs as it is added."""
    assert {entry["op"] for entry in palette.entries()} == specs().keys() - {"output"}
    problems = {}
    for entry in palette.entries():
        editor = editing(chain())
        port = "sample" if "sample" in entry["takes"] else "image"
        name = editor.add(entry["op"], (0, 0), ("read", port) if entry["takes"] else None)
        view = graph_view(editor.history.now)
        json.dumps([view, palette.schema(entry["op"])], allow_nan=False)
        node = next(node for node in view["nodes"] if node["name"] == name)
        assert node["runs"] != bool(node["problem"]), entry["op"]
        problems[entry["op"]] = node["problem"]
    assert not any(problems[op] for op in ("fn.flip", "math.sqrt", "draw"))
    for name in set(T.__all__) - CONTROL - MIXING - NEEDS_MORE:
        if "targets" not in ROWS.get(name, {}):
            assert problems[f"T.{name}"] is None


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_template_runs(name):
    editor = editing(dl.Graph())
    editor.use_template(name)
    field = {"segmentation": "mask", "pose": "keypoints"}
    field |= {"plate_reading": "object_text", "dino_crops": "image_local_4"}
    field |= dict.fromkeys(["classification", "imagenet"], "labels")
    assert {"image", field.get(name, "boxes")} <= set(result(editor).run([0]))
