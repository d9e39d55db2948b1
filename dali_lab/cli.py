"""The `dali-lab` command."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dali_lab import datasets
from dali_lab.api.graph import load
from dali_lab.compiler.lowering import lower
from dali_lab.compiler.verify import verify_program
from dali_lab.errors import LabError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def main(context: typer.Context) -> None:
    """Builds NVIDIA DALI pipelines. Without a command, starts JupyterLab."""
    if context.invoked_subcommand is None:
        os.execv(sys.executable, [sys.executable, "-m", "jupyterlab"])


@app.command()
def check(
    path: Annotated[Path, typer.Argument(help="A data set, or a .dalilab graph.")],
    images: Annotated[Path | None, typer.Option(help="The images' folder.")] = None,
    split: Annotated[str | None, typer.Option(help="Such as train or val.")] = None,
    format: Annotated[str | None, typer.Option(help="If it is not detected.")] = None,
    classes: Annotated[Path | None, typer.Option(help="A file of names, or a label map.")] = None,
) -> None:
    """Lists the problems of a data set, or of a graph and its data.

    Exits with 1 if there is an error, and with 0 if there are only warnings.
    """
    with _reporting_mistakes(), warnings.catch_warnings():
        # Opening warns of what the list below has in full.
        warnings.filterwarnings("ignore", message=r".*(\(\d+ in all\)$|: skipped \d+ of )")
        if path.suffix != ".dalilab":
            data = datasets.open_dataset(
                path, images=images, split=split, format=format, classes=classes
            )
        elif images or split or format or classes:
            raise LabError("A graph names its own data. Omit the options.")
        else:
            program = lower(load(path)._analyse())
            verify_program(program)
            typer.echo(f"{path}: the graph and its GPU form are valid.")
            if program.data is None:
                return
            data = datasets.resolve(program.data)
        problems = data.problems
    for problem in problems:
        typer.echo(f"{'error' if problem.fatal else 'warning'}: {problem}")
    errors = sum(problem.fatal for problem in problems)
    typer.echo(f"Images: {len(data):,}. Errors: {errors:,}. Warnings: {len(problems) - errors:,}.")
    raise typer.Exit(1 if errors else 0)


@contextmanager
def _reporting_mistakes() -> Iterator[None]:
    """Ends the command with a message, and no traceback."""
    try:
        yield
    except LabError as error:
        # Messages name Python's keywords, which are options here.
        message = re.sub(r"(?<= )(images|split|format)=", r"--\1=", str(error))
        typer.echo(f"error: {message}", err=True)
        raise typer.Exit(1) from None
