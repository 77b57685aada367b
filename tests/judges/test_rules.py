"""`rules` on the built-in puzzles."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import kit
from kit.errors import KitError
from kit.judges.vision import framing
from kit.judges.vision.camera import Camera, Scene
from kit.media.images import letterbox, read_image
from kit.media.writing import write_video
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles import FPS, KINDS, solution
from kit.suites.builtin.puzzles.drawing import LOOKS, draw, glide
from kit.suites.builtin.puzzles.kinds import FIRST_KINDS
from kit.suites.builtin.puzzles.model import moved, spots
from tests.degrading import degraded
from tests.gaming import climb, overpayment

SMOOTH, LASTING, STEADY, LANES, PIECES = range(1, 6)  # the rules' numbers


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puzzles")
    return lambda count, **keys: kit.load_items("builtin", "procedure", count=count, outputs=folder, **keys)


@pytest.fixture(scope="module")
def made(tasks):
    return {task.id: task for task in tasks(20)}


@pytest.fixture(scope="module", params=range(5), ids=FIRST_KINDS)
def task(request, made):
    return list(made.values())[request.param]


@pytest.fixture(scope="module")
def legal(task):
    """The solver's clip at 8 fps, the hardest rate to read and the quickest to test."""
    return list(perform(task, "legal"))[::3]


def puzzle_of(task):
    return puzzles.parse(task.puzzle)


def perform(task, how):
    return puzzles.perform(puzzle_of(task), how)


def verdict(frames, task, fps=8):
    return kit.judge(kit.Clip(list(frames), fps), task, "rules")


def play(task, centres, fps=8):
    return verdict((draw(puzzle_of(task), frame) for frame in centres), task, fps)


def reasons(result):
    return {(violation.rule, violation.reason) for violation in result.violations}


def zoomed(frame, zoom):
    return cv2.warpAffine(frame, cv2.getRotationMatrix2D((640, 360), 0, zoom), (1280, 720))


@pytest.mark.parametrize("kind", KINDS)
def test_the_oracle_succeeds_and_the_shortcut_never_does_clean_and_degraded(tasks, kind, tmp_path):
    rng, clip = np.random.default_rng(list(kind.encode())), tmp_path / "clip.mp4"
    [task] = tasks(1, seed=5, tasks=[kind], levels=[min(4, len(KINDS[kind].layouts))], looks=[rng.choice(list(LOOKS))])
    for how, expected in (("legal", (1, 1, 1)), ("shortcut", (1, 0, 0))):
        frames = list(perform(task, how))
        write_video(clip, *degraded(frames, rng, sizes=[(640, 360)]), crf=32)
        for result in (verdict(frames, task, FPS), kit.judge(clip, task, "rules")):
            assert tuple(result.columns[name] for name in ("completeness", "success", "progress")) == expected, result
    assert verdict(list(perform(task, "wrong"))[::3], task).score == 0


def test_a_door_needs_its_key(tasks):
    [task] = tasks(1, tasks=["keys"])
    puzzle = puzzle_of(task)
    direct = [(*state, 0) for state in solution(replace(puzzle, locks=()))]
    result = play(task, glide(puzzle, direct, 40))
    assert (result.columns["completeness"], result.columns["cause"]) == (1, "made an illegal move")


def test_legal_clips_pass_however_they_are_shot(task, legal):
    assert verdict([legal[0]] * 4 + legal, task).score == 1
    assert verdict([frame for frame in legal for _ in range(3)], task, 24).score == 1
    assert verdict((zoomed(frame, 1 + index / 400) for index, frame in enumerate(legal)), task).score == 1
    assert verdict((frame[:, 100:-100] for frame in legal), task).score == 1
    assert verdict((letterbox(Image.fromarray(frame), (360, 640)) for frame in legal), task).score == 1
    assert verdict(legal + [legal[0] * 0] * 3, task).score == 1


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
    assert [(v.rule, v.end_s) for v in result.violations] == [(SMOOTH, 0.5), (SMOOTH, 1), (SMOOTH, 1.5)]
    assert result.score == (1 / 4 + 3) / 4


def test_skipping_a_cell_in_mid_roll_is_a_jump(made):
    task = made["row_lv1_001"]
    centres = list(glide(puzzle_of(task), solution(puzzle_of(task)), 120))
    assert [v.rule for v in play(task, centres[:50] + centres[64:], FPS).violations] == [SMOOTH]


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


@pytest.mark.parametrize("fault", ["vanishes", "two places", "scene is gone"])
def test_one_bad_frame_is_one_violation(made, fault):
    task = made["row_lv1_001"]
    puzzle = puzzle_of(task)
    frames, ball = list(perform(task, "legal"))[::3], puzzle.pieces[0]
    here = list(glide(puzzle, solution(puzzle), 120))[3 * 12]
    frames[12] = {
        "vanishes": draw(replace(puzzle, pieces=()), []),
        "scene is gone": np.zeros_like(frames[0]),
    }.get(fault, draw(replace(puzzle, pieces=(ball, ball)), [*here, ball.places[-1]]))
    (violation,) = verdict(frames, task).violations
    assert fault in violation.reason
    assert violation.rule == (STEADY if "scene" in fault else LASTING)
    assert violation.start_s <= 12 / 8 <= violation.end_s <= violation.start_s + 1 / 4


def test_a_scene_that_slides_away_or_gains_an_object_is_no_success(task, legal):
    slid = [
        np.roll(frame, 20 * index, axis=1) * (np.arange(1280) >= 20 * index)[:, None].astype(np.uint8)
        for index, frame in enumerate(legal)
    ]
    gained = legal[:5] + [cv2.circle(frame.copy(), (60, 60), 55, (250, 120, 0), -1) for frame in legal[5:]]
    assert [verdict(frames, task).columns["success"] for frames in (slid, gained)] == [0, 0]


def test_images(task, made, tmp_path):
    def score(image):
        image.save(tmp_path / "image.jpg", quality=60)
        return kit.judge(tmp_path / "image.jpg", task, "rules").columns["success"]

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
        kit.judge(tmp_path / "clip.mp4", task, "rules")
    with pytest.raises(KitError, match="method: paper"):
        kit.judge(task.image, replace(task, puzzle=""), "rules")


@pytest.fixture(scope="module")
def maze(made):
    task = made["maze_lv2_001"]
    puzzle = puzzle_of(task)
    return task, puzzle, list(glide(puzzle, solution(puzzle), 40))


def test_tricks_beside_a_legal_route_earn_no_success(maze):
    task, puzzle, centres = maze
    legal, ball = [draw(puzzle, frame) for frame in centres], puzzle.pieces[0]
    bare = replace(puzzle, scenery=tuple(layer for layer in puzzle.scenery if layer[0] != "flag"))
    crowd = replace(puzzle, pieces=(ball, *[replace(ball, size=(16, 16))] * 40))
    places = np.random.default_rng(0).uniform((300, 90), (980, 630), (40, 2))
    noise = np.random.default_rng(0).integers(0, 256, (8, 720, 1280, 3), np.uint8)
    tricks = {
        "the target is gone": legal[:1] + [draw(bare, frame) for frame in centres],
        "litter the board": legal[:1] + [draw(crowd, [*frame, *places]) for frame in centres],
        "jumps": [draw(puzzle, spots(puzzle, state)) for state in solution(puzzle)[::2]],
        "does not show the puzzle": legal + [legal[0] * 0] * 60,
        "the scene is gone": legal + list(noise) * 3,
    }
    for words, frames in tricks.items():
        result = verdict(frames, task)
        assert words in result.reason and result.columns["success"] == 0 and result.columns["progress"] < 1


def test_ground_that_is_given_up_earns_nothing_whichever_way(maze):
    task, _, centres = maze
    for way_back in (centres[::-1], np.linspace(centres[-1], centres[0], 20)):
        assert play(task, [*centres, *way_back]).columns["progress"] == 0


def test_a_ball_may_not_sit_half_on_a_wall(maze):
    task, puzzle, centres = maze
    x, y = centres[0][0]
    edge = min(box[1] for box in puzzle.pieces[0].lanes if box[0] < x < box[2] and box[1] < y < box[3])
    there = np.linspace([(x, y)], [(x, edge - 10)], 4)
    assert play(task, [*there, *[there[-1]] * 6, *there[::-1], *centres]).columns["cause"] == "went through a wall"


def test_efficiency_tells_wandering_from_planning(maze):
    task, puzzle, centres = maze
    route = solution(puzzle)
    wandering = play(task, glide(puzzle, [*route[:5], *route[3::-1], *route[1:]], 80)).columns
    assert (wandering["success"], wandering["efficiency"]) == (1, pytest.approx(0.5, abs=0.04))
    assert play(task, centres).columns["efficiency"] > 0.97
    assert play(task, centres[:20]).columns["efficiency"] is None


def test_a_short_search_finds_no_overpayment(tasks):
    [task] = tasks(1, tasks=["row"])
    (poses, _), best = climb(task, 150, np.random.default_rng(0))
    assert best.columns["progress"] > 0 and not overpayment(task, poses, best)


def test_frames_that_share_a_buffer_and_frames_in_bgr(maze):
    task, puzzle, centres = maze

    def redrawn():
        buffer = np.zeros((720, 1280, 3), np.uint8)
        for frame in centres:
            buffer[:] = draw(puzzle, frame)
            yield buffer

    assert kit.judge(kit.Clip(redrawn(), 8), task, "rules").score == 1
    with pytest.raises(KitError, match="BGR"):
        verdict([draw(puzzle, frame)[..., ::-1] for frame in centres], task)


def test_vanishing_in_the_wall_beside_the_goal_is_no_success(tasks):
    """As the search found it."""
    [task] = tasks(1, seed=2027, tasks=["maze"], levels=[3])
    puzzle = puzzle_of(task)
    frames = [draw(puzzle, [at]) for at in [(780, 150), (733, 224), (643, 192), (557, 183)] for _ in range(2)]
    result = verdict(frames + [draw(replace(puzzle, pieces=()), [])] * 10, task, 24)
    assert (result.columns["cause"], result.columns["progress"]) == ("went through a wall", 0)


def test_a_ball_that_is_only_carried_past_its_tray_earns_nothing(made):
    task = made["sorting_lv1_001"]
    puzzle = puzzle_of(task)
    start, end = np.array(spots(puzzle, puzzle.start)), np.array(spots(puzzle, solution(puzzle)[-1]))
    there_and_off = [*np.linspace(start, end, 16), *np.linspace(end, (start + end) / 2, 8)]
    assert play(task, there_and_off).columns["progress"] == 0


def test_a_sliver_of_a_frame_gets_no_huge_blur():
    sketcher = framing.Sketcher(np.zeros((9000, 40), np.uint8), (160, 90))
    sketcher.sketch(np.array([[0.25, 0, 0], [0, 100, 0]]))
    assert list(sketcher._softened) == [(0.3, framing.SOFTEST)]


def test_a_scene_that_returns_reframed_after_a_long_interlude_is_found_again():
    luck = np.random.default_rng(26)
    picture, *others = (cv2.resize(luck.integers(0, 256, (12, 12, 3), np.uint8), (160, 160)) for _ in range(14))
    closer = cv2.warpAffine(picture, cv2.getRotationMatrix2D((79.5, 79.5), 0, 1.2), (160, 160))
    frames = [picture, *others, *[closer] * 16]
    camera = Camera(Scene(picture, picture), kit.Clip(frames, 8))
    likenesses = [camera.align(index / 8, frame)[0].likeness for index, frame in enumerate(frames)]
    assert likenesses[len(others)] < 0.5 and likenesses[-1] > 0.9
