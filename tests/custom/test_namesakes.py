"""A file's operator that has the name of one of the user's own."""

import pytest

import dali_lab as dl
from dali_lab.custom.sources import definition
from dali_lab.runtime.catalog.registry import spec_of
from tests.ui.test_editing import DATA, editing, result


@pytest.fixture
def mine(tmp_path):
    """The user's graph adds 1. The one in theirs.dalilab adds 5."""

    @dl.operator
    def raised(value):
        return dl.math.abs(value) + 1

    graph = dl.Graph(value=raised(dl.read(DATA).index))
    graph.save(path := tmp_path / "theirs.dalilab")
    path.write_text(path.read_text().replace("+ 1", "+ 5"))
    return graph


def test_trusting_leaves_the_users_operator_alone(mine, tmp_path):
    theirs = dl.load(tmp_path / "theirs.dalilab", trust=True)
    assert (mine.run([0])["value"], theirs.run([0])["value"]) == ([1], [5])
    mine.save(tmp_path / "mine.dalilab")
    assert "+ 5" not in (tmp_path / "mine.dalilab").read_text()
    assert dl.load(tmp_path / "theirs.dalilab", trust=True) == theirs


def test_a_pasted_namesake_does_not_replace_it_in_the_file(mine, tmp_path):
    editor = editing(mine)
    editor.paste((tmp_path / "theirs.dalilab").read_text(), (0, 0))
    editor.connect(("raised#2", "output"), ("output", "*"))
    result(editor).save(tmp_path / "both.dalilab")
    batch = dl.load(tmp_path / "both.dalilab", trust=True).run([0])
    assert (batch["value"], batch["raised_2"]) == ([1], [5])


def test_the_user_can_choose_their_own(mine, tmp_path):
    editor = editing(dl.load(tmp_path / "theirs.dalilab"))
    editor.use_own_operators()
    assert result(editor) == mine


def test_an_array_operator_is_defined_again_as_it_was(tmp_path):
    @dl.array_operator(layouts=["HWC"])
    def negative(image):
        return 255 - image

    code, path = spec_of("custom.negative").code(), tmp_path / "cell.py"
    path.write_text(f"import dali_lab as dl\n{definition('negative', code)}\n")
    exec(compile(path.read_text(), path, "exec"), {})
    assert spec_of("custom.negative").code() == code
