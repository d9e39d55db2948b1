"""Mistakes with DALI's own operators, and the buttons that mend them."""

import pytest
from PIL import Image

import dali_lab as dl
from dali_lab.ui.canvas import palette
from tests.helpers import flat
from tests.ui.test_editing import FLIP, chain, editing, result
from tests.ui.test_groups import cards


@pytest.fixture
def editor(tmp_path):
    """It has a reader of a folder of classes."""
    (tmp_path / "cats").mkdir()
    Image.fromarray(flat(6, 8)).save(tmp_path / "cats/0.png")
    editor = editing(dl.Graph())
    editor.set_value(editor.add("fn.readers.file", (0, 0)), "file_root", str(tmp_path))
    return editor


def mend(editor, name, problem):
    card = cards(editor)[name]
    assert problem in card["problem"]
    getattr(editor, card["remedy"]["command"])(**card["remedy"]["args"])


def shape_from(editor, name):
    editor.connect((name, "output"), ("output", "*"))
    return result(editor).run([0])[name][0].shape


def test_ports_have_names_and_the_main_arguments_come_first(editor):
    assert [port["label"] for port in cards(editor)["readers_file"]["outputs"]] == [
        "jpegs",
        "labels",
    ]
    first = palette.schema("fn.readers.file")["params"][0]
    assert (first["name"], first["main"]) == ("file_root", True)


def test_a_missing_decoder_is_inserted_and_a_size_is_read_as_typed(editor):
    editor.add("fn.resize", (0, 0), ("readers_file", "output_0"))
    editor.set_value("resize", "size", "3x5")
    mend(editor, "resize", "not decoded yet")
    with pytest.raises(dl.GraphError, match="size cannot be negative"):
        editor.set_value("resize", "size", [-5, 10])
    assert shape_from(editor, "resize") == (3, 5, 3)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (("readers_file", "output_1"), "wired to the labels"),
        (None, "nothing is wired to its port 'jpegs'"),
    ],
)
def test_a_decoder_is_wired_to_the_files(editor, source, problem):
    name = editor.add("fn.decoders.image", (0, 0), source)
    mend(editor, name, problem)
    assert shape_from(editor, name) == (6, 8, 3)


def test_a_flat_folder_is_read_by_its_files(editor, tmp_path):
    editor.set_value("readers_file", "file_root", str(tmp_path / "cats"))
    mend(editor, "readers_file", "needs a folder for each class")
    assert shape_from(
        editor, editor.add("fn.decoders.image", None, ("readers_file", "output_0"))
    ) == (
        6,
        8,
        3,
    )


def test_the_list_of_a_flat_folder_goes_with_that_folder(editor, tmp_path):
    editor.set_value("readers_file", "file_root", str(tmp_path / "cats"))
    mend(editor, "readers_file", "needs a folder for each class")
    editor.set_value("readers_file", "file_root", str(tmp_path))
    assert not cards(editor)["readers_file"]["problem"]
    editor.set_value("readers_file", "files", ["gone.png"])
    mend(editor, "readers_file", "files lists gone.png")
    assert "files" not in cards(editor)["readers_file"]["args"]


def test_labels_in_a_resize_and_a_second_decoder_are_mended(editor):
    editor.add("fn.resize", (0, 0), ("readers_file", "output_1"))
    editor.set_value("resize", "size", "3x5")
    mend(editor, "resize", "readers_file gives labels")
    second = editor.add(
        "fn.decoders.image", None, ("decoders_image", "output"), ("resize", "input")
    )
    mend(editor, second, "decoded already")
    assert shape_from(editor, "resize") == (3, 5, 3)


def test_a_tensor_is_packed_for_a_port_that_takes_a_sample():
    editor = editing(chain(FLIP))
    with pytest.raises(dl.GraphError, match="round port") as refusal:
        editor.connect(("read", "image"), ("flip", "sample"))
    editor.pack(**refusal.value.remedy["args"])
    assert list(result(editor).run([0])) == ["image"]


def test_an_argument_gets_its_value_back_with_its_wire_gone():
    editor = editing(chain(dl.transforms.Rotate(angle=(3, 4))))
    before = result(editor)
    editor.connect(("read", "index"), ("rotate", "angle"))
    editor.delete([], [("rotate", "angle")])
    assert result(editor) == before
