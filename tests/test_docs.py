"""The code in the README and the docs runs, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import dali_lab as dl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What a page takes for granted.
PRELUDE = """
import sys; sys.path.insert(0, "")
import bokeh.io
import dali_lab as dl
from dali_lab import transforms as T
data = dl.demo_dataset()
graph = dl.Graph(T.Resize(32)(dl.read(data)))
"""
GIVEN = {
    "data.md": """
import json, pathlib, numpy, PIL.Image
pixels = numpy.zeros((40, 40, 3), "uint8")
for folder in ("coco/annotations", "coco/train2017"):
    pathlib.Path(folder).mkdir(parents=True)
for name in ("empty.jpg", "coco/train2017/a.jpg"):
    PIL.Image.fromarray(pixels).save(name)
coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [], "categories": []}
pathlib.Path("coco/annotations/instances_train2017.json").write_text(json.dumps(coco))
""",
    "importing.md": """
import albumentations as A
from nvidia.dali import fn, pipeline_def
my_pipeline = pipeline_def(lambda: fn.random.uniform())
recipe = A.Compose([A.HorizontalFlip()], bbox_params=A.BboxParams("pascal_voc", ["labels"]))
""",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [
        PAGES[0],
        *(pytest.param(p, marks=pytest.mark.slow) for p in PAGES[1:] if blocks(p, "python")),
    ],
    ids=lambda p: p.name,
)
def test_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(
        "\n".join([PRELUDE, GIVEN.get(page.name, ""), *blocks(page, "python")])
    )
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()


def test_the_example_of_a_graph_file_opens(tmp_path):
    (text,) = blocks(ROOT / "docs/file-format.md", "json")
    (tmp_path / "example.dalilab").write_text(text)
    expected = dl.Graph(dl.transforms.Rotate((-15, 15))(dl.read(dl.demo_dataset())))
    assert dl.load(tmp_path / "example.dalilab") == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
