from collections import Counter
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest

from kit.errors import KitError
from kit.media.images import read_image
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles import FPS, perform, puzzle_of, solution, tasks
from kit.suites.builtin.puzzles.drawing import draw
from kit.suites.builtin.puzzles.kinds import KINDS
from kit.suites.builtin.puzzles.model import solve, spots

SKILLS = {"planning", "spatial", "temporal", "attribute_grounding", "physics", "affordance", "topology"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("puzzles")


@pytest.fixture(scope="module")
def made(folder):
    return tasks(folder, 17, 0)


def test_any_prefix_is_balanced(made):
    assert len({(task.task, task.level) for task in made[:15]}) == 15
    for count in range(5, 18):
        for field, values in (("task", 5), ("level", 3)):
            counts = Counter(getattr(task, field) for task in made[:count]).values()
            assert len(counts) == values
            assert max(counts) - min(counts) <= 1


def test_tasks_use_the_benchmarks_names(made):
    assert [made[i].id for i in (0, 1, 15)] == ["row_lv1_001", "maze_lv2_001", "row_lv1_002"]
    assert {task.domain for task in made} == {
        "structured_puzzles",
        "visual_organization",
        "spatiotemporal_dynamics",
        "physical_manipulation",
    }
    for task in made:
        assert set(task.skills) <= SKILLS
        assert all(text in task.prompt for text in (task.goal, *task.rubric))
        assert task.goal in task.image_prompt


def test_a_smaller_count_reuses_the_same_tasks_and_files(folder, made, monkeypatch):
    monkeypatch.setattr(puzzles, "draw", None)
    assert tasks(folder, 7, 0) == made[:7]


def test_another_seed_or_look_gets_its_own_files(folder, made, monkeypatch):
    other = tasks(folder, 2, 3)[1]
    assert other.id == "maze_seed3_lv2_001"
    assert other.puzzle != made[1].puzzle
    monkeypatch.setattr(puzzles, "LOOK", "new")
    assert tasks(folder, 1, 0)[0].image != made[0].image


def test_pictures_still_differ_once_layouts_run_out():
    rows = list(islice(puzzles._distinct("row", 0, 0), 999))
    assert len(set(rows)) == 999
    assert max(row.table for row in rows) < 100
    twins = [row for row in rows if replace(row, table=0) == rows[0]][:2]
    assert not np.array_equal(*(draw(row, spots(row, row.start)) for row in twins))


def test_higher_levels_take_more_moves(made):
    moves = {(task.task, task.level): len(solution(puzzle_of(task))) - 1 for task in made}
    for kind in KINDS:
        assert 2 <= moves[kind, "lv1"] < moves[kind, "lv2"] < moves[kind, "lv3"]


def test_the_solver_finds_hanois_known_optimum(made):
    puzzle = puzzle_of(next(task for task in made if task.id == "hanoi_lv3_001"))
    route = solve(puzzle, KINDS["hanoi"].can_move, ((puzzle.pieces[0].goal + 1) % 3,) * 4)
    assert len(route) - 1 == 2**4 - 1
    assert all(np.count_nonzero(np.subtract(*move)) == 1 for move in pairwise(route))


@pytest.mark.parametrize("how", ["legal", "shortcut", "wrong"])
def test_clips_run_from_the_first_frame_to_the_truth_unless_wrong(made, how):
    for task in made[:5]:
        frames = list(perform(task, how))
        assert (len(frames), frames[0].shape) == (5 * FPS, (720, 1280, 3))
        assert np.array_equal(frames[0], read_image(task.image))
        assert not np.array_equal(frames[0], frames[-1])
        assert np.array_equal(frames[-1], read_image(task.gold_image)) == (how != "wrong")


def test_bad_requests_are_refused(folder, made):
    with pytest.raises(KitError, match="at most 14985"):
        tasks(folder, 20000, 0)
    with pytest.raises(KitError, match="legal, shortcut or wrong"):
        perform(made[0], "oracle")
    with pytest.raises(KitError, match="row_lv1_001 is not a built-in task"):
        perform(replace(made[0], puzzle=""), "legal")
