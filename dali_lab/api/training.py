"""Training on a graph without a file in between, and replaying a run."""

import warnings
from dataclasses import replace
from typing import Any

from dali_lab import runtime
from dali_lab.export.data_code import DataCode
from dali_lab.export.destination import Destination
from dali_lab.export.module import object_keywords, with_listed_fields
from dali_lab.preview.process.job_builder import require_objects
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.compiler.lowering import Program, lower
from dali_lab.runtime.errors import LabError, RunError
from dali_lab.runtime.exports import Compiled
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.loader.epochs import Loader


def make_loader(analysis: Analysis, batch_size: int, options: dict[str, Any]) -> Loader:
    """It takes the arguments of an export's `loader`, and by default the notebook's objects."""
    program = lower(analysis)
    if program.data and (data := _other_data(program.data, options)):
        nodes = (with_listed_fields(analysis, node) for node in analysis.nodes.values())
        nodes = (replace(x, args={**x.args, "data": data}) if x.op == "read" else x for x in nodes)
        program = lower(analyse(Model(nodes)))
    given = {node: options.pop(x) for node, x in object_keywords(program).items() if x in options}
    supplied = {
        name: (node, replace(held, content=given.get(node, held.content)))
        for name, (node, held) in program.supplied.items()
    }
    require_objects(program := replace(program, supplied=supplied))
    try:
        return Compiled.of(program).loader(batch_size, **options)
    except ModuleNotFoundError as error:
        is_framework = error.name == options.get("framework", "torch")
        hint = ', or pass framework="numpy"' if is_framework else ""
        raise RunError(f"The loader needs {error.name}. Install it{hint}.") from None
    except LabError:
        raise
    except (ValueError, RuntimeError) as error:
        raise RunError(str(error)) from None


def _other_data(ref: DataRef, options: dict[str, Any]) -> DataRef | None:
    """Takes the data's arguments out of the options, and opens it as an export would."""
    code = DataCode(ref, Destination())
    given = {name: options.pop(name, None) for name in code.parameters()}
    if all(each is None for each in given.values()):
        return None
    module: dict[str, Any] = {"dl": runtime}
    exec("\n".join([*code.constants(), *code.open_data()]), module)
    other: DataRef = module["open_data"](**given)._ref
    return other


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
