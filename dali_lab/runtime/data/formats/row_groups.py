"""Reads a Parquet file by its row groups, and an Arrow file by its record batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...columns import Columns
from ...errors import DataError
from ..storage.caching import cached
from ..storage.failures import LostFileError
from ..storage.files import bad_data
from ..storage.paths import is_url
from ..storage.threads import in_threads
from ..storage.watching import watch

PARQUET_MAGIC, ARROW_MAGIC, STREAM_MAGIC = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_BUFFER_BYTES = 2**22
_ROWS_AT_ONCE = 64

Keys = tuple[str, ...]
"""The name of a column, and then those of the fields inside it."""


class GroupedFile:
    """It holds no open file, so that it serves threads and forked processes."""

    schema: Any
    counts: list[int]
    """How many rows each group has."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, group: int, names: Sequence[str]) -> Any:
        """An Arrow table of these columns."""
        raise NotImplementedError

    def batches(self, file: Any, group: int, keys: Keys) -> Iterator[Any]:
        """Pieces of the column that holds the field, read from this open file."""
        raise NotImplementedError

    def read_all(self, name: str) -> Iterator[Any]:
        """One column, in pieces."""
        groups = range(len(self.counts))
        each = in_threads if is_url(self.path) else map
        return each(lambda group: self.read(group, [name])[name], groups)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        import pyarrow as pa

        is_remote = is_url(path := self.path)
        with (
            self.naming_errors(),
            path.open("rb") if is_remote else pa.memory_map(str(path)) as file,
        ):
            yield file

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        import pyarrow as pa

        watch(self.path)
        try:
            yield
        except LostFileError as error:
            raise bad_data(self.path, str(error.strerror)) from None
        except (DataError, MemoryError):
            raise
        except FileNotFoundError:
            raise bad_data(self.path, "does not exist") from None
        except (pa.ArrowException, OSError, StopIteration) as error:
            if getattr(error, "errno", None):  # Arrow's own OSError for bad data has none.
                raise
            reason = " ".join(str(error).split())[:200]
            raise bad_data(self.path, f"is cut short or damaged ({reason})") from None


class ParquetFile(GroupedFile):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        super().__init__(path)
        with self.opened() as file:
            parquet = pq.ParquetFile(file)
            self.footer, self.schema = parquet.metadata, parquet.schema_arrow
        self.counts = [self.footer.row_group(n).num_rows for n in range(self.footer.num_row_groups)]

    def reader_of(self, file: Any, **options: Any) -> Any:
        import pyarrow.parquet as pq

        return pq.ParquetFile(
            file, metadata=self.footer, pre_buffer=False, page_checksum_verification=True, **options
        )

    def read(self, group: int, names: Sequence[str]) -> Any:
        """A name such as "image.path" reads that field alone."""
        with self.opened() as file:
            return self.reader_of(file).read_row_group(group, names, use_threads=False)

    def batches(self, file: Any, group: int, keys: Keys) -> Iterator[Any]:
        reader = self.reader_of(file, buffer_size=_BUFFER_BYTES)
        for batch in reader.iter_batches(_ROWS_AT_ONCE, [group], [".".join(keys)], False):
            yield batch[keys[0]]


class ArrowFile(GroupedFile):
    """In Arrow's file format, or as the stream that Hugging Face's `datasets` writes."""

    def __init__(self, path: Path, *, is_stream: bool) -> None:
        super().__init__(path)
        self.is_stream = is_stream
        facts = cached(f"record batches {path}", self.survey).facts
        self.counts, self.starts = facts["counts"], facts["starts"]
        with self.opened() as file:
            self.schema = self.reader_of(file).schema

    def reader_of(self, file: Any) -> Any:
        import pyarrow as pa

        options = pa.ipc.IpcReadOptions(use_threads=False)
        return (pa.ipc.open_stream if self.is_stream else pa.ipc.open_file)(file, options=options)

    def survey(self) -> tuple[Any, Columns]:
        """A stream has no list of its batches. One with dictionaries can be read only in turn."""
        with self.opened() as file:
            reader, counts, starts = self.reader_of(file), [], []
            if not self.is_stream:
                counts = [len(reader.get_batch(n)) for n in range(reader.num_record_batches)]
                return {"counts": counts, "starts": None}, {}
            starts.append(file.tell())
            for batch in reader:
                counts.append(len(batch))
                starts.append(file.tell())
            in_turn = reader.stats.num_dictionary_batches
            return {"counts": counts, "starts": None if in_turn else starts}, {}

    def batch(self, file: Any, group: int) -> Any:
        reader = self.reader_of(file)
        if not self.is_stream:
            batch = reader.get_batch(group)
        elif self.starts:
            file.seek(self.starts[group])
            batch = reader.read_next_batch()
        else:
            for _ in range(group + 1):
                batch = reader.read_next_batch()
        batch.validate(full=True)  # Arrow trusts the offsets in a file.
        return batch

    def read(self, group: int, names: Sequence[str]) -> Any:
        import pyarrow as pa

        with self.opened() as file:
            table = pa.Table.from_batches([self.batch(file, group)])
        whole = (name if name in table.schema.names else name.rpartition(".")[0] for name in names)
        return table.select(list(dict.fromkeys(whole)))

    def batches(self, file: Any, group: int, keys: Keys) -> Iterator[Any]:
        yield self.batch(file, group)[keys[0]]


def grouped_file(path: Path) -> GroupedFile:
    with GroupedFile(path).naming_errors(), path.open("rb") as file:
        head = file.read(64)
    if head.startswith(PARQUET_MAGIC):
        return ParquetFile(path)
    if head.startswith((ARROW_MAGIC, STREAM_MAGIC)):
        return ArrowFile(path, is_stream=head.startswith(STREAM_MAGIC))
    if head.startswith(b"version https://git-lfs"):
        raise bad_data(path, "is only a pointer of Git LFS. Fetch the data with `git lfs pull`")
    raise bad_data(path, "is no Parquet or Arrow file" if head else "is empty")
