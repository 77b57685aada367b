"""`ending`, on puzzles drawn here and on real attempts."""

import cv2
import numpy as np
import pytest
from PIL import Image

import kit
from kit.media.writing import write_video
from kit.tracks.controls import COLOUR_BARS
from tests.benchmarks.endings import real_passes
from tests.degrading import boxed_blurred_tinted

CELL, SIDE, GREEN, RED = 32, 20, (40, 170, 60), (220, 30, 30)
GIVEN = {(2, 3), (4, 7), (5, 7), (9, 2), (14, 5), (17, 8)}
ANSWER = {(row, SIDE - 1 - column) for row, column in GIVEN}


def grid(cells, others=(), colour=RED):
    picture = np.full((SIDE, SIDE, 3), 255, np.uint8)
    for some, own in ((cells, GREEN), (others, colour)):
        for cell in some:
            picture[cell] = own
    picture = picture.repeat(CELL, 0).repeat(CELL, 1)
    picture[::CELL] = picture[:, ::CELL] = 150
    return picture


def shapes(*ringed, width=4, colour=RED):
    picture = np.full((480, 640, 3), 250, np.uint8)
    for index, x in enumerate((130, 320, 510)):
        cv2.rectangle(picture, (x - 30, 210), (x + 30, 270 - 15 * index), (60, 80, 190), -1)
        if index in ringed:
            cv2.circle(picture, (x, 240), 70, colour, width, cv2.LINE_AA)
    return picture


@pytest.fixture
def puzzle(tmp_path):
    def make(given, gold):
        for name, picture in (("given", given), ("gold", gold)):
            Image.fromarray(picture).save(tmp_path / f"{name}.png")
        return kit.make_item("procedure", image=tmp_path / "given.png", gold_image=tmp_path / "gold.png", prompt="Do.")

    return make


def judged(item, *pictures):
    return kit.judge(kit.Clip([picture for picture in pictures for _ in range(8)], 8), item, "ending")


def test_each_failure_has_its_cause_and_no_more_progress_than_it_earned(puzzle):
    given, gold, half = grid(GIVEN), grid(GIVEN | ANSWER), set(sorted(ANSWER)[:3])
    item = puzzle(given, gold)
    endings = {
        "": ([gold], 1),
        "nothing changed": ([given], 0),
        "answer incomplete": ([grid(GIVEN | half)], 0.5),
        "wrong answer": ([grid(GIVEN, ANSWER)], 0),
        "extra marks": ([grid(GIVEN | ANSWER | {(12, 12)})], 5 / 6),
        "scene changed": ([grid({(row, column) for row in range(SIDE) for column in range(SIDE)})] * 3, 0),
        "reached it and then lost it": ([gold, grid(GIVEN | half)], 0.5),
    }
    for cause, (pictures, progress) in endings.items():
        verdict = judged(item, given, *pictures)
        assert (verdict.score, verdict.columns["cause"]) == (float(not cause), cause)
        assert verdict.columns["progress"] == pytest.approx(progress, abs=0.1), cause
        assert "success" not in verdict.columns


@pytest.mark.parametrize("seed", range(3))
def test_delivery_changes_no_verdict(puzzle, seed):
    given, gold = grid(GIVEN), grid(GIVEN | ANSWER)
    item, rng = puzzle(given, gold), np.random.default_rng(seed)
    for last, score in ((gold, 1), (grid(GIVEN | set(sorted(ANSWER)[1:])), 0)):
        zoomed = cv2.resize(last[12:-8, 8:-12], last.shape[:2])
        for pictures in ([given, last], [given, last, zoomed], [given, last, last, last * 0]):
            assert judged(item, *boxed_blurred_tinted(pictures, rng)).score == score


def test_a_ring_may_have_any_width_and_shade_but_no_second_one(puzzle):
    item = puzzle(shapes(), shapes(1))
    for ring in ({"width": 2}, {"width": 12}, {"colour": (170, 20, 25)}):
        assert judged(item, shapes(), shapes(1, **ring)).score == 1
    assert judged(item, shapes(), shapes(1, 2)).columns["cause"] == "extra marks"
    assert judged(item, shapes(), shapes(0)).columns["cause"] == "wrong answer"


def test_a_frozen_grid_is_not_slid_onto_its_answer(puzzle):
    item = puzzle(grid(GIVEN), grid({(row, column + 1) for row, column in GIVEN}))
    assert judged(item, grid(GIVEN)).columns["cause"] == "nothing changed"
    too_far = grid({(row, column + 2) for row, column in GIVEN})
    Image.fromarray(too_far).save(item.image.with_name("far.png"))
    assert judged(item, grid(GIVEN), too_far).columns["cause"] == "wrong answer"
    assert kit.judge(item.image.with_name("far.png"), item, "ending").score == 0


def test_an_image_and_a_gold_video(puzzle, tmp_path):
    item = puzzle(shapes(), shapes(1))
    assert [kit.judge(image, item, "ending").score for image in (item.gold_image, item.image)] == [1, 0]
    write_video(tmp_path / "gold.mp4", [shapes()] * 4 + [shapes(1)] * 4, 8)
    filmed = kit.make_item("procedure", image=item.image, gold_video=tmp_path / "gold.mp4", prompt="Do.")
    assert [judged(filmed, shapes(), shapes(index)).score for index in (1, 2)] == [1, 0]


def test_an_item_whose_gold_changes_nothing_or_disagrees_with_itself_gets_no_score(puzzle, tmp_path):
    with pytest.raises(kit.KitError, match="shows no change"):
        judged(puzzle(shapes(), shapes()), shapes())
    item = puzzle(shapes(), shapes(1))
    write_video(tmp_path / "gold.mp4", [shapes()] * 4 + [shapes(2)] * 4, 8)
    both = kit.make_item(
        "procedure", image=item.image, gold_image=item.gold_image, gold_video=tmp_path / "gold.mp4", prompt="Do."
    )
    with pytest.raises(kit.KitError, match="its own solution"):
        judged(both, shapes(), shapes(1))


def test_real_attempts(shared):
    passes = {name: (sum(scores), len(scores)) for name, scores in real_passes(shared).items()}
    assert (passes["wrong"], passes["right"]) == ((0, 11), (11, 11))
    assert passes["near miss"][0] <= 1


def test_colour_bars_that_resemble_the_board_are_a_closing_card(tmp_path):
    [task] = kit.load_items("builtin", "procedure", count=1, seed=7, outputs=tmp_path, tasks=["blockers"], levels=[3])
    bars = np.array([COLOUR_BARS], np.uint8).repeat(720, 0).repeat(183, 1)[:, :1280]
    given, gold = (np.asarray(Image.open(path).convert("RGB")) for path in (task.image, task.gold_image))
    assert judged(task, given, gold, gold, bars).score == 1


def test_an_outline_whose_colour_the_video_washes_out_is_taken_for_no_tint(shared, tmp_path):
    items = [item for item in kit.load_items(shared / "vbvr", "procedure") if item.task == "O-10_shape_outline_fill"]
    session = kit.Session(outputs=tmp_path)
    clips = [
        kit.generate("control/oracle", kit.make_condition(item, session=session), session=session) for item in items
    ]
    assert [kit.judge(clip, item, "ending").score for clip, item in zip(clips, items, strict=True)] == [1] * 3


def test_a_clip_need_not_open_on_the_input(puzzle):
    def discs(*places):
        picture = np.full((480, 480, 3), 255, np.uint8)
        for x, y in places:
            cv2.circle(picture, (x, y), 50, GREEN, -1, cv2.LINE_AA)
        return picture

    given, halfway, gold = (discs((240 - far, 240 - far), (240 + far, 240 + far)) for far in (150, 100, 50))
    item = puzzle(given, gold)
    assert [judged(item, first, gold).score for first in (gold, halfway, given * 0)] == [1, 1, 1]
    assert judged(item, halfway, halfway).score == 0
    assert judged(item, gold, given).columns["cause"] == "reached it and then lost it"


@pytest.mark.parametrize("field", ["image", "gold_image"])
def test_a_picture_that_was_deleted_is_named(puzzle, field):
    task = puzzle(shapes(), shapes(1))
    (gone := getattr(task, field)).unlink()
    with pytest.raises(kit.KitError, match=f"{gone.name}: there is no such file"):
        kit.judge(kit.Clip([shapes(), shapes(1)], 2), task, "ending")
