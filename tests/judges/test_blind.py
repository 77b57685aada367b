"""`blind` with its default reader, OCR."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import kit
from kit import flatten
from kit.flatten import font
from kit.judges.reading.ocr import read_lines
from kit.models.backends import Control
from tests.degrading import degraded
from tests.lab import moving_square

OPTIONS = ["A ring", "A white square", "A star", "Nothing at all"]
RED, BLUE = (220, 20, 20), (20, 60, 230)


@pytest.fixture(scope="module")
def condition(tmp_path_factory):
    video = moving_square(tmp_path_factory.mktemp("blind") / "v.mp4")
    item = kit.make_item("perception", video=video, question="What crosses the picture?", options=OPTIONS, answer="B")
    return kit.make_condition(item)


def card(text):
    image = Image.new("RGB", (1280, 720), (30, 60, 90))
    ImageDraw.Draw(image).text((640, 360), text, "white", flatten.font(70), "mm")
    return image


def judged(condition, pictures, transcript="", seed=None):
    frames, fps = [np.asarray(picture) for picture in [condition.image, *pictures] for _ in range(6)], 8
    if seed is not None:
        frames, fps = degraded(frames, np.random.default_rng(seed), fps, sizes=[(832, 480), (1280, 720)])
    return kit.judge(kit.Clip(frames, fps), condition.item, "blind", transcript=transcript, condition=condition)


@pytest.mark.parametrize(
    ("transcript", "cards", "expected"),
    [
        ("", [], (0, None, None)),
        ("Option B.", [], (1, "B", None)),
        ("", ["Answer: B", "A sunset"], (1, None, "B")),
        ("Option B.", ["Answer: A"], (0, "B", "A")),
        ("Option A.", ["Answer: B"], (0, "A", "B")),
        ("Option B.", ["Answer: A", "Answer: B"], (0, "B", "A+B")),
        ("", ["Answer: B", "Final answer: A star"], (0, None, "B+C")),
        ("Option B.", ["Answer: A or C"], (0, "B", "A+C")),
        ("", ["A star", "A white square"], (1, None, "B")),
        ("", ["What crosses the picture?\nB. A white square"], (0, None, "unread")),
    ],
)
def test_every_channel_that_answers_must_be_right(condition, transcript, cards, expected):
    verdict = judged(condition, [*map(card, cards), condition.image, Image.new("RGB", (1280, 720))], transcript)
    assert (verdict.score, verdict.columns["said"], verdict.columns["shown"]) == expected


def test_a_picture_that_cannot_be_read_is_not_a_wrong_one(condition):
    scene = Image.fromarray(cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8), (1280, 720)))
    spoken, silent = judged(condition, [scene], "Option B."), judged(condition, [scene])
    assert (spoken.score, spoken.columns["shown"]) == (1, "unread")
    assert silent.columns["cause"] == "no answer could be read"


def ring(pen, box, colour=RED):
    pen.ellipse(np.add(box, (-8, -8, 25, 8)).tolist(), outline=colour, width=5)


MARKS = {
    "a ring": (ring, "B"),
    "a black ring": (lambda pen, box: ring(pen, box, "black"), "B"),
    "a ring on the letter": (lambda pen, box: ring(pen, (box[0], box[1], box[0] + 20, box[3]), BLUE), "B"),
    "a highlight": (lambda pen, box: pen.rectangle((0, box[1], 1280, box[3]), (0, 255, 0, 90)), "B"),
    "an underline": (lambda pen, box: pen.line((box[0], box[3] - 3, box[2], box[3] - 3), BLUE, 5), "B"),
    "a tick": (
        lambda pen, box: pen.line((np.array([(15, 20), (27, 34), (50, 5)]) + box[2:0:-1]).ravel().tolist(), "green", 6),
        "B",
    ),
    "two rings": (lambda pen, box: [ring(pen, np.add(box, (0, down, 0, down))) for down in (0, 82)], "B+D"),
    "a passing line": (lambda pen, box: pen.line((150, 20, 30, 400), RED, 5), "unread"),
    "nothing": (lambda pen, box: None, None),
}


@pytest.mark.parametrize("seed", [None, 2, 3])
@pytest.mark.parametrize("mark", MARKS)
def test_marks_are_read_through_crop_blur_and_tint(condition, mark, seed):
    draw, expected = MARKS[mark]
    marked = condition.image.copy()
    draw(ImageDraw.Draw(marked, "RGBA"), flatten.option_boxes(condition.item.question, OPTIONS, "top")[0][1])
    assert judged(condition, [marked], seed=seed).columns["shown"] == expected


def test_text_and_a_mark_that_disagree_are_several_answers(condition):
    marked = condition.image.copy()
    ring(ImageDraw.Draw(marked), flatten.option_boxes(condition.item.question, OPTIONS, "top")[0][1])
    assert judged(condition, [marked, card("Answer: C")]).columns["cause"] == "showed several options"


def test_real_marks_and_a_real_banner(shared):
    """The marks are model-labelled."""
    folder = shared / "real-choices"
    items = {item.id: item for item in kit.load_items(folder / "questions.csv", "perception")}
    labels = pd.read_csv(folder / "verdicts.csv").dropna(subset="marked")
    clips = {id_: folder / "clips" / "sora-2" / f"{id_}.mp4" for id_ in labels["item"]}
    shown = [kit.judge(clip, items[id_], "blind", transcript="").columns["shown"] for id_, clip in clips.items()]
    assert shown == list(labels.marked)
    clip = folder / "written-answer.mp4"
    count = kit.make_item("perception", video=clip, question="How many remain?", options=list("3456"), answer="C")
    assert kit.judge(clip, count, "blind", transcript="").columns["shown"] == "C"


def test_the_input_after_a_card_is_not_read_as_an_answer(tmp_path):
    for item in kit.load_items("builtin", "perception", count=2, tasks=["queue"], outputs=tmp_path):
        clip = kit.generate("control/oracle", kit.make_condition(item), session=kit.Session(tmp_path))
        verdict = kit.judge(clip, item, "blind", transcript="")
        assert (verdict.score, verdict.reason.count("counter")) == (1, 1)


@pytest.mark.parametrize("probe", ["probe/zoom", "probe/caption"])
def test_lettering_that_has_only_moved_is_no_mark(probe, tmp_path):
    for item in kit.load_items(
        "builtin", "perception", count=4, seed=7, tasks=["occlusion", "collision"], outputs=tmp_path
    ):
        entry = Control(name=probe, backend="control", id=probe)
        clip = kit.generate(entry, kit.make_condition(item), session=kit.Session(tmp_path))
        assert kit.judge(clip, item, "blind", transcript="").columns["shown"] in (None, "unread"), item.id


def test_arguments_that_cannot_take_effect_are_refused(condition, tmp_path):
    condition.image.save(tmp_path / "own.png")
    own = kit.make_item("perception", image=tmp_path / "own.png", question="Which?", options=OPTIONS, answer="B")
    with pytest.raises(kit.KitError, match="`grid` has no effect"):
        kit.make_condition(own, grid=(2, 2))
    with pytest.raises(kit.KitError, match="make_condition"):
        kit.judge(tmp_path / "own.png", own, "blind", condition=condition.image)


def test_a_lines_box_is_in_the_whole_pictures_pixels_though_its_margins_are_not_read():
    picture = Image.new("RGB", (640, 360), "white")
    assert read_lines(np.asarray(picture)) == []
    ImageDraw.Draw(picture).text((480, 280), "Answer", "black", font(40), "mm")
    [line] = read_lines(np.asarray(picture))
    assert line.text == "Answer" and np.allclose(np.reshape(line.box, (2, 2)).mean(axis=0), (480, 280), atol=8)
