"""JPEG frames for the VGI-Bench judge, beside one ffmpeg launch per frame, as its reference code does."""

import subprocess
from io import BytesIO

import numpy as np
from PIL import Image

from kit.media.frames import frames_at, probe
from kit.media.images import encode

from .common import Row, footage, timed

FPS, SIDE = 8, 512


def ours(clip):
    frames = frames_at(clip, np.arange(0, probe(clip).duration, 1 / FPS), (SIDE, SIDE))
    return frames.times, [encode(Image.fromarray(pixels), "JPEG") for pixels in frames.pixels]


def launch(clip, time):
    # ffmpeg gives the first frame at or after the time, so aim just before the frame that is wanted.
    source = ["-ss", f"{max(0, time - 0.005):.3f}", "-i", clip, "-frames:v", "1"]
    output = ["-vf", f"scale={SIDE}:-2:flags=area:out_color_matrix=bt601", "-q:v", "3", "-f", "mjpeg", "-"]
    return subprocess.run(["ffmpeg", "-nostdin", *source, *output], capture_output=True, check=True).stdout


def rows():
    clip = footage(seconds=5)
    ours_s, (times, images) = timed(ours, clip)
    peer_s, theirs = timed(lambda: [launch(clip, time) for time in times])
    a, b = ([np.asarray(Image.open(BytesIO(jpeg)), np.float32) for jpeg in side] for side in (images, theirs))
    same = sum(np.argmin([np.abs(frame - other).mean() for other in b]) == i for i, frame in enumerate(a))
    note = f"{same}/{len(a)} frames match the peer's for the same instant"
    yield Row("judge's frames, 5 s of 720p", ours_s, "one ffmpeg launch per frame", peer_s, 10, note, same == len(a))
