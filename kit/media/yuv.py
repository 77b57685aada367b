"""From RGB pixels to the frames that H.264 encodes."""

from typing import Any

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from kit.media.picture import Pixels, planes

TO_YUV: dict[str, Any] = {
    "format": "yuv420p",
    "dst_colorspace": Colorspace.ITU709,
    "dst_color_range": ColorRange.MPEG,
    "threads": 1,
}
BLOCK = 32  # pixels. Windows are whole blocks, as the scaler sets itself up again for each new size.
RIM = 8  # pixels: more than the scaler's filter reaches


class Converter:
    """Converting a frame takes as long as encoding it, so only the part that has changed is converted again."""

    def __init__(self) -> None:
        self._scaler = VideoReformatter()
        self._last: tuple[Pixels, VideoFrame] | None = None

    def convert(self, pixels: Pixels) -> VideoFrame:
        """Both sides must be even. The frame is overwritten by the next call."""
        pixels = np.ascontiguousarray(pixels)
        if self._last:
            before, frame = self._last
            # Two rows are a whole number of words, which are quicker to compare than bytes.
            now, then = (each.reshape(len(each) // 2, -1).view(np.uint32) for each in (pixels, before))
            changed = now != then
            if not (in_rows := changed.any(axis=1)).any():
                return frame
            in_columns = changed[in_rows].any(axis=0).repeat(4).reshape(2, -1, 3).any(axis=(0, 2))
            rows, columns = _around(in_rows.repeat(2)), _around(in_columns)
            if (window := pixels[rows[0], columns[0]]).size < 0.8 * pixels.size:
                before[rows[0], columns[0]] = window
                for whole, part, step in zip(planes(frame), planes(self._converted(window)), (1, 2, 2), strict=True):
                    outer, inner = zip(_scaled(*rows, step), _scaled(*columns, step), strict=True)
                    whole[outer][inner] = part[inner]
                return frame
        self._last = pixels.copy(), self._converted(pixels)
        return self._last[1]

    def _converted(self, pixels: Pixels) -> VideoFrame:
        return self._scaler.reformat(VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24"), **TO_YUV)


def _around(changed: NDArray[np.bool]) -> tuple[slice, slice]:
    """Along one side: the window to convert, and the part of it that comes out as it would in the whole frame."""
    first, last = np.flatnonzero(changed)[[0, -1]].tolist()
    length = len(changed)
    start, stop = max(0, (first - 2 * RIM) // BLOCK * BLOCK), min(length, ((last + 2 * RIM) // BLOCK + 1) * BLOCK)
    return slice(start, stop), slice(RIM * (start > 0), stop - start - RIM * (stop < length))


def _scaled(window: slice, part: slice, step: int) -> list[slice]:
    return [slice(each.start // step, each.stop // step) for each in (window, part)]
