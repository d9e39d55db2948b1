"""What a video file holds, and decoding exact frames of it with PyAV.

A frame's number is its rank by the time at which it is shown. That holds with B-frames, which are
stored out of order, and with a rate that varies.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from ..plan.schedule import Numbers
from .lazy_pixels import LazyPixels, opened
from .rows import Span

CONTAINERS = "mov,mp4,matroska,webm,avi"
"""FFmpeg's other formats include playlists, which would have it open further files and URLs."""
MOST_BYTES_FOR_A_GPU = 32 * 2**20
"""DALI's decoder takes a whole file for each clip."""
_GPU_CODECS = ("h264", "hevc", "vp9")
_BT_601 = (2, 5, 6)
"""FFmpeg's numbers for that colour space, and for none. DALI knows no other."""


class Video(NamedTuple):
    times: Numbers
    """When each frame is shown, in the stream's own units and in ascending order."""
    height: int
    width: int
    """Of the upright frames."""
    turns: int
    """The quarter turns, counter-clockwise, that make a frame upright."""
    suits_gpu: bool
    """Whether DALI's decoder gives the same frames."""


@contextmanager
def _stream_of(file: Span | bytes) -> Iterator[Any]:
    """Every error for a bad file becomes a ValueError."""
    import av

    try:
        with av.open(opened(file), "r", options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.video:
                raise ValueError("it has no video stream")
            container.streams.video[0].codec_context.thread_count = 1
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise ValueError(error.strerror or "it is damaged") from None


def survey_video(file: Span) -> Video:
    """It reads every packet, and decodes the first frame."""
    with _stream_of(file) as stream:
        times, hidden, first = [], 0, None
        for packet in stream.container.demux(stream):
            if packet.size and (packet.pts is None or packet.is_corrupt):
                raise ValueError(
                    "it is cut short" if packet.is_corrupt else "its frames have no times"
                )
            hidden += packet.is_discard
            times += [packet.pts] if packet.size and not packet.is_discard else []
            first = first or next(iter(packet.decode()), None)
        if first is None:
            raise ValueError("it has no frame")
        if len(times) + hidden < stream.frames:
            raise ValueError("it is cut short")
        # A video that was cut without being encoded again may start with frames that cannot show.
        shown = np.unique([time for time in times if time >= first.pts])
        turns = round(first.rotation / 90) % 4
        is_plain = first.format.name == "yuv420p" and int(first.colorspace) in _BT_601
        is_plain &= stream.codec_context.name in _GPU_CODECS and int(first.color_range) != 2
        is_plain &= not (turns or hidden) and len(shown) == len(times)
        height, width = (first.height, first.width)[:: -1 if turns % 2 else 1]
        return Video(shown, height, width, turns, is_plain and file.size <= MOST_BYTES_FOR_A_GPU)


@dataclass(frozen=True, eq=False)
class Frames(LazyPixels):
    """A clip, as uint8 [F, H, W, 3]."""

    video: Video
    numbers: Numbers

    def read(self) -> NDArray[np.uint8]:
        try:
            with _stream_of(self.source) as stream:
                return self._decoded(stream)
        except (OSError, ValueError) as error:
            where = f"frames {self.numbers[0]} to {self.numbers[-1]}"
            raise DataError(f"{self.name}: its {where} cannot be decoded: {error}.") from None

    def _decoded(self, stream: Any) -> NDArray[np.uint8]:
        times, start, back = self.video.times, int(self.numbers[0]), 0
        wanted = times[self.numbers].tolist()
        clip = np.empty((len(wanted), self.video.height, self.video.width, 3), np.uint8)
        # A seek may land on a key frame that is shown after the wanted frame. It is then repeated
        # from further back.
        while True:
            time = times[start - back] if start > back else times[0] - np.ptp(times) - 1
            stream.container.seek(int(time), stream=stream)
            if self._fill(clip, stream, wanted):
                return clip
            if start <= back:
                raise ValueError("they are damaged or missing")
            back = 2 * back + 4

    def _fill(self, clip: NDArray[np.uint8], stream: Any, wanted: list[int]) -> bool:
        """Decodes on from where the stream is, and tells whether all the frames were found."""
        from av.video.reformatter import VideoReformatter

        count, converter, needed = 0, VideoReformatter(), set(wanted)
        for packet in stream.container.demux(stream):
            # A frame that no other is made from is decoded only if it is wanted.
            is_needed = packet.pts in needed or not packet.size
            stream.codec_context.skip_frame = "DEFAULT" if is_needed else "NONREF"
            for frame in packet.decode():
                if frame.pts > wanted[count] or (frame.pts in needed and frame.is_corrupt):
                    return False
                if frame.pts == wanted[count]:
                    clip[count] = self._upright(converter.reformat(frame, format="rgb24"))
                    count += 1
                if count == len(wanted):
                    return True
        return False

    def _upright(self, frame: Any) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = np.rot90(frame.to_ndarray(), self.video.turns)
        if pixels.shape[:2] != (self.video.height, self.video.width):
            raise ValueError("their size differs from that of the first frame")
        return pixels
