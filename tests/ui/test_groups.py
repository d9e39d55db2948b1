"""Bypasses and groups are part of the graph."""

import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.ui.canvas.graph_view import graph_view
from tests.ui.test_editing import DATA, FLIP, GRAY, TURN, chain, editing, result


def cards(editor):
    return {node["name"]: node for node in graph_view(editor.history.now)["nodes"]}


def reopened(editor, folder):
    result(editor).save(folder / "graph.dalilab")
    return editing(dl.load(folder / "graph.dalilab"))


def grouped():
    editor = editing(chain(TURN, FLIP, GRAY))
    assert editor.group(["rotate", "flip"]) == "group/"
    return editor


def test_a_bypass_is_saved_and_comes_off_again(tmp_path):
    editor = editing(chain(TURN, FLIP))
    editor.bypass(["flip"])
    editor = reopened(editor, tmp_path)
    assert result(editor) == chain(TURN)
    assert (cards(editor)["flip"]["live"], cards(editor)["flip"]["device"]) == (False, None)
    editor.bypass(["flip"])
    assert result(editor) == chain(TURN, FLIP)


def test_code_bypasses_and_groups():
    sample = TURN(dl.read(DATA))
    with dl.bypassed():
        sample = FLIP(sample)
    editor = editing(dl.Graph(sample).grouped({"both": ["rotate", "flip"]}))
    assert result(editor) == chain(TURN)
    assert list(cards(editor)) == ["read", "both/", "output"]
    assert cards(editor)["both/"]["group"]["bypassed"] == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda editor: editor.group(["flip"]),
        lambda editor: editor.rename("flip", "mirror"),
        lambda editor: editor.wrap("repeat", ["flip"], low=2, high=2),
    ],
)
def test_other_edits_leave_a_bypass_on(edit):
    editor = editing(chain(FLIP, GRAY))
    editor.bypass(["flip"])
    edit(editor)
    assert result(editor) == chain(GRAY)


@pytest.mark.parametrize(
    ("name", "choice"),
    [("when", T.When(dl.Bernoulli(0.5), FLIP, TURN)), ("one_of", T.OneOf([FLIP, TURN]))],
)
def test_a_bypassed_choice_runs_none_of_its_branches(name, choice):
    editor = editing(chain(choice, GRAY))
    editor.bypass([name])
    assert result(editor) == chain(GRAY)
    assert [name for name, card in cards(editor).items() if card["live"]] == [
        "read",
        "grayscale",
        "output",
    ]


def test_a_bypassed_group_keeps_its_wiring_and_its_own_bypasses(tmp_path):
    editor = editing(chain(TURN, FLIP, GRAY))
    editor.bypass(["flip"])
    editor.bypass([editor.group(["rotate", "flip"])])
    editor = reopened(editor, tmp_path)
    assert result(editor) == chain(GRAY)
    editor.bypass(["group/"])
    assert result(editor) == chain(TURN, GRAY)


def test_an_open_group_keeps_what_is_added_renamed_or_wrapped_in_it():
    editor = grouped()
    editor.toggle_group(["group/"])
    editor.add("T.Transpose", (0, 0), ("rotate", "sample"), ("flip", "sample"))
    editor.rename("flip", "mirror")
    editor.wrap("when", ["mirror"])
    editor.delete(["rotate"], [])
    editor.toggle_group(["transpose"])
    assert list(cards(editor)) == ["read", "group/", "grayscale", "output"]
    assert cards(editor)["group/"]["group"]["members"] == ["transpose", "mirror", "when"]


def test_a_pasted_group_is_a_group_of_its_own():
    editor = grouped()
    assert editor.paste(editor.copy(["group/"]), (0, 300)) == ["group#2/"]
    assert result(editor) == chain(TURN, FLIP, GRAY)
    editor.insert("group#2/", (0, 0), ("output", "sample"))
    editor.ungroup(["group/"])
    assert result(editor) == chain(TURN, FLIP, GRAY, TURN, FLIP)
    assert list(cards(editor)) == ["read", "rotate", "flip", "grayscale", "group#2/", "output"]
