"""A record for each run of frames, from folders of frames or from video files."""

import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..columns import Columns, Ragged, as_object_array, ranges_of
from ..errors import DataError, counted
from ..plan.schedule import Numbers
from .changes import Change
from .lazy_pixels import source_in, with_images
from .object_rows import check_is_whole, has_object_rows, place_fields
from .rows import unreadable
from .schema import COLUMNS_OF, FATAL, IMAGE_DATA, IMAGE_EXTENT, PROBLEMS, Field
from .subsets import watching_choice
from .table import Part, Table
from .video_frames import Frames

FRAME = "object_frame"
_OF_IMAGE = {*COLUMNS_OF["image"], "image version"}
_FRAME_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)", re.DOTALL)


def frame_columns(number: int, columns: Columns) -> Columns:
    """The columns of clips of images, as if each clip's image were that frame of it."""
    return columns | {name: columns[f"{name} {number}"] for name in columns.keys() & _OF_IMAGE}


class ImageRuns(Change):
    """The objects of all the frames are a clip's. Any other field is its first frame's."""

    def __init__(self, before: Table, sources: Numbers) -> None:
        self.fields, self.sources, self.length = before.fields, sources, sources.shape[1]

    def needs(self, fields: set[str]) -> set[str]:
        return fields - {FRAME} | {*place_fields(self.fields)[:1]} if FRAME in fields else fields

    def __call__(self, columns: Columns, rows: Numbers) -> Columns:
        length, firsts, clips = self.length, np.arange(len(rows)) * self.length, Columns()
        for name, column in columns.items():
            if name not in (PROBLEMS, FATAL) and not has_object_rows(self.fields, name):
                clips[name] = column.take(firsts, 0)
            elif isinstance(column, Ragged):
                clips[name] = Ragged(column.offsets[::length], column.values)
            else:
                clips[name] = as_object_array([*map(_joined, column.reshape(-1, length))])
        for name in columns.keys() & _OF_IMAGE:
            clips |= {f"{name} {n}": columns[name].take(firsts + n, 0) for n in range(length)}
        for lead in [name for name in place_fields(self.fields)[:1] if name in columns]:
            numbers = (columns[lead].owners() % length).astype(np.int32)
            clips[FRAME] = Ragged(clips[lead].offsets, numbers)
        return clips


def _joined(arrays: Any) -> Any:
    return None if any(each is None for each in arrays) else np.concatenate(list(arrays))


class VideoRuns(Change):
    def __init__(self, part: Part, sources: Numbers, frames: Numbers) -> None:
        """`frames` has the numbers of each clip's frames."""
        self.part, self.sources, self.frames = part, sources, frames

    def __call__(self, columns: Columns, rows: Numbers) -> Columns:
        if IMAGE_DATA not in columns:
            return columns
        assert self.sources is not None
        reader, clips = self.part.store.reader, []
        videos = self.part.first_rows(self.sources[rows, 0]).tolist()
        for place, (video, is_bad) in enumerate(zip(videos, unreadable(columns), strict=True)):
            given = source_in(columns, place), reader.file(video), reader.video(video)
            clips.append(None if is_bad else Frames(*given, self.frames[rows[place]]))
        return with_images(columns, clips)


def _runs_of_images(records: Table) -> Iterator[Numbers]:
    """The records of each sequence, in the order of their frames. A sequence is the images of a
    folder whose names differ only in their last number. A missing frame or a new label ends it."""
    sequences: dict[Any, dict[int, int]] = defaultdict(dict)
    for index, (store, row) in enumerate(records.all_origins()):
        stem = posixpath.splitext(name := store.name(row))[0]
        if not (parts := _FRAME_NUMBER.fullmatch(stem)) or "/" in parts[3]:
            raise DataError(f"clips() orders frames by the number in their names. {name} has none.")
        sequences[id(store), parts[1], parts[3]].setdefault(int(parts[2]), index)
    has_class = "labels" in records.fields and not records.fields["labels"].is_per_object
    columns = records.indexed().rows(np.arange(len(records)), ["labels"] if has_class else [])
    is_sound = ~unreadable(columns)
    for frames in sequences.values():
        numbers, indices = np.array(sorted(frames.items())).T
        gaps = np.diff(numbers)
        ends = gaps > 1.5 * np.median(gaps) if len(gaps) else gaps > 0
        if has_class:
            changes = np.diff(columns["labels"][indices], axis=0).reshape(len(gaps), -1).any(1)
            ends |= changes & is_sound[indices][1:] & is_sound[indices][:-1]
        sound = indices[is_sound[indices]]
        sizes = columns[IMAGE_EXTENT][sound]
        for odd in sound[(sizes != sizes[:1]).any(1)][:1].tolist():
            first, other = records.file(int(sound[0])), records.file(odd)
            raise DataError(
                f"The frames {first} and {other} are of one sequence, but differ in size."
            )
        yield from np.split(indices, np.flatnonzero(ends) + 1)


def _starts(counts: Numbers, reach: int, stride: int) -> tuple[Numbers, Numbers]:
    """For sequences of these lengths, the sequence and the first frame of each clip."""
    clips = np.maximum((counts - reach) // stride + 1, 0)
    if not clips.any():
        raise DataError(
            f"A clip spans {reach} frames, and the longest sequence has {counts.max()}."
        )
    return np.arange(len(counts)).repeat(clips), ranges_of(0 * clips, clips) * stride


def _frame_counts(records: Table, reach: int) -> Numbers:
    """A video that cannot be read gives one clip, so that reading it still raises."""
    videos = (store.reader.video(row) for store, row in records.all_origins())
    return np.array([len(video.times) or reach for video in videos])


def clips_of(records: Table, length: int, step: int, stride: int | None = None) -> Table:
    reach, offsets = (length - 1) * step + 1, np.arange(length) * step
    stride = stride or length * step
    form = records.form._replace(frames=length, mask_files=False, mask_ids="own")
    if records.form.is_video and not records.form.frames:
        counts = _frame_counts(records, reach)
        videos, starts = _starts(counts, reach, stride)
        result = records.regrouped(
            videos[:, None],
            lambda part, own, sources: VideoRuns(part, sources, starts[own, None] + offsets),
            storage="array",
            form=form._replace(indexed=False, is_remote=False),
        )
        result = watching_choice(result, partial(_frame_counts, records, reach), counts)
    else:
        _check_frames(records)
        runs = Ragged.joining(list(_runs_of_images(records)), np.zeros(0, np.int64))
        owners, starts = _starts(counts := runs.counts, reach, stride)
        fields = {name: x for name, x in records.fields.items() if name != "mask"}
        fields |= {FRAME: Field("int32", 1, "object")} if place_fields(fields) else {}
        result = records.regrouped(
            runs.values[(runs.offsets[owners] + starts)[:, None] + offsets],
            lambda _, __, sources: ImageRuns(records, sources),
            form=form,
            fields=fields,
            mask_labels=None,
        )
        # All clips of a sequence count as repeats of one record, which a split keeps together.
        result = replace(result, identities=owners)
    if short := int((counts < reach).sum()):
        what = counted(short, "sequence")
        warnings.warn(f"{what} of under {reach} frames gave no clip.", stacklevel=2)
    return result


def _check_frames(records: Table) -> None:
    check_is_whole(records.form, "clips()")
    if records.form.is_fetched:
        raise DataError("clips() needs to know the frames' files, which from_dataset does not.")
    if "mask" in records.fields and records.form.mask_ids != "objects":
        raise DataError("clips() cannot carry a class map for each frame. Open the images alone.")
    if len({id(part.store) for part in records.parts}) < len(records.parts):
        raise DataError("clips() needs each frame once. Make the clips first, and then join them.")
