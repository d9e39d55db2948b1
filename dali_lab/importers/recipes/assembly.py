"""Puts translated transforms together as the recipe has them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from dali_lab import transforms as T
from dali_lab.importers.recipes import (  # noqa: F401
    colours,
    distortions,
    dropouts,
    filters,
    geometry,
    noises,
    sizes,
)
from dali_lab.importers.recipes.base import TRANSLATIONS, Step, UnsupportedError, as_one, by_chance
from dali_lab.importers.recipes.boxes import _BoxParams
from dali_lab.importers.recipes.entries import Entry
from dali_lab.importers.recipes.older import current_arguments
from dali_lab.importers.recipes.report import Row, graded
from dali_lab.importers.recipes.wrapping import wrapped
from dali_lab.runtime.errors import GraphError

_SEQUENCES = {"Compose", "ReplayCompose", "Sequential"}
_NEVER_FORCED = {"SomeOf", "RandomOrder", "OneOrOther"}
"""These keep their own `p` when a OneOf picks them."""
_CONTAINERS = {*_SEQUENCES, *_NEVER_FORCED, "OneOf"}
_ONLY_CHECKS = ("is_check_shapes", "strict", "save_key", "save_applied_params")


class Part(NamedTuple):
    step: Step
    moves: bool = False


@dataclass
class Assembly:
    """Translates one recipe, and collects the report on it."""

    unsupported: str
    metadata: Mapping[str, Any]
    """The further inputs that wrapped transforms need."""
    min_visibility: float = 0
    rows: list[Row] = field(default_factory=list)
    checks: list[Step] = field(default_factory=list)
    """What filters the boxes after each transform that moves them."""
    floats_since: str | None = None
    for_uint8: list[str] = field(default_factory=list)
    """The transforms whose translations are wrong for any other type of image."""

    def recipe(self, root: Entry) -> list[Step]:
        last: list[Step] = []
        formatters: list[Step] = []
        if given := root.args.get("bbox_params"):
            with _blamed("bbox_params"):
                params = _BoxParams.model_validate(given)
                (self.checks if params.check_each_transform else last).extend(params.filters())
            formatters, self.min_visibility = params.formatters(), params.min_visibility
            self.rows.append(graded("bbox_params", params._differences))
        if root.args.get("keypoint_params"):
            how = (
                "format and remove_invisible are ignored: keypoints stay (x, y, visibility), and "
                "a mirror swaps the data's flip pairs"
            )
            self.rows.append(graded("keypoint_params", [how]))
        if is_sequence := root.name in _SEQUENCES and root.children is not None:
            self.report_ignored(root, "bbox_params", "keypoint_params")
        steps = self.sequence(root.children or [] if is_sequence else [root], first=True) + last
        return ([T.Compose(steps, p=root.p)] if is_sequence and root.p < 1 else steps) + formatters

    def sequence(self, entries: list[Entry], *, first: bool = False) -> list[Step]:
        steps: list[Step] = []
        for number, part in enumerate(map(self.part, entries)):
            steps += [part.step, *(self.checks if part.moves or (first and not number) else [])]
        return steps

    def part(self, entry: Entry, *, forced: bool = False) -> Part:
        p = 1.0 if forced and entry.name not in _NEVER_FORCED else entry.p
        if entry.name in _CONTAINERS:
            with _blamed(entry.name):
                return Part(self.container(entry, p), _moves(entry))
        try:
            step = self.transform(entry)
        except UnsupportedError as reason:
            step = self.fallback(entry, str(reason))
        if entry.name in {"Normalize", "ToFloat", "FromFloat"}:
            self.floats_since = None if entry.name == "FromFloat" else entry.name
        return Part(by_chance(step, p), _moves(entry))

    def container(self, entry: Entry, p: float) -> Step:
        if entry.children is None:
            raise ValueError("it has no list of transforms")
        children = entry.children
        self.report_ignored(entry, "n", "replace")
        if entry.name in _SEQUENCES or not children:
            return T.Compose(self.sequence(children), p=p)
        if entry.name == "OneOrOther":
            options = [self.part(children[end], forced=True).step for end in (0, -1)]
            return T.OneOf(options, [p, 1 - p])
        if entry.name == "OneOf":
            options = [self.part(child, forced=True).step for child in children]
            weights = [child.p for child in children]
            return T.OneOf(options, None if len(set(weights)) == 1 and weights[0] else weights, p=p)

        count, again = entry.args.get("n", 1), entry.args.get("replace", False)
        if count != 1 and (entry.name == "RandomOrder") != again:
            order = "in the order drawn" if again else "in the order listed"
            self.rows.append(graded(entry.name, [f"the transforms run {order}"]))
        options = [as_one(self.sequence([child])) for child in children]
        if again:
            return T.Repeat(T.OneOf(options), count, p=p)
        return T.SomeOf(options, min(count, len(options)), p=p)

    def report_ignored(self, container: Entry, *used: str) -> None:
        """Names the container's other arguments, unless they are empty or change no result."""
        ignored = [
            f"{name} is ignored"
            for name, value in container.args.items()
            if value not in (None, {}, []) and name not in (*used, *_ONLY_CHECKS)
        ]
        self.rows += [graded(container.name, ignored)] if ignored else []

    def transform(self, entry: Entry) -> Step:
        if entry.name not in TRANSLATIONS:
            raise UnsupportedError("it has no counterpart")
        kind = TRANSLATIONS[entry.name]
        with _blamed(entry.name):
            args, differences = current_arguments(entry.name, entry.args)
        if unknown := [name for name in args if name not in kind.model_fields]:
            raise UnsupportedError(f"{unknown[0]!r} is no argument of it in Albumentations 2.0.8")
        if kind.needs_uint8 and self.floats_since:
            raise UnsupportedError(f"it is translated for uint8, but follows {self.floats_since}")
        with _blamed(entry.name):
            translation = kind.model_validate(args)
            translation._min_visibility = self.min_visibility
            try:
                step = translation.step()
            except GraphError as error:  # Albumentations may take a value that is past our limits.
                if self.unsupported != "wrap":
                    raise
                raise UnsupportedError(error.message.removesuffix(".")) from None
        self.rows.append(graded(entry.name, [*differences, *translation._differences]))
        if kind.needs_uint8 and not kind.suits_floats:
            self.for_uint8.append(entry.name)
        return step

    def fallback(self, entry: Entry, reason: str) -> Step:
        outcome = {"skip": "; skipped", "wrap": "; wrapped"}.get(self.unsupported, "")
        self.rows.append(Row(entry.name, "unsupported", reason + outcome))
        with _blamed(entry.name):
            return wrapped(entry, self.metadata) if self.unsupported == "wrap" else T.Compose([])


def _moves(entry: Entry) -> bool:
    if entry.children is not None:
        return any(map(_moves, entry.children))
    return entry.name not in TRANSLATIONS or TRANSLATIONS[entry.name].moves


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    """Names the transform, as the recipe calls it, in an error about its arguments."""
    try:
        yield
    except ValidationError as error:
        first: Any = error.errors()[0]
        where = "".join(f"{each}: " for each in first["loc"][:1])
        got = "" if first["type"] == "missing" else f", not {first['input']!r:.60}"
        raise GraphError(f"{where}{first['msg']}{got}.", node=name) from None
    except (ValueError, TypeError) as error:
        raise GraphError(f"{error}.", node=name) from None
    except GraphError as error:
        if error.node in TRANSLATIONS or error.node in _CONTAINERS:
            raise
        raise GraphError(error.message, node=name) from None
