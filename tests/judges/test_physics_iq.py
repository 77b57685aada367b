"""The official metrics, against the published steps written out plainly."""

import cv2
import numpy as np
import pytest

import kit
from kit.analysis.statistics.physics_iq import official_scores
from kit.media.writing import write_video
from tests.judges.test_motion import rolling
from tests.published_physics_iq import published_masks, published_metrics

NAME = "{}_{}_{}FPS_perspective-left_take-{}_trimmed-ball.mp4"
DESCRIPTION = "The ball is then released."


@pytest.fixture
def verified(lab):
    root = lab.folder / "physics-IQ-benchmark-verified"
    for number, take, turn in (("0001", 1, 1), ("0199", 2, 0.7)):
        frames = list(rolling(30, 5, (320, 180), turn, stop=2))
        write_video(root / "split-videos/testing/30FPS" / NAME.format(number, "testing-videos", 30, take), frames, 30)
        cleaned = [np.dstack([mask * (np.arange(320) < 160)] * 3).astype(np.uint8) for mask in published_masks(frames)]
        write_video(root / "video-masks/real/30FPS" / NAME.format(number, "video-masks", 30, take), cleaned, 30)
    (root / "switch-frames").mkdir()
    cv2.imwrite(
        str(root / "switch-frames/0001_switch-frames_anyFPS_perspective-left_trimmed-ball.jpg"), frames[0][..., ::-1]
    )
    (root / "descriptions_base.csv").write_text(
        f"scenario,description,category\n0001_perspective-left_take-1_trimmed-ball.mp4,{DESCRIPTION},Solid Mechanics"
    )
    return root


def test_metrics_are_taken_at_the_models_rate_and_size_with_no_alignment(verified):
    [item] = kit.load_items(verified, "prediction")
    made, real = list(rolling(16, 5, (640, 360), 0.8, stop=2)), kit.Clip(item.gold.video).frames
    places = np.linspace(0, 149, 80)
    gold = [(real[int(at)] * (1 - at % 1) + real[min(int(at) + 1, 149)] * (at % 1)).astype(np.uint8) for at in places]
    columns, expected = kit.judge(kit.Clip(made, 16), item, "motion").columns, published_metrics(made, gold)
    assert {name: columns[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert "mse" not in kit.judge(kit.Clip(made[:64], 16), item, "motion").columns


def test_verified_uses_its_own_masks_prompt_runs_and_formula(verified, lab):
    [item] = kit.load_items(verified, "prediction")
    assert kit.make_condition(item, prediction_input="last_frame").prompt == DESCRIPTION
    for run, turn in ((1, 1), (2, -1)):
        write_video(
            lab.folder / f"runs/mine-bpp-run_0{run}/0001_perspective-left_trimmed-ball.mp4",
            rolling(30, 5, (320, 180), turn, stop=2),
            30,
        )
    model = {"name": "mine", "folder": "runs"}
    rows = lab.write(
        suites={"prediction": verified.name},
        models=[model],
        judges={"prediction": "motion"},
        prediction_input="last_frame",
        repeats=2,
    ).run()
    assert lab.opened().sources == {"prediction": "Physics-IQ Verified"}
    assert rows.spatial_iou[0] < 0.6  # the true future itself, against masks that keep only the left half
    ratios = [
        rows[name] / rows[f"take2_{name}"] for name in ("spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou")
    ]
    expected = np.clip([*ratios, rows.take2_mse / rows.mse.clip(1e-12)], 0, 1).mean(axis=0)
    assert rows.physics_iq_verified.tolist() == pytest.approx(expected, abs=0.01)
    score, spread, _ = official_scores(rows)
    assert score["mean"] == pytest.approx(expected.mean(), abs=0.01)
    assert spread["text"] == f"{100 * rows.physics_iq_verified.std():.2f} over 2 runs"
