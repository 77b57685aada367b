"""A file's sound, as mono samples from -1 to 1."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from kit.errors import KitError
from kit.media.opening import opened, unreadable
from kit.media.source import packets

Samples = NDArray[np.float32]
MAX_HOURS = 4  # about 1 GB at 16 kHz


def read_audio(media: str | Path, rate: int = 16000) -> Samples:
    """The whole sound track, or no samples if there is none."""
    pieces, count = [np.zeros(0, np.float32)], 0
    for _, samples in _pieces(Path(media), rate):
        pieces.append(samples)
        if (count := count + len(samples)) > MAX_HOURS * 3600 * rate:
            raise KitError(f"{media} is over the limit of {MAX_HOURS} hours of sound. Cut it into parts.")
    return np.concatenate(pieces)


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
        if not stream.cctx:
            raise unreadable(path, "its audio codec is not supported")
        time = 0.0
        decoded = chain.from_iterable(map(stream.decode, chain(packets(container, stream), [None])))
        # A broadcast may change its channels or rate part-way, and a resampler takes only one kind of frame.
        for _, frames in groupby(decoded, lambda f: (f.format.name, f.layout.name, f.rate)):
            resampler = av.AudioResampler("fltp", rate=rate)
            for piece in chain.from_iterable(map(resampler.resample, chain(frames, [None]))):
                time = time if piece.time is None else piece.time
                yield time, _mono(piece.to_ndarray())
                time += piece.samples / rate


def _mono(channels: NDArray[Any]) -> Samples:
    """The mean, as FFmpeg's own mix is louder and may pass 1. Channels in opposite phase would cancel out in it."""
    if len(channels) == 2 and channels[0] @ channels[1] < -0.5 * np.prod(np.linalg.norm(channels, axis=1)):
        channels = channels * [[1], [-1]]
    return np.asarray(np.mean(channels, axis=0, dtype=np.float32))
