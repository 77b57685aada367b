"""The public helpers, as a notebook's cells call them."""

import sys
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import kit
from kit.items import Item
from kit.media.images import read_image
from kit.tracks import TRACKS
from kit.tracks.base import Method, Track
from kit.tracks.controls import FROM_THE_INPUT
from tests.lab import FLASH, OMNI, moving_square
from tests.models import tiny

JUDGE = """
import kit
def judge(clip, item):
    if item.id == "e1":
        raise ValueError("too dark")
    return kit.Verdict({}, "by eye", {{"brightness": clip.frames.mean(), "mood": "calm", "frames": len(clip.frames)}})
"""


@pytest.fixture(autouse=True)
def here(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)


@pytest.fixture
def event(lab):
    moving_square(lab.folder / "event.mp4")
    return kit.make_item("prediction", video="event.mp4", inflection_s=0.5, description="Scene 0.")


def test_a_cell_and_a_study_share_their_clips_and_verdicts(lab, service, event):
    session = kit.Session(budget_usd=1)
    clip = kit.generate(OMNI, kit.make_condition(event, prediction_input="last_frame"), session=session)
    verdict = kit.judge(clip, event, model=FLASH, session=session)
    lab.events(2, models=[OMNI], judges={"prediction": {"model": FLASH}})
    results = kit.run(lab.path).set_index("item")
    assert (len(service.jobs), len(service.calls["read"])) == (2, 2)
    assert (lab.results_folder / results["clip"]["e0"]).samefile(clip.path)
    assert results.score["e0"] == verdict.score

    second = kit.load_items("events.csv", "prediction")[1]
    condition = kit.make_condition(second, prediction_input="last_frame")
    for seed in (None, results.seed["e1"]):
        assert kit.judge(kit.generate(OMNI, condition, seed=seed), second, model=FLASH).score == 0.8
    assert (len(service.jobs), len(service.calls["read"])) == (2, 2)


def test_the_budget_is_0_by_default_and_outlives_its_session(service, event):
    condition = kit.make_condition(event)
    with pytest.raises(kit.KitError, match="budget"):
        kit.generate(OMNI, condition)
    with pytest.raises(kit.KitError, match="budget"):
        kit.judge("event.mp4", event, model=FLASH)
    assert not service.calls
    kit.generate(OMNI, condition, session=kit.Session(budget_usd=0.6))
    with pytest.raises(kit.KitError, match=r"\$0\.56 of \$0\.60"):
        kit.generate(OMNI, condition, seed=7, session=kit.Session(budget_usd=0.6))
    assert len(service.jobs) == 1


def test_an_edited_picture_or_prompt_is_what_the_model_gets(event):
    def echo(image, prompt, seed):
        return [np.asarray(image.reduce(8))] * len(prompt.split())

    condition = kit.make_condition(event)
    plain = kit.generate(echo, condition)
    ImageDraw.Draw(condition.image).rectangle((0, 0, 300, 300), "red")
    marked, reworded = kit.generate(echo, condition), kit.generate(echo, condition.replace(prompt="Two words"))
    assert [clip.frames[0, 5, 5, 0] > 200 for clip in (plain, marked, reworded)] == [False, True, True]
    assert len(reworded.frames) == 2


def test_an_edited_function_makes_a_new_clip(lab, event):
    condition, code = (
        kit.make_condition(event),
        "import numpy\ndef make(*_):\n    return numpy.full((4, 36, 64, 3), {}, 'uint8')",
    )
    for shade in (20, 200):
        (lab.folder / "edited.py").write_text(code.format(shade))
        exec(code.format(shade), cell := {})
        for model in ("edited:make", cell["make"]):
            assert kit.generate(model, condition).frames.mean() == pytest.approx(shade, abs=3)


def test_a_local_model_is_loaded_once(lab, event, monkeypatch):
    from kit.models import diffusion

    loads, load = [], diffusion.load
    monkeypatch.setattr(diffusion, "load", lambda model: loads.append(1) or load(model))
    model, condition = {"name": "tiny", **tiny.build("wan-5b", lab.folder / "weights")}, kit.make_condition(event)
    clips = [kit.generate(model, condition, seed=seed) for seed in (1, 2)]
    assert (len(loads), clips[0].record["seed"], clips[0].path != clips[1].path) == (1, 1, True)


def test_frames_as_diffusers_and_torch_hold_them_make_one_clip():
    frames = np.random.default_rng(0).integers(256, size=(5, 8, 12, 3), dtype=np.uint8)
    floats = torch.from_numpy(frames) / 255
    forms = [
        frames,
        frames / 255,
        frames[None],
        list(map(Image.fromarray, frames)),
        floats.permute(0, 3, 1, 2),
        floats.permute(3, 0, 1, 2),
    ]
    assert all(np.array_equal(kit.Clip(form, fps=24).frames, frames) for form in forms)
    for bad, message in [((frames,), "their rate"), ((frames * 1.0, 24), "from 0 to 1"), ((frames[0], 24), "shape")]:
        with pytest.raises(kit.KitError, match=message):
            kit.Clip(*bad)


def test_a_keyless_judge_writes_no_file_for_frames_in_memory(lab, event):
    before = set(lab.folder.rglob("*"))
    assert kit.judge(kit.Clip(kit.Clip("event.mp4").frames[4:], 8), event, "motion").score > 0.95
    assert set(lab.folder.rglob("*")) == before


def test_an_item_is_checked_as_a_manifests_row_is(event):
    asked = {"video": "event.mp4", "question": "What?", "options": ["A coin", "A ball"]}
    assert kit.make_item("perception", **asked, answer="a ball").answer == "B"
    for change, message in [
        ({"answer": "E"}, "no option"),
        ({"answer": "A", "video": "none.mp4"}, "none.mp4"),
        ({"answer": "A", "qestion": "x"}, "question"),
    ]:
        with pytest.raises(kit.KitError, match=message):
            kit.make_item("perception", **asked | change)


def test_everything_shows_itself_and_text_stays_text(event):
    item = kit.make_item("perception", video="event.mp4", question="<b>What?</b>", options=["x", "y"], answer="B")
    condition = kit.make_condition(item, grid=(2, 2))
    clip = kit.generate("control/oracle", condition)
    shown = [
        thing._repr_html_()
        for thing in (item, condition, clip, kit.Verdict(1, "<b>fine</b>"), kit.show(clip, gold=event.gold))
    ]
    assert ["<video" in html for html in shown] == [True, False, True, False, True]
    assert "<img" in shown[1]
    assert "<b>What" not in shown[0] and "<b>fine" not in shown[3]
    assert kit.KitError("Fix it.")._render_traceback_() == ["KitError: Fix it."]


def test_an_own_judge_gives_columns_follows_its_edits_and_can_be_audited(lab):
    lab.events(2, models=["control/oracle"], judges={"prediction": "by_eye:judge"}, audit=1)
    for score in (0.25, 0.75):
        (lab.folder / "by_eye.py").write_text(JUDGE.format(score))
        results = kit.run(lab.path).set_index("item")
        assert results.score["e0"] == score
    assert (results.mood["e0"], results.frames["e0"], results.brightness.dtype) == ("calm", 12, float)
    assert results.detail["e1"] == f"ValueError: too dark ({lab.folder / 'by_eye.py'}, line 5)"
    audit = kit.audit(lab.path, 2).query("item == 'e0'")
    assert set(audit.score[audit.expected == 0]) == {0.75}


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("7", "from 0 to 1"),
        ("'good'", "a number"),
        ("kit.Verdict(1, '', {'model': 'x'})", "Rename it"),
        ("kit.Verdict(1, '', {'pace': 'slow'})", "holds numbers"),
    ],
)
def test_what_an_own_judge_may_not_return(event, returned, message):
    with pytest.raises(kit.KitError, match=message):
        kit.judge("event.mp4", event, lambda clip, item: eval(returned))


def test_variants_share_items_and_the_first_keeps_its_clips(lab, service):
    before = lab.questions(2, models=["control/frozen", FLASH | {"setting": "flattened"}]).run()
    calls = len(service.calls["read"])
    results = lab.write(variants={"paper": {}, "four": {"grid": [2, 2], "question_position": "bottom"}}).run()
    paper, four = (results[results.variant == name].reset_index(drop=True) for name in ("paper", "four"))
    assert paper.verdict.equals(before.verdict) and len(service.calls["read"]) == 2 * calls
    assert four["item"].equals(paper["item"])
    tops = [np.asarray(read_image(lab.results_folder / rows.condition[0]))[:8].mean() for rows in (paper, four)]
    assert tops[0] > 200 > tops[1]
    assert kit.compare_variants(results)[
        ["variant_a", "variant_b", "difference"]
    ].drop_duplicates().to_numpy().tolist() == [["four", "paper", 0]]
    assert set(kit.run(lab.path, variant="four").variant) == {"four"}


def test_a_narrow_run_from_an_open_notebook_drops_nothing_that_another_run_added(lab):
    lab.events(1, models=["control/frozen"])
    stale = lab.opened()
    lab.write(models=["control/frozen", "control/oracle"], audit=1).run()
    from kit.runner.running import work

    work(stale, stale.cases)
    kit.run(lab.path, model="control/frozen")
    assert kit.load_results(lab.results_folder).query("status == 'scored'").model.tolist() == [
        "control/frozen",
        "control/oracle",
    ]
    assert (lab.results_folder / "audit.csv").is_file()


def test_an_audits_size_lasts_for_one_call(lab):
    lab.events(3, models=["control/frozen"], audit=2)
    assert [kit.audit(lab.path, items)["item"].nunique() for items in (1, 0)] == [1, 0]
    with pytest.raises(kit.KitError, match="whole number"):
        kit.audit(lab.path, "two")
    lab.run()
    assert kit.load_results(lab.results_folder, "audit.csv")["item"].nunique() == 2


def test_a_fourth_track_is_one_file_and_one_table_entry(lab, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Picture(Item):
        track: str = "stillness"
        wish: str

        def prompt_for(self, variant, description):
            return self.wish

    class Judge:
        def judge(clip, item, context):
            return kit.Verdict(float(np.ptp(clip.frames.astype(int), axis=0).mean() < 1))

    monkeypatch.setitem(sys.modules, "stillness", Judge)
    track = Track(
        lambda cells: Picture(**cells.shared(), wish=cells.text("wish")),
        ["wish"],
        [["image"]],
        {"paper": Method("stillness")},
        FROM_THE_INPUT,
    )
    monkeypatch.setitem(TRACKS, "stillness", track)
    Image.effect_mandelbrot((320, 180), (-2, -1, 1, 1), 30).save("a.png")
    (lab.folder / "still.csv").write_text("id,image,wish\na,a.png,Do nothing.")
    lab.write(suites={"stillness": "still.csv"}, models=["control/frozen"], audit=1)
    assert kit.run(lab.path).score.tolist() == [1]
    assert kit.audit(lab.path).set_index("model").score["probe/zoom"] == 0
    assert "Stillness score" in kit.Report(lab.results_folder).save().read_text()


def test_a_dozen_lines_give_a_real_item_the_studys_verdict(shared, lab):
    study = shared / "real-study" / "study.yaml"
    [row] = kit.run(study, "by-study", "control/talker", limit=1, track="prediction").to_dict("records")
    item = next(item for item in kit.load_items(study.with_name("events.csv"), "prediction") if item.id == row["item"])
    clip = kit.generate("control/talker", kit.make_condition(item, prediction_input="last_frame"))
    verdict = kit.judge(clip, item, method="motion", transcript=kit.transcribe(clip, "base"))
    assert (verdict.score, verdict.reason) == (row["score"], row["reason"])


def test_a_function_follows_what_it_takes_from_the_users_own_module(event):
    settings, condition = ModuleType("settings"), kit.make_condition(event)

    def model(image, prompt, seed):
        return np.full((4, 36, 64, 3), settings.shade, np.uint8)

    for settings.shade in (20, 200):
        assert kit.generate(model, condition).frames.mean() == pytest.approx(settings.shade, abs=3)


def test_a_priced_function_that_could_never_be_found_again_is_not_called(event):
    client, session = object(), kit.Session(budget_usd=9)
    model = {"name": "mine", "function": lambda image, prompt, seed: client, "usd_per_second": 0.4}
    with pytest.raises(kit.KitError, match="module:function"):
        kit.generate(model, kit.make_condition(event), session=session)
    assert session.spent_usd == 0


def test_an_edit_to_a_helper_in_a_plain_folder_judges_again(lab):
    (lab.folder / "helped.py").write_text("from parts.metric import VALUE\ndef judge(clip, item): return VALUE")
    (lab.folder / "parts").mkdir()
    for value in (0.2, 0.95):
        (lab.folder / "parts" / "metric.py").write_text(f"VALUE = {value}")
        assert lab.events(1, models=["control/frozen"], judges={"prediction": "helped:judge"}).run().score[0] == value


def test_a_judge_follows_the_files_under_its_weights(lab):
    (lab.folder / "weighed.py").write_text("def judge(clip, item): return float(open('weight.txt').read())")
    judges = {"prediction": {"method": "weighed:judge", "weights": "weight.txt"}}
    for value in (0.2, 0.95):
        (lab.folder / "weight.txt").write_text(str(value))
        assert lab.events(1, models=["control/frozen"], judges=judges).run().score[0] == value
