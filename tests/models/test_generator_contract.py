"""What every generator must do, and what every paid service must survive, through its real SDK or pipeline."""

import base64
import json
import os
import subprocess
import sys

import pytest

from kit import KitError
from kit.media.frames import check_whole
from tests.fake_service import FILTERED, KEY
from tests.lab import QUICK, moving_square
from tests.models import tiny

SERVICES = ["gemini-omni", "veo-3.1", "kling-3.0"]
ALL_FAL = ["seedance-2.0", "wan-2.7", "minimax-h3"]
PIPELINES = ["wan-14b", "wan-5b", "hunyuan", "ltx-2"]
FUNCTION = "import numpy\ndef make(image, prompt, seed):\n    return [numpy.asarray(image.reduce(8))] * 4\n"


def own_server(service):
    return {"name": "served", "backend": "openai_videos", "id": "wan", "base_url": f"{service.url}/v1", **QUICK}


@pytest.fixture(params=[*SERVICES, "/v1/videos"])
def paid(request, lab, service):
    entry = (
        own_server(service) | {"usd_per_second": 0.1}
        if request.param == "/v1/videos"
        else {"name": request.param, **QUICK}
    )
    return lab.events(1, models=[entry])


def release(lab):
    return lab.release()


@pytest.mark.parametrize("name", [*SERVICES, *ALL_FAL, *PIPELINES, "function", "folder", "control/oracle"])
def test_a_generator_delivers_a_whole_clip_once(name, lab, service):
    entry = {"name": name, **(QUICK if name in SERVICES + ALL_FAL else {})}
    if name in PIPELINES:
        entry |= tiny.build(name, lab.folder / "weights") | {"name": "tiny"}
    elif name == "function":
        (lab.folder / "own.py").write_text(FUNCTION)
        entry["function"] = "own:make"
    elif name == "folder":
        entry["folder"] = str(moving_square(lab.folder / "clips" / "e0.mp4").parent)
    first = lab.events(1, models=[entry]).run()
    assert first.status.tolist() == ["scored"], first.detail[0]
    clip = lab.results_folder / first["clip"][0]
    check_whole(clip)
    written = clip.stat().st_mtime_ns
    assert lab.run().equals(first)
    assert clip.stat().st_mtime_ns == written
    assert len(service.jobs) == (name in SERVICES + ALL_FAL)
    if service.jobs:
        sent = json.dumps(service.jobs["job-0"]["body"])
        assert "Scene 0." in sent
        assert base64.b64encode((lab.results_folder / first.condition[0]).read_bytes()).decode() in sent
        assert first.cost_usd[0] == pytest.approx(lab.spent()) == pytest.approx(lab.opened().study.models[0].clip_usd)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "veo-3.1",
            ['"durationSeconds": 8', '"generateAudio": true', '"resolution": "720p"', '"sampleCount": 1'],
        ),
        ("gemini-omni", ['"duration": "8s"', '"background": true', '"task": "image_to_video"']),
        ("seedance-2.0", ['"duration": "5"', '"generate_audio": false', '"image_url"']),
        ("kling-3.0", ['"duration": "5"', '"generate_audio": false', '"start_image_url"']),
        ("wan-2.7", ['"duration": 5', '"seed": ', '"enable_prompt_expansion": false']),
        ("minimax-h3", ['"prompt_expansion_mode": "disabled"']),
    ],
)
def test_settings_are_explicit_on_the_wire(name, expected, lab, service):
    lab.events(1, models=[{"name": name, **QUICK}]).run()
    sent = json.dumps(service.jobs["job-0"]["body"])
    assert [part for part in expected if part not in sent] == []


def test_429_is_waited_out(paid, service):
    service.faults["submit"] += [429] * 8
    assert paid.run().status.tolist() == ["scored"]
    assert len(service.jobs) == 1


@pytest.mark.parametrize("fault", ["drop", "late-500", "no-id"])
def test_a_request_that_may_have_arrived_waits_for_release(paid, service, fault):
    service.faults["submit"].append(fault)
    for _ in range(2):
        row = paid.run().iloc[0]
        assert (row.status, len(service.calls["submit"])) == ("unconfirmed", 1)
    assert "kit release" in row.detail
    held = paid.spent()
    assert held > 0
    assert release(paid) == 1
    row = paid.run().iloc[0]
    assert (row.status, len(service.jobs)) == ("scored", 2)
    assert row.cost_usd == pytest.approx(2 * held) == pytest.approx(paid.spent())


def test_a_filter_is_a_refusal_with_bounded_retries(paid, service):
    service.faults["submit"] += ["filtered"] * 2
    for _ in range(2):
        row = paid.run().iloc[0]
        assert (row.status, len(service.jobs)) == ("refused", 1)
    assert FILTERED in row.detail
    assert row.score != row.score
    model = paid.settings["models"][0]
    assert "attempts: 2" in paid.write(models=[model | {"filter_retries": 1}]).run().detail[0]
    assert paid.write(models=[model | {"filter_retries": 5}]).run().status[0] == "scored"


@pytest.mark.parametrize("fate", ["failed", "empty"])
def test_a_job_with_no_video_is_an_error_that_the_next_run_tries_again(paid, service, fate):
    service.faults["submit"].append(fate)
    row = paid.run().iloc[0]
    assert row.status == "error"
    assert fate == "empty" or "runner crashed" in row.detail
    assert paid.run().status[0] == "scored"


def test_failed_polls_and_downloads_reuse_the_job(paid, service):
    service.faults["poll"] += [503, "drop", 429]
    service.faults["result"].append(504)
    service.faults["download"] += ["half", "html"]
    row = paid.run().iloc[0]
    assert (paid.results_folder / row["clip"]).read_bytes() == service.clip
    assert len(service.jobs) == 1


def test_a_later_run_collects_a_job_whose_download_kept_failing(paid, service):
    service.faults["download"] += ["half"] * 6
    assert "no whole video" in paid.run().detail[0]
    assert release(paid) == 0
    assert paid.write(budget_usd=0).run().status[0] == "scored"
    assert len(service.jobs) == 1


def test_a_job_past_its_deadline_is_collected_later(paid, service):
    service.job_seconds = 600
    model = paid.settings["models"][0]
    assert "still running" in paid.write(models=[model | {"deadline_s": 1}]).run().detail[0]
    service.jobs["job-0"]["due"] = 0
    assert paid.write(models=[model]).run().status[0] == "scored"
    assert len(service.jobs) == 1


def test_a_job_that_the_service_does_not_know_is_asked_for_again_and_not_bought(paid, service):
    service.faults["poll"].append(404)
    assert paid.run().status[0] == "unconfirmed"
    assert paid.run().status[0] == "scored"
    assert len(service.jobs) == 1


@pytest.mark.parametrize("fault", [(401, f"bad key {KEY}"), (403, "Exhausted balance"), (404, "no such model")])
def test_a_bad_key_or_empty_account_stops_the_service(paid, service, fault):
    service.chaos = lambda route: fault if route == "submit" else None
    results = paid.events(20, models=[paid.settings["models"][0] | {"concurrency": 2}]).run()
    assert set(results.status) == {"missing"}
    assert len(service.calls["submit"]) <= 2
    assert paid.spent() == 0
    assert "is stopped" in paid.notices[0]
    assert KEY not in paid.notices[0]


def test_a_rejected_request_is_free_and_its_key_reaches_no_file(paid, service):
    service.faults["submit"].append((400, f"bad size, sent with {KEY}"))
    row = paid.run().iloc[0]
    assert (row.status, paid.spent()) == ("error", 0)
    assert "bad size" in row.detail
    assert not [file for file in paid.outputs.rglob("*.*") if KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("name", ["gemini-omni", "kling-3.0"])
def test_a_server_that_cannot_be_reached_costs_nothing(name, lab, service):
    service.close()
    results = lab.events(1, models=[{"name": name, **QUICK}]).run()
    assert (results.status[0], lab.spent()) == ("error", 0)


def test_an_outage_stops_the_service_before_every_item_is_unconfirmed(lab, service):
    service.chaos = lambda route: 503
    results = lab.events(30, models=[{"name": "gemini-omni", "concurrency": 1, **QUICK}]).run()
    assert results.status.value_counts().to_dict() == {"missing": 27, "unconfirmed": 3}


@pytest.mark.parametrize(
    ("name", "variable"),
    [("gemini-omni", "GEMINI_API_KEY"), ("veo-3.1", "GOOGLE_CLOUD_PROJECT"), ("wan-2.7", "FAL_KEY")],
)
def test_a_missing_key_is_reported_before_any_work(name, variable, lab):
    with pytest.raises(KitError, match=variable):
        lab.events(1, models=["control/frozen", name]).run()
    assert not (lab.outputs / "store" / "conditions").exists()


def test_fal_follows_its_sdks_host_variable():
    code = (
        "from kit.models import fal, backends; model = backends.Fal(name='x', backend='fal');"
        "print(fal.load(model).sdk.QUEUE_URL_FORMAT)"
    )
    environment = os.environ | {"FAL_KEY": KEY, "FAL_QUEUE_RUN_HOST": "localhost:1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"https://localhost:1/"


def test_jobs_that_are_accepted_and_then_fail_stop_the_model_and_are_not_bought_for_ever(paid, service):
    service.chaos = lambda route: "failed" if route == "submit" else None
    paid.events(60, models=paid.settings["models"], budget_usd=1000).run()
    assert len(service.jobs) == 3
    assert "stopped after 3 jobs" in paid.notices[0]
    paid.events(1, models=paid.settings["models"], budget_usd=1000)
    for _ in range(3):
        row = paid.run().iloc[0]
    assert len(service.jobs) <= 5
    assert "kit release" in row.detail


def test_jobs_that_begin_to_fail_later_stop_it_too(paid, service):
    service.chaos = lambda route: "failed" if route == "submit" and service.jobs else None
    results = paid.events(60, models=[paid.settings["models"][0] | {"concurrency": 2}], budget_usd=1000).run()
    assert (results.status == "scored").sum() == 1
    assert len(service.jobs) <= 15


@pytest.mark.parametrize("trouble", [400, 403, 500, "never ends"])
def test_a_job_that_cannot_be_collected_can_be_released(paid, service, trouble):
    model = paid.settings["models"][0]
    route = "poll" if model["name"] == "veo-3.1" else "download"  # Veo's download is its last poll
    service.job_seconds = 600 if trouble == "never ends" else 0
    service.chaos = lambda asked: (
        trouble if asked == route and trouble != "never ends" and len(service.jobs) == 1 else None
    )
    row = paid.write(models=[model | {"deadline_s": 1}]).run().iloc[0]
    assert row.status in ("error", "unconfirmed") and "kit release" in row.detail
    assert release(paid) == 1
    service.job_seconds = 0
    assert paid.write(models=[model]).run().status[0] == "scored"
    assert len(service.jobs) == 2


def test_a_file_that_google_marks_failed_can_be_bought_again(lab, service):
    service.faults["file"].append("FAILED")
    assert lab.events(1, models=[{"name": "gemini-omni", **QUICK}]).run().status[0] == "error"
    release(lab)
    assert lab.run().status[0] == "scored"


@pytest.mark.parametrize(
    ("entry", "message"),
    [({"name": "veo-3.1", "seconds": 5}, "4, 6, 8 `seconds`"), ({"name": "kling-3.0", "seconds": 20}, "not 20")],
)
def test_a_length_that_the_service_lacks_is_refused_beforehand(lab, entry, message):
    with pytest.raises(KitError, match=message):
        lab.events(1, models=[entry]).opened()


def test_a_prompt_that_is_too_long_is_never_sent(lab, service):
    results = lab.events(1, models=["kling-3.0"], prompts={"prediction_last_frame": "Go on. " * 400}).run()
    assert ("Shorten it" in results.detail[0], lab.spent(), dict(service.calls)) == (True, 0, {})


def test_a_spending_cap_stops_at_once_and_a_long_wait_says_why(lab, service):
    service.faults["submit"].append((429, "Your project has exceeded its monthly spending cap."))
    lab.events(5, models=[{"name": "gemini-omni", **QUICK}]).run()
    assert (len(service.calls["submit"]), "spending cap" in lab.notices[0]) == (1, True)
    service.faults["submit"] += [(429, "slow down")] * 3
    assert set(lab.run().status) == {"scored"}
    assert "slow down" in "".join(lab.notices)


def test_a_rewritten_prompt_is_stored_and_its_model_marked(lab, service):
    service.extra_result = {"actual_prompt": "A square glides to the right."}
    rewriting = {"name": "wan-2.7", "arguments": {"enable_prompt_expansion": True}, **QUICK}
    rows = lab.events(1, models=[rewriting, {"name": "veo-3.1", **QUICK}, {"name": "gemini-omni", **QUICK}]).run()
    assert rows.rewritten_prompt[0] == "A square glides to the right."
    assert rows.rewrites_prompt.fillna(0).tolist() == [1, 1, 0]


def test_an_own_server_gets_the_size_frames_and_seed_and_its_clips_are_timed(lab, service):
    service.job_seconds = 0.2
    model = own_server(service) | {"width": 832, "height": 480, "fps": 16, "scheduler": {"flow_shift": 5.0}}
    row = lab.events(3, models=[model], budget_usd=0).run(limit=1).query("status == 'scored'").iloc[0]
    body = service.jobs["job-0"]["body"]
    assert [body[name] for name in ("size", "num_frames", "seed", "flow_shift")] == [
        "832x480",
        "81",
        str(row.seed),
        "5.0",
    ]
    assert row.generation_s >= 0.2
    assert "left for 2 clips" in lab.printed("plan")


def test_an_own_server_gets_the_negative_prompt_that_the_catalog_names(lab, service):
    lab.events(1, models=[own_server(service) | {"like": "ltx-2"}]).run()
    assert "blurry" in service.jobs["job-0"]["body"]["negative_prompt"]
