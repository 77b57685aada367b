from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from kit import KitError, load_items
from kit.media.images import read_image
from kit.suites.builtin import puzzle_items, puzzles
from kit.suites.builtin.puzzles import FPS, KINDS, parse, perform, solution
from kit.suites.builtin.puzzles.drawing import LOOKS, draw_state
from kit.suites.builtin.puzzles.kinds import FIRST_KINDS
from kit.suites.builtin.puzzles.model import solve
from kit.suites.suite import Suite

SKILLS = {"planning", "spatial", "temporal", "attribute_grounding", "physics", "affordance", "topology"}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puzzles")
    return lambda count, **keys: load_items("builtin", "procedure", count=count, outputs=folder, **keys)


def layouts(seed, **keys):
    """Without drawing anything."""
    suite = Suite(path="builtin", **keys)
    chosen = puzzle_items._numbers(suite, seed)
    return [puzzles.layout(puzzle_items._series(*slot, seed, suite.split).puzzle(number)) for slot, number in chosen]


def test_any_prefix_is_balanced(tasks):
    made = tasks(17)
    assert len({(task.task, task.level) for task in made[:15]}) == 15
    for count in range(5, 18):
        for field, values in (("task", 5), ("level", 3)):
            counts = Counter(getattr(task, field) for task in made[:count]).values()
            assert len(counts) == values
            assert max(counts) - min(counts) <= 1


def test_ids_stay_apart_when_tasks_and_levels_share_a_factor(tasks):
    made = tasks(12, tasks=["maze", "push", "traps"], levels=[1, 2, 3])
    assert len({(task.task, task.level) for task in made[:9]}) == 9
    assert len({task.id for task in made}) == 12


def test_every_task_uses_the_benchmarks_names_and_states_its_goal_and_rules(tasks):
    assert [tasks(17)[i].id for i in (0, 1, 15)] == ["row_lv1_001", "maze_lv2_001", "row_lv1_002"]
    made = tasks(len(KINDS), levels=[2])
    assert {task.task for task in made} == set(KINDS)
    for task in made:
        assert task.domain in (
            "structured_puzzles",
            "visual_organization",
            "spatiotemporal_dynamics",
            "physical_manipulation",
        )
        assert set(task.skills) <= SKILLS
        assert all(text in task.prompt for text in (task.goal, *task.rubric))
        assert task.goal in task.image_prompt


def test_a_smaller_count_reuses_the_same_tasks_and_files(tasks, monkeypatch):
    made = tasks(17)
    monkeypatch.setattr(puzzle_items, "draw_state", None)
    assert tasks(7) == made[:7]


def test_one_layout_comes_in_every_look_and_its_looks_count_as_one_group(tasks):
    made = tasks(1, tasks=["traps"], looks=list(LOOKS))
    assert len({task.image.read_bytes() for task in made}) == len({task.prompt for task in made}) == 4
    assert len({puzzles.layout(parse(task.puzzle)) for task in made}) == len({task.group for task in made}) == 1


def test_pictures_of_the_first_set_still_differ_once_layouts_run_out():
    series = puzzle_items.Series("row", 1, 0, "")
    rows = [series.puzzle(number) for number in range(1, 1000)]
    assert len(set(rows)) == 999
    twins = [row for row in rows if replace(row, table=0) == rows[0]][:2]
    assert not np.array_equal(*(draw_state(row, row.start) for row in twins))


def test_splits_share_no_layout_whatever_the_seed_and_a_set_repeats_none():
    train, test = (
        layouts(1, count=500, split="train", levels=[1, 2]),
        layouts(2, count=100, split="test", levels=[1, 2]),
    )
    assert (len(set(train)), len(set(test))) == (500, 100)
    assert not set(train) & set(test)


def test_a_layout_is_the_same_in_other_colours(tasks):
    puzzle = parse(tasks(1, tasks=["push"])[0].puzzle)
    ball, block = puzzle.pieces
    swapped = replace(puzzle, pieces=(replace(ball, colour=block.colour), replace(block, colour=ball.colour)), table=3)
    assert puzzles.layout(swapped) == puzzles.layout(puzzle)


def test_a_task_with_too_few_layouts_says_so(tasks):
    with pytest.raises(KitError, match="row level 1 has 2"):
        tasks(3, tasks=["row"], levels=[1])


@pytest.mark.parametrize("kind", KINDS)
def test_higher_levels_take_more_moves_and_are_given_the_time(tasks, kind):
    levels = range(1, len(KINDS[kind].layouts) + 1)
    made = tasks(len(levels), tasks=[kind], levels=list(levels))
    moves = [len(solution(parse(task.puzzle))) - 1 for task in made]
    assert moves[0] >= 2
    assert all(fewer < more or (kind == "row" and fewer == more) for fewer, more in pairwise(moves))
    assert all(task.seconds >= 0.4 * count for task, count in zip(made, moves, strict=True))


def test_the_solver_finds_hanois_known_optimum(tasks):
    puzzle = parse(tasks(1, tasks=["hanoi"], levels=[3])[0].puzzle)
    route = solve(puzzle, KINDS["hanoi"].moves_of(puzzle), ((puzzle.pieces[0].goal + 1) % 3,) * 4)
    assert len(route) - 1 == 2**4 - 1
    assert all(np.count_nonzero(np.subtract(*move)) == 1 for move in pairwise(route))


@pytest.mark.parametrize("how", ["legal", "shortcut", "wrong"])
def test_clips_run_from_the_first_frame_to_the_gold_image_unless_wrong(tasks, how):
    for task in tasks(len(KINDS), levels=[1]):
        frames = list(perform(parse(task.puzzle), how))
        assert (len(frames), frames[0].shape) == (5 * FPS, (720, 1280, 3))
        assert np.array_equal(frames[0], read_image(task.image))
        assert not np.array_equal(frames[0], frames[-1])
        assert np.array_equal(frames[-1], read_image(task.gold_image)) == (how != "wrong")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"count": 20000}, "at most 14985"),
        ({"count": 1, "tasks": ["mase"]}, "Did you mean 'maze'"),
        ({"count": 1, "tasks": [FIRST_KINDS[0]], "levels": [5]}, "levels 1 to 3 only"),
        ({"count": 1, "looks": ["steel"]}, "unknown look"),
    ],
)
def test_bad_requests_are_refused(tasks, keys, message):
    with pytest.raises(KitError, match=message):
        tasks(**keys)
