"""`ending` on real attempts and on VBVR's own solutions, and its time beside decoding alone."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import kit
from kit.common.files import safe_name
from kit.media.frames import iter_frames
from kit.media.writing import write_video
from tests.degrading import boxed_blurred_tinted

from .common import DATA, Figure, Row, made, timed

SEED = 2027  # no threshold was set on it
RIGHT = ("solution", "degraded solution", "re-encoded solution", "late-starting solution")
FORMS = {"480p": "scale=-2:480", "720p": "scale=-2:720:flags=bilinear", "stretched": "scale=832:480"}


def real_attempts(data):
    """Each with its labels, clip, item, and the item with a near miss as its gold."""
    folder = data / "real-endings"
    items = {item.id: item for item in kit.load_items(folder / "tasks.csv", "procedure")}
    for row in pd.read_csv(folder / "verdicts.csv").itertuples():
        clip, item = folder / "clips" / row.model / f"{row.item}.mp4", items[row.item]
        yield row, clip, item, replace(item, gold_image=folder / "wrong" / f"{row.item}.png")


def real_passes(data):
    passes = {"wrong": [], "right": [], "near miss": []}
    for row, clip, item, near_miss in real_attempts(data):
        if row.right == "no" or (row.right, row.scene_kept) == ("yes", "yes"):
            passes["right" if row.right == "yes" else "wrong"].append(kit.judge(clip, item, "ending").score)
        if row.right == "yes":
            passes["near miss"].append(kit.judge(clip, near_miss, "ending").score)
    return passes


def vbvr_items():
    tasks = pd.read_csv(DATA / "vbvr" / "tasks.csv").query("one_right_ending == 'yes'").task
    return [item for item in kit.load_items(DATA / "vbvr", "procedure") if item.task in set(tasks)]


def reencoded(item, form):
    return made(f"{safe_name(item.id)}-{form}.mp4", "-i", item.gold_video, "-vf", FORMS[form], "-pix_fmt", "yuv420p")


def vbvr_passes(scratch, rng):
    passes, items = {name: [] for name in (*RIGHT, "frozen clip", "other solution")}, vbvr_items()
    for item in items:
        clip = kit.Clip(item.gold_video)
        write_video(scratch, boxed_blurred_tinted(clip.frames, rng), clip.fps, crf=28)
        others = [
            each
            for each in items
            if each.task == item.task and each.gold_image.read_bytes() != item.gold_image.read_bytes()
        ]
        clips = {"solution": [clip], "degraded solution": [scratch], "frozen clip": [kit.Clip([clip.frames[0]] * 8, 8)]}
        clips["re-encoded solution"] = [reencoded(item, name) for name in FORMS]
        clips["late-starting solution"] = [kit.Clip(clip.frames[len(clip.frames) // 2 :], clip.fps)]
        for name, listed in (clips | {"other solution": [each.gold_video for each in others]}).items():
            passes[name] += [kit.judge(each, item, "ending").score for each in listed]
    return passes


def figure(what, scores, least, most):
    goal = f"at least {least}" if least else f"at most {most}"
    return Figure(
        f"`ending`: {what} that pass", f"{sum(scores):.0f} of {len(scores)}", goal, least <= sum(scores) <= most
    )


def decode(clip):
    return sum(1 for _ in iter_frames(clip))


def speed(name, attempts):
    """Each item has checked itself before the clock starts."""
    seconds = np.zeros(2)
    for clip, item in attempts:
        kit.judge(item.image, item, "ending")
        seconds += timed(kit.judge, clip, item, "ending")[0], timed(decode, clip)[0]
    ours, decoding = seconds / len(attempts)
    return Row(f"`ending`, {name}", ours, "decoding it", decoding, 1 / 1.5, f"the mean of {len(attempts)} clips")


def rows():
    real = real_passes(DATA)
    yield figure("real wrong attempts", real["wrong"], 0, 0)
    yield figure("real right attempts with their scene kept", real["right"], 10, 11)
    yield figure("right attempts, judged against a near miss,", real["near miss"], 0, 1)
    with TemporaryDirectory() as folder:
        for name, scores in vbvr_passes(Path(folder, "clip.mp4"), np.random.default_rng(SEED)).items():
            due = len(scores) if name in RIGHT else 0
            yield figure(f"VBVR's {name}s", scores, due, due)
    yield speed("real attempts", [(clip, item) for _, clip, item, _ in real_attempts(DATA)])
    yield speed("VBVR's solutions", [(item.gold_video, item) for item in vbvr_items()])
