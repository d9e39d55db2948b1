"""Calls a function written for arrays on one batch, with NumPy or with CuPy."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def call_on_batch(
    function: Callable[..., Any],
    xp: Any,
    columns: Mapping[str, Sequence[Any]],
    fixed: Mapping[str, Any],
    outputs: int,
    whole_batch: bool,
    blamed: Callable[[int | None], AbstractContextManager[None]] = lambda _: nullcontext(),
) -> list[list[Any]]:
    """`columns` holds each sample's inputs and arguments, and under "rng" its seed. Each call runs
    in the context that `blamed` gives for its sample's place, or for None if it has them all."""
    given = {name: list(map(read_only, column)) for name, column in columns.items()}
    if "rng" in given:
        given["rng"] = [xp.random.default_rng(int(seed)) for seed in given["rng"]]
    if "xp" in inspect.signature(function).parameters:
        fixed = {**fixed, "xp": xp}
    size = len(next(iter(given.values())))
    if whole_batch and size:
        with blamed(None):
            results = call_user(function, {**given, **fixed}, outputs)
    else:
        samples = []
        for place in range(size):
            row = {name: column[place] for name, column in given.items()}
            with blamed(place):
                samples.append(call_user(function, {**row, **fixed}, outputs))
        results = [[sample[i] for sample in samples] for i in range(outputs)]
    arrays = [[xp.asarray(value, order="C") for value in each] for each in results]
    for column in arrays:
        kinds = {(array.dtype.name, array.ndim) for array in column}
        if len(column) != size or len(kinds) > 1:
            raise RuntimeError(
                f"{function.__name__} has to give {size} arrays of one type and rank, "
                f"but gave {len(column)} of {sorted(kinds)}."
            )
    return arrays


def read_only(value: Any) -> Any:
    """Other operators read the same memory. CuPy has no such flag."""
    if hasattr(value, "setflags"):
        value = value.view()
        value.setflags(write=False)
    return value


def call_user(function: Callable[..., Any], given: Mapping[str, Any], outputs: int) -> Any:
    try:
        result = function(**given)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [f for f in frames if f.filename == function.__code__.co_filename]
        place = f" in {own[-1].name}, at `{own[-1].line}`" if own else ""
        raise RuntimeError(f"{type(error).__name__}{place}: {error}") from error
    results = result if isinstance(result, tuple) else (result,)
    if result is None or len(results) != outputs:
        count = 0 if result is None else len(results)
        raise RuntimeError(f"{function.__name__} gave {count} outputs, not {outputs}.")
    return results
