"""An inline export carries only the part of the runtime that its graph and data can use."""

import ast
import subprocess
from itertools import product
from textwrap import dedent

import pytest
from ruff import find_ruff_bin

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.compiler.export.conditions import known_conditions
from dali_lab.compiler.export.folding import folded
from dali_lab.compiler.ir import library
from dali_lab.compiler.lowering import lower
from tests.datasets.sets import write_coco
from tests.helpers import exported, reference_recipe

BRANCHES = dedent("""
    def branches(a, b, c):
        seen = ["é", 1 if a or b else 2]
        # only for a
        if a:
            seen.append(3)
        elif b and not c:
            seen.append(4)
        elif c:
            seen.append(5)
        else:
            if b:
                seen.append(6)
        for _ in range(2):
            if not (a and (b or c)):
                seen.append(7)
        if c:
            return seen
        return [*seen, 8]
""")


def called(source, values):
    names = {}
    exec(source, names)
    return names["branches"](*values)


def test_folding_keeps_the_result_for_every_choice_of_known_conditions():
    for values, is_known in product(product([False, True], repeat=3), repeat=2):
        known = {name: x for name, x, on in zip("abc", values, is_known, strict=True) if on}
        source = folded(BRANCHES, known)
        assert called(source, values) == called(BRANCHES, values), source
        assert library.names_in(source).isdisjoint(known), source


def test_a_comment_goes_with_its_branch():
    assert "# only for a" in folded(BRANCHES, {"b": False})
    assert "# only for a" not in folded("x = 1\n# only for a\nif a:\n    x = 2", {"a": False})


def test_each_known_condition_is_in_the_runtime():
    program = lower(dl.Graph(noise=dl.fn.random.uniform())._analyse())
    for name, conditions in known_conditions(program, (), ()).items():
        tree = ast.parse(library.definitions()[name].source)
        written = {ast.unparse(each) for each in ast.walk(tree) if isinstance(each, ast.expr)}
        assert set(conditions) <= written, name


def test_the_readmes_export_leaves_out_what_it_does_not_use(tmp_path):
    module = exported(dl.Graph(reference_recipe()(dl.read(dl.demo_dataset()))), tmp_path)
    drawing = {"draw_shapes", "patch_of_polygons", "MaskCoding", "object_map"}
    geometry = {"matrix_product", "cofactors", "paint_outside"}
    others = {"native_header", "YoloRecords", "run_explaining_checks", "required"}
    assert (drawing | geometry | others).isdisjoint(vars(module))
    assert not hasattr(module.Pipelines, "reader_size")


@pytest.mark.slow
def test_what_is_left_passes_the_linter(tmp_path):
    path, flip = write_coco(tmp_path / "set"), T.Flip(horizontal=True)
    plain = dl.read(dl.open_dataset(path))
    graphs = [
        dl.Graph(plain),
        dl.Graph(noise=dl.fn.random.uniform()),
        dl.Graph(T.Perspective()(plain)),
        dl.Graph(dl.recipes.yolo(64)(plain)),
        dl.Graph(flip(dl.read(dl.open_dataset(path, on_error="skip")))),
        dl.Graph(flip(dl.read(dl.open_dataset(path, pixels="native")))),
        dl.Graph(flip(dl.read(dl.demo_dataset(), fields=["image", "mask", "source_size"]))),
    ]
    for number, graph in enumerate(graphs):
        graph.export(tmp_path / f"pipeline_{number}.py")
    command = [find_ruff_bin(), "check", "--isolated", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
