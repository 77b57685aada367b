"""`motion` on a 5 s clip, with its alignment, beside a plain OpenCV version of Physics-IQ's steps, which have none."""

import shutil
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import kit
from kit.judges.motion import FPS, WINDOW_SECONDS
from tests.published_physics_iq import published_metrics

from .common import DATA, ENCODERS, FOOTAGE, Row, made, timed

ROUNDS = 12  # fewer leave the ratio to the machine's drift


def read(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    rate = capture.get(cv2.CAP_PROP_FPS)
    wanted = [int((k / FPS + 0.001) * rate) for k in range(FPS * WINDOW_SECONDS)]
    for index in range(wanted[-1] + 1):
        frames += [capture.read()[1]] * wanted.count(index)
    return frames


def plain(clip, gold):
    return published_metrics(read(clip), read(gold), cv2.COLOR_BGR2GRAY)


def rows():
    """The same scene a little late stands in for a generator."""
    seconds, gaps = np.zeros((2, 2)), []
    for name in FOOTAGE:
        source = DATA / "camera" / f"sam2_{name}.mp4"
        encoded = ("-t", WINDOW_SECONDS, "-an", "-r", 24, *ENCODERS["h264"].split())
        gold, *clips = (
            made(f"{name}-from-{start}.mp4", "-ss", start, "-i", source, *encoded) for start in (0, 0.2, 0.4)
        )
        for _ in range(ROUNDS):
            with TemporaryDirectory() as folder:  # the kit has never read these copies
                true, *copies = (shutil.copy(path, folder) for path in (gold, *clips))
                event = kit.make_item("prediction", input_video=source, gold_video=true)
                for turn, clip in enumerate(copies):
                    seconds[turn] += timed(kit.judge, clip, event, "motion")[0], timed(plain, clip, true)[0]
        at_8_fps = [made(f"{path.stem}-8fps.mp4", "-i", path, "-vf", "fps=8") for path in (clips[0], gold)]
        event = kit.make_item("prediction", input_video=source, gold_video=at_8_fps[1])
        columns = kit.judge(at_8_fps[0], event, "motion", physics_iq=True).columns
        gaps += [abs(columns[metric] - value) for metric, value in plain(*at_8_fps).items()]
    note = f"the mean of {len(FOOTAGE)} videos; with `physics_iq`, its four metrics differ by at most {max(gaps):.4f}"
    for step, (ours_s, peer_s) in zip(
        ("an item's first clip", "each further clip"), seconds / len(FOOTAGE) / ROUNDS, strict=True
    ):
        yield Row(f"`motion`, 5 s of 720p, {step}", ours_s, "plain OpenCV", peer_s, 2, note, max(gaps) <= 0.01)
