"""From an export, through a reward, to a learning curve."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import kit
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.drawing import draw_state


def test_exported_targets_load_again_and_pass_as_the_same_items(lab):
    suites = {
        "procedure": {"path": "builtin", "count": 2, "tasks": ["push", "keys"], "split": "train"},
        "prediction": {"path": "builtin", "count": 2},
    }
    lab.write(
        suites=suites,
        models=["control/frozen"],
        judges={"procedure": "rules", "prediction": "outcome"},
        prediction_input="last_frame",
    )
    done = lab.command("conditions", "--targets")
    assert done.returncode == 0, done.stderr
    for track, method in (("procedure", "rules"), ("prediction", "outcome")):
        manifest = lab.results_folder / "targets" / track / "metadata.csv"
        rows = list(csv.DictReader(io.StringIO(manifest.read_text())))
        items = kit.load_items(manifest, track)
        assert [item.id for item in items] == [row["id"] for row in rows] != []
        for item, row in zip(items, rows, strict=True):
            assert kit.judge(manifest.with_name(row["file_name"]), item, method).score == 1
            assert kit.make_condition(item, prediction_input="last_frame").prompt == row["prompt"] == row["caption"]
        assert "video" not in rows[0]  # Hugging Face's loader makes that column itself
    folder = lab.results_folder / "targets" / "procedure-diffsynth"
    for task, row in zip(
        kit.load_items(folder.with_name("procedure"), "procedure"),
        csv.DictReader(io.StringIO((folder / "metadata.csv").read_text())),
        strict=True,
    ):
        clip = kit.Clip(folder / row["video"])
        assert (len(clip.frames), kit.judge(clip, task, "rules").score, row["prompt"]) == (81, 1, task.prompt)


def test_progress_cannot_be_gamed_from_several_threads(tmp_path):
    [task] = kit.load_items("builtin", "procedure", count=1, tasks=["maze"], levels=[2], outputs=tmp_path)
    legal, half, teleport = (
        list(puzzles.perform(puzzles.parse(task.puzzle), how))[::3] for how in ("legal", "half", "shortcut")
    )
    fade = [cv2.addWeighted(legal[0], 1 - share, legal[-1], share, 0) for share in np.linspace(0, 1, 24)]
    clips = [legal, half, half + legal[-1:] * 4, teleport, fade, legal[:1] * 16]

    def reward(frames):
        tensor = torch.from_numpy(np.stack([frame[::2, ::2] for frame in frames])).permute(0, 3, 1, 2) / 255
        return kit.judge(kit.Clip(tensor, fps=8), task, "rules").columns["progress"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(reward, clips)) == [1, 0.5, 0.5, 0, 0, 0]


@pytest.mark.parametrize("kind", ["push", "blockers"])
def test_fading_from_each_move_to_the_next_earns_nothing(tmp_path, kind):
    for task in kit.load_items("builtin", "procedure", count=2, seed=5, tasks=[kind], levels=[1], outputs=tmp_path):
        puzzle = puzzles.parse(task.puzzle)
        stills = [draw_state(puzzle, state)[::2, ::2] for state in puzzles.solution(puzzle)]
        frames = [
            cv2.addWeighted(a, 1 - share, b, share, 0) for a, b in pairwise(stills) for share in np.linspace(0, 1, 12)
        ]
        assert kit.judge(kit.Clip(frames, fps=24), task, "rules").columns["progress"] == 0


def test_the_shipped_checkpoint_study_draws_its_curves_and_marks_its_scripts(tmp_path):
    study = Path(__file__).parents[1] / "params" / "checkpoints.yaml"
    results = kit.run(study, tmp_path, limit=2)
    learners = results[results.series != ""]
    assert set(results.kind) == {"control"}
    assert learners.groupby(["model", "item"]).seed.nunique().min() == 2
    curve = kit.learning_curve(results)
    assert curve.step.is_monotonic_increasing and curve["mean"].iloc[-1] > curve["mean"].iloc[0]
    page = kit.Report(tmp_path / "checkpoints").save().read_text()
    assert "scripts, not a model" in page and "pass@2" in page


@pytest.mark.parametrize("track", ["procedure", "perception"])
def test_a_large_suite_draws_only_the_items_that_a_run_reaches(lab, track):
    judges = {"procedure": "rules", "perception": "blind"}
    lab.write(
        suites={track: {"path": "builtin", "count": 3000}}, models=["control/frozen"], judges={track: judges[track]}
    )
    assert lab.plan().left.sum() > 3000
    # To tell how long solutions take, it draws one puzzle of each task and level, with its solved picture.
    assert len(drawn := list(lab.outputs.glob("store/builtin/**/*.*"))) == (30 if track == "procedure" else 0)
    if track == "procedure":
        assert lab.run(limit=1).status.value_counts().to_dict() == {"missing": 2999, "scored": 1}
        assert len(list(lab.outputs.glob("store/builtin/**/*.png"))) <= len(drawn) + 2
