"""From a decoded frame to the RGB pixels that a player shows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from av import VideoFrame, VideoStream
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from numpy.typing import NDArray

from kit.common.opencv import cv2

Pixels = NDArray[np.uint8]
Size = tuple[int, int]  # width, height

PQ, HLG = 16, 18  # the HDR transfer functions, as ITU-T H.273 numbers them
# Of red and blue, by H.273's number for the matrix: BT.709, and BT.601, which FFmpeg assumes where none is named.
LUMA_WEIGHTS = {1: (0.2126, 0.0722)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
# Without full chroma, FFmpeg's scaler darkens the picture by two levels.
SHRINKING, ENLARGING = (each | Interpolation.FULL_CHR_H_INT for each in (Interpolation.AREA, Interpolation.BICUBIC))
WHITE_NITS = 203  # where HDR puts a sheet of paper (ITU-R BT.2408)
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@dataclass(frozen=True)
class Display:
    """How stored pixels are shown: transposed, then flipped, and stretched to `size`."""

    size: Size
    transposed: bool
    flip_x: bool
    flip_y: bool
    transfer: int

    @classmethod
    def of(cls, stream: VideoStream, frame: VideoFrame) -> Display:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        width = max(1, round(frame.width * (stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1)))
        if abs(b) > abs(a):
            return cls((frame.height, width), True, c < 0, b < 0, frame.color_trc)
        return cls((width, frame.height), False, a < 0, d < 0, frame.color_trc)

    def upright(self, stored: Pixels) -> Pixels:
        pixels = stored.swapaxes(0, 1) if self.transposed else stored
        return np.ascontiguousarray(pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])

    def show(self, frame: VideoFrame, size: Size, scaler: VideoReformatter) -> Pixels:
        """Scaling happens inside the colour conversion, so no full-size RGB frame is made."""
        width, height = size[::-1] if self.transposed else size
        hdr = self.transfer in (PQ, HLG)
        rgb = scaler.reformat(
            frame,
            width,
            height,
            "rgb48le" if hdr else "rgb24",
            interpolation=SHRINKING if width < frame.width else ENLARGING,
            threads=1,
        )
        pixels = rgb.to_ndarray()
        return self.upright(_tone_map(pixels.astype(np.uint16), self.transfer) if hdr else np.asarray(pixels, np.uint8))

    def shrink(self, frame: VideoFrame, size: Size, scaler: VideoReformatter) -> Pixels:
        """`show` to within a level or two, in a third of the time. It is for judging: a condition must never change."""
        width, height = size[::-1] if self.transposed else size
        is_usual = frame.format.name == "yuv420p" and frame.colorspace in LUMA_WEIGHTS
        if not is_usual or self.transfer in (PQ, HLG) or width >= frame.width:
            return self.show(frame, size, scaler)
        small = scaler.reformat(frame, width, height, "yuv444p", interpolation=Interpolation.AREA, threads=1)
        to_rgb = _to_rgb(frame.colorspace, frame.color_range == ColorRange.JPEG)
        return self.upright(np.asarray(cv2.transform(cv2.merge(planes(small)), to_rgb), np.uint8))


def planes(frame: VideoFrame) -> list[Pixels]:
    """Y, U and V, in the frame's own memory."""
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


@cache
def _to_rgb(colorspace: int, is_full_range: bool) -> NDArray[np.float64]:
    """The 3×4 matrix from YUV."""
    red, blue = LUMA_WEIGHTS[colorspace]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])
    spans, zero = ((255, 255, 255), (0, 128, 128)) if is_full_range else ((219, 224, 224), (16, 128, 128))
    to_rgb = np.linalg.inv(to_yuv) * 255 / spans
    return np.column_stack([to_rgb, -to_rgb @ zero])


def fit(shape: Size, box: Size) -> Size:
    """The largest size of this shape inside the box."""
    scale = min(box[0] / shape[0], box[1] / shape[1])
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """Linear light for each 16-bit code, with paper white at 1 (ITU-R BT.2100)."""
    code = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = code ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
    else:
        scene = np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    return np.asarray(nits / WHITE_NITS, np.float32)


def _tone_map(codes: NDArray[np.uint16], transfer: int) -> Pixels:
    """Shadows and mid-tones keep their brightness; highlights roll off with their hue kept."""
    light = np.maximum(_light(transfer)[codes] @ BT2020_TO_BT709.T, 0)
    peak = np.maximum(np.maximum(light[..., :1], light[..., 1:2]), light[..., 2:])
    return np.asarray(255 * (light / np.sqrt(1 + peak**2)) ** (1 / 2.2) + 0.5, np.uint8)
