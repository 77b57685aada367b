"""released.json holds what release 0.1.0 gave. Never rewrite it: a changed value makes users buy clips again."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from kit import KitError, load_items
from kit.common.files import digest
from kit.items import Item
from kit.judges.context import Judge
from kit.media.images import read_image
from kit.models.base import Generator
from kit.store import Store, keys
from kit.suites.builtin import scene_items
from kit.tracks.procedure import Task
from kit.variants import default_prompts
from tests.lab import Lab

TESTS = Path(__file__).parents[1]
RELEASED = json.loads((TESTS / "store" / "released.json").read_text())
UNCHANGED = ["gemini-omni", "veo-3.1", "seedance-2.0", "kling-3.0", "wan-2.7", "hunyuan-1.5", "control/frozen"]


def upgrade_lines():
    [block] = re.findall(r"```yaml\n(.*?)```", (TESTS.parent / "CHANGELOG.md").read_text(), re.DOTALL)
    return yaml.safe_load(block)


def orders(tmp_path, models):
    lab = Lab(shutil.copytree(TESTS / "stored-study", tmp_path / "study", dirs_exist_ok=True))
    suites = {"perception": "questions.csv", "prediction": "events.csv", "procedure": "vgi"}
    opened = lab.write(suites=suites, models=models, describer="none", repeats=2).opened()
    named = {f"{case.item.track} {case.model.label} {case.repeat}": case for case in opened.cases}
    for name in named.keys() & RELEASED["clips"].keys():  # as if 0.1 had made them
        opened.session.store.path("clips", RELEASED["clips"][name], "").mkdir(parents=True, exist_ok=True)
    return {name: lab.recipe(case) for name, case in named.items() if name in RELEASED["clips"]}


def test_every_clip_keeps_its_key_with_the_changelogs_lines(tmp_path):
    found = orders(tmp_path, [*UNCHANGED, {"name": "veo-3.1", "setting": "blank"}, *upgrade_lines()["models"]])
    assert {name: order.key for name, order in found.items()} == RELEASED["clips"]
    seeds = {
        re.sub(" .* ", " ", name): order.seed
        for name, order in found.items()
        if "veo-3.1 " in name and "blank" not in name
    }
    assert seeds.items() <= RELEASED["seeds"].items()


def test_without_those_lines_the_changed_defaults_make_other_clips(tmp_path):
    found = orders(tmp_path, [model["name"] for model in upgrade_lines()["models"]])
    assert found
    assert not {order.key for order in found.values()} & set(RELEASED["clips"].values())


def test_the_changelogs_prompts_are_those_that_physics_iq_had():
    kept = upgrade_lines()["prompts"]
    assert {
        name.replace("physics_iq", "prediction"): text.strip() for name, text in kept.items()
    }.items() <= default_prompts().items()
    assert set(kept) == {"physics_iq_last_frame", "physics_iq_strip"}


def test_an_upgrade_does_not_spend_gpu_days_again_unasked(tmp_path):
    lab = Lab(shutil.copytree(TESTS / "stored-study", tmp_path / "study"))
    (lab.folder / "saved").rename(lab.outputs)
    results = lab.results_folder / "results.csv"
    results.write_text(results.read_text().replace("gemini-omni", "wan-2.2-5b"))
    with pytest.raises(KitError, match=r"release 0\.1 made them with other defaults"):
        lab.write(suites={"procedure": "vgi"}, models=["wan-2.2-5b"]).run()


def test_built_in_puzzles_never_change(tmp_path):
    def described(task):
        pixels = hashlib.sha256(read_image(task.image).tobytes()).hexdigest()
        texts = [task.prompt, task.image_prompt, task.goal, task.rubric, task.tiers, task.gold_text, task.puzzle]
        return digest([*texts, task.image.name, pixels])

    made = [
        task
        for seed, count in ((0, 45), (7, 15))
        for task in load_items("builtin", "procedure", count=count, seed=seed, outputs=tmp_path)
    ]
    assert {task.id: described(task) for task in made} == RELEASED["puzzles"]


def test_built_in_scenes_never_change(tmp_path, monkeypatch):
    monkeypatch.setattr(scene_items, "write_video", lambda *_: None)
    made = [
        item
        for seed, count in ((0, 28), (7, 14))
        for item in load_items("builtin", "perception", count=count, seed=seed, outputs=tmp_path)
    ]
    assert {item.id: digest([item.question, item.options, item.answer, item.video.name]) for item in made} == RELEASED[
        "scenes"
    ]


def test_no_key_takes_a_name_from_the_code():
    assert not re.search(r"__name__|__module__|__qualname__|asdict|vars\(", Path(keys.__file__).read_text())


def test_a_new_back_ends_settings_are_in_its_keys(tmp_path):
    class Shade(Generator):
        row: int = 20

    store = Store(tmp_path)
    recipes = [keys.generator_recipe(Shade(name="s", backend="shade", row=row), store) for row in (20, 60)]
    assert [recipe["settings"] for recipe in recipes] == [{"row": 20}, {"row": 60}]


def test_a_new_method_is_keyed_by_all_of_an_items_fields(tmp_path):
    store, judge = Store(tmp_path), Judge(method="top")
    (clip := tmp_path / "clip.mp4").write_text("")
    same = {"version": 1, "prompts": [], "clip": clip, "fps": None, "picture": {}}
    same |= dict.fromkeys(["transcript", "description", "read_reply", "goal"], "")
    tasks = [Task(id="t", prompt="Go.", goal="", extra={"want": want}) for want in "12"]
    items = tasks + [Item(track="counting", id="t", extra=task.extra) for task in tasks]
    assert len({keys.verdict(store, item, judge, **same) for item in items}) == 4
    assert len({keys.check(item, "top", 1, store) for item in items}) == 4
