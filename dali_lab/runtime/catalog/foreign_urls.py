"""URLs that a graph file gives to DALI's own readers, which contact them by themselves."""

from ..data.storage.remote.access import is_trusted
from ..graph.model import Node
from ..graph.values import is_url, leaves

_from_files: set[str] = set()
"""A URL that the user has only typed is never among these."""


def note_urls(node: Node) -> None:
    """For a node that has been read from a file."""
    _from_files.update(_urls_of(node))


def untrusted_urls(node: Node) -> list[str]:
    return [url for url in _urls_of(node) if url in _from_files and not is_trusted(url)]


def _urls_of(node: Node) -> list[str]:
    values = node.args.values() if node.op.startswith("fn.") else ()
    return [x for value in values for x in leaves(value) if isinstance(x, str) and is_url(x)]
