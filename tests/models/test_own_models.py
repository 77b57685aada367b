"""`folder` and `function`."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from PIL import Image

import kit
from kit import Clip, KitError
from kit.common.files import write
from kit.models import user_code
from kit.models.entries import make_model
from kit.models.folder import Folder
from kit.store import Store
from kit.tracks.procedure import Task
from tests.lab import Lab, moving_square
from tests.models import tiny

MINE = [{"name": "mine", "folder": "clips"}]
CODE = """
import pathlib, numpy
def make(image, prompt, seed):
    if "Scene 1" in prompt:
        raise RuntimeError("out of memory")
    shade = {} + int(pathlib.Path(__file__).with_name("weights.txt").read_text())
    return [numpy.full((36, 64, 3), shade, numpy.uint8)] * 4
"""


def overwrite_unnoticeably(path, data):
    """Same size and modification time, as after `cp -p`."""
    before = path.stat()
    assert len(data) == before.st_size
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_changed_code_or_weights_make_new_clips_and_a_crash_costs_one_item(lab):
    (code := lab.folder / "own.py").write_text(CODE.format(10))
    (weights := lab.folder / "weights.txt").write_text("10")
    lab.events(2, models=[{"name": "mine", "function": "own:make", "weights": "weights.txt"}])
    runs = [lab.run()]
    for path, text in [(weights, "50"), (code, CODE.format(90))]:
        overwrite_unnoticeably(path, text.encode())
        runs.append(lab.run())
    assert len({run.set_index("item").clip_hash["e0"] for run in runs}) == 3
    assert runs[0].set_index("item").detail.to_dict() == {
        "e0": "",
        "e1": f"RuntimeError: out of memory ({code}, line 5)",
    }


def test_a_function_imports_the_helper_in_its_own_folder(tmp_path):
    for name in ("first", "second"):
        write(tmp_path / name / f"{name}_model.py", "def make():\n    import own_util\n    return own_util.NAME")
        write(tmp_path / name / "own_util.py", f"NAME = {name!r}")
    write(tmp_path / "second" / "plain_model.py", "def make(): pass")
    for reference, name in (("first_model:make", "first"), ("plain_model:make", "second")):
        user_code.load(reference, str(tmp_path / name))
    names = ["first", "second", "first"]
    assert [user_code.load(f"{name}_model:make", str(tmp_path / name))() for name in names] == names


@pytest.mark.parametrize("form", [np.asarray, lambda image: [image], lambda image: np.asarray(image)[None] / 255])
def test_a_function_may_return_its_image_as_it_may_a_frame(tmp_path, form):
    Image.new("RGB", (64, 36), "navy").save(tmp_path / "start.png")
    condition = kit.make_condition(kit.make_item("procedure", image=tmp_path / "start.png", prompt="Go."))
    model = {"name": "own", "function": lambda image, prompt, seed: form(image), "output": "image"}
    assert np.array_equal(kit.generate(model, condition, session=kit.Session(tmp_path)).frames[0], condition.image)


def test_no_clip_is_begun_after_ctrl_c(lab):
    begun, opened = [], lab.events(2, models=["control/frozen"]).opened()

    def slow(image, prompt, seed):
        begun.append(prompt)
        time.sleep(0.5)  # the other thread comes to wait for its turn
        opened.session.interrupted.set()
        return [image] * 2

    conditions = [kit.make_condition(case.item, case.variant, session=opened.session) for case in opened.cases]
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(kit.generate, slow, condition, session=opened.session) for condition in conditions]
    assert (len(begun), sum(not call.exception() for call in calls)) == (1, 1)


def test_a_changed_checkpoint_changes_the_key(lab):
    lab.events(1, models=[{"name": "tiny", **tiny.build("wan-5b", lab.folder / "weights")}])

    def key():
        return lab.recipe(lab.opened().cases[0]).key

    before, file = key(), next(lab.folder.rglob("transformer/*.safetensors"))
    assert key() == before
    overwrite_unnoticeably(file, file.read_bytes()[:-4] + b"\1\2\3\4")
    assert key() != before


def test_a_folder_that_matches_nothing_shows_the_name_expected(lab):
    moving_square(lab.folder / "clips" / "video_1.mp4")
    with pytest.raises(KitError, match=r"e\d\.mp4.*kit conditions"):
        lab.events(2, models=MINE).run()


def test_each_clip_in_a_folder_stands_alone(lab):
    clips = lab.folder / "clips"
    whole = moving_square(clips / "e0.MP4").read_bytes()
    (clips / "e1.mp4").write_text("<html>Sign in</html>")
    (clips / "e2.mp4").write_bytes(whole[: len(whole) // 2])
    for name in ("e3.mp4", "old/e3.mov", "e0.2.mp4"):
        moving_square(clips / name)
    results = lab.events(5, models=MINE, repeats=2).run().set_index(["repeat", "item"]).sort_index()
    assert results.status[0].tolist() == ["scored", "error", "error", "error", "missing"]
    assert results.status[1].tolist() == ["scored"] + ["missing"] * 4
    assert "e1.mp4" in results.detail[0, "e1"]
    moving_square(clips / "e0.MP4", seconds=1)
    assert lab.run().set_index(["repeat", "item"]).score[0, "e0"] != results.score[0, "e0"]


def test_odd_ids_stay_inside_the_outputs_and_round_trip_through_a_folder(lab):
    ids = ["../../../../../evil", "abc", "ABC", "=1+1", "con", "a/b", "a_b", "é" * 300]
    lab.events(models=["control/frozen"])
    rows = [f"{name},event.mp4,0.5,Scene {n}." for n, name in enumerate(ids)]
    (lab.folder / "events.csv").write_text("\n".join(["id,video,inflection_s,description", *rows]))
    lab.run()
    names = [file.stem for file in lab.results_folder.glob("conditions/prediction/*.png")]
    assert len({name.lower() for name in names}) == len(ids)
    assert {path.name for path in lab.folder.iterdir()} == {
        "outputs",
        "study.yaml",
        "events.csv",
        "event.mp4",
    }
    for name in names:
        moving_square(lab.folder / "clips" / f"{name}.mp4")
    results = lab.write(models=MINE).run()
    assert (sorted(results["item"]), set(results.status), results["clip"].nunique()) == (
        sorted(ids),
        {"scored"},
        len(ids),
    )


def test_a_link_inside_a_checkpoint_is_followed(lab):
    for name in ("first", "second"):
        write(lab.folder / name / "weights.bin", name)
    (link := lab.folder / "checkpoint" / "transformer").parent.mkdir()
    hashes = set()
    for name in ("first", "second"):
        link.unlink(missing_ok=True)
        link.symlink_to(lab.folder / name)
        hashes.add(Store(lab.outputs).hash(link.parent))
    assert len(hashes) == 2


def test_a_clip_is_not_scored_against_a_cut_that_it_was_not_made_for(lab):
    moving_square(lab.folder / "clips" / "e0.mp4")
    lab.events(1, models=MINE).run()
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace(",0.5,", ",1.0,"))
    with pytest.raises(KitError, match="mine, 1 clips: video changed"):
        lab.run()
    assert lab.run(regenerate=True).equals(lab.run())
    manifest.write_text(manifest.read_text().replace(",1.0,", ",0.75,"))
    assert lab.command("conditions").returncode == 0
    moving_square(lab.folder / "clips" / "e0.mp4", seconds=1)
    assert lab.run().status[0] == "scored"


def test_a_functions_own_key_reaches_no_file(lab, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "not-for-any-file")
    (lab.folder / "keyed.py").write_text("import os\ndef make(*_):\n    raise ValueError(os.environ['OTHER_API_KEY'])")
    assert (
        lab.events(1, models=[{"name": "mine", "function": "keyed:make"}])
        .run()
        .detail[0]
        .startswith("ValueError: <key>")
    )
    assert not [file for file in lab.outputs.rglob("*.*") if b"not-for-any-file" in file.read_bytes()]


def test_another_tracks_folder_is_not_judged(lab):
    moving_square(lab.folder / "perception" / "e0.mp4")
    with pytest.raises(KitError, match=r"holds no clip.*prediction.e0\.mp4"):
        lab.events(1, models=[{"name": "mine", "folder": "perception"}]).run()


def test_missing_clips_and_unused_files_are_named(lab):
    for name in ("e0.mp4", "e7.mp4", ".cache/e1.mp4"):
        moving_square(lab.folder / "clips" / name)
    lab.events(2, models=MINE).run()
    said = "\n".join(lab.notices)
    assert "mine has no clip for 1 of its items: prediction/e1" in said
    assert said.strip().endswith("left unused: e7.mp4")
    for number in range(10, 40):
        write(lab.folder / "clips" / f"x{number}.mp4", "")
    lab.run()
    assert lab.notices[-1].endswith("left unused: e7.mp4, x10.mp4, x11.mp4, x12.mp4, x13.mp4 and 26 more")


def test_a_folder_as_other_tools_fill_it(lab):
    clips = lab.folder / "clips"
    for name in ("e0_00001_.mp4", "e1-0.mp4", "e2_mine_seed0.mp4", "../elsewhere/e3.mp4"):
        moving_square(clips.joinpath(name).resolve())
    (clips / "linked").symlink_to(lab.folder / "elsewhere")
    images = [Image.fromarray(frame) for frame in Clip(clips / "e1-0.mp4").frames]
    for name in ("e4.gif", "e5.webp"):
        images[0].save(clips / name, save_all=True, append_images=images[1:], duration=125, quality=95)
    (clips / "e6").mkdir()
    for number, image in enumerate(images):
        image.save(clips / "e6" / f"{number}.png")
    results = lab.events(7, models=[MINE[0] | {"fps": 8}]).run()
    assert np.all(results.score > 0.8), results[["item", "score", "detail"]]


def test_a_clip_is_credited_to_the_model_that_its_name_gives(lab):
    for name in ("veo_e0.mp4", "veo_e1.mp4", "kling_e1.mp4"):
        moving_square(lab.folder / "clips" / name)
    results = lab.events(2, models=[{"name": name, "folder": "clips"} for name in ("veo", "kling")]).run()
    found = {(row.model, row.item): row.clip.rpartition("/")[2] for row in results.itertuples() if row.clip}
    assert found == {("veo", "e0"): "veo_e0.mp4", ("veo", "e1"): "veo_e1.mp4", ("kling", "e1"): "kling_e1.mp4"}


@pytest.mark.parametrize(("old", "new", "what"), [(",0.5,", ",1.0,", "video"), ("Scene 0.", "Another.", "prompt")])
def test_an_edit_between_the_export_and_the_first_run_is_noticed(lab, old, new, what):
    assert lab.events(1, models=MINE).command("conditions").returncode == 0
    moving_square(lab.folder / "clips" / "e0.mp4")
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(KitError, match=f"mine, 1 clips: {what} changed"):
        lab.run()


def test_correcting_the_rate_of_a_folder_of_frames_judges_it_again(lab):
    (frames := lab.events(1).folder / "clips" / "e0").mkdir(parents=True)
    for number, frame in enumerate(Clip(lab.folder / "event.mp4").frames[3:]):
        Image.fromarray(frame).save(frames / f"{number}.png")
    wrong, right = (lab.write(models=[MINE[0] | {"fps": fps}]).run().score[0] for fps in (30, 8))
    assert wrong < 0.9 < right


@pytest.mark.parametrize(
    ("frames", "others"), [(["2", "9", "10"], ["last_frame"]), ([f"frame_a{letter}" for letter in "abcdefgh"], [])]
)
def test_a_folders_frames_play_in_order_and_without_a_picture_that_lies_beside_them(tmp_path, frames, others):
    for shade, name in enumerate(frames + others):
        Image.new("RGB", (64, 36), (shade,) * 3).save(tmp_path / f"{name}.png")
    assert [frame.max() for frame in Clip(tmp_path, fps=8).frames] == list(range(len(frames)))


@pytest.mark.parametrize("files", [["e-2"], ["e-0", "e-2"], ["hard_e"]])
def test_the_clip_of_an_item_that_the_suite_leaves_out_goes_to_no_other(lab, files):
    Image.new("RGB", (64, 36)).save(lab.folder / "p.png")
    rows = [f"{name},p.png,Go.,{'hard' if name in files else 'easy'}" for name in ("e", "f", *files)]
    (lab.folder / "tasks.csv").write_text("\n".join(["id,image,prompt,level", *rows]))
    for name in ("f", *files):
        moving_square(lab.folder / "clips" / f"{name}.mp4")
    cases = lab.write(suites={"procedure": {"path": "tasks.csv", "levels": ["easy"]}}, models=MINE).opened().cases
    assert {case.item.id: isinstance(case.file, KitError) for case in cases} == {"e": True, "f": False}


@pytest.mark.parametrize(
    ("model", "file", "is_taken"),
    [
        ("wan-2.2", "wan-2.5_e0", False),
        ("mine", "wan-2.5_e0", True),
        ("sora-2", "sora2_e0_00001_", True),
        ("mine", "e0-2", False),
    ],
)
def test_whose_clip_a_lone_file_is(lab, model, file, is_taken):
    moving_square(lab.folder / "clips" / f"{file}.mp4")
    [case] = lab.events(1, models=[{"name": model, "folder": "clips"}]).opened().cases
    assert isinstance(case.file, KitError) != is_taken


def test_video_combines_three_files_are_one_clip(lab):
    for name in ("e0_00001.mp4", "e0_00001-audio.mp4", "e1_00001.mp4"):
        moving_square(lab.folder / "clips" / name)
    Image.new("RGB", (8, 8)).save(lab.folder / "clips" / "e0_00001.png")
    rows = lab.events(2, models=MINE).run()
    assert sorted(clip.rpartition("/")[2] for clip in rows["clip"]) == ["e0_00001-audio.mp4", "e1_00001.mp4"]


@pytest.mark.parametrize(("in_manifest", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_may_be_spelled_either_way(lab, in_manifest, on_disk):
    lab.events(models=MINE)
    (lab.folder / "events.csv").write_text(normalize(in_manifest, "id,video,inflection_s\ncafé,event.mp4,0.5"))
    moving_square(lab.folder / "clips" / normalize(on_disk, "café.mp4"))
    assert lab.run().status[0] == "scored"


def test_a_reference_that_a_tool_copied_is_never_an_attempt(lab):
    for name in ("e0/question/ground_truth.mp4", "e0/video/model_output.mp4", "e1/question/ground_truth.mp4"):
        moving_square(lab.folder / "clips" / name)
    rows = lab.events(2, models=MINE).run().set_index("item")
    assert (rows["clip"]["e0"].endswith("model_output.mp4"), rows.status["e1"]) == (True, "missing")


def matched(folder, pictures, suite, clips):
    """By item: its clip, or None. `pictures` are first frames in VBVR's layout."""
    for name in pictures:
        write(folder / "data" / name / "prompt.txt", "Go.")
        Image.new("RGB", (64, 36)).save(folder / "data" / name / "first_frame.png")
    for name in clips:
        write(folder / "clips" / name, "")
    cases = Lab(folder).write(suites={"procedure": suite}, models=MINE).opened().cases
    found = {case.item.id: case.file for case in cases}
    return {
        id_: str(file.relative_to(folder / "clips")) if isinstance(file, Path) else None for id_, file in found.items()
    }


@pytest.mark.parametrize("name", ["ComfyUI_{:05}.mp4", "{:05}.mp4"])
def test_a_counter_in_a_files_name_does_not_move_it_to_another_numbered_item(tmp_path, name):
    samples = [f"O-1_fill/{number:05}" for number in range(3)]
    clips = [f"{sample}/{name.format(number)}" for number, sample in enumerate(samples[:2], 1)]
    assert matched(tmp_path, samples, "data", clips) == dict(zip(samples, [*clips, None], strict=True))
    assert matched(tmp_path, samples, "data/O-1_fill", clips) == {"00000": clips[0], "00001": clips[1], "00002": None}


def test_numbered_items_are_found_below_a_numbered_seed(tmp_path):
    clips = {"1": "seed/1/1.mp4", "2": "seed/1/2.mp4", "3": "seed/1/mine_3.mp4"}
    assert matched(tmp_path, [f"task/{id_}" for id_ in clips], "data/task", clips.values()) == clips


@pytest.mark.parametrize("suite", ["data", "data/O-1_fill"])
def test_the_clip_of_a_task_that_is_not_loaded_goes_to_no_namesake(tmp_path, suite):
    clips = ["O-1_fill/00000.mp4", "O-2_turn/00000.mp4", "O-2_turn/00001.mp4", "O-1_fill/00007/ComfyUI_00001.mp4"]
    found = matched(tmp_path, ["O-1_fill/00000", "O-1_fill/00001"], suite, clips)
    assert [found[id_] for id_ in sorted(found)] == [clips[0], None]


@pytest.mark.parametrize(
    ("clip", "is_taken"),
    [
        *(("eval/maze/1", True), ("run/maze/1", True), ("train/maze/1", False), ("trapfield/1", False), ("2", False)),
        *(("1/maze/2", False), ("maze/2/1", False), ("2/maze/1", True), ("2/maze", False)),  # with a seed's folder
    ],
)
def test_a_vr_bench_clip_of_another_game_split_or_skin_is_not_taken(tmp_path, clip, is_taken):
    picture = tmp_path / "eval/maze/1/easy/images/easy_0001.png"
    items = [Task(id=f"1/easy/easy_000{number}", image=picture, prompt="Go.", goal="") for number in (1, 2)]
    write(tmp_path / "clips" / clip / "easy/easy_0001.mp4", "")
    folder = Folder(make_model({"name": "mine", "folder": str(tmp_path / "clips")}), items)
    assert isinstance(folder.clip(items[0], "", 0), Path) == is_taken


def test_a_numbered_folder_above_a_vbvr_task_is_not_its_sample(tmp_path):
    items = [
        Task(id=f"O-1_fill/{name}", image=tmp_path / f"O-1_fill/{name}/first_frame.png", prompt="Go.", goal="")
        for name in ("00000", "00001")
    ]
    for clip in ("05000/O-1_fill/00000.mp4", "00001/O-1_fill/00007/00001.mp4"):
        write(tmp_path / "clips" / clip, "")
    folder = Folder(make_model({"name": "mine", "folder": str(tmp_path / "clips")}), items)
    assert [isinstance(folder.clip(item, "", 0), Path) for item in items] == [True, False]
    write(exported := folder.expected(items[1], "", 0), "")  # its name begins as a task's folder does
    assert Folder(folder.model, items).clip(items[1], "", 0) == exported


EVENT = "0001_perspective-left_trimmed-ball"


@pytest.mark.parametrize(
    ("files", "veo", "kling"),
    [
        (["veo-3.1-bpp-run_01/0001_a.mp4", "kling-bpp-run_02/0001_a.mp4"], [0, None], [None, 1]),
        ([f"{EVENT}_kling_seed0.mp4", f"{EVENT}_kling_seed1.mp4"], [None, None], [0, 1]),
        ([f"{EVENT}_00001.mp4", f"{EVENT}_00002.mp4"], [0, 1], [0, 1]),
    ],
)
def test_physics_iqs_clips_go_to_the_model_and_repeat_that_their_names_give(lab, files, veo, kling):
    lab.events(models=[{"name": name, "folder": "clips"} for name in ("veo-3.1", "kling")], repeats=2)
    (lab.folder / "events.csv").write_text(f"id,video,inflection_s\n{EVENT},event.mp4,0.5")
    paths = [moving_square(lab.folder / "clips" / name) for name in files]
    found = [paths.index(case.file) if case.file in paths else None for case in lab.opened().cases]
    assert found == veo + kling


def test_a_number_is_no_models_name_beside_a_numbered_id(tmp_path):
    assert matched(tmp_path, ["task/0", "task/1"], "data/task", ["0_1.mp4"]) == {"0": None, "1": None}
