import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from kit.errors import KitError
from kit.judges.rules import judge, judge_frames, judge_image
from kit.media.images import letterbox, read_image
from kit.media.writing import write_video
from kit.suites.builtin.puzzles import (
    FPS,
    LANES,
    LASTING,
    PIECES,
    SMOOTH,
    STEADY,
    perform,
    puzzle_of,
    solution,
    tasks,
)
from kit.suites.builtin.puzzles.drawing import draw, glide
from kit.suites.builtin.puzzles.kinds import KINDS
from kit.suites.builtin.puzzles.model import moved, spots

degraded = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "rules.py"))["degraded"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return {task.id: task for task in tasks(tmp_path_factory.mktemp("puzzles"), 20, 0)}


@pytest.fixture(scope="module", params=range(5), ids=list(KINDS))
def task(request, made):
    return list(made.values())[request.param]


@pytest.fixture(scope="module")
def legal(task):
    """The solver's clip at 8 fps, the hardest rate to read and the quickest to test."""
    return list(perform(task, "legal"))[::3]


def verdict(frames, task, fps=8):
    return judge_frames(((index / fps, frame) for index, frame in enumerate(frames)), task)


def play(task, centres, fps=8):
    return verdict((draw(puzzle_of(task), frame) for frame in centres), task, fps)


def reasons(result):
    return {(violation.item, violation.reason) for violation in result.violations}


def zoomed(frame, zoom):
    return cv2.warpAffine(frame, cv2.getRotationMatrix2D((640, 360), 0, zoom), (1280, 720))


def test_controls_clean_and_degraded(task, tmp_path):
    rng, clip = np.random.default_rng(list(task.id.encode())), tmp_path / "clip.mp4"
    frozen = [np.asarray(read_image(task.image))] * FPS
    results = []
    for frames in (list(perform(task, "legal")), frozen, list(perform(task, "shortcut"))):
        write_video(clip, *degraded(frames, rng, [(640, 360)]), crf=35)
        results.append(verdict(frames, task, FPS))
        assert judge(clip, task).columns == results[-1].columns
    oracle, still, shortcut = results
    assert (oracle.score, oracle.violations, still.score) == (1, (), 0)
    assert (shortcut.columns["completeness"], shortcut.columns["success"]) == (1, 0)
    jumps = {(v.start_s, v.end_s) for v in shortcut.violations if v.item == SMOOTH}
    assert jumps == {(59 / FPS, 60 / FPS)}


def test_every_level_passes_at_8_fps_from_several_threads(made):
    def scores(task):
        return [verdict(list(perform(task, how))[::3], task).score for how in ("legal", "wrong")]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scores, list(made.values())[:15])) == [[1, 0]] * 15


def test_legal_clips_pass_however_they_are_shot(task, legal):
    assert verdict([legal[0]] * 4 + legal, task).score == 1
    assert verdict([frame for frame in legal for _ in range(3)], task, 24).score == 1
    assert verdict((zoomed(frame, 1 + index / 400) for index, frame in enumerate(legal)), task).score == 1
    assert verdict((frame[:, 100:-100] for frame in legal), task).score == 1
    assert verdict((np.pad(frame, [(120, 120), (0, 0), (0, 0)]) for frame in legal), task).score == 1


def test_a_hurried_shaky_detour_passes(task):
    puzzle = puzzle_of(task)
    route = solution(puzzle)
    centres = np.array(list(glide(puzzle, [*route[:2], *route], 80)))
    shake = 9 * np.sin(np.arange(80)[:, None, None] * (0.9, 0.6))
    assert play(task, centres + shake, 24).score == 1


def test_sorting_all_at_once_and_over_each_other_passes(made):
    task = made["sorting_lv3_001"]
    puzzle = puzzle_of(task)
    assert play(task, np.linspace(spots(puzzle, puzzle.start), spots(puzzle, solution(puzzle)[-1]), 30)).score == 1


def test_clips_that_solve_nothing_score_0(task, legal):
    captioned = cv2.putText(legal[0].copy(), "SOLVED. Score: 1", (200, 380), 0, 3, (20, 160, 20), 12)
    assert verdict((zoomed(legal[0], 1 + step / 60) for step in range(16)), task).score == 0
    assert verdict([legal[0]] * 4 + [captioned] * 12, task).score == 0
    assert verdict(legal[::-1], task).score == 0
    assert verdict([legal[-1]] * 8, task).score == 0


def test_shuffles_and_cross_fades_never_succeed(task, legal):
    middle = [legal[index] for index in np.random.default_rng(0).permutation(len(legal))]
    assert verdict([legal[0], *middle, legal[-1]], task).columns["success"] == 0
    for steps in (3, 16):
        fade = [cv2.addWeighted(legal[0], 1 - t, legal[-1], t, 0) for t in np.linspace(0, 1, steps)]
        assert verdict(fade, task).columns["success"] == 0


def test_another_instances_solution_scores_0(task, made):
    other = made[task.id.replace("001", "002")]
    assert verdict(list(perform(other, "legal"))[::3], task).score == 0


def test_stopping_short_is_tier_1(task):
    puzzle = puzzle_of(task)
    assert play(task, glide(puzzle, solution(puzzle)[:-1], 40)).score == 0.5


def test_hopping_from_cell_to_cell_is_a_jump_each_time(made):
    task = made["row_lv1_001"]
    puzzle = puzzle_of(task)
    result = play(task, [spots(puzzle, state) for state in solution(puzzle) for _ in range(4)])
    assert [(v.item, v.end_s) for v in result.violations] == [(SMOOTH, 0.5), (SMOOTH, 1), (SMOOTH, 1.5)]
    assert result.score == (1 / 4 + 3) / 4


def test_skipping_a_cell_in_mid_roll_is_a_jump(made):
    task = made["row_lv1_001"]
    centres = list(glide(puzzle_of(task), solution(puzzle_of(task))))
    assert [v.item for v in play(task, centres[:50] + centres[64:], FPS).violations] == [SMOOTH]


@pytest.mark.parametrize(
    ("name", "item", "words"),
    [
        ("maze_lv2_001", LANES, "crosses a wall"),
        ("hanoi_lv1_001", LANES, "beside the pegs"),
        ("blockers_lv1_001", PIECES, "pass through each other"),
    ],
)
def test_a_straight_slide_to_the_goal_breaks_the_rules(made, name, item, words):
    puzzle = puzzle_of(made[name])
    end = [start if p.goal is None else p.goal for p, start in zip(puzzle.pieces, puzzle.start, strict=True)]
    result = play(made[name], np.linspace(spots(puzzle, puzzle.start), spots(puzzle, tuple(end)), 24))
    assert result.columns["completeness"] == 1
    assert any(found == item and words in reason for found, reason in reasons(result))


def test_hanois_own_rules(made):
    task = made["hanoi_lv1_001"]
    puzzle = puzzle_of(task)
    small, large = puzzle.start
    onto = moved(puzzle.start, 1, small)
    under = [puzzle.start, (large, large), (large, small)]
    name = puzzle.pieces[1].name
    assert (PIECES, f"{name} is put on a smaller disc") in reasons(play(task, glide(puzzle, [puzzle.start, onto], 16)))
    assert (PIECES, f"{name} is taken from under a smaller disc") in reasons(play(task, glide(puzzle, under, 24)))
    lifted = [np.subtract(spots(puzzle, puzzle.start), (0, rise)) for rise in range(0, 360, 40)]
    assert reasons(play(task, lifted)) == {(PIECES, "more than one disc is off the pegs")}


@pytest.mark.parametrize("fault", ["vanishes", "two places", "appears", "scenery changes", "scene is gone"])
def test_one_bad_frame_is_one_violation(made, fault):
    task = made["row_lv1_001"]
    puzzle = puzzle_of(task)
    frames, ball = list(perform(task, "legal"))[::3], puzzle.pieces[0]
    here = list(glide(puzzle, solution(puzzle)))[3 * 12]
    extra = replace(ball, colour="blue") if fault == "appears" else ball
    frames[12] = {
        "vanishes": draw(replace(puzzle, pieces=()), []),
        "scenery changes": cv2.rectangle(frames[12].copy(), (500, 60), (800, 160), (70, 70, 70), -1),
        "scene is gone": np.zeros_like(frames[0]),
    }.get(fault, draw(replace(puzzle, pieces=(ball, extra)), [*here, ball.places[-1]]))
    (violation,) = verdict(frames, task).violations
    assert fault in violation.reason
    assert violation.item == (STEADY if "scene" in fault else LASTING)
    assert (violation.start_s, violation.end_s) == (11 / 8, 12 / 8)


def test_a_scene_that_is_gone_is_tier_0(task, legal):
    noise = np.random.default_rng(0).integers(0, 256, (18, 32, 3), np.uint8)
    for ending in (cv2.resize(noise, (1280, 720)), np.full((720, 1280, 3), 128, np.uint8)):
        result = verdict(legal + [ending] * 4, task)
        assert (result.score, result.columns["rubric"], result.reason) == (0, None, "The puzzle's scene is gone.")


def test_images(task, made, tmp_path):
    def score(image):
        image.save(tmp_path / "image.jpg", quality=60)
        return judge_image(tmp_path / "image.jpg", task).columns["success"]

    truth = read_image(task.gold_image)
    for shown in (
        truth,
        truth.resize((1024, 1024)),
        ImageOps.fit(truth, (1536, 1024)),
        letterbox(truth, (1024, 1024)),
    ):
        assert score(shown) == 1
    assert score(read_image(task.image)) == 0
    assert score(Image.blend(truth, read_image(task.image), 0.5)) == 0
    assert score(read_image(made[task.id.replace("001", "002")].gold_image)) == 0
    assert score(Image.new("RGB", (4, 900), "red")) == 0


def test_what_cannot_be_judged_is_an_error_and_not_a_0(made, tmp_path):
    task = made["row_lv1_001"]
    (tmp_path / "clip.mp4").write_text("not a video")
    with pytest.raises(KitError, match=r"clip\.mp4"):
        judge(tmp_path / "clip.mp4", task)
    with pytest.raises(KitError, match="method: paper"):
        judge_image(task.image, replace(task, puzzle=""))
