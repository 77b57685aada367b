"""A file's sound, as mono samples from -1 to 1."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from kit.media.opening import opened, unreadable

Samples = NDArray[np.float32]


def read_audio(media: str | Path, rate: int = 16000) -> Samples:
    """The whole sound track, or no samples if there is none."""
    return np.concatenate([np.zeros(0, np.float32), *(samples for _, samples in _pieces(Path(media), rate))])


def sound_between(media: Path, rate: int, start: float, end: float) -> Iterator[Samples]:
    """The sound between two times on the file's own clock, in pieces, with silence in its gaps."""
    given, total = 0, int((end - start) * rate)
    for time, samples in _pieces(media, rate):
        position = round((time - start) * rate)
        if position >= total:
            return
        if given and abs(position - given) < rate / 50:  # rounded timestamps, not a gap
            position = given
        for offset in range(given, position, rate):
            yield np.zeros(min(rate, position - offset), np.float32)
        given = max(given, position)
        if len(piece := samples[given - position : total - position]):
            given += len(piece)
            yield piece


def _pieces(path: Path, rate: int) -> Iterator[tuple[float, Samples]]:
    """Samples with the time of the first, in playing order."""
    with opened(path) as container:
        if not container.streams.audio:
            return
        stream = max(container.streams.audio, key=lambda s: bool(s.disposition & Disposition.default))
        if not stream.codec_context:
            raise unreadable(path, "its audio codec is not supported")
        resampler, time = av.AudioResampler("fltp", rate=rate), 0.0
        for frame in _then_none(container.decode(stream)):
            for piece in resampler.resample(frame):
                time = time if piece.time is None else piece.time
                # The mean, as FFmpeg's own mix of float channels is louder and may pass 1.
                yield time, np.mean(piece.to_ndarray(), axis=0, dtype=np.float32)
                time += piece.samples / rate


def _then_none(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    yield from frames
    yield None
