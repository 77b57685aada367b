"""`motion` on a 5 s clip, beside a plain OpenCV version of Physics-IQ's published steps."""

import cv2
import numpy as np

from kit.items import Event, Span
from kit.judges.motion import FPS, WINDOW_SECONDS, judge

from .common import DATA, ENCODERS, Row, made, timed


def read(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    rate = capture.get(cv2.CAP_PROP_FPS)
    wanted = [int((k / FPS + 0.001) * rate) for k in range(FPS * WINDOW_SECONDS)]
    for index in range(wanted[-1] + 1):
        frames += [capture.read()[1]] * wanted.count(index)
    return frames


def masks_and_frames(path):
    frames, masks, background = read(path), [], None
    small = (frames[0].shape[1] // 4, frames[0].shape[0] // 4)
    for frame in frames:
        grey = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (5, 5), 0)
        background = grey.astype(float) if background is None else background
        cv2.accumulateWeighted(grey, background, 0.3)
        mask = cv2.threshold(cv2.absdiff(grey, cv2.convertScaleAbs(background)), 10, 255, cv2.THRESH_BINARY)[1]
        for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
            mask = cv2.morphologyEx(mask, operation, np.ones((5, 5), np.uint8))
        masks.append(cv2.resize(mask, small) > 127)
    return np.array(masks), [cv2.resize(frame, small) / 255 for frame in frames]


def plain(clip, gold):
    (a, a_frames), (b, b_frames) = masks_and_frames(clip), masks_and_frames(gold)

    def overlap(x, y):
        return (x & y).sum() / (x | y).sum() if (x | y).any() else 1.0

    return {
        "spatial_iou": overlap(a.any(axis=0), b.any(axis=0)),
        "spatiotemporal_iou": np.mean([overlap(x, y) for x, y in zip(a, b, strict=True)]),
        "weighted_spatial_iou": np.minimum(a.mean(0), b.mean(0)).sum() / np.maximum(a.mean(0), b.mean(0)).sum(),
        "mse": np.mean([((x - y) ** 2).mean() for x, y in zip(a_frames, b_frames, strict=True)]),
    }


def rows():
    gold = DATA / "camera" / "sam2_cups.mp4"
    event = Event(id="cups", domain="", before=None, gold=Span(gold, 0, WINDOW_SECONDS))
    # The same scene a little late stands in for a generator that is partly right.
    for delay, step in ((0.5, "the item's first clip"), (1.0, "each further clip")):
        late = ("-ss", delay, "-i", gold, "-t", WINDOW_SECONDS, "-an", "-r", 24, *ENCODERS["h264"].split())
        clip = made(f"cups-late-{delay}.mp4", *late)
        ours_s, verdict = timed(judge, clip, event)
        peer_s, expected = timed(plain, clip, gold)
        gap = max(abs(verdict.columns[name] - value) for name, value in expected.items())
        note = f"the four metrics differ by at most {gap:.4f}"
        yield Row(f"`motion`, 5 s of 720p, {step}", ours_s, "plain OpenCV", peer_s, 2, note, gap <= 0.01)
