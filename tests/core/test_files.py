"""Graph files, `to_code`, and the graph that an export carries."""

import functools
import json
import shutil

import numpy as np
import pytest
from nvidia.dali import tfrecord, types
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import edits
from dali_lab.runtime.graph.encoding import decode
from dali_lab.runtime.graph.model import Node
from dali_lab.ui.canvas import wiring
from tests.datasets.sets import write_coco
from tests.helpers import assert_same_batch, noise, reference_recipe

AWKWARD = "a \"name\" with 'quotes'\nand a \\ line \u2028 é"


def nested(depth):
    return "[" * depth + "]" * depth


def everything(data):
    """A graph with each kind of node and of value."""
    sample = dl.read(data, name=AWKWARD)
    tilt = dl.Normal(0, 5, name="tilt")
    result = T.Compose(
        [
            T.Rotate(tilt * 2 + dl.Uniform(-1, 1), fill_value=(1, 2, 3), name="class"),
            T.OneOf([T.Flip(horizontal=True), T.Rotate(tilt)], [1, 2], p=0.9),
            T.SomeOf([T.Hsv(hue=(0, 9)), T.GaussianBlur(sigma=dl.Choice([1, 2]))], (0, 2)),
            T.Repeat(T.Pad(left=(0, 3)), (1, 3)),
            T.When(lambda s: dl.fn.reductions.mean(s.image) > 99, T.Grayscale(), T.Transpose()),
            T.Resize((dl.Uniform(30, 40), 32), interp_type=types.INTERP_CUBIC),
        ]
    )(sample, scope="left")
    shape = result.image.shape()
    return dl.Graph(
        result.replace(**{"lambda": shape[::-1]}),
        picked=dl.select(sample.index % 2, shape[:1], shape[None, 1:][0]),
        scaled=dl.math.max(np.float32([[1, 2, 3]]) - shape[sample.index % 3], -np.inf) ** 2,
        moved=dl.fn.coord_transform(sample.boxes, M=np.eye(4)[::-1], device="cpu"),
        packed=dl.Sample(image=255 - sample.image).image.shape(dtype=types.FLOAT),
        halves=dl.fn.box_encoder(sample.boxes, sample.labels, anchors=[0, 0, 1, 1])[1],
    )


@pytest.fixture(scope="module")
def graph():
    return everything(dl.demo_dataset())


def rebuilt(graph, **variables):
    exec(graph.to_code(), variables)
    return variables["graph"]


def test_file_code_and_export_all_give_the_graph_back(graph, tmp_path):
    graph.save(tmp_path / "graph.dalilab")
    graph.export(tmp_path / "pipeline.py")
    copies = [
        dl.load(tmp_path / "graph.dalilab"),
        rebuilt(graph),
        dl.load(tmp_path / "pipeline.py"),
    ]
    assert copies == [graph] * 3
    assert graph != everything(dl.from_records([{"image": noise(9, 9), "boxes": [], "labels": []}]))
    assert_same_batch(copies[0].run(), graph.run())
    for number, copy in enumerate(copies):
        copy.export(tmp_path / f"{number}.py")
        assert (tmp_path / f"{number}.py").read_bytes() == (tmp_path / "pipeline.py").read_bytes()


def test_code_keeps_names_that_an_edit_left_out_of_order():
    index = dl.read(dl.demo_dataset()).index
    model = dl.Graph(value=((index + 1) + 2)[None][0])._model
    for old, new in (("add", "add#7"), ("index", "first"), ("index#2", "index")):
        model = edits.rename(model, old, new)
    assert rebuilt(dl.Graph._of(model)) == dl.Graph._of(model)


def test_raw_readers_round_trip(tmp_path):
    features = {
        "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
        "boxes": tfrecord.VarLenFeature([4], tfrecord.float32, 0.5),
        "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
    }
    read = dl.fn.readers.tfrecord(path=tmp_path / "a", index_path=tmp_path / "b", features=features)
    graph = dl.Graph(image=dl.fn.decoders.image(read["image/encoded"]), boxes=read["boxes"])
    graph.save(tmp_path / "graph.dalilab")
    assert dl.load(tmp_path / "graph.dalilab") == graph == rebuilt(graph)
    assert "tfrecord.VarLenFeature([4], tfrecord.float32, 0.5)" in graph.to_code()
    assert str(tmp_path) not in (tmp_path / "graph.dalilab").read_text()


def test_a_project_can_be_moved(tmp_path):
    (tmp_path / "old/data").mkdir(parents=True)
    Image.fromarray(noise(20, 30)).save(tmp_path / "old/data/a.png")
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 30, "height": 20}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 4, "bbox": [1, 2, 3, 4]}],
        "categories": [{"id": 4, "name": "car"}],
    }
    (tmp_path / "old/data/set.json").write_text(json.dumps(coco))
    dl.Graph(dl.read(dl.open_dataset(tmp_path / "old/data/set.json"))).save(
        tmp_path / "old/g.dalilab"
    )
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert dl.load(tmp_path / "new/g.dalilab").run()["boxes"][0].tolist() == [[1, 2, 4, 6]]

    shutil.rmtree(tmp_path / "new/data")
    orphan = dl.load(tmp_path / "new/g.dalilab")
    with pytest.raises(dl.DataError, match=r"read: .*set\.json"):
        orphan.run()


def test_records_in_memory_are_saved_with_the_graph(tmp_path):
    data = dl.from_records([{"image": noise(60, 70), "boxes": [(1, 2, 30, 40)], "labels": ["cat"]}])
    graph = dl.Graph(reference_recipe()(dl.read(data)))
    graph.save(tmp_path / "graph.dalilab")
    loaded = dl.load(tmp_path / "graph.dalilab")
    assert loaded == graph == rebuilt(graph, data=data)
    assert_same_batch(loaded.run(), graph.run())


def test_python_objects_are_asked_for_again(tmp_path):
    def numbers(info):
        return np.int32([info.idx_in_epoch])

    graph = dl.Graph(value=dl.fn.external_source(numbers, batch=False, name="feed"))
    graph.save(tmp_path / "graph.dalilab")
    with pytest.raises(dl.GraphError, match=r"feed: .*objects=\{'feed': \.\.\.\}"):
        dl.load(tmp_path / "graph.dalilab").run()
    assert dl.load(tmp_path / "graph.dalilab", objects={"feed": numbers}) == graph
    assert rebuilt(graph, numbers=numbers) == graph


def test_code_tells_nameless_functions_apart():
    first, second = lambda: [np.int32(1)], lambda: [np.int32(2)]
    graph = dl.Graph(a=dl.fn.external_source(first), b=dl.fn.external_source(second))
    assert rebuilt(graph, source=first, source_2=second) == graph


def test_one_change_is_one_line_of_the_file(graph, tmp_path):
    graph.save(tmp_path / "a.dalilab")
    changed = edits.set_arg(graph._model, "left/class", "fill_value", (9.0, 9.0, 9.0))
    dl.Graph._of(changed).save(tmp_path / "b.dalilab")
    texts = [(tmp_path / name).read_text().split("\n") for name in ("a.dalilab", "b.dalilab")]
    assert sum(one != other for one, other in zip(*texts, strict=True)) == 1


def test_an_unknown_operator_is_kept(graph, tmp_path):
    model = edits.add(graph._model, Node("later", "T.FromTheFuture", {"level": (1, 2)}))
    dl.Graph._of(edits.move(model, {"later": (4, 5)})).save(tmp_path / "a.dalilab")
    dl.load(tmp_path / "a.dalilab").save(tmp_path / "b.dalilab")
    assert (tmp_path / "a.dalilab").read_text() == (tmp_path / "b.dalilab").read_text()
    assert "T.FromTheFuture" in (tmp_path / "b.dalilab").read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:90], r"line \d+, column \d+: not valid JSON"),
        (lambda text: "[]", "not a dali_lab graph"),
        (lambda text: "[" * 10**5, "nested too deeply"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3.*Upgrade"),
        (lambda text: text.replace('"op": "T.Pad"', '"op": 3'), r"nodes\.\d+\.op"),
        (lambda text: text.replace('"uniform"', '"unifrom"'), "Did you mean 'uniform'"),
        (lambda text: text.replace('"high": 3', '"high": "3"'), "left/pad: left: .*high must be"),
        (lambda text: text.replace('["tilt",', '["gone",'), "'gone', which is no node"),
        (lambda text: text.replace('"low": 0,', '"low": 0, "low": 1,'), '"low" .* as 0 and as 1'),
        (lambda text: text.replace('"high": 3', '"high": ' + "9" * 5000), "thousands of digits"),
        (lambda text: text.replace('"high": 3', '"high": ' + "9" * 400), "left: .*high must be"),
        (lambda text: text.replace('"left":', '"@code":'), "left/pad: @code: no argument"),
        (lambda text: text.replace('"left/flip"', r'"\udc80"'), r"nodes.\d+.name: .*half"),
        (lambda text: text.replace('"demo"', '"demo", "split": 1'), "not a valid data value"),
        (lambda text: text.replace('"demo"', r'"voc", "path": "\u0000"'), "not a valid path"),
        (lambda text: text.replace('"float32"', '"float128"'), "not a valid array"),
        (lambda text: text.replace('"mul"', '"neg"'), "left/class: angle: .* valid math"),
        (lambda text: text.replace("[1.0, 2.0, 3.0]", nested(101)), "fill_value: .* 100 levels"),
        (lambda text: text.replace('"nodes": [', '"nodes": [' + "0," * 2000), "limit is 2,000"),
        (lambda text: text.replace('"name": "left/flip"', '"name": "tilt"'), "two nodes"),
    ],
)
def test_a_damaged_file_is_explained(graph, tmp_path, damage, message):
    path = tmp_path / "graph.dalilab"
    graph.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(dl.GraphError, match=rf"(?s)graph\.dalilab: .*{message}"):
        dl.load(path)


@pytest.mark.parametrize(
    ("op", "args", "message"),
    [
        ("read", {"data": {"data": {"format": "coco"}}}, "needs a path"),
        ("read", {"data": {"data": {"format": "demo", "options": {"path": "a"}}}}, "not apply"),
        (
            "read",
            {"data": {"data": {"format": "demo", "options": {"classes": 3}}}},
            "classes must be a dict",
        ),
        *[
            (
                "read",
                {"data": {"data": {"format": "demo", "options": {"classes": {label: "car"}}}}},
                "write the label .* as '3'",
            )
            for label in ("03", "+3", "3.0", " 3", "\N{ARABIC-INDIC DIGIT THREE}")
        ],
        ("fn.copy", {"input": [2**31]}, "2147483648 does not fit int32"),
        ("fn.copy", {"input": [1e39]}, "does not fit float32"),
        ("fn.copy", {"input": [10**30]}, "does not fit 64 bits"),
        ("fn.copy", {"input": json.loads(nested(99))}, "differ in length"),
        ("fn.copy", {"input": {"normal": {"name": "a"}}}, "wire it from a draw node"),
        ("fn.copy", {"input": {"math": ["neg", {"wire": ["one", "output"]}]}}, "node of its own"),
        ("fn.copy", {"input": {"math": ["neg", {"choice": {"values": ["a"]}}]}}, "numbers only"),
        ("fn.cat", {"input_0": [1], "input_01": [1]}, "no argument 'input_01'"),
        ("math.index", {"input_0": [1], "at": {"path": "a"}}, "needs text, not the path"),
        ("draw", {"distribution": {"math": ["neg", {"normal": {}}]}}, "takes one distribution"),
        ("sample", {"name": 1}, "no field can be called 'name'"),
    ],
)
def test_a_node_that_was_edited_wrongly_opens_and_says_why_it_cannot_run(
    op, args, message, tmp_path
):
    nodes = [
        {"name": "one", "op": "fn.copy", "args": {"input": 1}},
        {"name": "bad", "op": op, "args": args},
        {"name": "output", "op": "output", "args": {"value": {"wire": ["bad", "output"]}}},
    ]
    path = tmp_path / "graph.dalilab"
    path.write_text(json.dumps({"format": "dali-lab", "version": 1, "nodes": nodes}))
    graph = dl.load(path)
    with pytest.raises(dl.LabError, match=f"bad: .*{message}"):
        graph.run()


def test_a_default_that_would_crash_dali_is_refused():
    feature = {"key": "a", "dtype": "string", "fixed": True, "shape": [], "default": "\udc80"}
    with pytest.raises(dl.GraphError, match="not a valid feature"):
        decode({"feature": feature})


@pytest.mark.parametrize(("written", "kept"), [(1 + 2**-30, 1.0), (1e308, float("inf"))])
def test_a_float_features_default_has_32_bits(written, kept):
    feature = {"key": "a", "dtype": "float32", "fixed": True, "shape": [], "default": written}
    assert decode({"feature": feature}).default == kept


def test_a_feature_is_read_in_the_form_that_dali_gives_it():
    written = {"key": "a", "dtype": "float32", "fixed": False, "shape": [], "default": 3}
    feature = decode({"feature": written})
    assert (repr(feature.default), feature.shape) == ("3.0", None)


@pytest.mark.slow
def test_what_is_too_large_to_load_cannot_be_built(tmp_path):
    draw = sum([dl.Uniform(0, 1)] * 40)
    with pytest.raises(dl.GraphError, match="limit of 40 operators"):
        draw + 1
    wire = dl.fn.copy(draw)
    for _ in range(1998):
        wire += 1
    with pytest.raises(dl.GraphError, match="2,001 nodes; the limit is 2,000"):
        dl.Graph(value=wire + 1)
    graph = dl.Graph(value=wire)
    graph.save(tmp_path / "graph.dalilab")
    assert dl.load(tmp_path / "graph.dalilab") == graph
    healed = wiring.delete(graph._model, graph._model.nodes.keys() - {"copy"}, {})
    assert dl.Graph._of(healed) == dl.Graph(value=dl.fn.copy(draw))


def test_a_saved_function_with_a_wrong_name_is_refused(tmp_path):
    T.Compose([T.Rotate(lambda s: s.index + 1)]).save(path := tmp_path / "recipe.json")
    path.write_text(path.read_text().replace('"stem": "add"', '"stem": 7'))
    with pytest.raises(dl.GraphError, match="A name is text"):
        T.Compose.load(path)(dl.read(dl.from_records([{"image": noise(4, 4)}])))


def test_a_saved_function_with_a_damaged_value_is_refused_on_opening(tmp_path):
    T.Compose([T.Rotate(lambda s: s.index + 1)]).save(path := tmp_path / "recipe.json")
    path.write_text(path.read_text().replace('"sample"', "[0]"))
    with pytest.raises(dl.GraphError, match=r"recipe\.json: .*not a valid wire"):
        T.Compose.load(path)


def test_data_without_a_format_is_refused():
    with pytest.raises(dl.GraphError, match="not a valid data value"):
        decode({"data": {"format": ""}})


def test_a_file_as_windows_saves_it_opens(graph, tmp_path):
    path = tmp_path / "graph.dalilab"
    graph.save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert dl.load(path) == graph


def test_a_failed_save_leaves_nothing_behind(graph, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(dl.LabError, match=r"Cannot write .*taken"):
        graph.save(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_an_edited_export_is_noticed_and_not_overwritten(graph, tmp_path):
    path = tmp_path / "pipeline.py"
    graph.export(path)
    graph.export(path)
    edited = "raise SystemExit('it ran')\n" + path.read_text()
    path.write_text(edited)
    with pytest.warns(UserWarning, match="edited after its export"):
        assert dl.load(path) == graph
    with pytest.raises(dl.LabError, match=r"edited by hand.*overwrite=True"):
        graph.export(path)
    assert path.read_text() == edited
    graph.export(path, overwrite=True)
    assert "SystemExit" not in path.read_text()


def test_what_dali_could_not_build_is_refused(tmp_path):
    sample = dl.read(dl.from_records([{"image": noise(4, 4)}]))
    step, wire = T.Grayscale(), dl.fn.copy(sample.index)
    for _ in range(900):
        wire += 1
    for _ in range(33):
        step = T.When(dl.Bernoulli(0.9), step)
    with pytest.raises(dl.GraphError, match=r"compose: .*nested 64 deep"):
        functools.reduce(lambda inner, _: T.Compose([inner]), range(32), step)
    for message, graph in {
        "900 of DALI's operators in a row": dl.Graph(value=wire),
        "when: .*32 levels": dl.Graph(step(sample)),
        "select: .*64 options": dl.Graph(value=dl.select(sample.index, *range(66))),
    }.items():
        with pytest.raises(dl.LabError, match=message):
            graph.run()
        with pytest.raises(dl.GraphError, match=message):
            graph.export(tmp_path / "pipeline.py")


def test_records_that_were_edited_in_the_file_are_the_ones_read(tmp_path):
    graph = dl.Graph(dl.read(dl.from_records([{"image": noise(4, 4), "labels": 12345}])))
    graph.save(path := tmp_path / "graph.dalilab")
    path.write_text(path.read_text().replace("[12345]", "[7]"))
    assert dl.load(path) != graph
    assert dl.load(path).run()["labels"] == [7]


def test_data_options_written_out_at_their_defaults_change_nothing(tmp_path):
    graph = dl.Graph(boxes=dl.read(dl.open_dataset(write_coco(tmp_path / "set"))).boxes)
    path = tmp_path / "graph.dalilab"
    graph.save(path)
    document = json.loads(path.read_text())
    (read,) = [node for node in document["nodes"] if node["op"] == "read"]
    saved = read["args"]["data"]["data"]
    assert "options" not in saved
    defaults = dl.open_dataset.__kwdefaults__
    saved["options"] = {
        key: defaults[key] for key in defaults.keys() - {"images", "masks", "split", "format"}
    }
    path.write_text(json.dumps(document))
    assert dl.load(path) == graph


@pytest.mark.parametrize(
    "source",
    [
        lambda root: dl.read(dl.open_dataset(root)).index,
        lambda root: dl.read(dl.from_records([{"image": f"{root}/a.png"}])).index,
        lambda root: dl.fn.readers.file(file_root=root)[0],
    ],
    ids=["data set", "records", "reader"],
)
def test_a_path_that_starts_with_two_slashes_is_the_same_path(source, tmp_path):
    root = tmp_path / "set"
    root.mkdir()
    Image.fromarray(noise(4, 4)).save(root / "a.png")
    graph = dl.Graph(out=source(f"/{root}"))
    graph.save(path := tmp_path / "graph.dalilab")
    assert dl.load(path) == graph == dl.Graph(out=source(str(root)))
    path.write_text(path.read_text().replace('"set', f'"/{root}'))
    assert f"/{root}" in path.read_text()
    assert dl.load(path) == graph
