"""Training on a graph without a file in between, and replaying a run."""

import warnings
from typing import Any

from dali_lab import datasets
from dali_lab.catalog.analysis import Analysis
from dali_lab.compiler.export.destination import Destination
from dali_lab.compiler.export.interface import Interface
from dali_lab.compiler.ir import library
from dali_lab.compiler.loading import LoadedOnUse
from dali_lab.compiler.lowering import Program, lower
from dali_lab.errors import DataError, RunError
from dali_lab.preview.process.job_builder import require_objects
from dali_lab.runtime.loader.epochs import Loader
from dali_lab.runtime.storage.records import BadDataError


def make_loader(analysis: Analysis, batch_size: int, options: dict[str, Any]) -> Loader:
    """Runs the export's own `loader`, with the notebook's objects as its arguments."""
    program = lower(analysis)
    require_objects(program)
    given = {name: supplied.content for name, (_, supplied) in program.supplied.items()}
    if program.data and not {"images", "split"} & set(options):
        given["data"] = datasets.resolve(program.data)
    interface = Interface(program, Destination())
    text = "\n".join([*interface.constants(), *interface.functions()])
    module: dict[str, Any] = {"pipeline": LoadedOnUse(program.function)}
    exec("\n".join([*library.imported(library.names_in(text)), text]), module)
    try:
        loader: Loader = module["loader"](batch_size, **(given | options))
    except BadDataError as error:
        raise DataError(str(error)) from None
    except ModuleNotFoundError as error:
        framework = error.name == options.get("framework", "torch")
        hint = ', or pass framework="numpy"' * framework
        raise RunError(f"The loader needs {error.name}. Install it{hint}.") from None
    except (ValueError, RuntimeError) as error:
        raise RunError(str(error)) from None
    return loader


def warn_of_replay(program: Program, step: int | None) -> None:
    if program.data is None:
        message = "The graph has no dl.read, so indices are places in the stream of shard 0."
    elif program.stateful:
        message = (
            f"DALI draws the random numbers of {', '.join(program.stateful)} by batch, so they "
            "differ from those of a training run."
        )
    elif program.batch_draws and step is None:
        message = (
            f"The draws of {', '.join(program.batch_draws)} depend on the batch's number in its "
            "epoch. Pass step= to replay those of a training run."
        )
    else:
        return
    warnings.warn(message, stacklevel=3)
