"""`motion` and `outcome` on right futures as generators deliver them, and on wrong ones."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kit
from kit.media.frames import iter_frames, probe
from kit.media.images import resized
from kit.media.writing import write_video
from tests.degrading import degraded, exposures

from .common import DATA, Figure

SEED = 2027  # no threshold was set on it


def frames_of(span):
    return [frame for _, frame in iter_frames(span.video, (640, 640), span.start, span.end)]


def right_forms(event):
    before, gold, fps = frames_of(event.before), frames_of(event.gold), probe(event.gold.video).fps
    height, width, _ = gold[0].shape
    margin, small = max(0, width - height * 3 // 2) // 2, (360, 360 * height // width // 2 * 2)

    def paced(pace, rate=24):
        return [gold[int(index)] for index in np.arange(0, len(gold), fps * pace / rate)], rate

    return {
        "as it is": (gold, fps),
        "opening on its input frame": (before[-1:] + gold, fps),
        "0.3 s late": (before[-1:] * round(0.3 * fps) + gold, fps),
        "after replaying 1.5 s of the input": (before[-round(1.5 * fps) :] + gold, fps),
        "at half the pace": paced(0.5),
        "at 0.8 times the pace": paced(0.8),
        "at twice the pace": paced(2),
        "at 8 frames a second": paced(1, 8),
        "cropped to 3:2": ([frame[:, margin : width - margin] for frame in gold], fps),
        "letterboxed upright": ([np.pad(resized(frame, small), [(210, 210), (0, 0), (0, 0)]) for frame in gold], fps),
        "ending on black": (gold[:-4] + [gold[0] * 0] * 8, fps),
        **{name: (frames, fps) for name, frames in exposures(gold).items()},
    }


def wrong_forms(event, other, rng):
    gold, fps = frames_of(event.gold), probe(event.gold.video).fps
    return {
        "reversed": (gold[::-1], fps),
        "shuffled": ([gold[index] for index in rng.permutation(len(gold))], fps),
        "replaced by another item's": (frames_of(other.gold), fps),
        "frozen": (gold[:1] * 40, 8),
    }


def motion(folder, rng):
    events = kit.load_items(DATA / "real-study" / "events.csv", "prediction")
    events += kit.load_items("builtin", "prediction", count=14, seed=SEED, outputs=folder)[::2]
    scores = defaultdict(list)
    for index, event in enumerate(events):
        for is_right, forms in ((True, right_forms(event)), (False, wrong_forms(event, events[index - 1], rng))):
            for name, (frames, fps) in forms.items():
                write_video(clip := folder / f"{index} {name}.mp4", frames, fps, crf=23)
                scores[is_right, name].append(kit.judge(clip, event, "motion").score)
    for (is_right, name), found in scores.items():
        mean, worst = np.mean(found), min(found) if is_right else max(found)
        goal, holds = ("at least 0.8", mean >= 0.8) if is_right else ("at most 0.3", mean <= 0.3)
        yield Figure(f"`motion`: the true future {name}", f"{mean:.2f}, at worst {worst:.2f}", goal, holds)


def real_futures():
    """Generators' continuations of the whole Physics-IQ clips. They have no labels."""
    for clip in sorted((DATA / "real-futures").glob("*/*.mp4")):
        gold = DATA / "camera" / "physics_iq" / clip.name
        verdict = kit.judge(clip, kit.make_item("prediction", input_video=gold, gold_video=gold), "motion")
        start, pace = verdict.columns["start_s"], verdict.columns["pace"]
        found = f"{verdict.score:.2f}, from {start:.2f} s at {pace:.2f} times the pace"
        yield Figure(f"`motion`: {clip.parent.name}", found, "no pass or failure", not verdict.columns["cause"])


def outcome(folder, rng):
    """The gold clip, its twin's, and a cut to the right ending: each degraded, retimed, and half of them cropped."""
    right = []
    for event in kit.load_items("builtin", "prediction", count=56, seed=SEED, outputs=folder):
        gold, twin = (list(kit.Clip(span.video).frames) for span in (event.gold, event.twin_gold))
        for frames, expected in ((gold, 1), (twin, 0), (gold[:1] * 24 + gold[-1:] * 48, 0)):
            is_cropped = rng.random() < 0.5
            frames = [frame[:, 75:-75] for frame in frames] if is_cropped else frames
            sizes = [(720, 480), (648, 432)] if is_cropped else [(832, 480), (640, 360)]
            frames, fps = degraded(frames, rng, pace=2 ** rng.uniform(-1, 1), sizes=sizes)
            write_video(clip := folder / f"{len(right)}.mp4", frames, fps, crf=int(rng.integers(23, 36)))
            right.append(kit.judge(clip, event, "outcome").score == expected)
    yield Figure(
        "`outcome`: right verdicts on degraded clips", f"{sum(right)} of {len(right)}", "98%", np.mean(right) >= 0.98
    )


def rows():
    with TemporaryDirectory() as folder:
        yield from motion(Path(folder), np.random.default_rng(SEED))
        yield from real_futures()
        yield from outcome(Path(folder), np.random.default_rng(SEED))
