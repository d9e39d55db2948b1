"""Finding and reading a data set's files."""

import glob
import json
import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

from ...errors import DataError
from .paths import as_path, is_url
from .remote.statuses import folders_and_files
from .threads import in_threads
from .watching import watch

# Objects365's JSON has about 5 GiB, and Open Images' CSV about 2.
MAX_TABLE_BYTES = 16 * 2**30
# For files that describe one image, or list classes.
MAX_TEXT_BYTES = 64 * 2**20
MAX_NESTING = 64
HIDDEN_NAMES = (".", "__MACOSX", "@eaDir", "lost+found")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".ppm", ".pgm", ".jp2", ".avif", ".heic"}
)

SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:train(?:val|ing)?|val(?:idation|id)?|eval|test(?:ing|-dev)?)"
    r"\d*(?![a-z])"
)
SPLIT_FOLDER = re.compile(
    r"(train(?:val)?|val|test)(?:ing|id|idation)?\d*(?:_?(?:annot|labels?|masks?|images?))?"
)

PathName = str | os.PathLike[str]

TEXT_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)


class Problem(NamedTuple):
    """A fault in a data set. A fatal one makes its record unreadable."""

    file: str
    place: str
    message: str
    fatal: bool = True

    def __str__(self) -> str:
        return f"{self.file}{', ' if self.place else ''}{self.place}: {self.message}"


def bad_data(file: PathName, message: str, place: str = "") -> DataError:
    error = DataError(str(problem := Problem(str(file), place, message)))
    error.args = (problem,)  # which a reader lists among the data's problems
    return error


def check_size(path: Path, limit: int) -> None:
    if (status := watch(path)) and status.st_size > limit:
        raise bad_data(path, f"the file is over the limit of {limit >> 20:,} MiB")


def read_limited(path: Path, limit: int) -> bytes:
    check_size(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise bad_data(path, f"cannot be read ({error.strerror})") from None


@contextmanager
def reading_text_as(encoding: str | None) -> Iterator[None]:
    token = TEXT_ENCODING.set(encoding)
    try:
        yield
    finally:
        TEXT_ENCODING.reset(token)


def decode_text(data: bytes, errors: str = "strict") -> str:
    """In the user's encoding, or else in UTF-8 or what a byte-order mark says."""
    encoding = TEXT_ENCODING.get() or json.detect_encoding(data)
    return data.decode(encoding, errors).removeprefix("\ufeff")


def text_of(path: PathName, data: bytes, place: str = "") -> str:
    """The text in a file's bytes."""
    try:
        return decode_text(data)
    except UnicodeError as error:
        hint = "Save it as UTF-8, or pass its encoding=, such as 'cp1252' or 'shift_jis'"
        raise bad_data(path, f"its text is unreadable ({error}). {hint}", place) from None


def read_text_file(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return text_of(path, read_limited(path, limit))


def file_head(path: Path) -> bytes:
    watch(path)
    with path.open("rb") as file:
        return file.read(2**16)


def text_head(path: Path) -> str:
    """The start of a file, to tell its kind by. It may have garbled characters."""
    return decode_text(file_head(path), "replace")


def read_lines(path: Path, limit: int = MAX_TEXT_BYTES) -> list[tuple[int, str]]:
    """The lines that hold something, stripped, each with its number."""
    lines = enumerate(read_text_file(path, limit).splitlines(), 1)
    return [(n, text) for n, line in lines if (text := line.strip(" \t\xa0\0\x1a"))]


def read_listing(path: Path, limit: int = MAX_TEXT_BYTES) -> list[tuple[int, str]]:
    """The lines of a list of images, without comments. "#1.jpg" is a name."""
    lines = read_lines(path, limit)
    return [(n, x) for n, x in lines if not re.match(r"#(?![^\s#]*\d[^\s#]*$)", x)]


def parse_number(text: str, decimal_comma: bool = False) -> float:
    if not decimal_comma and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text!r} may be thousands or a decimal; drop the comma")
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def find_files(root: Path, suffixes: Collection[str] = (), depth: int = 16) -> list[Path]:
    """The files up to `depth` folders below `root`, sorted, without hidden ones."""
    return [folder / name for folder, names in list_files(root, suffixes, depth) for name in names]


def files_matching(pattern: Path) -> list[Path]:
    """Those that a pattern with stars means, sorted."""
    if not is_url(pattern):
        return sorted(map(Path, glob.glob(str(pattern))))  # noqa: PTH207
    top = next(x for x in pattern.parents if not re.search(r"[*?[]", str(x)) or len(x.parts) < 3)
    below = pattern.relative_to(top)
    found = find_files(top, depth=len(below.parts) - 1)
    return [x for x in found if len(x.parts) == len(pattern.parts) and x.match(str(below))]


def list_files(
    root: Path, suffixes: Collection[str] = (), depth: int = 16
) -> Iterator[tuple[Path, list[str]]]:
    """As `find_files`, in runs of names that share a folder. That is far faster than paths."""
    if is_url(root):
        yield from _list_remote_files(as_path(root), suffixes, depth)
        return
    if not watch(root):
        return
    try:
        entries = sorted(os.scandir(root), key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise bad_data(root, f"cannot be listed ({error.strerror})") from None
    shown = (entry for entry in entries if not entry.name.startswith(HIDDEN_NAMES))
    for are_folders, run in groupby(shown, _is_folder):
        if not are_folders:
            names = [x.name for x in run if not suffixes or suffix_of(x.name) in suffixes]
            yield root, names
            continue
        for entry in run if depth else ():
            if not (entry.is_symlink() and root.resolve().is_relative_to(Path(entry).resolve())):
                yield from list_files(Path(entry), suffixes, depth - 1)


def _list_remote_files(
    root: Path, suffixes: Collection[str], depth: int
) -> Iterator[tuple[Path, list[str]]]:
    """The folders of one level are listed at the same time."""
    watch(f"{root}/")
    entries = [x for x in folders_and_files(str(root)) if not x[0].startswith(HIDDEN_NAMES)]
    inner = [f"{root}/{name}" for name, is_folder in entries if is_folder and depth]
    deque(in_threads(folders_and_files, inner), maxlen=0)
    for are_folders, run in groupby(entries, itemgetter(1)):
        names = [name for name, _ in run]
        if not are_folders:
            yield root, [name for name in names if not suffixes or suffix_of(name) in suffixes]
        for name in names if are_folders and depth else ():
            yield from _list_remote_files(root / name, suffixes, depth - 1)


def list_folders(root: Path) -> list[str]:
    """The names of the folders in it, without hidden ones."""
    if is_url(root):
        watch(f"{root}/")
        names = [name for name, is_folder in folders_and_files(str(root)) if is_folder]
    else:
        watch(root)
        names = next(os.walk(root), ("", [], []))[1]
    return [name for name in names if not name.startswith(HIDDEN_NAMES)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Following a link takes a system call, so one that is named like an image counts as a file."""
    if entry.is_symlink() and suffix_of(entry.name) in IMAGE_SUFFIXES:
        return False
    return entry.is_dir()


def suffix_of(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


def choose_split(root: Path, names: Iterable[str], split: str | None) -> str:
    """The one of `names` that `split` means: "val" finds "valid" and "val2017"."""
    names = sorted(set(names))
    wanted = (split or "").lower()
    for matches in (
        [name for name in names if split and name.lower() == wanted],
        [name for name in names if name.lower().rstrip("0123456789") == wanted],
        [name for name in names if name[:3].lower() == wanted[:3] == "val"],
        [name for name in names if name.lower() == wanted + "ing"],
    ):
        if split and len(matches) == 1:
            return matches[0]
    if not split and len(names) == 1:
        return names[0]
    if root.is_file() and len(names) == 1:
        raise bad_data(root, f"has no split {split!r}. Pass its file, or the folder.")
    choices = " or ".join(f"split={name!r}" for name in names if name)
    fault = f"has no split {split!r}" if split else "has several splits"
    error = bad_data(root, f"{fault}. " + (f"Pass {choices}." if choices else "Omit it."))
    error.splits = [name for name in names if name]
    raise error


def split_named_in(parts: Iterable[str]) -> str:
    """The split that the last of these folders to name one names, in a common form."""
    found = [SPLIT_FOLDER.fullmatch(part.lower()) for part in parts]
    return next((each[1] for each in reversed(found) if each), "")


def files_of_split(root: Path, files: list[Path], split: str | None) -> list[Path]:
    """Those of `files` whose names, or folders below `root`, mark them as `split`."""
    groups: dict[str, list[Path]] = {}
    for file in files:
        name = str(file.relative_to(root)) if root in file.parents else file.name
        if file == root and not SPLIT_WORD.search(name.lower()):
            name = file.parent.name
        words = SPLIT_WORD.findall(name.lower())
        groups.setdefault(words[-1] if words else "", []).append(file)
    named = [file for file in files if split and split in (file.stem, file.parent.name)]
    return named or groups[choose_split(root, groups, split)]


def folders_of_split(root: Path, files: list[Path], split: str | None) -> list[Path]:
    """Those of `files` below a folder such as `train` or `images/train`."""
    groups: dict[str, list[Path]] = {}
    depth = len(root.parts)
    for file in files:
        folders = file.parts[depth:-1][:2]
        names = [f for f in folders if f == split or SPLIT_WORD.fullmatch(f.lower())]
        groups.setdefault(names[0] if names else "", []).append(file)
    # A lone such folder among others is no split: "train" is also a class.
    if not files or (not split and "" in groups and len(groups) < 3):
        return files
    if split and set(groups) == {""} and split == root.name:
        return files
    return groups[choose_split(root, filter(None, groups), split)]


def only_file(root: Path, files: list[Path], split: str | None, kind: str) -> Path:
    """The one annotation file that `root` and `split` mean."""
    if not files:
        raise bad_data(root, f"holds no {kind}" if root.exists() else "does not exist")
    files = files_of_split(root, files, split)
    if len(files) > 1:
        names = ", ".join(str(file.relative_to(root)) for file in files[:8])
        raise bad_data(root, f"holds several: {names}. Pass the path of one.")
    return files[0]


def file_stamp(path: Path) -> str:
    """Changes whenever the file does."""
    watch(path)
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
