"""Invented content, in the layouts of Video-MME, Physics-IQ, VGI-Bench, VBVR and others."""

import json
import shutil

import pandas as pd
import pytest
from PIL import Image

import kit
from kit import KitError, load_items
from kit.analysis.report.methods import methods
from kit.analysis.statistics.physics_iq import original_score
from kit.common.files import write
from kit.media.images import encode
from kit.media.writing import write_video
from tests.judges.test_ending import shapes
from tests.lab import FLASH, QUICK, moving_square
from tests.vgi_layout import vgi_folder

OPTIONS = ["A. B.", "B. A.", "C. Both.", "D. Neither."]


def test_video_mme_in_its_three_forms(tmp_path, lab):
    video = moving_square(tmp_path / "data" / "-abcdefghij.MP4")
    about = {"duration": "short", "domain": "Knowledge", "sub_category": "Shapes"}
    questions = [{"task_type": "Counting", "question": f"Which team {n}?", "answer": "B"} for n in (1, 2, 3)]
    asked = [question | {"question_id": f"001-{n}", "options": OPTIONS} for n, question in enumerate(questions, 1)]
    (tmp_path / "videomme").mkdir()
    flat = [{"video_id": "001", "videoID": video.stem} | about | question for question in asked]
    pd.DataFrame(flat).to_parquet(tmp_path / "videomme" / "test-00000-of-00001.parquet")
    nested = json.dumps([{"video_id": "001", "url": video.stem, **about, "questions": asked}])
    (tmp_path / "nested.json").write_text(nested.replace("}]", "},]"))
    evalkit = [
        {"index": n, "video": video.stem, "candidates": str(OPTIONS)} | about | q for n, q in enumerate(questions)
    ]
    pd.DataFrame(evalkit).to_csv(tmp_path / "Video-MME.tsv", sep="\t", index=False)
    for path, first in [
        ("", "001-1"),
        ("videomme/test-00000-of-00001.parquet", "001-1"),
        ("nested.json", "001-1"),
        ("Video-MME.tsv", "0"),
    ]:
        items = load_items(tmp_path / path, "perception")
        assert (len(items), items[0].id, items[0].subdomain, items[0].labels["duration"]) == (
            3,
            first,
            "Shapes",
            "short",
        )
        assert {(q.video, q.options, q.answer) for q in items} == {(video, ("B.", "A.", "Both.", "Neither."), "B")}
    lab.write(suites={"perception": "."}, models=["control/frozen"])
    picked = [[case.item.id for case in lab.write(seed=seed).opened().cases] for seed in range(8)]
    assert {len(ids) for ids in picked} == {1}
    assert len({ids[0] for ids in picked}) > 1


def test_a_run_tells_its_methods_where_the_items_came_from(lab):
    lab.events(1, models=["control/frozen"]).run()
    assert "The prediction items come from the manifest events.csv." in methods(kit.Report(lab.results_folder).sources)
    lab.write(suites={"prediction": "builtin", "procedure": {"path": "builtin", "split": "test"}}, seed=3)
    assert lab.opened().sources == {
        "prediction": "the kit's built-in suite (seed 3)",
        "procedure": "the kit's built-in test split (seed 3)",
    }


@pytest.mark.parametrize(
    ("folder", "source"), [("vr-bench", "VR-Bench"), ("vbvr", "a data set in the layout of VBVR and VMEvalKit")]
)
def test_a_public_data_set_is_named(lab, shared, folder, source):
    lab.write(suites={"procedure": str(shared / folder)}, models=["control/frozen"])
    assert lab.opened().sources == {"procedure": source}


@pytest.mark.parametrize("naming", ["without images/", "with images/", "as exported"])
def test_vr_benchs_clips_are_found_under_the_names_that_the_manual_gives(lab, shared, naming):
    root, saved = (shared / "vr-bench" / "eval").resolve(), {}
    lab.write(suites={"procedure": str(root)}, models=["control/frozen"])
    for case in lab.opened().cases:
        mirrored = case.item.image.relative_to(root).with_suffix(".mp4").as_posix()
        names = {"with images/": mirrored, "without images/": mirrored.replace("images/", "")}
        saved[case.item.id] = lab.folder / "clips" / names.get(naming, f"procedure/{case.file_name}.mp4")
        write(saved[case.item.id], "")
    cases = lab.write(models=[{"name": "mine", "folder": "clips"}]).opened().cases
    assert len(saved) == 45 and {case.item.id: case.file for case in cases} == saved


def test_physics_iq_with_second_takes(lab):
    rows = []
    for number, take, view in [(1, 1, "left"), (2, 1, "right"), (3, 2, "left"), (4, 2, "right")]:
        tail = f"perspective-{view}_take-{take}_trimmed-slide.mp4"
        rows.append({"scenario": f"{number:04}_{tail}", "description": "It slides.", "category": "Solid Mechanics"})
        for folder, part in [("conditioning", "conditioning"), ("testing-videos", "testing")]:
            name = f"iq/split-videos/{folder}/8FPS/{number:04}_{part}-videos_8FPS_{tail}"
            moving_square(lab.folder / name, seconds=2 + take / 2)
    pd.DataFrame(rows).to_csv(lab.folder / "iq" / "descriptions.csv", index=False)
    for name in ("0001_anything.mp4", "0002_perspective-right_trimmed-slide.mp4"):
        moving_square(lab.folder / "mine" / name, seconds=3)  # take 2 itself
    lab.events(suites={"prediction": "iq"}, models=[{"name": "mine", "folder": "mine"}])
    results = lab.run()
    assert (len(results), set(results.group)) == (2, {"trimmed-slide"})
    assert 0 < results.spatiotemporal_iou[0] < 1
    assert original_score(results)["mean"] == pytest.approx(1)

    write(lab.folder / "iq/switch-frames/0001_still.jpg", b"")
    for form, stills in (("last_frame", 1), ("strip", 0)):
        cases = lab.write(prediction_input=form, judges={}).opened().cases
        assert sum(bool(case.item.ready_picture(case.variant)) for case in cases) == stills


def test_vgi_bench_fields(tmp_path):
    items = {item.id: item for item in load_items(vgi_folder(tmp_path), "procedure")}
    maze, knot = items["maze_square_lv2_001"], items["untie_knot_lv1_002"]
    assert (len(items), maze.domain, maze.level, knot.skills) == (
        8,
        "structured_puzzles",
        "lv2",
        ("topology", "physics"),
    )
    assert (maze.goal, maze.rubric, maze.rubric_sees) == (
        "Reach the exit",
        ("No jumps", "No walls", "One piece"),
        "image",
    )
    assert items["maze_square_lv1_001"].gold_image.name == "maze_square_lv1_001_gt.png"
    assert (knot.rubric, knot.gold_text, knot.image_prompt) == (("Only for two",), "A straight rope.", "")
    assert items["untie_knot_lv1_001"].rubric == ("No cuts",)


@pytest.mark.parametrize("content", [None, "{", '{"rubric": "be nice"}', '{"rubric": [" "]}'])
def test_a_bad_rubric_is_refused_before_any_call(tmp_path, content):
    rubric = next(vgi_folder(tmp_path).rglob("_judge_rubric_maze_square.json"))
    rubric.write_text(content) if content else rubric.unlink()
    with pytest.raises(KitError, match=rubric.name):
        load_items(tmp_path, "procedure")


def test_published_generations_are_judged_under_either_name(lab, service):
    root = vgi_folder(lab.folder / "vgi")
    clips = root / "eval_res" / "video_model_res" / "sora2"
    for name in (
        "maze_square/maze_square_lv1_001",
        "untie_knot/sora2_untie_knot_lv1_002",
        "untie_knot/_untie_knot_lv2_001",
    ):
        moving_square(clips / f"{name}.mp4")
    (root / "images").mkdir()
    shutil.copy(next(root.rglob("maze_square_lv1_001.png")), root / "images")
    models = [
        {"name": "sora-2", "folder": str(clips)},
        {"name": "drawn", "folder": "vgi/images", "output": "image"},
    ]
    lab.write(suites={"procedure": "vgi"}, models=models, judges={"procedure": {"model": FLASH}}, budget_usd=5)
    assert lab.run().groupby(["model", "status"]).size().to_dict() == {
        ("drawn", "missing"): 3, ("drawn", "scored"): 1, ("sora-2", "missing"): 6, ("sora-2", "scored"): 2,
    }  # fmt: skip
    models.append({"name": "nano-banana-2.1", **QUICK})
    results = lab.write(suites={"procedure": {"path": "vgi", "subset": "with-clips"}}).run()
    assert (len(results), set(results.success), set(results.kind)) == (4, {1}, {"video", "image"})
    half = lab.write(suites={"procedure": {"path": "vgi", "subset": "half"}}).opened().cases
    assert sorted(case.item.id[:-4] for case in half if case.model.name == "sora-2") == [
        f"{task}_lv{level}" for task in ("maze_square", "untie_knot") for level in (1, 2)
    ]


@pytest.mark.parametrize(("fault", "status"), [("drop", "unconfirmed"), ("filtered", "refused"), ("empty", "error")])
def test_an_image_service_is_paid_once(lab, service, fault, status):
    vgi_folder(lab.folder / "vgi")
    lab.write(suites={"procedure": "vgi"}, models=[{"name": "nano-banana-pro", **QUICK}], budget_usd=5)
    service.faults["read"].append(fault)
    assert lab.run(limit=2).status.tolist().count(status) == 1


@pytest.mark.parametrize(
    ("folders", "ids"),
    [
        (
            ["In-Domain/G-1_sort/00000", "In-Domain/G-2_maze/00000"],
            ["In-Domain/G-1_sort/00000", "In-Domain/G-2_maze/00000"],
        ),
        (["chess_task/chess_0000", "maze_task/maze_0000"], ["chess_0000", "maze_0000"]),
    ],
    ids=["VBVR", "VMEvalKit"],
)
def test_sample_folders_whose_files_all_have_one_name(lab, service, folders, ids):
    for number, folder in enumerate(folders):
        write(lab.folder / "data" / folder / "prompt.txt", f"Solve puzzle {number}.")
        Image.new("RGB", (64, 64), (90 * number, 0, 0)).save(lab.folder / "data" / folder / "first_frame.png")
        moving_square(lab.folder / "clips" / f"{folder}.mp4", shade=40 * number)
    models, judges = [{"name": "mine", "folder": "clips"}], {"procedure": {"model": FLASH}}
    results = (
        lab.write(suites={"procedure": "data"}, models=models, judges=judges, budget_usd=1).run().set_index("item")
    )
    assert set(results.status) == {"scored"}
    for number, (name, folder) in enumerate(zip(ids, folders, strict=True)):
        assert results.question[name] == f"Solve puzzle {number}."
        assert results["clip"][name].endswith(f"{folder}.mp4")


def test_vbvr_pros_rl_set_and_wrop(tmp_path):
    write(tmp_path / "rl/G-1_sort/00000/video/prompt.txt", "Sort them.")
    gold = moving_square(tmp_path / "rl/G-1_sort/00000/video/ground_truth.mp4")
    for picture in (gold.parents[1] / "first_frame.png", gold.with_name("final_frame.png")):
        Image.new("RGB", (64, 64)).save(picture)
    [task] = load_items(tmp_path / "rl", "procedure")
    assert (task.id, task.prompt, task.gold_video, task.gold_image) == ("G-1_sort/00000", "Sort them.", gold, picture)

    write((sample := tmp_path / "wrop/cups_task/cups_0000") / "prompt.txt", "A cup covers the ball.")
    before = moving_square(sample / "input_video.mp4")
    with pytest.raises(KitError, match=r"(?s)no target_video.*cups_0000"):
        load_items(tmp_path / "wrop", "prediction")
    after = moving_square(sample / "target_video.mp4")
    [event] = load_items(tmp_path / "wrop", "prediction")
    assert (event.id, event.domain, event.description) == ("cups_0000", "cups", "A cup covers the ball.")
    assert (event.before.video, event.gold.video) == (before, after)


def test_video_think_bench_is_a_manifest_and_ending_judges_clips_and_images_and_is_audited(lab):
    entries = []
    for number in range(2):
        for name, picture in (("puzzles", shapes()), ("solutions", shapes(number))):
            write(lab.folder / f"ring/{name}/{number}.png", encode(Image.fromarray(picture)))
        write(lab.folder / f"images/p{number}.png", encode(Image.fromarray(shapes(0))))
        write_video(lab.folder / f"ring/videos/p{number}.mp4", [shapes()] * 4 + [shapes(1)] * 8, 8)
        paths = {"image": f"puzzles/{number}.png", "solution_image_path": f"solutions/{number}.png"}
        entries.append({"id": f"p{number}", "prompt": "Ring it.", **paths})
    write(lab.folder / "ring/data.json", json.dumps(entries))
    suite = {"path": "ring/data.json", "columns": {"gold_image": "solution_image_path"}}
    models = [{"name": "clips", "folder": "ring/videos"}, {"name": "images", "folder": "images", "output": "image"}]
    rows = lab.write(suites={"procedure": suite}, models=models, judges={"procedure": "ending"}, audit=2).run()
    assert rows.sort_values(["model", "item"]).score.tolist() == [0, 1, 1, 0]
    audit = kit.load_results(lab.results_folder, "audit.csv")
    assert set(audit.expected) == {0, 1}
    assert audit.score.tolist() == audit.expected.tolist()
