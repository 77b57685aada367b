"""What every generator must do, and what every paid service must survive, through its real SDK or pipeline."""

import base64
import json
import os
import subprocess
import sys

import pytest

from kit import KitError
from kit.media.frames import check_whole
from kit.run import jobs
from tests.fake_service import FILTERED, KEY
from tests.lab import QUICK, moving_square
from tests.models import tiny

SERVICES = ["gemini-omni", "veo-3.1", "kling-3.0"]
ALL_FAL = ["seedance-2.0", "wan-2.7", "minimax-h3"]
PIPELINES = ["wan-14b", "wan-5b", "hunyuan", "ltx-2"]
FUNCTION = "import numpy\ndef make(image, prompt, seed):\n    return [numpy.asarray(image.reduce(8))] * 4\n"


@pytest.fixture(params=SERVICES)
def paid(request, lab, service):
    return lab.events(1, models=[{"name": request.param, **QUICK}])


def release(lab):
    pipeline = lab.opened()
    return jobs.release(pipeline.stored, pipeline.cases)


@pytest.mark.parametrize("name", [*SERVICES, *ALL_FAL, *PIPELINES, "function", "folder", "control/oracle"])
def test_a_generator_delivers_a_whole_clip_once(name, lab, service):
    entry = {"name": name, **QUICK}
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
    assert results.status.value_counts().to_dict() == {"missing": 20, "unconfirmed": 10}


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
        "from kit.models import fal, base; model = base.Model(name='x', backend='fal');"
        "print(fal.load(model).sdk.QUEUE_URL_FORMAT)"
    )
    environment = os.environ | {"FAL_KEY": KEY, "FAL_QUEUE_RUN_HOST": "localhost:1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"https://localhost:1/"
