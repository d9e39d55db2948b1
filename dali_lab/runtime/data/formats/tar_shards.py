"""Where the members of a tar file are. Nothing is unpacked, and no link followed."""

import json
import re
import tarfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...columns import Columns, as_text_array
from ...errors import DataError
from ..readers.texts import text_field_name, text_rank
from ..rows import Span
from ..storage.caching import Kept, cached
from ..storage.files import (
    IMAGE_SUFFIXES,
    MAX_TEXT_BYTES,
    bad_data,
    files_of_split,
    find_files,
    text_of,
)
from ..storage.locate import is_file
from ..storage.paths import as_path
from ..storage.threads import for_each_file
from ..storage.watching import watch
from .tar_headers import TAR_ERRORS, tar_members

MEMBER_ROLES = ("image", "mask", "json", "cls")
MOST_SHARDS = 10**6
MOST_LABEL_BYTES = 1024
_LOOKED_INTO = {"png": 26, "cls": MOST_LABEL_BYTES, "json": 2**14}
"""How much of such a member is kept while the shard is passed through."""


def expanded_braces(pattern: str) -> list[str]:
    """ "a-{08..10}.tar" and "{a,b}.tar", as a shell would expand them."""
    from braceexpand import braceexpand

    # The library lists each range in full before it gives the first name.
    ends = [sorted(map(int, each)) for each in re.findall(r"(\d+)\.\.-?(\d+)", pattern)]
    if all(last - first < MOST_SHARDS for first, last in ends):
        try:
            names = list(islice(braceexpand(pattern, escape=False), MOST_SHARDS + 1))
        except ValueError:
            raise bad_data(pattern, "has a brace without a partner") from None
        if len(names) <= MOST_SHARDS:
            return names
    raise bad_data(pattern, f"stands for over {MOST_SHARDS:,} shards")


def find_shards(root: Path, split: str | None) -> list[Path]:
    """The files meant by a file, a folder, or a pattern with braces or stars."""
    if root.is_dir():
        files = find_files(root, {".tar"}, depth=2)
    elif root.exists() or "{" in str(root):
        files = [root] if root.exists() else list(map(as_path, expanded_braces(str(root))))
        for file, exists in zip(files, for_each_file(is_file, files), strict=True):
            if not exists:
                raise bad_data(file, "does not exist")
    else:
        files = [x for x in find_files(root.parent, depth=0) if x.match(root.name)]
    if not files:
        raise bad_data(root, "no tar file is found")
    return files_of_split(root, files, split) if split or root.is_dir() else files


def member_role(extension: str) -> str:
    """`extension` is all of the name from its first dot, such as "mask.png". The role of a
    member of text names its field, as "text caption" does."""
    *words, suffix = extension.lower().split(".")
    if f".{suffix}" not in IMAGE_SUFFIXES:
        if suffix in ("txt", "text", "caption"):
            name = text_field_name("_".join(words) or suffix.replace("txt", "text"))
            return f"text {name}" if name and not name.startswith("object_") else ""
        return suffix if suffix in ("cls", "json") and not words else ""
    marked = re.search(r"mask|seg|label|ann|^gt$", ".".join(words))
    return "mask" if marked else "image"


class ShardSurvey:
    """One pass over a shard. A sample is the members whose names agree up to a dot."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self.samples: dict[str, dict[str, Span]] = {}
        self.faults: dict[str, str] = {}
        self.unread, self.end = set[str](), 0
        self.notes: list[str] = []
        self.version = Span(str(path), 0, 0).pinned().version
        self.held: dict[Span, bytes] = {}
        """The starts of the members that the survey looks into."""
        try:
            with path.open("rb") as self.file:
                for member in tar_members(self.file, path):
                    self.add(member)
        except DataError:
            raise
        except TAR_ERRORS as error:
            if not self.samples:
                raise bad_data(path, f"is no uncompressed tar file ({error})") from None
        left = min(max(self.size - self.end, 0), 512)
        # Python's reader ends without an error at a header that is cut or damaged.
        if (rest := Span(str(path), self.end, left, self.version).read()) != bytes(512):
            fault = f"is damaged after byte {self.end:,}" if rest else "has no end mark"
            self.notes.append(f"{fault}, so it is probably cut short. Fetch it again")

    def add(self, member: tarfile.TarInfo) -> None:
        self.end = member.offset_data + (member.size + 511) // 512 * 512 * member.isreg()
        folder, slash, name = member.name.rpartition("/")
        stem, _, extension = name.partition(".")
        if member.isdir() or not stem or "__MACOSX" in folder:
            return
        key = f"{folder}{slash}{stem}".removeprefix("./")
        if not member_role(extension):
            self.unread.add(f".{extension}")
            return
        members = self.samples.setdefault(key, {})
        if not member.isreg() or member.issparse():
            self.faults[key] = f"its member {name} is a link or a special file"
        elif member.offset_data + member.size > self.size:
            self.faults[key] = f"its member {name} is cut short"
        elif extension in members:
            self.faults[key] = f"it has two members called {name}"
        else:
            members[extension] = span = Span(str(self.path), member.offset_data, member.size)
            if size := _LOOKED_INTO.get(extension.lower(), 0):
                self.file.seek(span.offset)
                self.held[span] = self.file.read(min(size, span.size))

    def roles_of(self, key: str) -> dict[str, Span]:
        """Maps each role to its tar member. If a sample has two images and no named
        mask, a greyscale or palette PNG is taken as the mask."""
        members = self.samples[key]
        roles = {extension: member_role(extension) for extension in members}
        if sorted(roles.values()).count("image") == 2 and "mask" not in roles.values():
            head = self.held[members["png"]] if "png" in members else b""
            roles |= {"png": "mask"} if head[25:] in (b"\0", b"\3") else {}
        if len(set(roles.values())) < len(roles):
            self.faults[key] = f"it has several images, masks or texts: {', '.join(roles)}"
        return {role: members[extension] for extension, role in roles.items()}

    def json_of(self, span: Span | None) -> dict[str, Any]:
        if span and len(self.held[span]) == span.size:
            return json_in(text_in(span, self.held[span]))
        return json_in(text_in(check_text_size(span), span.read())) if span else {}

    def facts_and_columns(self) -> tuple[Any, Columns]:
        spans = np.full((len(self.samples), len(MEMBER_ROLES), 2), -1, np.int64)
        labels, shapes, names = [], dict[str, Any](), set[Any]()
        texts: Columns = {}
        ranks: dict[str, int | None] = {}
        for place, key in enumerate(self.samples):
            found = self.roles_of(key)
            for role, span in found.items():
                if role in MEMBER_ROLES:
                    spans[place, MEMBER_ROLES.index(role)] = span[1:3]
                    continue
                if role not in texts:
                    texts[role] = np.full((len(self.samples), 2), -1, np.int64)
                texts[role][place] = span[1:3]
            label = self.held[found["cls"]] if "cls" in found else b""
            labels.append(text_of(self.path, label, f"sample {key}").strip())
            with suppress(ValueError, TypeError, RecursionError):
                for name, value in self.json_of(found.get("json")).items():
                    if name not in JSON_FIELDS and value is not None:
                        ranks[name] = highest_rank(ranks.get(name), text_rank(name, [value]))
                    if name not in shapes or (value and not np.prod(shapes[name])):
                        shapes[name] = np.shape(value) if name in JSON_FIELDS else ()
                    names.update(np.ravel(value).tolist() if name in ("label", "labels") else ())
        facts: dict[str, Any] = {"unread": sorted(self.unread), "notes": self.notes, "json": shapes}
        facts["version"] = self.version
        return facts | {"labels": list(names), "text ranks": ranks}, {
            **texts,
            "keys": as_text_array(self.samples),
            "spans": spans,
            "labels": as_text_array(labels),
            "faults": as_text_array(self.faults.get(key, "") for key in self.samples),
        }


def highest_rank(*ranks: int | None) -> int | None:
    """A key holds text if it does in any sample."""
    return max((rank for rank in ranks if rank is not None), default=None)


JSON_FIELDS = ("boxes", "labels", "label", "quads", "keypoints", "crowd", "difficult")


def check_text_size(span: Span) -> Span:
    if span.size > MAX_TEXT_BYTES:
        raise ValueError(f"it is over the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return span


def text_in(span: Span, data: bytes) -> str:
    """Without the line end that an editor puts after the last line."""
    return text_of(span.path, data).replace("\r\n", "\n").rstrip("\n")


def json_in(text: str) -> dict[str, Any]:
    found = json.loads(text)
    if isinstance(found, dict):
        return found
    raise ValueError("it holds no object")


def survey_shard(path: Path) -> Kept:
    def survey() -> tuple[Any, Columns]:
        watch(path)
        return ShardSurvey(path).facts_and_columns()

    return cached(f"shard {path}", survey)
