"""Finds out which records made a pipeline fail, since DALI's errors do not say."""

import errno
import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import Pipeline

from ..columns import Columns
from ..data.clips import frame_columns
from ..data.lazy_pixels import LazyPixels
from ..data.rows import Span, report_problems, span_in
from ..data.schema import IMAGE_DATA, MASK_FILE
from ..data.storage.failures import LostFileError
from ..data.storage.paths import is_url
from ..data.storage.watching import status_of
from ..errors import DataError
from ..feeding.decoder import Decoder
from ..feeding.source import Source
from ..plan.schedule import Samples

FAULTS_OF_A_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EIO)
"""Other errors, such as a lack of memory or of file handles, are no fault of the record."""


class Fault(NamedTuple):
    record: int
    message: str
    image: object = None
    """What tells the bad image from others. Its tiles, objects or clips share it."""
    shard: str = ""
    """A file of many records that is missing or cut short."""
    size: int = 0
    """How many bytes that file still has."""


def find_faults(source: Source, batches: Iterable[Samples]) -> list[Fault]:
    """Reads and decodes, one by one, the records and partners of the first batch with a fault."""
    if source.records is None:
        return []
    inspector = Inspector(source)
    for samples in batches:
        fields: dict[int, set[str]] = {}
        for reading in source.readings:
            for index in reading.indices_for(samples).tolist():
                fields.setdefault(index, set()).update(reading.stored)
        if faults := [x for index, own in fields.items() if (x := inspector.fault(index, own))]:
            return faults
    return []


def name_bad_files(pipeline: Pipeline, source: Source) -> Pipeline:
    """Has a pipeline that no loader runs say which file it failed on."""
    reference = weakref.ref(pipeline)  # A cycle would keep its threads and its memory.

    def naming(method: str, *arguments: Any, **options: Any) -> Any:
        try:
            return getattr(Pipeline, method)(reference(), *arguments, **options)
        except RuntimeError as error:
            batches = (
                Samples(*(column[each.start : each.stop] for column in each.values[0]))
                for each in list(source.in_flight)
            )
            for fault in find_faults(source, batches)[:1]:
                raise RuntimeError(f"{fault.message}.") from error
            raise

    # `run` gets its batches by the first, and the frameworks' iterators by the second.
    for method in ("outputs", "share_outputs"):
        setattr(pipeline, method, partial(naming, method))
    return pipeline


class Inspector:
    def __init__(self, source: Source) -> None:
        assert source.records is not None
        self.records, decoding = source.records, source.decoding
        options = {"device_id": decoding.device_id, "num_threads": 1}
        device = "cpu" if decoding.device_id is None else decoding.device
        self.decoder = Decoder(self.records, "bytes", 1, device, 0.0, options)

    def fault(self, index: int, fields: set[str]) -> Fault | None:
        try:
            columns = self.records.rows(np.array([index]), fields)
            report_problems(columns, range(1), only_fatal=True)
        except DataError as error:
            return Fault(index, str(error), str(error))
        for name, stored in self.pixels_in(columns, fields):
            source = stored.source if isinstance(stored, LazyPixels) else stored
            span = source if isinstance(source, Span) else None
            try:
                if not (reason := self.damage_of(stored, span)):
                    continue
                size = None
            except OSError as error:
                if not isinstance(error, LostFileError) and error.errno not in FAULTS_OF_A_FILE:
                    raise
                reason, size = f"cannot be read: {error.strerror}", size_left(span)
            message = f"the {name} of record {index} ({self.records.file(index)}) {reason}"
            if span is None:
                return Fault(index, message, message)
            shard = span.path if span.offset and size is not None else ""
            return Fault(index, f"{span.path}: {message}", span, shard, size or 0)
        return None

    def pixels_in(self, columns: Columns, fields: set[str]) -> Iterator[tuple[str, Any]]:
        """The record's image or frames, and its mask: as spans, bytes, arrays or lazy pixels."""
        form = self.records.form
        if "image" in fields:
            frames = range(0 if form.is_video else form.frames)
            for own in [frame_columns(number, columns) for number in frames] or [columns]:
                data = own[IMAGE_DATA][0]
                yield "image", span_in(own, "image", 0) if data is None else data
        if MASK_FILE in fields:
            yield "mask", span_in(columns, "mask", 0)
        elif "mask" in fields:
            yield "mask", columns["mask"][0]

    def damage_of(self, stored: Any, span: Span | None) -> str:
        """Empty if it can be decoded. Raises OSError if it cannot be read."""
        if isinstance(stored, LazyPixels):
            try:
                stored.read()
            except LostFileError:
                raise
            except DataError as error:
                return f"cannot be read: {str(error).removesuffix('.')}"
        elif isinstance(stored, Span | bytes):
            data = span.read() if span else stored
            if span and self.records.storage == "path" and size_left(span) != span.size:
                return "has changed since it was indexed"
            try:
                self.decoder.tensors_of([data])
            except RuntimeError as error:
                if "memory" not in str(error).lower():
                    return "cannot be decoded, so it is probably damaged"
        return ""


def size_left(span: Span | None) -> int:
    """A remote file is gone, or is of another version, so none of it is left."""
    status = None if span is None or is_url(span.path) else status_of(span.path)
    return status.st_size if status else 0
