"""Finds out which records made a pipeline fail, since DALI's errors do not say."""

import errno
import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..columns import Columns
from ..data.rows import encoded_image, report_problems, span_in
from ..data.schema import IMAGE_DATA, MASK_FILE
from ..errors import DataError
from ..feeding.decoder import Decoder
from ..feeding.source import Source
from ..plan.schedule import Samples

FAULTS_OF_A_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EIO)
"""Other errors, such as a lack of memory or of file handles, are no fault of the record."""


class Fault(NamedTuple):
    record: int
    message: str
    file: str = ""
    """A file that is missing or cut short, which may hold further records."""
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
            return Fault(index, str(error))
        for name, field in (("image", "image"), ("mask", MASK_FILE)):
            if field in fields and (fault := self.fault_of_pixels(index, columns, name)):
                return fault
        return None

    def fault_of_pixels(self, index: int, columns: Columns, name: str) -> Fault | None:
        in_memory = columns[IMAGE_DATA][0] if name == "image" else None
        if isinstance(in_memory, np.ndarray):
            return None
        span = span_in(columns, name, 0)
        record = f"the {name} of record {index} ({self.records.file(index)})"
        where = f"{span.path}: {record}" if in_memory is None else record
        try:
            if in_memory is None:
                size = os.stat(span.path).st_size  # noqa: PTH116
                if size < span.offset + span.size:
                    return Fault(index, f"{where} is cut short", span.path, size)
                if self.records.storage == "path" and size != span.size:
                    return Fault(index, f"{where} has changed since it was indexed")
            data = encoded_image(columns, 0) if name == "image" else span.read()
        except FileNotFoundError:
            return Fault(index, f"{where} is missing", span.path)
        except OSError as error:
            if error.errno not in FAULTS_OF_A_FILE:
                raise
            return Fault(index, f"{where} cannot be read ({error.strerror})")
        try:
            self.decoder.tensors_of([data])
        except RuntimeError as error:
            if "memory" in str(error).lower():
                return None
            return Fault(index, f"{where} cannot be decoded, so it is probably damaged")
        return None
