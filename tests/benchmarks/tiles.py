"""70 tiles from one video, beside the fastest of four other ways. Each runs once, in a fresh process."""

import importlib
import os
import pickle
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Interpolation

from kit.media.frames import sample_frames

from .common import Row, footage, looped, timed

N, TILE, FPS = 70, (128, 72), 30
LEAST_DECIBELS, MOST_MEGABYTES = 38, 200


def indices(count):
    return np.linspace(0, count - 1, N).astype(int).tolist()


def ours(path):
    frames = sample_frames(path, N, TILE, stretch=True)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return frames, int(peak[1]) / 1000


def with_decord(path):
    import decord

    reader = decord.VideoReader(path, width=TILE[0], height=TILE[1])
    reader.get_batch(indices(len(reader))).asnumpy()


def with_torchcodec(path):
    import cv2
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=0, dimension_order="NHWC")
    for index in indices(len(decoder)):
        cv2.resize(decoder[index].numpy(), TILE, interpolation=cv2.INTER_AREA)


def with_opencv(path):
    import cv2

    capture = cv2.VideoCapture(path)
    for index in indices(capture.get(cv2.CAP_PROP_FRAME_COUNT)):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        cv2.resize(capture.read()[1], TILE, interpolation=cv2.INTER_AREA)


def with_pyav(path):
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        wanted = set(indices(round(container.duration / av.time_base * FPS)))
        for index, frame in enumerate(container.decode(video=0)):
            if index in wanted:
                frame.to_ndarray(width=TILE[0], height=TILE[1], format="rgb24")


ROUNDS = 5
PEERS = {  # each with the modules to import before its clock starts
    "decord": (with_decord, "decord"),
    "torchcodec": (with_torchcodec, "cv2", "torchcodec.decoders"),
    "OpenCV seeking": (with_opencv, "cv2"),
    "sequential PyAV": (with_pyav,),
}


def serve(path, function, *modules):
    for module in modules:
        importlib.import_module(module)
    pickle.dump(timed(globals()[function], path), sys.stdout.buffer)


def apart(path, limit, function, *modules):
    """Seconds and result, from a process that is stopped after `limit` seconds: decord can hang."""
    code = f"import sys, {__name__} as tiles; tiles.serve(*sys.argv[1:])"
    command = [sys.executable, "-c", code, str(path), function.__name__, *modules]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, timeout=limit, check=True)
    return pickle.loads(done.stdout)


def in_turn(path, peers):
    """The median seconds of the kit and of these peers. They take turns, as a machine's speed drifts."""
    rounds = [[apart(path, 300, *how)[0] for how in [(ours,), *map(PEERS.get, peers)]] for _ in range(ROUNDS)]
    seconds, *theirs = np.median(rounds, axis=0)
    return seconds, dict(zip(peers, theirs, strict=True))


@cache
def every_tile(path):
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        method = Interpolation.AREA | Interpolation.FULL_CHR_H_INT
        frames = container.decode(video=0)
        return np.stack([frame.reformat(*TILE, "rgb24", interpolation=method).to_ndarray() for frame in frames])


def row(name, base, loops, goal):
    path, truth = looped(base, loops) if loops > 1 else base, every_tile(base)
    with av.open(path) as container:  # WebM rounds times to the millisecond, so the rate alone would not do
        stamps = np.sort([float(packet.pts * packet.time_base) for packet in container.demux(video=0) if packet.size])
    stamps -= stamps[0]
    expected = np.searchsorted(stamps, np.linspace(0, stamps[-1], N) + 0.001, "right") - 1
    with path.open("rb") as file:  # so that whoever goes first does not pay for the disk
        while file.read(2**24):
            pass
    _, (frames, megabytes) = apart(path, 300, ours)
    right = int((abs(frames.times - stamps[expected]) < 1e-4).sum())
    error = ((frames.pixels.astype(float) - truth[expected % len(truth)]) ** 2).mean(axis=(1, 2, 3)).max()
    decibels = 10 * np.log10(255**2 / error) if error else np.inf

    times, notes = {}, []
    for peer, how in PEERS.items():
        try:
            times[peer], _ = apart(path, min(times.values(), default=25) + 5, *how)
            notes.append(f"{peer} {times[peer]:.2f} s")
        except subprocess.TimeoutExpired:
            notes.append(f"{peer} stopped as slower")
        except subprocess.CalledProcessError as failure:
            notes.append(f"{peer} {'not installed' if b'ModuleNotFound' in failure.stderr else 'fails'}")
    seconds, times = in_turn(path, [peer for peer in times if times[peer] < 1.2 * min(times.values())])
    fastest = min(times, key=times.get)
    quality = f"at least {decibels:.0f} dB from" if error else "identical to"
    note = f"{right}/{N} right frames, {quality} a full decode, {megabytes:.0f} MB; a first try: {', '.join(notes)}"
    correct = right == N and decibels >= LEAST_DECIBELS and (goal == 1 or megabytes < MOST_MEGABYTES)
    return Row(f"70 tiles, {name}", seconds, fastest, times[fastest], goal, note, bool(correct))


def rows():
    for name, loops in (("76 s", 2), ("9 min", 14), ("40 min", 63)):
        yield row(f"{name} of 720p H.264", footage(), loops, 2)
    for codec in ("vp9", "av1", "hevc"):
        yield row(f"76 s of 720p {codec.upper()}", footage(codec), 2, 1)
    yield row("60 s of 1080p H.264", footage(height=1080, seconds=20), 3, 1)
    yield row("10 s of 4K H.264", footage(height=2160, seconds=5), 2, 1)
    yield row("5 s of 720p H.264", footage(seconds=5), 1, 1)
