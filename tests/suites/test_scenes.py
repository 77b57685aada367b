from collections import Counter
from random import Random

import cv2
import numpy as np
import pytest
from pymunk import Body

from kit import KitError, load_items
from kit.media.frames import iter_frames
from kit.suites.builtin import scene_items, scenes
from kit.suites.builtin.scenes.drawing import frames
from kit.suites.builtin.scenes.world import World
from kit.suites.suite import Suite

LAP = 2 * len(scenes.KINDS)  # scenes in one round of the kinds
each_kind = pytest.mark.parametrize("kind", scenes.KINDS.values(), ids=list(scenes.KINDS))


@pytest.fixture
def unrendered(tmp_path, monkeypatch):
    """A folder for tests of the items alone."""
    monkeypatch.setattr(scene_items, "write_video", lambda *_: None)
    return tmp_path


def questions_in(folder, count, seed):
    return load_items("builtin", "perception", count=count, seed=seed, outputs=folder)


def events_in(folder, count, seed):
    return load_items("builtin", "prediction", count=count, seed=seed, outputs=folder)


def simulate(kind, cause, seed, nudge=0):
    world, noise = World(), Random(seed)
    ending = kind.build(world, cause, Random(seed))
    for body in world.space.bodies:
        if body.body_type == Body.DYNAMIC:
            body.position += (noise.uniform(-nudge, nudge), noise.uniform(-nudge, nudge))
            body.velocity *= 1 + noise.uniform(-nudge, nudge)
    world.run()
    return world, list(ending.simulated())


def tiles(world, indices):
    small = [cv2.resize(frame, (128, 72), interpolation=cv2.INTER_AREA) for frame in frames(world, indices)]
    return np.array(small, int)


@each_kind
def test_one_option_comes_true_and_a_nudge_does_not_change_it(kind):
    for seed in range(5):
        endings = [simulate(kind, cause, seed)[1] for cause in range(4)]
        assert [sum(ending) for ending in endings] == [1] * 4
        assert endings[0] != endings[2] and endings[1] != endings[3]
        assert [simulate(kind, cause, seed, nudge=0.04)[1] for cause in range(4)] == endings


@each_kind
@pytest.mark.parametrize("cause", [0, 1])
def test_twins_differ_in_the_last_input_tile_and_move_in_different_places(kind, cause):
    one, other = (tiles(simulate(kind, c, 0)[0], range(scenes.CUT - 1, 108, 6)) for c in (cause, cause + 2))
    assert (np.abs(one[0] - other[0]).max(axis=-1) > 60).sum() > 80
    moved, twin_moved = (np.abs(np.diff(clip, axis=0)).max(axis=-1) > 25 for clip in (one, other))
    assert min(moved.sum(), twin_moved.sum()) > 600
    assert (moved & twin_moved).sum() / (moved | twin_moved).sum() < 0.5


def test_twins_share_all_text_but_not_the_answer(unrendered):
    questions, events = questions_in(unrendered, LAP, 3), events_in(unrendered, LAP, 3)
    assert [(q.id, q.video, q.labels) for q in questions] == [(e.id, e.before.video, e.labels) for e in events]
    for one, other in zip(questions[::2], questions[1::2], strict=True):
        assert (one.group, one.question, one.options) == (other.group, other.question, other.options)
        assert one.answer != other.answer
        assert one.labels["twin"] == one.group and one.labels["scene"] == one.id
    for one, other in zip(events[::2], events[1::2], strict=True):
        assert one.description == other.description
        assert one.twin_gold == other.gold != one.gold == other.twin_gold


def test_no_letter_or_option_text_is_a_good_guess(unrendered):
    questions = questions_in(unrendered, 24 * LAP, 0)
    for start in range(0, len(questions), 4):
        assert sorted(question.answer for question in questions[start : start + 4]) == list("ABCD")
    right = Counter((q.labels["task"], q.options["ABCD".index(q.answer)]) for q in questions)
    assert len(right) == 4 * len(scenes.KINDS)
    assert max(right.values()) / 48 < 0.4


def test_a_larger_count_keeps_earlier_scenes_and_a_seed_changes_them(unrendered):
    few, many = questions_in(unrendered, 11, 0), questions_in(unrendered, 30, 0)
    assert few == many[:12]
    assert Counter(q.domain for q in few) == {"Natural Sciences": 6, "Sociology & Humanities": 6}
    both = many + questions_in(unrendered, 30, 1)
    assert len({q.id for q in both}) == len({q.video for q in both}) == 60


def test_videos_are_cut_at_the_inflection_point_and_made_once(tmp_path, monkeypatch):
    events = events_in(tmp_path, 2, 0)
    world = scenes.simulate(scenes.Scene.parse(events[0].scene)).world
    before, gold = ([pixels for _, pixels in iter_frames(s.video)] for s in (events[0].before, events[0].gold))
    assert (len(before), len(gold), gold[0].shape) == (36, 72, (540, 960, 3))
    for stored, index in [(before[-1], 35), (gold[20], 56)]:
        nearby = frames(world, range(index - 1, index + 2))
        assert np.argmin([cv2.norm(stored, frame) for frame in nearby]) == 1
    monkeypatch.setattr(scene_items, "write_video", lambda path, *_: pytest.fail(f"made {path} again"))
    assert events_in(tmp_path, 2, 0) == events
    assert questions_in(tmp_path, 2, 0)[0].video == events[0].before.video


def test_a_changed_scene_gets_a_new_file(unrendered, monkeypatch):
    stored = questions_in(unrendered, 2, 0)[0]
    monkeypatch.setattr(scenes.nature, "FLOOR", 0.7)
    scenes.simulate.cache_clear()
    changed = questions_in(unrendered, 2, 0)[0]
    scenes.simulate.cache_clear()
    assert changed.id == stored.id and changed.video != stored.video


def test_splits_share_no_layout_whatever_the_seed():
    def layouts(split, seed):
        chosen = scene_items.pairs(Suite(path="builtin", count=140, split=split), seed)
        return [frozenset(map(scenes.layout, twins)) for twins in chosen]

    train, test = layouts("train", 1), layouts("test", 2)
    assert not set().union(*train) & set().union(*test)
    assert (len(set(train)), len(set(test))) == (70, 70)


def test_tasks_select_and_a_kind_with_too_few_layouts_says_so(unrendered):
    assert {
        item.labels["task"] for item in load_items("builtin", "perception", count=4, tasks=["ramp"], outputs=unrendered)
    } == {"ramp"}
    with pytest.raises(KitError, match="queue has only about"):
        load_items("builtin", "perception", count=5000, tasks=["queue"], split="test", outputs=unrendered)
