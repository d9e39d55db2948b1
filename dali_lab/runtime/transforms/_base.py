"""What all transforms share, and how one is declared."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ..authoring.conversion import to_value
from ..authoring.namespaces import NAME, documented, parameter
from ..authoring.pending_nodes import blamed, scoped
from ..authoring.wires import Sample, Wire, sample_of
from ..catalog.operators.transform_op import SAMPLE, P, TransformOp, Use
from ..catalog.params import Param
from ..catalog.registry import register, spec_of
from ..catalog.spec import NodeSpec
from ..catalog.stages import Stage
from ..catalog.types import TensorType
from ..errors import GraphError
from ..graph.distributions import Uniform
from ..graph.model import check_name
from ..graph.values import Ref, Value, Vector, is_number_pair, leaves, map_leaves
from ._printing import as_code
from ._units import level_checks

_Parameter = inspect.Parameter


class Transform:
    """Maps a sample to a sample. It only holds arguments until it is called, and is reusable."""

    _args: dict[str, Any]
    name: str | None
    _classes: ClassVar[dict[str, type["Transform"]]] = {}
    """The transforms that a saved Compose can name."""

    def __init_subclass__(cls) -> None:
        is_ours = cls.__module__.startswith(str(__package__))
        if is_ours and cls.__name__ != "Declared" and not cls.__name__.startswith("_"):
            Transform._classes[cls.__name__] = cls

    def __call__(self, sample: Sample, *, scope: str | None = None) -> Sample:
        """Adds the transform's nodes after `sample`. A `scope` goes before each of their names."""
        if not isinstance(sample, Sample):
            raise GraphError(
                f"T.{type(self).__name__} needs a sample, not {_kind_of(sample)}. Get one from "
                "dl.read(data), or pack wires with dl.Sample(image=...). For arrays in memory, "
                'data is dl.from_records([{"image": array}]).',
                node=self.name,
            )
        with scoped(scope):
            return self._apply(sample)

    def _apply(self, sample: Sample) -> Sample:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Transform):
            return NotImplemented
        return type(self) is type(other) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((type(self), self.name))

    def _identity(self) -> object:
        # `==` on wires would add a node, so they are compared by what they are.
        def plain(leaf: Value) -> Value:
            return (leaf._draft.key, leaf._port) if isinstance(leaf, Wire) else leaf

        return self.name, {key: map_leaves(value, plain) for key, value in self._args.items()}

    @classmethod
    def _as_written(cls, args: Mapping[str, Value]) -> dict[str, Value]:
        """The keywords that give a transform these stored arguments."""
        return dict(args)

    def __repr__(self) -> str:
        args = {**self._as_written(self._args), **({"name": self.name} if self.name else {})}
        parts = [f"{key}={self._shown(key, value)}" for key, value in args.items()]
        if parts and parts[0].startswith("transforms="):
            parts[0] = parts[0].removeprefix("transforms=")
        return f"T.{type(self).__name__}({', '.join(parts)})"

    def _shown(self, key: str, value: Value) -> str:
        if key == "transforms":
            lines = "".join(f"{each!r},\n" for each in value).splitlines()
            return "[\n" + "".join(f"    {line}\n" for line in lines) + "]"
        return as_code(value)


def _kind_of(value: object) -> str:
    return repr(value) if isinstance(value, Wire) else f"a value of type {type(value).__name__}"


class Declared(Transform):
    """A transform that is one node."""

    _spec: ClassVar[TransformOp]

    def __init__(self, *positional: Any, name: str | None = None, **given: Any) -> None:
        spec = self._spec
        with blamed(name if isinstance(name, str) else spec.default_name):
            if name is not None:
                check_name(name)
            leading = [param.name for param in spec.params[1 : 1 + spec.positional]]
            if len(positional) > len(leading):
                rest = [param.name for param in spec.params[1 + spec.positional :]]
                after = f" after {leading[-1]}" if leading else ""
                raise GraphError(
                    f"{spec.op} needs its arguments{after} by name: {', '.join(rest)}."
                )
            for twice in set(leading[: len(positional)]) & set(given):
                raise GraphError(f"argument {twice} is given twice.")
            given = dict(zip(leading, positional, strict=False)) | given
            given = spec.with_implied({k: v for k, v in given.items() if v is not None})
            args = {k: checked_early(spec, k, _ranged(spec.param(k), v)) for k, v in given.items()}
            for param in spec.params[1:]:
                if param.required and param.name not in args:
                    raise GraphError(f"argument {param.name} is missing.")
        in_order = {param.name: args[param.name] for param in spec.params if param.name in args}
        self._args, self.name = spec.without_defaults(in_order), name

    def _apply(self, sample: Sample) -> Sample:
        args = {key: traced(value, sample) for key, value in self._args.items()}
        return sample_of(self._spec.op, {**args, "sample": sample}, name=self.name)

    @classmethod
    def _as_written(cls, args: Mapping[str, Value]) -> dict[str, Value]:
        return cls._spec.as_written(args)

    def _shown(self, key: str, value: Value) -> str:
        plain = isinstance(value, Uniform) and not (value.name or value.per)
        if plain and not self._spec.param(key).vector:
            return repr((value.low, value.high))
        return super()._shown(key, value)


def _ranged(param: Param, given: Any) -> Any:
    """A pair of numbers as a range, where the argument could also be a vector."""
    if not param.pair_is_range or isinstance(given, Vector):
        return given
    if not is_number_pair(pair := to_value(param, given)):
        return given
    if pair[0] > pair[1]:
        raise GraphError(
            f"{param.name}={pair} is a range with its low end last. For one value for each axis "
            f"or channel, write dl.Vector{pair}."
        )
    return Uniform(*pair)


def checked_early(spec: NodeSpec, key: str, given: Any) -> Value:
    """Checks what can be checked before there is a sample. Wires and functions stay as they are."""
    value = to_value(spec.param(key), given)

    def is_late(leaf: Value) -> bool:
        return isinstance(leaf, Wire) or callable(leaf)

    stand_ins = map_leaves(value, lambda leaf: Ref("", "") if is_late(leaf) else leaf)
    checked = spec.check_arg(key, stand_ins, lambda _: TensorType())
    return value if any(map(is_late, leaves(value))) else checked


def traced(value: Value, sample: Sample) -> Value:
    """With each `lambda sample: ...` in it replaced by what it gives."""
    return map_leaves(value, lambda leaf: leaf(sample) if callable(leaf) else leaf)


def declare(
    name: str,
    group: str,
    params: Sequence[Param],
    *,
    doc: str | None = None,
    chance: Param = P,
    **details: Any,
) -> Callable[[Callable[[Use], Iterable[Stage]]], type[Declared]]:
    """Turns a function that lists a transform's stages into its class, and adds it to the catalog.
    The function's docstring is the transform's."""

    def make(plan: Callable[[Use], Iterable[Stage]]) -> type[Declared]:
        summary = doc or inspect.getdoc(plan) or ""
        spec = TransformOp(
            op=f"T.{name}",
            group=group,
            doc=summary,
            params=(SAMPLE, *params, chance),
            plan=lambda use: (*level_checks(use), *plan(use)),
            **details,
        )
        register(spec)
        own = [*params, chance, NAME]
        kinds = [_Parameter.POSITIONAL_OR_KEYWORD] * spec.positional + [
            _Parameter.KEYWORD_ONLY
        ] * len(own)
        members = {
            "_spec": spec,
            "__doc__": documented(summary, own),
            "__module__": __package__,
            "__signature__": inspect.Signature(list(map(parameter, own, kinds))),
        }
        return type(name, (Declared,), members)

    return make


def borrowed(operator: str, *names: str, **changes: Any) -> list[Param]:
    """Arguments of one of DALI's operators, with its docs and defaults."""
    return [
        replace(spec_of(f"fn.{operator}").param(name), any_rank=False, **changes) for name in names
    ]
