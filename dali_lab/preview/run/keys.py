"""Gives each result of a pipeline's statements a key, under which a preview can cache it.

A key is a digest of the samples and of how the value is computed. It ignores the names of variables
and whether an operand has a variable of its own, since both depend on which node is watched.
"""

import hashlib

from dali_lab.preview.process.excerpt import Excerpt
from dali_lab.preview.process.job import Job
from dali_lab.preview.run.decoded import identity_of
from dali_lab.runtime.columns import Ragged
from dali_lab.runtime.compiler.ir.expressions import Expression, Name, Variable
from dali_lab.runtime.compiler.ir.operations import UNUSED, Operation, Statement, variables_read
from dali_lab.runtime.data.schema import IMAGE_DATA

Key = str | None
"""None for a value that depends on a file or on the user's Python, which may give something new."""


class Keys:
    """Takes the statements of one job, in their order."""

    def __init__(self, job: Job, records: Excerpt) -> None:
        self._samples = _samples_digest(job, records)
        self._known: dict[str, Key] = {each.name: None for each in job.function.parameters}

    def of_results(self, statement: Statement) -> dict[str, Key]:
        results, read = statement.results, {each.name for each in variables_read(statement)}
        inputs = [self._known[name] for name in sorted(read & self._known.keys())]
        keys: list[Key] = [None] * len(results)
        if results and statement.pure and all(inputs):
            if isinstance(statement, Operation):
                whole = self._of_operation(statement)
            else:
                whole = self._digest(statement, inputs)
            keys = [whole] if len(results) == 1 else [f"{whole}[{n}]" for n in range(len(results))]
        found = {each.name: key for each, key in zip(results, keys, strict=True) if each != UNUSED}
        self._known |= found
        return found

    def _of_operation(self, operation: Operation) -> str:
        """A random operator's seed is among its arguments, so equal calls give equal values."""
        *guards, value = map(self._of_expression, operation.expressions)
        return self._digest(guards, value) if guards else value

    def _of_expression(self, expression: Expression) -> str:
        if isinstance(expression, Variable):
            return str(self._known[expression.name])
        if not expression.operands:
            return repr(expression)
        operands = tuple(Name(self._of_expression(each)) for each in expression.operands)
        return self._digest(expression.with_operands(operands))

    def _digest(self, *parts: object) -> str:
        return hashlib.sha256(repr((self._samples, parts)).encode()).hexdigest()


def _samples_digest(job: Job, records: Excerpt) -> str:
    about = job.indices, job.seed, job.epoch, job.step, job.device, records.count, records.schema
    digest, columns = hashlib.sha256(repr(about).encode()), records.columns
    waiting = [records.indices, *(columns[name] for name in sorted(columns) if name != IMAGE_DATA)]
    for each in waiting:
        if isinstance(each, Ragged):
            waiting += [each.offsets, each.values]
        elif each is not None and each.dtype == object:
            waiting += list(each)
        elif each is not None:
            digest.update(repr((each.shape, each.dtype)).encode() + each.tobytes())
    if IMAGE_DATA in columns:
        digest.update(repr([identity_of(columns, n) for n in range(len(records.indices))]).encode())
    return digest.hexdigest()
