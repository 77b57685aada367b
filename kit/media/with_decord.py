"""Frames from decord, on which published Video-MME numbers rest.

decord hangs on some files and gives the wrong frames of others, so it runs in a process of its own,
against the clock, and its frames are checked against PyAV's.
"""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from kit.errors import KitError
from kit.media.picture import Pixels
from kit.media.source import Source, all_times

LEAST_DECIBELS = 32  # the two libraries convert colours a little differently
PATIENCE_SECONDS, SECONDS_PER_MEGAPIXEL = 30, 0.5


def decord_pixels(source: Source, times: NDArray[np.float64], expected: Pixels) -> Pixels:
    if not find_spec("decord"):
        raise KitError(
            "`decoder: decord` needs decord. Reinstall the kit with its `decord` extra, "
            'e.g. `pip install ".[decord]"`, or use `decoder: pyav`.'
        )

    def refusal(cause: str) -> KitError:
        return KitError(f"decord {cause} {source.path}. Use `decoder: pyav`, which reads this file.")

    indices = np.searchsorted(all_times(source), times).tolist()
    request = json.dumps([str(source.path.absolute()), indices, expected.shape[2], expected.shape[1]])
    limit = PATIENCE_SECONDS + SECONDS_PER_MEGAPIXEL * len(times) * np.prod(source.display.size) / 1e6
    try:
        command = [sys.executable, "-P", "-m", __name__]
        done = subprocess.run(command, input=request.encode(), capture_output=True, timeout=limit)
    except subprocess.TimeoutExpired:
        raise refusal(f"was stopped after {limit:.0f} s on") from None
    if done.returncode or len(done.stdout) != expected.size:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][-200:]
        raise refusal(f"failed ({said}) on")
    pixels = np.frombuffer(done.stdout, np.uint8).reshape(expected.shape).copy()
    for time, theirs, ours in zip(times, pixels, expected, strict=True):
        if np.mean((theirs.astype(np.float32) - ours) ** 2) > 255**2 / 10 ** (LEAST_DECIBELS / 10):
            raise refusal(f"does not give what a player shows at {time:.2f} s of")
    return pixels


def _serve() -> None:
    import cv2
    import decord

    path, indices, width, height = json.load(sys.stdin)
    reader, previous = decord.VideoReader(path), None
    for index in indices:
        if index != previous:
            frame, previous = reader[index].asnumpy(), index
            method = cv2.INTER_AREA if width < frame.shape[1] else cv2.INTER_CUBIC
            frame = cv2.resize(frame, (width, height), interpolation=method)
        sys.stdout.buffer.write(frame.tobytes())


if __name__ == "__main__":
    _serve()
