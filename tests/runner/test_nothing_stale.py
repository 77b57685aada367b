"""No result belongs to other weights or settings, nothing is charged for nothing, and no key is told."""

import errno
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import kit
from kit import KitError
from kit.errors import describe
from kit.runner import publish
from tests.fake_service import KEY
from tests.lab import FLASH, OMNI, QUICK, Lab, moving_square
from tests.models.test_generator_contract import own_server
from tests.vgi_layout import vgi_folder

FRAMES = "numpy.full((4, 36, 64, 3), {}, 'uint8')"


@pytest.fixture
def condition(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    moving_square(lab.folder / "event.mp4")
    event = kit.make_item("prediction", video="event.mp4", inflection_s=0.5, description="Scene 0.")
    return kit.make_condition(event, prediction_input="last_frame")


def test_weights_that_a_module_loads_as_it_is_imported_are_loaded_again(lab):
    loading = "import numpy, pathlib\nSHADE = int(pathlib.Path(__file__).with_name('shade.txt').read_text())\n"
    (lab.folder / "at_import.py").write_text(f"{loading}def make(*_): return {FRAMES.format('SHADE')}")
    (lab.folder / "judge_at_import.py").write_text(f"{loading}def judge(clip, item): return SHADE / 1000")
    model = {"name": "mine", "function": "at_import:make", "weights": "shade.txt"}
    lab.events(1, models=[model], judges={"prediction": {"method": "judge_at_import:judge", "weights": "shade.txt"}})
    for shade in (20, 200):
        (lab.folder / "shade.txt").write_text(str(shade))
        row = lab.run().iloc[0]
        assert kit.Clip(lab.results_folder / row["clip"]).frames.mean() == pytest.approx(shade, abs=3)
        assert row.score == shade / 1000


def test_a_function_in_memory_is_called_every_time(condition):
    def model(image, prompt, seed):
        return np.full((4, 36, 64, 3), int(Path("shade.txt").read_text()), np.uint8)

    for shade in (20, 200):
        Path("shade.txt").write_text(str(shade))
        assert kit.generate(model, condition).frames.mean() == pytest.approx(shade, abs=3)


def test_a_studys_judge_takes_another_model_and_other_settings(lab, service):
    lab.events(1, models=["control/frozen"], judges={"prediction": {"model": FLASH}})
    case, session = kit.first_case(lab.path, "prediction", lab.outputs)
    kit.judge(lab.folder / "event.mp4", case.item, case.judge, "gpt-6.1-sol", session=session)
    assert [call["body"].get("model") for call in service.calls["read"]] == ["gpt-6.1-sol"]
    with pytest.raises(KitError, match="does not take `rubric`"):
        kit.judge(lab.folder / "event.mp4", case.item, case.judge, rubric=False, session=session)


def test_a_priced_function_that_saves_under_one_name_gives_each_item_its_own_clip(lab):
    (lab.folder / "one_name.py").write_text(
        "import time, numpy, pathlib, kit\n"
        "def make(image, prompt, seed):\n"
        "    out = pathlib.Path(__file__).with_name('out.mp4')\n"
        "    shade = 30 * int(prompt.split('Scene ')[1][0])\n"
        f"    kit.Clip({FRAMES.format('shade')}, 8).save(out)\n"
        "    time.sleep(0.05)\n"
        "    return out"
    )
    rows = lab.events(6, models=[{"name": "mine", "function": "one_name:make", "usd_per_second": 0.1}]).run()
    shades = [round(kit.Clip(lab.results_folder / clip).frames.mean() / 30) for clip in rows["clip"]]
    assert shades == [int(item[1]) for item in rows["item"]]


def test_a_step_with_leading_zeros_is_decimal(lab):
    lab.events(1, models=[{"name": "control/frozen", "series": "run", "step": 777}])
    lab.path.write_text(lab.path.read_text().replace("777", "002000"))
    assert lab.run().step[0] == 2000


# Money


def test_a_reply_that_holds_no_job_stops_the_model_after_three(lab, service):
    service.faults["submit"] += ["no-id"] * 20
    lab.events(20, models=[OMNI]).run()
    assert (len(service.calls["submit"]), lab.spent()) == (3, pytest.approx(3 * 0.56))


def test_a_mended_function_replaces_no_clip_that_was_never_made(lab):
    (code := lab.folder / "typo.py").write_text(f"def make(*_): return {FRAMES.format(9)}")
    lab.events(5, models=[{"name": "mine", "function": "typo:make", "usd_per_second": 0.2}]).run()
    assert lab.spent() == 3
    code.write_text(f"import numpy\n{code.read_text()}")
    assert set(lab.run().status) == {"scored"}


@pytest.mark.parametrize("is_judge", [False, True])
def test_a_request_that_cannot_be_built_costs_nothing(lab, service, is_judge):
    vgi_folder(lab.folder / "vgi")
    judge = FLASH | ({"arguments": {"max_output_tokens": 9}} if is_judge else {})
    model = "control/frozen" if is_judge else {"name": "nano-banana-pro", "arguments": {"seed": 1}}
    lab.write(suites={"procedure": "vgi"}, models=[model], judges={"procedure": {"model": judge}}, budget_usd=9)
    statuses = set(lab.run(limit=4).status)
    assert (statuses - {"missing"}, lab.spent(), dict(service.calls)) == ({"error"}, 0, {})


def test_clips_that_would_be_too_short_are_named_in_the_plan_and_not_bought(lab, service):
    suite = {"path": "builtin", "count": 1, "tasks": ["maze"], "levels": [4]}
    lab.write(suites={"procedure": suite}, models=[OMNI | {"seconds": 3}], judges={"procedure": "rules"}, budget_usd=9)
    assert "Too short: gemini-omni makes clips of 3 s" in lab.printed("plan")
    with pytest.raises(KitError, match="too short"):
        lab.run()
    assert not service.calls
    assert lab.write(allow_short_clips=True).run().status[0] == "scored"


def test_on_a_full_disk_every_accepted_job_is_told(lab, service, monkeypatch):
    lab.events(5, models=[OMNI]).run(limit=1)
    service.submit_latency, replace = 0.3, Path.replace

    def full_once_jobs_are_out(path, target):
        if len(service.jobs) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", full_once_jobs_are_out)
    with pytest.raises(KitError) as raised:
        lab.run()
    assert len(service.jobs) > 1
    assert [job for job in list(service.jobs)[1:] if f"Job {job} was accepted" not in str(raised.value)] == []


def test_another_command_does_not_clear_the_way_to_make_an_old_releases_clips_again(tmp_path):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study", tmp_path / "study"))
    (lab.folder / "saved").rename(lab.outputs)
    results = lab.results_folder / "results.csv"
    results.write_text(results.read_text().replace("gemini-omni", "wan-2.2-5b"))
    lab.write(suites={"procedure": "vgi"}, models=["wan-2.2-5b"]).printed("conditions")
    with pytest.raises(KitError, match=r"release 0\.1 made them"):
        lab.run()


def test_an_emptied_ledger_does_not_restart_the_budget(lab, service):
    lab.events(4, models=[OMNI], judges={"prediction": {"model": FLASH}}, budget_usd=1.3).run()
    spent, bought = lab.spent(), len(service.jobs)
    next(lab.outputs.rglob("ledger.jsonl")).write_text("")
    lab.run()
    assert (lab.spent(), len(service.jobs)) == (pytest.approx(spent), bought)
    assert 0 < bought < 4


def test_a_session_goes_on_once_its_key_is_corrected(condition, service, monkeypatch):
    session = kit.Session(budget_usd=9)
    monkeypatch.setenv("GEMINI_API_KEY", "a-mistyped-key-42")
    service.faults["submit"].append((401, "API key not valid"))
    for _ in range(2):
        with pytest.raises(KitError, match="Check the API key"):
            kit.generate(OMNI, condition, session=session)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    assert kit.generate(OMNI, condition, session=session).path.is_file()
    assert [KEY in json.dumps(call["headers"]) for call in service.calls["submit"]] == [False, True]


def test_picking_the_first_case_buys_nothing(lab, service):
    case, session = kit.first_case(lab.events(8, models=[OMNI]).path, "prediction", lab.outputs)
    assert (dict(service.calls), session.spent_usd, case.model.name) == ({}, 0, "gemini-omni")


def test_outputs_that_cannot_be_written_are_named(lab, condition):
    lab.outputs.write_text("a file, in the folder's place")
    for attempt in (
        lambda: kit.generate("control/frozen", condition),
        lambda: lab.events(1, models=["control/frozen"]).run(),
    ):
        with pytest.raises(KitError, match=r"Cannot write .*outputs"):
            attempt()


# Secrets


@pytest.mark.parametrize("variable", ["my_api_key", "OTHER_KEY_2", "SERVICE_TOKEN"])
def test_a_key_is_masked_however_its_variable_is_spelled(variable, monkeypatch):
    monkeypatch.setenv(variable, "quite-secret\r")
    assert describe(ValueError("got quite-secret, " + repr("quite-secret\r"))) == r"ValueError: got <key>, '<key>\r'"


@pytest.mark.parametrize(
    "text",
    [
        "https://me:{}@example.com/v1",
        "https://example.com/clip?a=1&X-Amz-Signature={}",
        "Authorization: Bearer {}",
        "{{'x-api-key': '{}'}}",
    ],
)
def test_a_credential_is_masked_by_its_form(text):
    assert "s3cr3t" not in describe(ValueError(text.format("s3cr3t-0123456789")))


# The user's own server


@pytest.mark.parametrize("concurrency", [{}, {"concurrency": 4}])
def test_time_in_a_servers_queue_does_not_count_against_the_deadline(lab, service, concurrency):
    submit = service.submit

    def one_at_a_time(*arguments):
        free_at = max([time.monotonic(), *(job["due"] for job in service.jobs.values())])
        reply = submit(*arguments)
        service.jobs[reply["id"]]["due"] = free_at + 0.6
        return reply

    service.submit = one_at_a_time
    rows = lab.events(5, models=[own_server(service) | {"deadline_s": 2, **concurrency}]).run()
    assert set(rows.status) == {"scored"}


def test_a_server_gets_a_models_own_arguments_as_extra_params_and_may_give_a_link(lab, service):
    poll = service.poll
    service.poll = lambda path, *rest: poll(path, *rest) | {"url": f"{service.url}/cdn/job-0"}
    service.faults["download"].append(404)
    model = own_server(service) | {"arguments": {"guidance_scale": 4, "motion_score": 7}, **QUICK}
    assert lab.events(1, models=[model]).run().status[0] == "scored"
    body = service.jobs["job-0"]["body"]
    assert (body["guidance_scale"], json.loads(body["extra_params"])) == ("4", {"motion_score": 7})
    run = json.loads((lab.results_folder / "run.json").read_text())
    assert (run["models"][0]["width"], run["measured"][0]["width"]) == (1280, 160)


def clip_forms(lab):
    [table] = kit.Report(lab.results_folder).section("models").parts
    return table.data[["Resolution", "Duration", "Rate", "Measured"]].to_numpy().tolist()


def test_the_measured_clips_are_spread_over_the_tasks_and_a_rerun_opens_only_new_ones(lab, monkeypatch):
    lab.events(6, models=[{"name": "mine", "folder": "clips"}])
    table = lab.folder / "events.csv"
    tasks = ["task", *["common"] * 5, "rare"]
    lines = table.read_text().replace(",Y,", ",X,").splitlines()
    table.write_text("\n".join(f"{line},{task}" for line, task in zip(lines, tasks, strict=True)))
    for n in range(5):
        moving_square(lab.folder / "clips" / f"e{n}.mp4", shade=10 * n)
    moving_square(rare := lab.folder / "clips" / "e5.mp4", seconds=3, fps=12, size=(320, 192))
    opened, form = [], publish._form
    monkeypatch.setattr(publish, "MEASURED", 2)
    monkeypatch.setattr(publish, "_form", lambda path, *content: opened.append(path) or form(path, *content))
    lab.run()
    assert clip_forms(lab) == [["160×96 or 320×192", "2–3 s", "8–12 fps", "2 of 6"]]
    moving_square(rare, shade=99)
    lab.run()
    assert opened[2:] == [rare]
    assert clip_forms(lab) == [["160×96", "2 s", "8 fps", "2 of 6"]]


def test_a_run_of_another_model_does_not_hide_that_a_folders_input_changed(lab):
    lab.events(1, models=["control/frozen", {"name": "mine", "folder": "clips"}]).printed("conditions")
    moving_square(lab.folder / "clips" / "e0.mp4")
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace("0.5", "1.2"))
    lab.run("control/frozen")
    with pytest.raises(KitError, match="made from another input"):
        lab.run()


@pytest.mark.parametrize(("seconds", "frames", "is_short"), [(60, 9, True), (1, 481, False)])
def test_a_clips_length_follows_its_frames_where_they_are_given(lab, seconds, frames, is_short):
    model = {"name": "wan-2.2-5b", "seconds": seconds, "frames": frames, "fps": 8}
    lab.write(suites={"procedure": {"path": "builtin", "count": 1}}, models=[model], judges={"procedure": "rules"})
    assert ("Too short" in lab.printed("plan")) == is_short
