"""Clips as other programs write them."""

import cv2
import numpy as np
from PIL import Image


def in_opencvs_codec(path, frames, fps):
    """mp4v, which no browser plays."""
    path.parent.mkdir(exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()


def drawn_disc(lab):
    """A study of one such clip, judged by `ending`."""
    given = np.full((96, 160, 3), 255, np.uint8)
    gold = cv2.circle(given.copy(), (80, 48), 20, (0, 0, 0), -1)
    for name, picture in (("given", given), ("gold", gold)):
        Image.fromarray(picture).save(lab.folder / f"{name}.png")
    (lab.folder / "tasks.csv").write_text("id,image,gold_image,prompt\nt,given.png,gold.png,Draw a disc.")
    in_opencvs_codec(lab.folder / "clips" / "t.mp4", [given] * 4 + [gold] * 12, 8)
    models = [{"name": "mine", "folder": "clips"}]
    return lab.write(suites={"procedure": "tasks.csv"}, models=models, judges={"procedure": "ending"})
