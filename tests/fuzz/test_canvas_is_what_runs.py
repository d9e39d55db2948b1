"""Random gestures on the cards and wires that the canvas draws. After each, what is drawn as live
is what the graph's code holds, and undo gives back the graph before."""

from contextlib import suppress

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import file
from dali_lab.runtime.catalog.bypassing import running
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.canvas.graph_view import graph_view
from tests.fuzz import graphs
from tests.fuzz.rounds import fuzzer
from tests.helpers import flat

SIDE = 4
DATA = dl.from_records([{"image": flat(SIDE, SIDE)}])


class Gestures:
    """Each public method is one, and looks only at the view that the browser gets."""

    def __init__(self, rng, editor):
        self._rng, self._editor = rng, editor
        self._view = graph_view(editor.history.now)

    def _cards(self):
        names = [node["name"] for node in self._view["nodes"]]
        start = self._rng.randrange(len(names))
        return names[start : start + self._rng.choice([1, 1, 2, 3])]

    def _ends(self):
        wire = self._rng.choice([wire for wire in self._view["wires"] if not wire["fixed"]])
        return (wire["source"], wire["port"]), (wire["target"], wire["key"])

    def _group(self):
        frames = [f"{frame['group']}/" for frame in self._view["frames"]]
        return [self._rng.choice([*frames, *self._cards()])]

    def add(self):
        copies = [each["op"] for each in self._editor.palette() if each["op"].startswith("group.")]
        op, (source, target) = self._rng.choice(["T.Flip", *copies[:1]]), self._ends()
        after = self._rng.random() < 0.3
        self._editor.add(op, (0, 0), source, None if after else target, after)

    def wire(self):
        self._editor.connect(self._ends()[0], self._ends()[1])

    def insert(self):
        self._editor.insert(self._cards()[0], (0, 0), self._ends()[1])

    def delete(self):
        self._editor.delete([card for card in self._cards()[:1] if card != "read"], [])

    def bypass(self):
        self._editor.bypass(self._cards())

    def group(self):
        self._editor.group(self._cards())

    def toggle(self):
        self._editor.toggle_group(self._group())

    def ungroup(self):
        self._editor.ungroup(self._group())

    def rename(self):
        if (card := self._cards()[0]) != "read":
            self._editor.rename(card, self._rng.choice(["a", "b", "group", "group/input", "a/b"]))

    def paste(self):
        self._editor.paste(self._editor.copy([x for x in self._cards() if x != "read"]), (0, 0))

    def wrap(self):
        kind = self._rng.choice(["when", "one_of", "repeat"])
        counts = {"low": 2, "high": 2} if kind == "repeat" else {}
        self._editor.wrap(kind, self._cards(), **counts)


GESTURES = [name for name in vars(Gestures) if not name.startswith("_")]
ARRANGING = {"group", "toggle", "ungroup", "paste"}


def opened_out(editor):
    """The view with every group open, which has a card for each node."""
    copy = Editing(editor.history.now.model, lambda _: None)
    while closed := [x["name"] for x in graph_view(copy.history.now)["nodes"] if x["group"]]:
        copy.toggle_group(closed[:1])
    return graph_view(copy.history.now)


def assert_drawn_as_it_runs(editor, *, run):
    nodes = {node["name"]: node for node in opened_out(editor)["nodes"]}
    live = {name for name, node in nodes.items() if node["live"]}
    for card in graph_view(editor.history.now)["nodes"]:
        inside = card["group"]["members"] if card["group"] else [card["name"]]
        assert card["live"] == bool(live.intersection(inside))
        if any(nodes[name]["bypassed"] for name in inside):
            assert card["bypassed"] or card["group"]["bypassed"]

    variables = {"data": DATA}
    exec(dl.Graph._of(editor.history.now.model).to_code(), variables)
    coded = variables["graph"]
    assert {node.name for node in running(coded._model).upstream(["output"])} == live
    for name, node in coded._model.nodes.items():
        assert (bool(node.bypassed), node.group) == (nodes[name]["bypassed"], nodes[name]["home"])
    if run and all(nodes[name]["op"] in {"read", "T.Pad", "T.Flip", "output"} for name in live):
        padding = sum(nodes[name]["args"].get("left", 0) for name in live)
        assert coded.run([0])["image"][0].shape[1] == SIDE + padding


def everything(canvas):
    return file.dumps(canvas.model)


@fuzzer(quick=6)
def test_gestures(rng, folder):
    steps = [T.Pad(left=2**power) for power in range(4)]
    editor = Editing(dl.Graph(T.Compose(steps)(dl.read(DATA)))._model, lambda _: None)
    checked = 0
    for gesture in rng.choices([*GESTURES, "add", "bypass", "group", "reopen"], k=30):
        before = editor.history.now
        if gesture == "reopen":
            dl.Graph._of(before.model).save(folder / "graph.dalilab")
            editor = Editing(dl.load(folder / "graph.dalilab")._model, lambda _: None)
            assert graph_view(editor.history.now) == graph_view(before)
            continue
        with suppress(dl.GraphError):
            getattr(Gestures(rng, editor), gesture)()
        if (now := editor.history.now) is before:
            continue
        graphs.assert_drawable(now)
        if gesture in ARRANGING:
            assert dl.Graph._of(now.model) == dl.Graph._of(before.model), gesture
        editor.undo()
        assert everything(editor.history.now) == everything(before)
        if graphs.is_whole(dl.Graph._of(now.model)):
            editor.redo()
            assert everything(editor.history.now) == everything(now)
            assert_drawn_as_it_runs(editor, run=rng.random() < 0.2)
            checked += 1
    assert checked, "every gesture was refused"
