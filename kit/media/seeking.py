"""The fast way to chosen frames: decode only what they depend on, a keyframe group per thread.

The pixels are exactly those of a full decode. Skipping H.264's loop filter would save up to a fifth of
the time, but it leaves some tiles under 38 dB.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

from av import InvalidDataError, VideoFrame, VideoStream
from av.video.reformatter import VideoReformatter

from kit.media.picture import Pixels, Size
from kit.media.source import SLACK, CannotSeek, Packet, Source, keyframe_group, opened_picture, shown

THREADS = min(os.process_cpu_count() or 1, 8)
SHORT_SECONDS = 20  # too few keyframe groups to share out, so the decoder's own threads do better


def times_near(source: Source, time: float) -> Sequence[float]:
    """Frame times in order, among them the last at or before `time` and the one after it."""
    if source.times:
        return source.times
    with opened_picture(source.path, source.reorder_depth) as (container, stream):
        group, _ = keyframe_group(container, stream, source.timestamp(time))
        return [source.time(stamp) for stamp in shown(group) if stamp >= source.origin]


def seek_frames(source: Source, instants: Sequence[float], size: Size) -> list[tuple[float, Pixels]]:
    """The time and pixels of the frame on screen at each instant. Instants must be in order."""
    targets = [source.timestamp(instant + SLACK) for instant in instants]
    threads = THREADS if instants[-1] - instants[0] > SHORT_SECONDS else 1
    chosen: list[int] = []  # a frame's timestamp for each target that a thread has taken so far
    pictures: dict[int, Pixels] = {}
    turn = Lock()

    def work() -> None:
        with opened_picture(source.path, source.reorder_depth) as (container, stream):
            scaler = VideoReformatter()
            stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", 1 if threads > 1 else 0  # 0 lets FFmpeg choose
            while True:
                with turn:
                    if (done := len(chosen)) == len(targets):
                        return
                    group, following = keyframe_group(container, stream, targets[done])
                    stamps = shown(group)
                    if not stamps or stamps[0] > targets[done] or len(set(stamps)) < len(stamps):
                        raise CannotSeek
                    stop = len(targets) if following is None else bisect_left(targets, following)
                    wanted = [stamps[bisect_right(stamps, target) - 1] for target in targets[done:stop]]
                    chosen.extend(wanted)
                for stamp, frame in _decode_group(stream, group, set(wanted)):
                    pictures[stamp] = source.display.show(frame, size, scaler)

    with ThreadPoolExecutor(threads) as pool:
        for future in [pool.submit(work) for _ in range(threads)]:
            future.result()
    if not pictures.keys() >= set(chosen):
        raise CannotSeek
    return [(source.time(stamp), pictures[stamp]) for stamp in chosen]


def _decode_group(stream: VideoStream, group: list[Packet], wanted: set[int]) -> Iterator[tuple[int, VideoFrame]]:
    needed = max(index for index, packet in enumerate(group) if packet.pts in wanted) + 1
    codec = stream.cctx
    # With several temporal layers, an HEVC frame marked as unreferenced may still be needed by a higher one.
    header = codec.extradata or b""
    one_layer = len(header) > 21 and header[0] == 1 and header[21] >> 3 & 7 == 1
    can_skip = codec.name == "h264" or (codec.name == "hevc" and one_layer)
    for packet in [*group[:needed], None]:
        if packet is not None and can_skip:
            codec.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
        try:
            frames = stream.decode(packet)
        except InvalidDataError as error:
            raise CannotSeek from error
        yield from ((frame.pts, frame) for frame in frames if frame.pts in wanted and not frame.is_corrupt)
