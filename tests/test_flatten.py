from pathlib import Path

import numpy as np
import pytest
from PIL import Image, features

from kit import flatten
from kit.errors import KitError
from kit.flatten import add_question, check_text, flatten_motion, flatten_question, font, still_before
from kit.media.writing import write_video

OPTIONS = ["Red", "Green", "Blue", "None"]
GRID = Image.new("RGB", (1280, 504), (255, 0, 0))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A square video at 10 fps whose frame k has the grey level 30 + 3k."""
    path = tmp_path_factory.mktemp("flatten") / "ramp.mp4"
    write_video(path, (np.full((64, 64, 3), 30 + 3 * k, np.uint8) for k in range(70)), 10, crf=4)
    return path


def numbers(levels):
    return np.round((levels.astype(float) - 30) / 3).astype(int).ravel().tolist()


def text_band(image):
    """The rows above the red grid."""
    pixels = np.asarray(image)
    return pixels[: np.argmax((pixels[:, 0] == (255, 0, 0)).all(axis=1)), :, 0]


def test_the_grid_holds_70_frames_in_reading_order_each_filling_its_cell(video):
    pixels = np.asarray(flatten_question(video, "Which colour?", OPTIONS))
    assert pixels.shape == (720, 1280, 3)
    for row, column in ((0, 0), (71, 127)):
        assert numbers(pixels[216 + row :: 72, column::128, 1]) == list(range(70))


def test_letters_are_not_doubled_but_initials_are_kept(video):
    plain = flatten_question(video, "Which?", OPTIONS)
    assert flatten_question(video, "Which?", ["A. Red", "B. Green", "C. Blue", "D. None"]) == plain
    assert flatten_question(video, "Which?", ["A. Red", *OPTIONS[1:]]) != plain


def test_the_strip_shows_seven_frames_from_before_the_inflection_point(video):
    pixels = np.asarray(flatten_motion(video, 1.3))
    assert pixels.shape == (720, 1280, 3)
    assert numbers(pixels[360, 94::182, 1]) == [0, 2, 4, 6, 8, 10, 12]
    assert np.flatnonzero(pixels[:, 640, 1]).tolist() == list(range(269, 451))  # square, and centred
    assert numbers(np.asarray(flatten_motion(video, None, 6.3))[360, 94::182, 1]) == list(range(63, 70))


def test_the_still_is_the_last_frame_before_the_inflection_point(video):
    row = np.asarray(still_before(video, 1.3))[360, :, 1]
    assert set(numbers(row[280:1000])) == {12}
    assert not row[:280].any()


@pytest.mark.parametrize("seed", range(12))
def test_no_text_is_lost_or_touches_an_edge(seed):
    random = np.random.default_rng(seed)

    def words(most):
        lengths = random.choice([2, 5, 9, 160], random.integers(1, most), p=[0.33, 0.33, 0.33, 0.01])
        return " ".join("".join(random.choice(list("WjgÉ①il."), length)) for length in lengths)

    question, options = words(20 * seed + 2), [words(20) for _ in range(random.integers(2, 7))]
    band = text_band(add_question(GRID, question, options))
    assert 216 <= len(band) <= 468
    assert band.min() < 60
    assert min(band[0].min(), band[-1].min(), band[:, :4].min(), band[:, -4:].min()) == 255
    drawn = "".join(flatten._wrap(question, font(20)))
    assert drawn.replace(" ", "") == question.replace(" ", "")


def test_only_a_very_long_question_takes_rows_from_the_grid():
    sentence = "Which of these happens first in the film? "
    assert len(text_band(add_question(GRID, sentence * 20, [sentence * 3] * 4))) == 216
    assert len(text_band(add_question(GRID, sentence * 80, OPTIONS))) > 216


def test_text_that_looks_the_same_is_drawn_the_same():
    assert add_question(GRID, "cafe\u0301\u200b\tnoir\r\n\r\n①", OPTIONS) == add_question(GRID, "café noir\n①", OPTIONS)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("这是什么", r"'这' \(U\+8FD9\).*KIT_FONT"),
        ("a\x00b", r"U\+0000"),
        ("word " * 900, "limit of 4,000"),
        ("line\n" * 40, "44 lines"),
    ],
    ids=["another script", "control", "too long", "too many lines"],
)
def test_text_that_cannot_be_drawn_is_refused(monkeypatch, question, message):
    monkeypatch.delenv("KIT_FONT", raising=False)
    with pytest.raises(KitError, match=message):
        check_text(question, OPTIONS)


def test_right_to_left_text_is_refused_where_it_cannot_be_shaped(monkeypatch):
    monkeypatch.setattr(features, "check", lambda feature: False)
    with pytest.raises(KitError, match="FriBiDi"):
        check_text("ما هذا", OPTIONS)


@pytest.mark.skipif(not features.check("raqm"), reason="needs FriBiDi")
def test_right_to_left_text_starts_at_the_right():
    ink = np.flatnonzero((text_band(add_question(GRID, "מה זה?", [])) < 128).any(axis=0))
    assert 1000 < ink.min() < ink.max() < 1276


def test_kit_font_serves_only_the_text_that_needs_it(monkeypatch, tmp_path):
    usual, other = add_question(GRID, "Which?", OPTIONS), Path(font(10).path).with_name("STIXGeneral.ttf")
    monkeypatch.setenv("KIT_FONT", str(other))
    assert font(10, text="Ⓐ or Ⓑ").path == other
    assert add_question(GRID, "Which?", OPTIONS) == usual
    monkeypatch.setenv("KIT_FONT", str(tmp_path / "absent.ttf"))
    with pytest.raises(KitError, match=r"absent\.ttf"):
        check_text("Ⓐ or Ⓑ", OPTIONS)


def test_one_text_is_not_taken_for_a_list_of_options():
    with pytest.raises(KitError, match="must be a list"):
        flatten_question("unread.mp4", "Which?", "yes")
