import cv2
import numpy as np
import pytest

import kit
from kit.suites.builtin.scenes import CUT, KINDS, Scene, simulate
from kit.suites.builtin.scenes.drawing import frames
from kit.tracks.controls import COLOUR_BARS
from tests.degrading import degraded


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_outcome_is_read_at_any_pace_and_a_jump_or_the_twins_is_wrong(kind, tmp_path):
    event = kit.load_items("builtin", "prediction", count=2, seed=11, tasks=[kind], outputs=tmp_path)[0]
    before, gold, twin = (list(kit.Clip(span.video).frames) for span in (event.before, event.gold, event.twin_gold))
    simulation, rng = simulate(Scene.parse(event.scene)), np.random.default_rng(list(kind.encode()))

    def read(clip, fps=24):
        columns = kit.judge(kit.Clip(clip, fps), event, "outcome").columns
        return columns["cause"] or columns["shown"]

    simulation.world.trails.clear()  # a model cannot know our trail
    right = [
        (
            before
            + gold
            + [cv2.resize(np.uint8([COLOUR_BARS]), gold[0].shape[1::-1], interpolation=cv2.INTER_NEAREST)] * 7,
        ),
        (list(frames(simulation.world, range(CUT, 108, 3))), 16),
        degraded([frame[:, 75:-75] for frame in gold], rng, pace=0.8),
    ]
    assert [read(*clip) for clip in right] == [simulation.outcome] * 3
    assert read(gold[:1] * 9) == "reached no outcome"
    assert read(gold[:1] * 9 + gold[-1:] * 9) in ("jumped", "reached no outcome")
    assert kit.judge(kit.Clip(twin, 24), event, "outcome").score == 0
    simulate.cache_clear()


def test_an_item_that_is_no_built_in_scene_is_refused_before_any_clip_is_made(lab, service):
    results = lab.events(1, models=["gemini-omni"], judges={"prediction": "outcome"}).run()
    assert ("only the built-in scenes" in results.detail[0], service.jobs) == (True, {})
