"""Parses YAML that may come from anywhere."""

from typing import Any

MAX_YAML_DEPTH = 256
MAX_ALIASED_VALUES = 100_000
_CHARACTERS_OF_A_VALUE = 100


def load_yaml(text: str, all_text: bool = False) -> Any:
    """With `all_text`, no scalar becomes a number or a flag. Raises ValueError."""
    import yaml

    try:
        check_yaml_events(yaml.parse(text, yaml.BaseLoader))
        return yaml.load(text, yaml.BaseLoader if all_text else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"is not valid YAML: {' '.join(str(error).split())}") from None


def check_yaml_events(events: Any) -> None:
    """Refuses code, deep nesting, and aliases that stand for a huge document."""
    import yaml

    count = written = 0
    sizes: dict[str, int] = {}
    unclosed: list[tuple[str, int]] = []
    for event in events:
        tag = getattr(event, "tag", None)
        if tag and (not tag.startswith("tag:yaml.org") or "python" in tag):
            raise ValueError(f"has the YAML tag {tag}; tags are never run")
        count, written = count + 1, written + 1
        if isinstance(event, yaml.ScalarEvent):
            # Each alias of a long text is another copy of it, once it is printed or joined.
            length = len(event.value) // _CHARACTERS_OF_A_VALUE
            count, written = count + length, written + length
            sizes[event.anchor or ""] = length
        elif isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor or "", 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor or "", count))
            sizes[event.anchor or ""] = MAX_ALIASED_VALUES + 1  # It is endless inside.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first = unclosed.pop()
            sizes[anchor] = count - first
        if len(unclosed) > MAX_YAML_DEPTH:
            raise ValueError(f"is nested deeper than {MAX_YAML_DEPTH} levels")
        if count - written > MAX_ALIASED_VALUES:
            raise ValueError(
                f"has aliases for more than {MAX_ALIASED_VALUES:,} values, or 10 MB of text"
            )
