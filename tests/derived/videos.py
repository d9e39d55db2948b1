"""Small videos whose frames say which they are."""

from fractions import Fraction

import av
import numpy as np

CODECS = {
    "h264.mp4": ("libx264", {"x264-params": "bframes=3:b-adapt=0:keyint=12:open-gop=1"}),
    "hevc.mp4": ("libx265", {"x265-params": "bframes=3:b-adapt=0:keyint=12:log-level=none"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12"}),
}


def frame_of(number):
    """A white bar moves to the right, while the background brightens."""
    pixels = np.full((64, 96, 3), (20 + 4 * number, 60, 90), np.uint8)
    pixels[16:48, 2 * number : 2 * number + 8] = 255
    return pixels


def write_video(path, count=40, kind="h264.mp4", rotation=0):
    """Its frame rate varies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    codec, options = CODECS[kind]
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 30, options, width=96, height=64, pix_fmt="yuv420p")
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, time in enumerate(np.cumsum(np.resize([20, 33, 100], count)).tolist()):
            frame = av.VideoFrame.from_ndarray(frame_of(number))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def all_frames(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
