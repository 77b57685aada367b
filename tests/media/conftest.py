"""Videos whose every frame spells its own number, so that a wrong frame cannot pass for the right one."""

from fractions import Fraction

import av
import numpy as np
import pytest

BITS = 10


class Numbered:
    def __init__(self, folder):
        self.folder = folder

    @staticmethod
    def picture(number, size=(160, 96)):
        stripes = np.array([235 * (number >> bit & 1) + 10 for bit in range(BITS)], np.uint8)
        row = stripes[np.arange(size[0]) * BITS // size[0]]
        return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (size[1], size[0], 3)))

    @staticmethod
    def read(pixels):
        columns = ((np.arange(BITS) + 0.5) * pixels.shape[2] / BITS).astype(int)
        return ((pixels[:, pixels.shape[1] // 2, columns, 1] > 128) @ 2 ** np.arange(BITS)).tolist()

    def write(self, name, times, codec="libx264", options=None, fps=30, pix_fmt="yuv420p", muxer=None):
        """One frame at each time, in seconds."""
        path, clock = self.folder / name, Fraction(1, fps if name.endswith((".avi", ".mpg")) else 30000)
        with av.open(f"file:{path}", "w", container_options=muxer or {}) as output:
            stream = output.add_stream(codec, fps, options or {})
            stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 160, 96, pix_fmt
            stream.cctx.time_base, stream.cctx.thread_count = clock, 1
            for number, time in enumerate(times):
                frame = av.VideoFrame.from_ndarray(self.picture(number), "rgb24")
                frame.pts, frame.time_base = round(time / clock), clock
                output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
        return path


@pytest.fixture
def numbered(tmp_path):
    return Numbered(tmp_path)
