"""Random sequences of the editor's commands, with good and bad arguments."""

import json

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import grouping
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.graph.encoding import encode
from dali_lab.ui.canvas import groups, ports
from dali_lab.ui.canvas.detaching import outline
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.messages import commands_of
from tests.datasets.sets import write_coco
from tests.fixtures import built
from tests.fuzz import graphs
from tests.fuzz.mutations import NUMBERS, TEXTS, any_json, damaged_json
from tests.fuzz.rounds import fuzzer

COMMON = [
    "T.Flip", "T.Rotate", "T.Resize", "T.Brightness", "T.When", "T.OneOf", "select", "draw",
    "sample", "math.add", "math.index", "math.shape", "fn.cast", "fn.readers.file",
]  # fmt: skip
# As the tests are collected: those that run earlier define operators of their own.
BUILT_IN = sorted(op for op in specs() if op not in {"read", "output"} and "custom." not in op)
# These only read, or bring in the demo data, which takes long to draw.
NOT_PLAYED = {"palette", "templates", "use_template", "copy", "trust", "use_own_operators"}


class Player:
    """Each public method makes up the arguments of the command of its name."""

    def __init__(self, rng, editor, data):
        self._rng, self._editor, self._data = rng, editor, data

    @property
    def _model(self):
        return self._editor.history.now.model

    def _mostly(self, good, bad=TEXTS):
        return self._rng.choice(list(good) if good and self._rng.random() < 0.93 else bad)

    def _node(self):
        return self._mostly(dict.fromkeys(groups.cards_of(self._model).values()))

    def _nodes(self):
        order = [node.name for node in self._model.upstream(self._model.nodes)]
        start = self._rng.randrange(len(order))
        stretch = order[start : start + self._rng.choice([1, 1, 2, 3])]
        return self._mostly(
            [stretch], [[], [self._node(), self._node()], self._rng.sample(TEXTS, 1)]
        )

    def _place(self):
        return self._mostly([[10, 20], [-0.5, 300.5]], [[1e308, -1e308], [None, 0], [1]])

    def _source(self):
        name, analysis = self._node(), self._editor.history.now.analysis
        outputs = list(ports.outputs_of(analysis, name)) if name in self._model.nodes else []
        return [name, self._mostly(self._rng.choice([outputs[:1], outputs]))]

    def _params(self, name):
        node = self._model.nodes.get(name)
        known = node and node.op in specs()
        return [*ports.inputs_of(node), *specs()[node.op].params] if known else []

    def _target(self):
        name = self._node()
        wired = [p.name for p in self._params(name) if p.is_input or p.per_sample]
        return [name, self._mostly(wired[: self._rng.choice([2, 99])])]

    def _wire(self):
        wires = [[node.name, key] for node in self._model.nodes.values() for key, _ in node.wires()]
        return self._mostly(wires, [self._target()])

    def _value(self, param, depth=2):
        rng = self._rng

        def inner():
            return self._value(param, depth - 1)

        if not depth or rng.random() < 0.5:
            fitting = param.choices or (TEXTS if param.kind in {"str", "path"} else NUMBERS[:8])
            return self._mostly(fitting, [None, *NUMBERS, *TEXTS[:9]])
        return rng.choice(
            [
                lambda: encode(param.suggested),
                lambda: [inner() for _ in range(rng.randrange(4))],
                lambda: {"uniform": {"low": 0, "high": inner()}},
                lambda: {"normal": {"mean": inner(), "name": rng.choice([None, *TEXTS[:3]])}},
                lambda: {"choice": {"values": [inner(), inner()]}},
                lambda: {"bernoulli": {"p": 0.5}},
                lambda: {"subset": {"size": 2, "count": inner()}},
                lambda: {"math": ["mul", {"uniform": {"low": 0, "high": 1}}, inner()]},
                lambda: {"math": ["add", inner(), inner()]},
                lambda: {"array": {"dtype": "float32", "shape": [1, 1], "items": [inner()]}},
                lambda: {"wire": self._source()},
                lambda: {rng.choice(["path", "supplied"]): rng.choice(TEXTS)},
                lambda: {"float": rng.choice(["inf", "nan"])},
                lambda: any_json(rng),
            ]
        )()

    def add(self):
        copies = [groups.PREFIX + name for name in (*grouping.groups_of(self._model), "none")]
        op = self._mostly(self._rng.choice([COMMON, COMMON, [*BUILT_IN, "read", "output"], copies]))
        name, key = self._wire()
        node = self._model.nodes.get(name)
        sources = [[ref.node, ref.port] for k, ref in node.wires() if k == key] if node else []
        ends = self._rng.choice(
            [
                *[(source, [name, key]) for source in sources] * 3,
                (self._source(), None),
                (None, self._target()),
                (None, ["output", ports.NEW_FIELD]),
            ]
        )
        return op, self._place(), *ends

    def connect(self):
        target = self._rng.choice([self._target(), ["output", ports.NEW_FIELD]])
        return self._source(), target, self._rng.choice([None, None, self._wire()])

    def insert(self):
        return self._node(), self._place(), self._wire()

    def delete(self):
        return self._rng.choice([self._nodes(), []]), [self._wire()][: self._rng.randrange(2)]

    def set_value(self):
        name = self._node()
        param = self._rng.choice(self._params(name) or specs()["T.Rotate"].params)
        return name, self._mostly([param.name]), self._value(param)

    def set_formula(self):
        parts = ["epoch", "<", "*", "-", "3", "0.5", "Uniform(0, 1)", "not", "[1, 2]", self._node()]
        text = " ".join(self._rng.choices(parts, k=self._rng.choice([1, 3, 3, 5])))
        return *self._target(), self._mostly([text, "epoch < 3", "2 * Normal()"])

    def open_data(self):
        return (
            self._mostly(["read"], [self._node()]),
            "data",
            self._mostly([self._data], ["\0", "~nobody_", *TEXTS[1:9]]),
        )

    def rename(self):
        return self._node(), self._rng.choice([*TEXTS, self._node()])

    def rename_field(self):
        return *self._wire(), self._rng.choice(TEXTS)

    def bypass(self):
        return (self._nodes(),)

    def move(self):
        return ({self._node(): self._place()},)

    settle = move

    def paste(self):
        document = json.loads(self._editor.copy(self._nodes()))
        damaged = self._rng.random() < 0.3
        return json.dumps(damaged_json(self._rng, document) if damaged else document), self._place()

    def wrap(self):
        kind = self._mostly(["when", "one_of", "some_of", "repeat"])
        counts = {end: self._mostly([at], NUMBERS) for end, at in (("low", 1), ("high", 2))}
        return kind, self._nodes(), counts if kind in {"some_of", "repeat"} else {}

    def toggle_group(self):
        return (self._nodes(),)

    group = ungroup = toggle_group

    def pack(self):
        return self._source(), self._target()

    def undo(self):
        return ()

    redo = undo


MOVES = [name for name in vars(Player) if not name.startswith("_")]


def test_every_command_is_played():
    assert {*MOVES, *NOT_PLAYED} == set(commands_of(Editing(dl.Graph()._model, print)))


def state(history):
    return history.now, list(history.past), list(history.future)


def play(editor, player, command):
    """Whether the command was carried out. If not, it has changed nothing."""
    before = state(editor.history)
    args = None
    try:
        args = given = getattr(player, command)()
        *args, counts = args if command == "wrap" else (*args, {})
        getattr(editor, command)(*args, **counts)
    except dl.LabError:
        assert state(editor.history) == before, (command, args)
        return False
    except Exception as error:
        error.add_note(f"{command}{args and given!r:.500}")
        raise
    return True


def assert_undone_and_redone(editor, before):
    after = editor.history.now
    for step, expected in ((editor.undo, before), (editor.redo, after)):
        step()
        now = editor.history.now
        assert (outline(now.model), now.model.layout) == (
            outline(expected.model),
            expected.model.layout,
        )


@fuzzer(quick=6)
def test_edit_sequences(rng, folder):
    data = str(write_coco(folder / rng.choice(["pets", "a'''b\"\"\"\nc\\", "\udc80"])))
    steps = [T.Rotate((-9, 9)), T.Flip(horizontal=True, p=0.5), T.Hsv(hue=5)]
    sample = T.Compose(steps)(dl.read(dl.open_dataset(data)))
    editor = Editing(dl.Graph(sample, size=sample.image.shape()[0] + 1)._model, lambda _: None)
    player, whole = Player(rng, editor, data), None
    for command in rng.choices([*MOVES, *["add", "set_value", "rename", "wrap"] * 2], k=50):
        before = editor.history.now
        if not play(editor, player, command) or (now := editor.history.now) is before:
            continue
        graphs.assert_drawable(now)
        graphs.assert_survives_its_file(now.model, folder)
        if command not in {"undo", "redo", "settle"}:
            assert_undone_and_redone(editor, before)
        if graphs.is_whole(graph := dl.Graph._of(now.model)):
            if graph != whole and rng.random() < 0.5:
                graphs.assert_code_rebuilds(graph)
            whole = graph
        elif rng.random() < 0.7:
            editor.undo()
    if whole:
        whole.save(folder / "graph.dalilab")
        assert dl.load(folder / "graph.dalilab") == whole
        graphs.assert_code_rebuilds(whole)
        graphs.assert_export_carries(whole, folder)


@fuzzer(quick=15)
def test_any_operator_with_any_arguments(rng, folder):
    editor = Editing(dl.Graph(built.read())._model, lambda _: None)
    player = Player(rng, editor, None)
    spec = specs()[rng.choice(rng.choice([COMMON, BUILT_IN]))]
    name = editor.add(spec.op, (0, 0))
    for param in [p for p in spec.params if p.is_input and p.required]:
        port = "sample" if param.kind == "sample" else rng.choice(["image", "boxes", "index"])
        editor.connect(("read", port), (name, param.name))
    for param in [p for p in spec.params if p.required] + rng.choices(spec.params, k=12):
        was_sound = name in editor.history.now.analysis.nodes
        try:
            editor.set_value(name, param.name, player._value(param))
        except dl.LabError:
            continue
        graphs.assert_drawable(editor.history.now)
        if was_sound and name not in editor.history.now.analysis.nodes:
            editor.undo()
    graphs.assert_survives_its_file(editor.history.now.model, folder)
    for port in list(editor.history.now.analysis.ports.get(name, ()))[:1]:
        editor.connect((name, port), ("output", port if port == "sample" else "result"))
        if graphs.is_whole(graph := dl.Graph._of(editor.history.now.model)):
            if not graphs.needs_objects(graph):
                graphs.assert_code_rebuilds(graph, data=dl.from_records(built.RECORDS[:1]))
            if rng.random() < 0.3:
                graphs.assert_export_carries(graph, folder)
