"""Finds the Parquet or Arrow files of one split of a data set."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import DataError
from ..readers.reader import Reader
from ..storage.files import bad_data, files_matching, files_of_split, find_files
from ..storage.locate import is_file
from ..storage.parallel import with_progress
from ..storage.paths import as_path
from ..storage.splits import shards_by_split
from ..storage.threads import for_each_file
from .parquet_columns import Column, columns_in
from .row_groups import GroupedFile, grouped_file
from .shard_sets import check_no_shard_is_missing
from .tar_shards import expanded_braces

SUFFIXES = (".parquet", ".pq", ".arrow", ".feather")


def find_tables(root: Path, split: str | None) -> tuple[list[Path], str | None]:
    """The files meant by a file, a folder, or a pattern with braces or stars. With them comes the
    split, if it has to be looked for in their rows."""
    if root.is_dir():
        # The names of the results that `datasets` keeps beside a data set begin with "cache-".
        files = [x for x in find_files(root, SUFFIXES, 4) if not x.name.startswith("cache-")]
    elif root.exists() or "{" in str(root):
        files = [root] if root.exists() else list(map(as_path, expanded_braces(str(root))))
        for file in [file for file in files if not is_file(file)]:
            raise bad_data(file, "does not exist")
    else:
        files = files_matching(root)
    if not files:
        raise bad_data(root, "no Parquet or Arrow file is found")
    if not (split or root.is_dir()):
        return files, None
    # Hugging Face names files for their splits, whatever those are called.
    if not (own := [x for x in files if x.name.startswith(f"{split}-0") and "-of-" in x.name]):
        try:
            own = files_of_split(root, files, split)
        except DataError as error:
            if error.splits or not split:
                raise
            return files, split
    check_one_subset(root, own)
    return own, None


def check_one_subset(root: Path, files: Sequence[Path]) -> None:
    """Folders such as `year=2020` are partitions of one table."""
    folders = {x.parent for x in files if "=" not in x.parent.name}
    if len(folders) > 1:
        names = ", ".join(sorted(str(folder.relative_to(root)) for folder in folders)[:8])
        raise bad_data(root, f"holds several subsets: {names}. Pass the folder of one")
    if len(splits := {x.name.partition("-0")[0] for x in files if "-of-0" in x.name}) > 1:
        choices = " or ".join(f"split={name!r}" for name in sorted(splits))
        raise bad_data(root, f"has several splits. Pass {choices}")


def _opened(path: Path) -> GroupedFile | DataError:
    try:
        return grouped_file(path)
    except DataError as error:
        return error


def opened_tables(
    reader: Reader, root: Path, paths: Sequence[Path]
) -> tuple[list[GroupedFile], list[Column]]:
    """The files that can be read, and the columns that all of them have."""
    if any("-of-" in path.name for path in paths):
        check_no_shard_is_missing(reader, root, paths)
    files, found = [], for_each_file(_opened, paths)
    for file in with_progress(found, "Opening tables", total=len(paths)):
        if isinstance(file, GroupedFile):
            files.append(file)
        elif len(paths) == 1:
            raise file
        else:
            reader.refuse(file.args[0].file, file.args[0].message)
    if not (files := [file for file in files if sum(file.counts)]):
        raise bad_data(root, "holds no images")
    columns = columns_in(files[0].schema)
    for file in files[1:]:
        if differing := {*columns} ^ {*columns_in(file.schema)}:
            name, first = min(x.name for x in differing), files[0].path.name
            raise bad_data(file.path, f"differs from {first} in the column {name!r} or its classes")
    if partitions := {x.parent.name for x in paths if "=" in x.parent.name}:
        key = min(partitions).partition("=")[0]
        if len(partitions) > 1:
            reader.leave_out(root, f"{key!r} is only in the folders' names, and is not read")
    return files, columns


def other_splits(files: Sequence[GroupedFile], column: Column) -> list[GroupedFile]:
    """The files of the data set's other splits, if they have this column too."""
    own, others = [file.path for file in files], []
    for path in sorted({x for split in shards_by_split(own) for x in split} - {*own}):
        with suppress(DataError):  # It says so when it is opened itself.
            others += [file] if column in columns_in((file := grouped_file(path)).schema) else []
    return others
