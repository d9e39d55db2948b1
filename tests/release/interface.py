"""Lists the public interface. `python -m tests.release.interface` prints it.

Each parameter has a line of its own, so that a change makes a small difference.
"""

import dataclasses
import inspect
import json
import tempfile
from pathlib import Path

import typer
from typer.testing import CliRunner

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api.audit import Audit
from dali_lab.api.doctor import Finding
from dali_lab.api.profiling import Profile
from dali_lab.cli import app
from dali_lab.runtime.data.storage.files import Problem
from tests.helpers import exported, flat

RECORDS = [{"image": flat(8, 8), "boxes": [[1, 1, 5, 5]], "labels": [0]}]
_PROTOCOLS = {"__call__", "__getitem__", "__iter__", "__len__"}


def lines():
    with tempfile.TemporaryDirectory() as folder:
        sections = {
            "dali_lab": _names("dl", dl),
            "dl.math (dl.fn is DALI's own)": _names("dl.math", dl.math),
            "dali_lab.transforms": _names("T", T),
            "What they give": _results(Path(folder)),
            "The command": _command("dali-lab", typer.main.get_command(app)),
            "The command's JSON": _json(Path(folder)),
            "An exported module": _exports(Path(folder)),
        }
        return [line for title, found in sections.items() for line in (f"# {title}", *found, "")]


def _names(prefix, namespace):
    for name in sorted(dir(namespace)):
        value = getattr(namespace, name)
        if isinstance(value, type) and issubclass(value, Exception):
            yield f"{prefix}.{name}, a kind of {value.__base__.__name__}"
        else:
            yield from _described(f"{prefix}.{name}", value)


def _described(name, value):
    if not (inspect.isroutine(value) or isinstance(value, type)):
        yield name
        return
    yield f"{name}()"
    for place, each in enumerate(inspect.signature(value).parameters.values(), 1):
        text = str(each.replace(annotation=each.empty))
        positions = {
            each.POSITIONAL_ONLY: f" (at {place} only)",
            each.POSITIONAL_OR_KEYWORD: f" (at {place})",
        }
        yield f"    {text}{positions.get(each.kind, '')}"


def _members(prefix, instance):
    """What dali_lab itself gives an object, without what it inherits from other libraries."""
    ours = [kind for kind in type(instance).__mro__ if not _is_foreign(kind)]
    names = {name for kind in ours for name in vars(kind)}
    if not isinstance(instance, dl.Lab):  # traitlets keeps its own things on the instance
        names |= set(getattr(instance, "__dict__", ()))
    for name in sorted(name for name in names if name[0] != "_" or name in _PROTOCOLS):
        yield from _described(f"{prefix}.{name}", getattr(instance, name))


def _is_foreign(kind):
    return not kind.__module__.startswith(("dali_lab", "export_"))


def _results(folder):
    data = dl.from_records(RECORDS)
    sample = dl.read(data)
    graph = dl.Graph(T.Flip(horizontal=True, p=0.5)(sample))
    (folder / "a.yaml").write_text("transform: {__class_fullname__: HorizontalFlip}")
    recipe = dl.from_albumentations(folder / "a.yaml")
    objects = {
        "audit": Audit([]),
        "batch": graph.run(device="cpu"),
        "compose": T.Compose([]),
        "data": data,
        "error": dl.GraphError(""),
        "graph": graph,
        "imported_recipe": recipe,
        "imported_recipe.report[i]": recipe.report[0],
        "inspection": graph.inspect("flip", device="cpu"),
        "lab": dl.Lab(),
        "problem": Problem("", "", ""),
        "profile": Profile(0, "cpu", {}, []),
        "sample": sample,
        "transform": T.Flip(),
        "wire": sample.image,
    }
    objects["lab"].close()
    for name, instance in objects.items():
        yield from _members(name, instance)


def _command(name, command):
    yield name
    arguments = 0
    for each in command.params:
        if each.param_type_name == "argument":
            arguments += 1
            spellings = [f"{each.name.upper()} (at {arguments})"]
        else:
            spellings = each.opts + each.secondary_opts
        value = "required" if each.required else f"default {each.default}"
        yield from (f"    {spelling}, {value}" for spelling in spellings)
    for word, below in sorted(getattr(command, "commands", {}).items()):
        yield from _command(f"{name} {word}", below)


def _json(folder):
    (folder / "empty.jpg").touch()
    checked = CliRunner().invoke(app, ["check", str(folder), "--format=folder", "--json"])
    report = json.loads(checked.stdout)
    yield from (f"check: {key}" for key in report)
    yield from (f"check: problems[i].{key}" for key in report["problems"][0])
    yield from (f"bench: {each.name}" for each in dataclasses.fields(Profile))
    yield from (f"doctor: [i].{each.name}" for each in dataclasses.fields(Finding))


def _exports(folder):
    module = exported(dl.Graph(dl.read(dl.demo_dataset())), folder)
    for name in module.__all__:
        yield from _described(f"module.{name}", getattr(module, name))
    loader = module.loader(1, framework="numpy", device="cpu")
    yield from _members("loader", loader)
    yield from (f"loader.state_dict()[{key!r}]" for key in sorted(loader.state_dict()))


if __name__ == "__main__":
    print("\n".join(lines()), end="")
