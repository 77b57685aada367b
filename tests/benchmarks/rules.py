"""How the `rules` judge treats scripted clips, clean and degraded: `python tests/benchmarks/rules.py`."""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from tqdm import tqdm

from kit.judges.rules import judge
from kit.media.images import read_image
from kit.media.writing import write_video
from kit.suites.builtin.puzzles import FPS, perform, tasks

SIZES = [(1280, 720), (960, 544), (832, 480), (720, 480), (640, 360)]
RATES = [8, 12, 16, 24, 25, 30]


def degraded(frames, rng, sizes=SIZES):
    """Frames and their rate after a random colour shift, blur, crop and noise, at another size and rate."""
    size, fps = sizes[rng.integers(len(sizes))], int(rng.choice(RATES))
    left, right, top, bottom = (rng.uniform(0, 0.04, 4) * (1280, 1280, 720, 720)).astype(int)
    grey, turn = (
        np.full((3, 3), 1 / 3),
        cv2.Rodrigues(np.full(3, np.radians(rng.uniform(-12, 12)) / 3**0.5))[0],
    )
    mix = np.diag(rng.uniform(0.88, 1.08, 3)) @ (grey + rng.uniform(0.7, 1.2) * (turn - grey))
    colour = np.hstack([mix * rng.uniform(0.8, 1.05), rng.uniform(-8, 8, (3, 1)) + rng.uniform(-12, 12)])
    gamma = (255 * np.linspace(0, 1, 256) ** rng.uniform(0.8, 1.25)).astype(np.uint8)
    sigma = rng.uniform(0.5, 3) * size[1] / 720
    noise = rng.normal(0, 3, (size[1] + 32, size[0], 3)).astype(np.int8)

    def spoil(frame):
        frame = cv2.resize(frame[top : 720 - bottom, left : 1280 - right], size)
        frame = cv2.LUT(cv2.transform(cv2.GaussianBlur(frame, (0, 0), sigma), colour), gamma)
        return cv2.add(frame, noise[rng.integers(32) :][: size[1]], dtype=cv2.CV_8U)

    return (spoil(frames[index * FPS // fps]) for index in range(len(frames) * fps // FPS)), fps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=105, help="each gives three clips, judged twice")
    parser.add_argument("--seed", type=int, default=90210)
    options = parser.parse_args()
    rng, seconds = np.random.default_rng(options.seed), []
    pairs = {"oracle": [], "frozen": [], "shortcut": []}
    with TemporaryDirectory() as folder:
        clip = Path(folder) / "clip.mp4"
        for task in tqdm(tasks(Path(folder), options.tasks, options.seed), disable=None):
            clips = {
                "oracle": list(perform(task, "legal")),
                "frozen": [np.asarray(read_image(task.image))] * 5 * FPS,
                "shortcut": list(perform(task, "shortcut")),
            }
            for name, frames in clips.items():
                write_video(clip, frames, FPS)
                began = time.process_time()
                clean = judge(clip, task)
                seconds.append(time.process_time() - began)
                write_video(clip, *degraded(frames, rng), crf=int(rng.integers(23, 36)))
                spoilt = judge(clip, task)
                pairs[name].append((clean, spoilt))
                if clean.columns != spoilt.columns:
                    tqdm.write(f"{task.id}, {name}: {clean.score} became {spoilt}")

    print(f"{'clip':10}{'n':>5}{'succeeds':>10}{'degraded':>10}{'mean score':>12}{'degraded':>10}")
    successes = {}
    for name, verdicts in pairs.items():
        successes[name] = np.mean([[v.columns["success"] for v in pair] for pair in verdicts], axis=0)
        scores = np.mean([[v.score for v in pair] for pair in verdicts], axis=0)
        rates = "".join(f"{rate:10.1%}" for rate in successes[name])
        print(f"{name:10}{len(verdicts):5}{rates}{scores[0]:12.3f}{scores[1]:10.3f}")
    same = [clean.columns == spoilt.columns for verdicts in pairs.values() for clean, spoilt in verdicts]
    print(f"Same completeness, rubric score and success when degraded: {sum(same)} of {len(same)}")
    print(f"CPU seconds to judge a clean 5 s clip at 1280×720: {np.mean(seconds):.2f}")
    frozen = any(clean.score for clean, _ in pairs["frozen"])
    return int(successes["oracle"][0] < 1 or frozen or successes["shortcut"].any() or np.mean(same) < 0.98)


if __name__ == "__main__":
    sys.exit(main())
