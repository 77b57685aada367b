import json

import pandas as pd
import pytest

import kit
from kit.analysis.results import complete, load_run
from kit.common.tabular import write_csv
from kit.store.columns import COLUMNS


def study(folder, *changes, models=()):
    row = {
        "track": "perception",
        "model": "m",
        "item": "001",
        "status": "scored",
        "score": 1,
        "clip_hash": "h",
    }
    write_csv(folder / "results.csv", complete(pd.DataFrame([row | change for change in changes or [{}]])))
    (folder / "run.json").write_text(json.dumps({"models": list(models)}))
    return folder


def test_text_comes_back_as_written(tmp_path):
    texts = ["001", "-abc", "=1+1", "NA", "'quoted", "two\nlines"]
    results = kit.load_results(study(tmp_path, *({"item": text, "detail": text} for text in texts)))
    assert list(results) == COLUMNS
    assert list(results["item"]) == list(results.detail) == texts
    assert (results.setting == "").all()
    assert results.rubric.isna().all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ("", "cannot be read"),
        ("model,score\nm,1\n", "no column track, item, status"),
        ("track,model,item,status,score\nt,m,1,scored,high\n", "cannot be read"),
        ("track,model,item,status,score\nt,m,1,scored,85\n", "from 0 to 1"),
        ("track,model,item,status,score\nt,m,1,scored,\n", "row 2: scored, but without"),
        ("track,model,item,status,score\nt,m,1,scored,1\nt,m,2,sco", "row 3: unknown status"),
        ("track,model,item,status,score\nt,m,1,scored,1\nt,m,1,scored,1\n", "row 3: repeats"),
    ],
)
def test_a_bad_file_is_named_with_the_fix(tmp_path, content, message):
    if content is not None:
        (tmp_path / "results.csv").write_text(content)
    with pytest.raises(kit.KitError, match=message) as caught:
        kit.load_results(tmp_path)
    assert "results.csv" in str(caught.value)
    assert "kit run" in str(caught.value)


def test_a_damaged_run_file_is_refused(tmp_path):
    (tmp_path / "run.json").write_text("{")
    with pytest.raises(kit.KitError, match=r"run\.json is damaged"):
        load_run(tmp_path)


def test_a_shared_clip_counts_once_and_a_score_beats_a_gap(tmp_path):
    first = study(tmp_path / "a", {}, {"item": "002", "status": "missing", "clip_hash": ""})
    second = study(tmp_path / "b", {}, {"item": "002", "clip": "../store/2.mp4"}, {"judge": "other"})
    results = kit.load_results([first, second, first])
    assert sorted(zip(results["item"], results.judge, strict=True)) == [
        ("001", ""),
        ("001", "other"),
        ("002", ""),
    ]
    assert (results.status == "scored").all()
    assert (first / results["clip"].max()).resolve() == tmp_path / "store" / "2.mp4"


@pytest.mark.parametrize(
    "change",
    [
        {"clip_hash": "x"},
        {"clip_hash": "x", "judge": "other"},
        {"score": 0},
        {"model": "n", "question": "Why?"},
        {"model": "n", "gold": '["../v.mp4", 1.5, null]'},
    ],
)
def test_different_things_under_one_name_are_refused(tmp_path, change):
    first, second = (
        study(tmp_path / "a", {"question": "What?", "gold": '["../v.mp4", 0.5, null]'}),
        study(tmp_path / "b", change),
    )
    with pytest.raises(kit.KitError, match="one name for different things"):
        kit.load_results([first, second])


def test_two_checkpoints_under_one_name_are_refused(tmp_path):
    first = study(tmp_path / "a", models=[{"name": "m", "id": "v1"}])
    second = study(tmp_path / "b", {"item": "002"}, models=[{"name": "m", "id": "v2"}])
    with pytest.raises(kit.KitError, match="m: id is 'v2'"):
        kit.load_results([first, second])


def test_two_folders_under_one_name_are_refused_even_with_no_item_in_common(tmp_path):
    first = study(tmp_path / "a", models=[{"name": "m", "folder": "../run-1"}])
    same, other = (
        study(tmp_path / name, {"item": "002"}, models=[{"name": "m", "folder": f"../run-{run}"}])
        for name, run in (("b", 1), ("c", 2))
    )
    assert len(kit.load_results([first, same])) == 2
    made = study(tmp_path / "d", {"item": "002"}, models=[{"name": "m", "recipe": "abc"}])
    for second in (other, made):
        with pytest.raises(kit.KitError, match="folder is"):
            kit.load_results([first, second])


def test_a_moved_shared_folder_combines_with_its_own_study(tmp_path):
    later = {"item": "002", "clip_hash": "i", "gold": '["../w.mp4", 0.5, null]'}
    model = {"name": "m", "folder": "../clips"}
    own = study(tmp_path / "outputs" / "a", {"gold": '["../v.mp4", 0.5, null]'}, later, models=[model])
    copied = {"gold": '["media/gold.mp4", 0.0, null]', "image": "media/input.png", "gold_image": "media/gold.png"}
    moved = study(tmp_path / "far" / "away", copied, later | {"status": "missing"}, models=[model])
    assert len(kit.load_results([moved, own])) == len(kit.load_results([own, moved])) == 2
    other = study(tmp_path / "b", {"model": "n"})
    paths = kit.load_results([other, moved])[["image", "gold_image"]].iloc[1]
    assert paths.tolist() == [str(moved / "media" / name) for name in ("input.png", "gold.png")]
