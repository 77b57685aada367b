import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import kit
from kit import flatten_question
from kit.judges import blind
from kit.judges.context import Context, make_judge
from kit.judges.vision.changes import changed_part
from kit.media.writing import write_video
from kit.tracks.perception import Question
from kit.variants import Variant
from tests.lab import moving_square

ITEM = Question(id="q", video=None, question="What crosses the picture?", options=("A ring", "A square"), answer="B")


@pytest.fixture(scope="module")
def condition(tmp_path_factory):
    return flatten_question(moving_square(tmp_path_factory.mktemp("blind") / "v.mp4"), ITEM.question, ITEM.options)


class Readings:
    def __init__(self, texts):
        self.left = list(texts)

    def text(self, parts, allow_empty=False):
        return self.left.pop(0)


@pytest.mark.parametrize(
    ("transcript", "readings", "expected"),
    [
        ("", [], (0, None, None)),
        ("Option B.", [], (1, "B", None)),
        ("", ["Answer: B", "A sunset"], (1, None, "B")),
        ("Option B.", ["Answer: A"], (0, "B", "A")),
        ("Option A.", ["Answer: B"], (0, "A", "B")),
        ("Option B.", ["Answer: A", "Answer: B"], (0, "B", "A+B")),
        ("", ["What crosses the picture? B. A square"], (0, None, None)),
    ],
)
def test_every_channel_that_answers_must_be_right(condition, tmp_path, transcript, readings, expected):
    cards = [ImageOps.expand(Image.new("RGB", (880, 320), colour), 200) for colour in ["red", "blue"][: len(readings)]]
    pictures = [condition, *cards, condition, Image.new("RGB", condition.size)]  # a blank card is never read
    write_video(tmp_path / "clip.mp4", [np.asarray(picture) for picture in pictures for _ in range(3)], 8)
    ask, given = Readings(readings), kit.Condition(condition, "", ITEM)
    context = Context(make_judge("blind", "perception", tmp_path), Variant(), lambda: given, ask, transcript)
    verdict = blind.judge(kit.Clip(tmp_path / "clip.mp4"), ITEM, context)
    assert (verdict.score, verdict.columns["said"], verdict.columns["shown"]) == expected
    assert ask.left == []


def test_the_input_is_known_through_zoom_and_compression_and_a_mark_on_it_is_not(condition):
    given = np.asarray(condition)
    for box in [(0, 0, 1280, 720), (20, 10, 1250, 705), (64, 36, 1216, 684)]:
        condition.resize((832, 480), box=box).save(jpeg := io.BytesIO(), "JPEG", quality=50)
        assert changed_part(np.asarray(Image.open(jpeg)), given) is None
    marked = condition.copy()
    ImageDraw.Draw(marked).ellipse((300, 100, 600, 180), outline="red", width=6)
    height, width, _ = changed_part(np.asarray(marked), given).shape
    assert (width, height) == pytest.approx((332, 112), abs=10)
