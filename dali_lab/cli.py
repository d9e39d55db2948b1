"""The `dali-lab` command."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from tqdm import tqdm

from dali_lab.api.doctor import examine
from dali_lab.api.graph import load
from dali_lab.custom import scaffold
from dali_lab.export.verify import verify_program
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.data.opening import open_dataset, resolve
from dali_lab.runtime.errors import LabError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
plugin = typer.Typer(help="Starts and compiles C++ operators.", no_args_is_help=True)
app.add_typer(plugin, name="plugin")

GraphFile = Annotated[Path, typer.Argument(help="A .dalilab file, or an exported module.")]
Trust = Annotated[bool, typer.Option("--trust", help="Run its operators, and contact its URLs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Device = Annotated[str, typer.Option(help="auto, cpu or gpu.")]
WithGpu = Annotated[bool, typer.Option("--gpu", help="With a CUDA back end, which needs nvcc.")]


@app.callback(invoke_without_command=True)
def main(context: typer.Context) -> None:
    """Builds NVIDIA DALI pipelines. Without a command, starts JupyterLab."""
    if context.invoked_subcommand is None:
        if not find_spec("jupyterlab"):
            sys.exit("error: JupyterLab is not installed. Run `pip install jupyterlab`.")
        as_root = ["--allow-root"] if os.geteuid() == 0 else []  # as in most containers
        os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *as_root])


@app.command()
def export(
    graph: GraphFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The module to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Even if edited by hand.")] = False,
    trust: Trust = False,
    runtime: Annotated[
        str,
        typer.Option(help="separate writes a copy of the runtime; installed imports dali_lab's."),
    ] = "separate",
) -> None:
    """Writes a graph as a Python module that trains without dali_lab.

    Example: dali-lab export flow.dalilab -o train_pipeline.py
    """
    with _reporting_mistakes():
        load(graph, trust=trust).export(output, overwrite=overwrite, runtime=cast(Any, runtime))
    typer.echo(f"Wrote {output}. Import it, and call loader(batch_size) or build(batch_size).")


@app.command()
def preview(
    graph: GraphFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture to write.")],
    index: Annotated[list[int] | None, typer.Option(help="A record; may be repeated.")] = None,
    seed: Annotated[int, typer.Option(help="The training run's seed.")] = 0,
    epoch: Annotated[int, typer.Option(help="Counted from 0.")] = 0,
    device: Device = "auto",
    trust: Trust = False,
) -> None:
    """Draws what a graph gives, by default for eight records.

    \b
    To see a sample as training saw it:
    dali-lab preview train_pipeline.py -o a.png --index 42 --seed 1 --epoch 3
    """
    with _reporting_mistakes():
        batch = load(graph, trust=trust).run(index or None, seed=seed, epoch=epoch, device=device)
        try:
            batch.plot().savefig(output)
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot write {output}: {error}") from None
    typer.echo(f"Wrote {output}.")


@app.command()
def check(
    path: Annotated[str, typer.Argument(help="A data set, or a graph.")],
    images: Annotated[str | None, typer.Option(help="The images' folder.")] = None,
    split: Annotated[str | None, typer.Option(help="Such as train or val.")] = None,
    format: Annotated[str | None, typer.Option(help="If it is not detected.")] = None,
    classes: Annotated[str | None, typer.Option(help="A file of names, or a label map.")] = None,
    masks: Annotated[str | None, typer.Option(help="The masks' folder.")] = None,
    encoding: Annotated[str | None, typer.Option(help="That of the text files.")] = None,
    native_pixels: Annotated[
        bool, typer.Option("--native-pixels", help="Keep depth and bands.")
    ] = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Lists the problems of a data set, or of a graph and its data.

    Exits with 1 if there is an error, and with 0 if there are only warnings.
    """
    lines, data = [], None
    with _reporting_mistakes(), warnings.catch_warnings():
        # Opening warns of what the list below has in full.
        warnings.filterwarnings("ignore", message=r".*(\(\d+ in all\)$|: skipped \d+ of )")
        if Path(path).suffix not in {".dalilab", ".py"}:
            data = open_dataset(
                path,
                images=images,
                split=split,
                format=format,
                classes=classes,
                masks=masks,
                encoding=encoding,
                pixels="native" if native_pixels else "rgb",
            )
        elif images or split or format or classes or masks or encoding or native_pixels:
            raise LabError("A graph names its own data. Omit the options.")
        else:
            program = lower(load(path, trust=trust)._analyse())
            verify_program(program)
            lines.append(f"{path}: the graph and its GPU form are valid.")
            data = resolve(program.data) if program.data else None
        problems = data.problems if data else []
    errors = sum(problem.fatal for problem in problems)
    lines += [f"{'error' if problem.fatal else 'warning'}: {problem}" for problem in problems]
    if data:
        lines += [
            f"Images: {len(data):,}. Errors: {errors:,}. Warnings: {len(problems) - errors:,}."
        ]
    report = {"images": data and len(data), "problems": [each._asdict() for each in problems]}
    typer.echo(json.dumps(report) if as_json else "\n".join(lines))
    raise typer.Exit(1 if errors else 0)


@app.command()
def bench(
    graph: GraphFile,
    batch_size: Annotated[int, typer.Option(help="Samples in a batch.")] = 16,
    num_threads: Annotated[int, typer.Option(help="DALI's CPU threads.")] = 4,
    device: Device = "auto",
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Measures samples a second, and each node's share of the time."""
    with _reporting_mistakes():
        found = load(graph, trust=trust).profile(batch_size, num_threads=num_threads, device=device)
    typer.echo(json.dumps(asdict(found)) if as_json else repr(found))


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Checks DALI, CuPy, the driver and the JupyterLab extension.

    With a GPU, it also runs the transforms on both devices and compares the results.
    """
    findings = list(tqdm(examine(), "Checking", unit=" checks", leave=False, disable=None))
    lines = [
        f"{each.status:5}  {each.subject}: {each.detail}"
        + (f"\n       {each.remedy}" if each.remedy else "")
        for each in findings
    ]
    typer.echo(json.dumps([asdict(each) for each in findings]) if as_json else "\n".join(lines))
    raise typer.Exit(int(any(each.status == "fault" for each in findings)))


@plugin.command("new")
def plugin_new(
    name: Annotated[Path, typer.Argument(help="The operator's name, and so its folder.")],
    gpu: WithGpu = False,
) -> None:
    """Writes a working operator, with two inputs and a per-sample argument, and its test."""
    with _reporting_mistakes():
        written = scaffold.create(name, gpu=gpu)
    typer.echo("\n".join(f"Wrote {path}" for path in written))
    typer.echo(f"Next: dali-lab plugin build {name}{' --gpu' if gpu else ''}")


@plugin.command("build")
def plugin_build(
    folder: Annotated[Path, typer.Argument(help="The plugin's folder.")] = Path(),
    gpu: WithGpu = False,
) -> None:
    """Compiles a plugin with the flags that the installed DALI needs."""
    with _reporting_mistakes():
        library = scaffold.build(folder, gpu=gpu)
    typer.echo(f"Built {library}. Load it with dl.load_plugin({str(library)!r}).")


@contextmanager
def _reporting_mistakes() -> Iterator[None]:
    """Ends the command with a message, and no traceback."""
    try:
        yield
    except LabError as error:
        # Messages name Python's keywords, which are options here.
        message = re.sub(r"(?<= )(images|split|format)=", r"--\1=", str(error))
        typer.echo(f"error: {message.replace('overwrite=True', '--overwrite')}", err=True)
        raise typer.Exit(1) from None
