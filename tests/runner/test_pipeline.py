import threading
from types import SimpleNamespace

import pytest
from PIL import Image

from kit import KitError, flatten
from kit.media.images import read_image
from kit.models.base import Reply
from kit.store import Store
from kit.tracks.perception import Question
from tests.lab import OMNI, moving_square


def test_a_video_is_decoded_once_for_all_questions_and_models(lab, service, monkeypatch):
    decodes, decode = [], flatten.frame_grid
    monkeypatch.setattr(flatten, "frame_grid", lambda *arguments: decodes.append(1) or decode(*arguments))
    models = ["control/frozen", {"name": "gemini-3-flash-preview", "setting": "flattened"}]
    results = lab.questions(4, models=models).run()
    assert (results.condition.nunique(), len(decodes)) == (4, 1)


def test_a_bad_video_costs_its_own_item_until_it_is_mended(lab):
    lab.events(2, models=["control/oracle"])
    (lab.folder / "bad.mp4").write_bytes(b"")
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace("e1,event", "e1,bad"))
    results = lab.run().set_index("item")
    assert results.status.to_dict() == {"e0": "scored", "e1": "error"}
    assert "bad.mp4" in results.detail["e1"]
    moving_square(lab.folder / "bad.mp4", shade=40)
    assert set(lab.run().status) == {"scored"}


@pytest.mark.parametrize("shelf", ["verdicts", "facts"])
def test_a_damaged_record_loses_nothing_else(lab, shelf):
    clean = lab.events(1, models=["control/oracle", "control/frozen"]).run()
    damaged = next((lab.outputs / "store" / shelf).rglob("*.*"))
    damaged.write_bytes(b"\0\0\0")
    details = sorted(lab.run().detail)
    assert details[0] == ""
    assert (f"{damaged} is damaged" in details[1]) == (shelf == "verdicts")
    damaged.unlink()
    assert lab.run().equals(clean)


def test_a_store_from_a_later_kit_is_refused(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 99}')
    with pytest.raises(KitError, match="Upgrade the kit"):
        Store(tmp_path)


def test_repeats_differ_in_seed_and_a_blank_run_keeps_only_the_description(lab, service):
    lab.events(1, models=[{"name": "wan-2.7", "setting": "blank", "poll_s": 0.01}], repeats=2)
    results = lab.run()
    bodies = [job["body"] for job in service.jobs.values()]
    assert len({body["seed"] for body in bodies}) == 2
    assert "Scene 0." in bodies[0]["prompt"]
    assert len(read_image(lab.results_folder / results.condition[0]).getcolors()) == 1


def test_exported_conditions_are_what_the_service_got(lab, service):
    lab.events(2, models=[OMNI]).run(limit=1)
    prompt = service.jobs["job-0"]["body"]["input"][0]["content"][1]["text"]
    assert prompt in [file.read_text() for file in lab.results_folder.glob("conditions/prediction/*.txt")]
    lab.events(1, models=["control/frozen"]).run()
    assert sorted(file.name for file in lab.results_folder.glob("conditions/*/*")) == ["e0.png", "e0.txt"]


def test_the_audit_asks_a_hosted_judge_twice_and_catches_an_agreeable_judge(lab, service):
    from kit import load_results

    lab.events(
        1,
        models=["control/frozen"],
        audit=1,
        judges={"prediction": [{"model": "gemini-3-flash-preview"}, "motion"]},
    )
    assert set(lab.run().model) == {"control/frozen"}
    audit = load_results(lab.results_folder, "audit.csv").set_index(["method", "model"])
    assert audit.score_again["paper"].notna().all() and audit.score_again["motion"].isna().all()
    assert len(service.calls["read"]) == 2 * audit.clip_hash.nunique()
    assert audit.loc[[("paper", "probe/caption"), ("motion", "probe/caption")], "score"].round(1).tolist() == [0.8, 0]
    assert audit.expected["motion", "probe/recompressed"] == 1


def test_a_local_model_loads_once_while_the_pictures_are_drawn(lab, monkeypatch):
    loads, is_loading, draw = [], threading.Event(), Question.draw

    def load(model):
        loads.append(model.name)
        is_loading.set()
        return SimpleNamespace(prepare=lambda *_: lambda: Reply("B", 1, 1, ""))

    monkeypatch.setattr("kit.models.loading._loaded", {})
    monkeypatch.setattr("kit.models.loading.load", load)
    monkeypatch.setattr(Question, "draw", lambda *given: is_loading.wait(20) and draw(*given))
    results = lab.questions(
        models=[{"name": "smolvlm2-500m", "setting": "flattened"}], judges={"perception": "blind"}
    ).run()
    assert (results.score.tolist(), loads) == ([1, 1], ["smolvlm2-500m"])


def test_a_variant_that_changes_no_items_picture_is_refused(lab):
    lab.questions(models=["control/frozen"], judges={"perception": "blind"}, variants={"a": {}, "b": {"grid": [2, 2]}})
    assert {case.variant.name for case in lab.opened().cases} == {"a", "b"}
    Image.new("RGB", (64, 36)).save(lab.folder / "own.png")
    (lab.folder / "questions.csv").write_text("id,image,question,A,B,answer\nq,own.png,Which?,Up,Down,A")
    with pytest.raises(KitError, match=r"study\.yaml: in the variant b, `grid` has no effect"):
        lab.opened()
