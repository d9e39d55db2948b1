"""The `dali-lab` command, and the profile and the doctor behind it."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api import doctor
from dali_lab.api.packages import conflicts
from dali_lab.cli import app
from tests.helpers import reference_recipe


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def saved(tmp_path):
    dl.Graph(reference_recipe()(dl.read(dl.demo_dataset()))).save(tmp_path / "flow.dalilab")
    return tmp_path / "flow.dalilab"


def test_export_and_preview(saved, tmp_path):
    module = tmp_path / "pipeline.py"
    assert command("export", saved, "-o", module).exit_code == 0
    assert dl.load(module) == dl.load(saved)
    assert json.loads(command("check", module, "--json").stdout)["problems"] == []

    def picture(*options):
        assert command("preview", module, "-o", tmp_path / "a.png", *options).exit_code == 0
        return np.array(Image.open(tmp_path / "a.png"))

    assert picture().shape[1] == 2 * picture("--index", 3, "--index", 9).shape[1]
    assert (picture("--index", 3) != picture("--index", 3, "--epoch", 1)).mean() > 0.3

    module.write_text("# mine")
    refused = command("export", saved, "-o", module)
    assert (refused.exit_code, "--overwrite" in refused.stderr) == (1, True)
    assert command("export", saved, "-o", module, "--overwrite").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda path: ["export", path.with_name("no.dalilab"), "-o", "x.py"], "No such file"),
        (lambda path: ["preview", path, "-o", path.with_name("a.nothing")], "Cannot write"),
        (lambda path: ["preview", path, "-o", "a.png", "--index", 10**6], "no record"),
        (lambda path: ["bench", path, "--batch-size", 0], "at least 1"),
        (lambda path: ["plugin", "build", path.parent], "no .cc file"),
    ],
)
def test_a_mistake_is_a_message(saved, arguments, message):
    result = command(*arguments(saved))
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.slow
def test_bench_accounts_for_each_node_and_gives_advice(tmp_path):
    @dl.array_operator(layouts="HWC")
    def mirrored(image):
        return image[:, ::-1]

    steps = [
        T.When(lambda s: dl.fn.reductions.max(s.image) > 0, T.GaussianBlur(sigma=12)),
        T.CenterCrop(32),
        lambda s: s.replace(image=mirrored(s.image)),
    ]
    dl.Graph(T.Compose(steps)(dl.read(dl.demo_dataset()))).save(tmp_path / "slow.dalilab")
    found = json.loads(
        command("bench", tmp_path / "slow.dalilab", "--batch-size", 2, "--json").stdout
    )
    nodes = dl.load(tmp_path / "slow.dalilab")._model.upstream(["output"])[:-1]
    assert list(found["shares"]) == ["decoding", *(node.name for node in nodes)]
    assert sum(found["shares"].values()) == pytest.approx(1)
    advice = " ".join(found["advice"])
    assert "mirrored runs Python" in advice
    assert "when copies from the GPU" in advice
    assert "gaussian_blur works on pixels that center_crop throws away" in advice


def test_doctor():
    findings = {each["subject"]: each for each in json.loads(command("doctor", "--json").stdout)}
    assert {
        name: findings[name]["status"] for name in ("DALI", "CuPy", "Editor", "Extension")
    } == dict.fromkeys(("DALI", "CuPy", "Editor", "Extension"), "ok")
    assert all(each["remedy"] for each in findings.values() if each["status"] != "ok")


def test_the_doctors_comparison_sees_a_shift_of_one_pixel():
    assert {"Rotate", "Letterbox", "ColorTwist", "RandAugment"} <= set(
        doctor.comparable_transforms()
    )
    sample = dl.read(dl.demo_dataset())
    batches = [dl.Graph(T.Slice(start=(x, 0), shape=(300, 200))(sample)).run() for x in (0, 0, 1)]
    assert doctor.difference(batches[0], batches[1]) == ""
    assert "differs by" in doctor.difference(batches[0], batches[2])


@pytest.mark.gpu
def test_each_transform_agrees_on_both_devices():
    findings = map(doctor.compare_devices, doctor.comparable_transforms())
    assert [each for each in findings if each.status != "ok"] == []


@pytest.mark.parametrize(
    ("packages", "remedy"),
    [
        (
            {"nvidia-dali-cuda130 2.4.0": ""},
            "pip uninstall -y nvidia-dali-cuda120 && "
            "pip install --force-reinstall --no-deps nvidia-dali-cuda130==2.4.0",
        ),
        ({"pillow 10.0": ""}, "pip install 'pillow>=11'"),
        (
            {"torch 2.16": "cuda-bindings>=13", "cuda-bindings 12.9": ""},
            "pip install 'cuda-bindings>=13' 'cupy-cuda12x<14.3'",
        ),
    ],
)
def test_the_doctor_names_a_conflict_with_its_remedy(packages, remedy, tmp_path, monkeypatch):
    assert not list(conflicts())
    for package, needs in packages.items():
        name, version = package.split()
        (folder := tmp_path / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
        lines = [f"Name: {name}", f"Version: {version}", needs and f"Requires-Dist: {needs}"]
        (folder / "METADATA").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    assert [(each.status, each.remedy) for each in conflicts()] == [("fault", remedy)]
