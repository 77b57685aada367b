import errno
import itertools
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kit
from kit import KitError
from kit.errors import Stopped
from kit.store.ledger import Ledger
from tests.lab import FLASH, KIT, OMNI, QUICK, Lab, moving_square

KLING = {"name": "kling-3.0", **QUICK}  # also $0.56 a clip


def start(lab):
    code = f"from pathlib import Path; from tests.lab import Lab; Lab(Path({str(lab.folder)!r})).run()"
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def purchases(service, without=""):
    return Counter(
        job["body"]["input"][0]["content"][1]["text"] for job in service.jobs.values() if job["fate"] != without
    )


def test_nothing_paid_is_sent_without_a_budget(lab, service):
    results = lab.events(2, models=["control/frozen", OMNI], budget_usd=0).run()
    assert results.groupby("model").status.unique().map(list).to_dict() == {
        "control/frozen": ["scored"],
        "gemini-omni": ["missing"],
    }
    assert not service.calls
    assert "budget" in lab.notices[0]


def test_a_budget_leaves_a_balanced_judged_sample_that_a_larger_one_reuses(lab, service):
    lab.events(10, models=[OMNI, KLING], judges={"prediction": {"model": FLASH}}, budget_usd=5.2)
    scored = lab.run().query("status == 'scored'")
    assert scored.groupby("item").size().tolist() == [2] * 4
    assert scored.domain.value_counts().tolist() == [4, 4]
    assert len(service.jobs) == 8
    lab.run()
    assert len(service.jobs) == 8
    assert lab.spent() <= 5.2
    assert set(lab.write(budget_usd=12).run().status) == {"scored"}
    assert len(service.jobs) == 20


def test_a_budget_that_fits_exactly_is_enough(lab, service):
    assert set(lab.events(5, models=[OMNI], budget_usd=2.8).run().status) == {"scored"}
    assert lab.notices == []


def test_a_larger_limit_reuses_a_smaller_one_and_no_row_is_dropped(lab, service):
    lab.events(6, models=[OMNI, KLING])
    assert lab.run(limit=2, models=["kling-3.0"]).status.value_counts().to_dict() == {
        "missing": 10,
        "scored": 2,
    }
    assert (lab.run(limit=4).status == "scored").sum() == len(service.jobs) == 8


def test_calls_overlap_up_to_the_services_limit(lab, service):
    service.latency = 0.3
    lab.questions(9, models=[FLASH | {"setting": "no-video", "concurrency": 3}]).run()
    assert service.most_busy == 3


def test_an_edit_that_replaces_paid_clips_needs_consent_and_loses_nothing(lab, service):
    before = lab.events(2, models=[OMNI]).run()
    lab.write(prompts={"prediction_last_frame": "Go on. $description"})
    with pytest.raises(KitError, match=r"gemini-omni, 2 clips: prompt changed.*Go on"):
        lab.run()
    assert len(service.jobs) == 2
    lab.run(regenerate=True)
    assert lab.write(prompts={}).run().equals(before)
    assert len(service.jobs) == 4
    moving_square(lab.folder / "event.mp4", shade=90)
    with pytest.raises(KitError, match="video changed"):
        lab.run()


def test_judges_prices_names_seeds_and_moves_buy_nothing(lab, service, tmp_path_factory):
    lab.events(2, models=[OMNI]).run()
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace("e0,", "renamed,"))
    entry = {"name": "omni", "like": "gemini-omni", "usd_per_second": 1, "concurrency": 1}
    lab.write(models=[entry], judges={"prediction": {"model": FLASH}}, seed=5)
    moved = Lab(lab.folder.rename(tmp_path_factory.mktemp("elsewhere") / "lab"), "another").write(**lab.settings)
    assert set(moved.run().status) == {"scored"}
    assert len(service.jobs) == 2


def test_a_damaged_job_record_is_unconfirmed_not_bought_again(lab, service):
    service.faults["download"] += ["half"] * 6
    lab.events(1, models=[OMNI]).run()
    next(lab.outputs.rglob("job.json")).write_text('{"state": "acc')
    assert lab.run().status[0] == "unconfirmed"
    assert len(service.jobs) == 1


def test_a_full_disk_loses_no_job(lab, service, monkeypatch):
    lab.events(30, models=[OMNI | {"concurrency": 2}])
    write_bytes = Path.write_bytes

    def full(path, data):
        write_bytes(path, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert lab.run().detail.str.contains("Free some space").any()
    assert len(service.jobs) <= 4
    assert set(lab.run().status) == {"scored"}
    assert len(service.jobs) == 30


def test_another_working_directory_does_not_buy_it_all_again(lab, service, monkeypatch):
    lab.events(2, models=[OMNI]).run()
    (elsewhere := lab.folder / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    lab.outputs = elsewhere / "outputs"
    with pytest.raises(KitError, match=re.escape(f"--outputs {lab.folder / 'outputs'}")):
        lab.run()
    assert len(service.jobs) == 2
    lab.outputs = lab.folder / "named"
    lab.run()
    assert len(service.jobs) == 4
    lab.outputs = elsewhere / "outputs"  # a trial with other outputs must not hide the first store
    with pytest.raises(KitError, match=re.escape(f"--outputs {lab.folder / 'outputs'}")):
        lab.run()


def test_outputs_that_were_moved_away_are_not_bought_again(lab, service, monkeypatch):
    monkeypatch.chdir(lab.folder)
    lab.events(2, models=[OMNI, "control/frozen"]).run()
    moved = lab.outputs.rename(lab.folder / "archive")
    for model in ("control/frozen", None):  # a free run must not clear the way
        with pytest.raises(KitError, match="no longer there"):
            lab.run(model)
    assert set(kit.run(lab.path, moved).status) == {"scored"}
    assert len(service.jobs) == 2
    (lab.folder / ".study.outputs").unlink()
    lab.run()
    assert len(service.jobs) == 4


@pytest.mark.parametrize("has_results", [True, False])
def test_a_store_where_nothing_was_made_does_not_buy_it_all_again(lab, service, monkeypatch, has_results):
    monkeypatch.chdir(lab.folder)
    lab.events(2, models=[OMNI], budget_usd=0).run()
    kit.run(lab.write(budget_usd=100).path, lab.folder / "named")
    if not has_results:  # as after a power cut
        shutil.rmtree(lab.folder / "named" / "study")
    with pytest.raises(KitError, match=re.escape(f"--outputs {lab.folder / 'named'}")):
        lab.run()
    assert len(service.jobs) == 2


def test_a_trial_elsewhere_does_not_bar_the_store_that_has_unpaid_clips(lab, service, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "free.py").write_text("import numpy\ndef make(*_):\n    return numpy.zeros((4, 36, 64, 3), 'uint8')")
    free = {"name": "mine", "function": "free:make", "fps": 8}
    lab.events(1, models=[free, OMNI], budget_usd=0).run()
    kit.run(lab.write(budget_usd=100).path, lab.folder / "named")
    assert set(lab.run().status) == {"scored"}


def test_picking_another_question_of_a_video_needs_consent(lab, service):
    lab.questions(1, models=[OMNI], questions="one").run()
    with pytest.raises(KitError, match="question changed"):
        lab.questions(12, models=[OMNI], questions="one").run()
    assert len(service.jobs) == 1


def test_a_priced_function_that_fails_is_charged_and_not_called_again(lab):
    code = (
        "import httpx\ndef make(*_):\n    open(__file__ + '.calls', 'a').write('x')\n    raise httpx.ConnectError('')"
    )
    (lab.folder / "priced.py").write_text(code)
    model = {"name": "mine", "function": "priced:make", "usd_per_second": 0.2, "concurrency": 1, **QUICK}
    assert (lab.events(30, models=[model]).run().status == "unconfirmed").sum() == 3
    assert lab.spent() == len((lab.folder / "priced.py.calls").read_text()) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"height": 1080, "usd_per_second": 1}, "does not reach fal"),
        ({"arguments": {"generate_audio": True}}, "needs its price"),
        ({"arguments": {"resolution": "1080p"}}, "needs its price"),
        ({"base_url": "http://localhost:1"}, "takes no `base_url`"),
        ({"arguments": {"api_key": "abc"}}, "from the environment"),
        ({"arguments": {"extra": {"headers": {"Authorization": "abc"}}}}, "extra.headers.Authorization holds a secret"),
        ({"arguments": {"headers": [{"x-api-key": "abc"}]}}, "x-api-key holds a secret"),
        ({"arguments": {"note": "Bearer 0123456789"}}, "holds a secret"),
        ({"arguments": {"headers": ["Authorization: Bearer 0123456789"]}}, "holds a secret"),
        ({"arguments": {"headers": ["Subscription-Key: 0123456789abcdef"]}}, "holds a secret"),
        *(({"arguments": {name: "0123456789abcdef"}}, "holds a secret") for name in ("fal_key", "myApiKey", "a_token")),
        ({"key_env": "sk-0123456789abcdef"}, "never the key itself"),
    ],
)
def test_an_entry_whose_price_or_record_would_be_wrong_is_refused(lab, change, message):
    with pytest.raises(KitError, match=message):
        lab.events(models=[KLING | change]).run()


def test_a_folder_gets_the_prompt_that_a_service_is_sent(lab, service):
    moving_square(lab.folder / "clips" / "e0.mp4")
    results = lab.events(1, False, models=["control/frozen", {"name": "mine", "folder": "clips"}, OMNI]).run()
    assert results.description_source.tolist() == ["none", "made", "made"]
    assert list(purchases(service)) == [(lab.results_folder / "conditions/prediction/e0.txt").read_text()]


def test_two_runs_at_once_buy_each_clip_once(lab, service):
    service.job_seconds = 0.2
    lab.events(24, models=[OMNI])
    assert [process.wait(200) for process in [start(lab), start(lab)]] == [0, 0]
    assert sorted(purchases(service).values()) == [1] * 24
    assert lab.spent() == pytest.approx(24 * 0.56)
    assert set(lab.run().status) == {"scored"}


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_during_a_submit_keeps_every_job_and_writes_the_results(lab, service, name):
    service.job_seconds, service.submit_latency = 600, 0.5
    lab.events(20, models=[OMNI])
    process = subprocess.Popen(
        [*KIT, "run", lab.path, "--outputs", lab.outputs],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(getattr(signal, name), signal.SIG_DFL),  # background jobs ignore some
    )
    wait_for(lambda: service.jobs, process)
    process.send_signal(getattr(signal, name))
    assert process.wait(100) == 1
    assert (lab.results_folder / "results.csv").is_file()
    service.job_seconds = service.submit_latency = 0
    for job in service.jobs.values():
        job["due"] = 0
    assert set(lab.run().status) == {"scored"}
    assert len(service.jobs) == 20


def test_200_clips_through_faults_failed_jobs_kills_and_sigterm(lab, service):
    def every_thirteenth(faults):
        return itertools.cycle([outcome for fault in faults for outcome in [*[None] * 12, fault]])

    # Each route has its own turn of faults, so that all of them occur however the calls interleave.
    kills, troubles = random.Random(2), [429, 500, "drop", 429, "late-500"]
    turns = defaultdict(lambda: every_thirteenth(troubles), submit=every_thirteenth([*troubles, "failed"]))
    service.chaos = lambda route: next(turns[route])
    budget = 190 * 0.56
    lab.events(200, models=[OMNI], budget_usd=budget)
    for stop in [signal.SIGKILL, signal.SIGTERM] * 4:
        process, goal = start(lab), len(service.jobs) + kills.randint(3, 15)
        wait_for(lambda goal=goal: len(service.jobs) >= goal, process)
        time.sleep(kills.random() * 0.05)
        process.send_signal(stop)
        assert process.wait(100) != 0
    results = lab.run()

    failed = [job for job in service.jobs.values() if job["fate"] == "failed"]
    assert failed
    assert set(purchases(service, without="failed").values()) == {1}
    assert len(service.jobs) * 0.56 <= lab.spent() + 1e-6 <= budget + 2e-6
    bought = {f"e{prompt.split()[-1][:-1]}" for prompt in purchases(service, without="failed")}
    assert set(results[results["item"].isin(bought)].status) == {"scored", "unconfirmed"}
    assert results.status.isin(["scored", "unconfirmed"]).sum() + len(failed) >= 190
    assert (results.status == "scored").sum() > 100


def test_running_from_the_notebooks_folder_finds_the_same_store(lab, service, monkeypatch):
    lab.events(2, models=[OMNI], budget_usd=1.2).run()
    (lab.folder / "notebooks").mkdir()
    monkeypatch.chdir(lab.folder / "notebooks")
    assert set(kit.run("../study.yaml").status) == {"scored"}
    assert len(service.jobs) == 2


def test_two_studies_of_one_name_do_not_share_a_ledger_or_results(lab, service):
    first, second = Lab(lab.folder / "a"), Lab(lab.folder / "b")
    second.outputs = first.outputs
    before = first.events(1, models=[OMNI]).run()
    with pytest.raises(KitError, match="same name"):
        second.events(2, models=[KLING]).run()
    with pytest.raises(KitError, match="holds the results of"):
        kit.study_folder(second.path, second.outputs)
    assert kit.load_results(first.results_folder).equals(before)


@pytest.mark.parametrize("suite", ["builtin", "questions"])
def test_a_new_seed_does_not_replace_paid_clips_unasked(lab, service, suite):
    if suite == "builtin":
        lab.write(
            suites={"procedure": {"path": "builtin", "count": 2}},
            judges={"procedure": "rules"},
            models=[OMNI],
            budget_usd=9,
        )
    else:
        lab.questions(12, models=[OMNI], questions="one")
    lab.run()
    bought = len(service.jobs)
    lab.write(seed=3, models=[OMNI, "control/frozen"]).run(models=["control/frozen"])  # which buys nothing
    with pytest.raises(KitError, match="--regenerate"):
        lab.run()
    assert len(service.jobs) == bought


def test_a_longer_suite_does_not_swap_its_paid_half_unasked(lab, service):
    settings = {"models": [OMNI], "suites": {"prediction": {"path": "events.csv", "subset": "half"}}}
    first = set(lab.events(6, **settings).run()["item"])
    with pytest.raises(KitError, match="subset: half"):
        lab.events(12, **settings).run()
    assert first - set(lab.run(regenerate=True)["item"])


def test_a_released_job_is_collected_once_the_key_is_mended(lab, service):
    service.chaos = lambda route: 401 if route == "poll" else None
    lab.events(1, models=[OMNI]).run()
    assert lab.release() == 1
    service.chaos = lambda route: 401
    lab.run()
    service.chaos, service.jobs["job-0"]["polls"] = lambda route: None, 1  # it has finished by now
    assert (lab.run().status[0], len(service.jobs)) == ("scored", 1)


def test_only_what_reaches_the_service_asks_for_new_clips(lab, service):
    lab.events(1, models=[KLING]).run()
    assert set(lab.write(models=[KLING | {"width": 1000, "fps": 30, "frames": 99}]).run().status) == {"scored"}
    with pytest.raises(KitError, match="image_key changed"):
        lab.write(models=[KLING | {"image_key": "end_image_url"}]).run()
    assert len(service.jobs) == 1


def test_a_ledger_without_its_last_newline_keeps_its_last_charge(tmp_path):
    path = tmp_path / "ledger.jsonl"
    Ledger(path, 10, tmp_path).reserve("a", 4, "clip")
    path.write_text(path.read_text().rstrip())
    Ledger(path, 10, tmp_path).reserve("b", 1, "clip")
    assert Ledger(path, 10, tmp_path).spent() == 5


def test_the_ledger_holds_across_threads_instances_and_a_torn_line(tmp_path):
    path = tmp_path / "ledger.jsonl"
    ledgers = [Ledger(path, 10, tmp_path), Ledger(path, 10, tmp_path)]

    def buy(number):
        try:
            ledgers[number % 2].reserve(str(number), 1, "clip")
        except Stopped:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(buy, range(30))) == 10
    path.write_bytes(path.read_bytes() + b'{"ticket": "x", "us')
    ledgers[0].settle(json.loads(path.read_text().splitlines()[0])["ticket"], 0.25, "clip")
    assert Ledger(path, 10, tmp_path).spent() == 9.25
    path.write_bytes(b"oops\n" + path.read_bytes())
    with pytest.raises(KitError, match="line 1 is damaged"):
        Ledger(path, 10, tmp_path).spent()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I'm sorry, but I can't help with that.", ("refused", 0)),
        ("As an AI, I am unable to view videos.", ("refused", 0)),
        ("I cannot see any people. A red ball rolls.", ("scored", 1)),
    ],
)
def test_no_clip_is_bought_with_a_refusal_as_its_description(lab, service, reply, expected):
    service.answer = lambda form, prompt: reply
    assert (lab.events(1, False, models=[OMNI]).run().status[0], len(service.jobs)) == expected


def test_a_clip_that_was_bought_with_a_refusal_as_its_prompt_is_kept_and_has_no_score(lab, service):
    lab.events(1, False, models=[OMNI]).run()
    next(lab.outputs.glob("store/descriptions/*/*.json")).write_text('{"text": "I cannot describe this."}')
    assert lab.run().status.tolist() == ["refused"]
    assert (len(service.jobs), len(list(lab.outputs.glob("store/clips/*/*/*.mp4")))) == (1, 1)


def test_a_damaged_description_costs_its_item_and_does_not_stop_the_run(lab, service):
    lab.events(1, False, models=[OMNI]).run()
    next(lab.outputs.glob("store/descriptions/*/*.json")).write_text("{")
    row = lab.run().iloc[0]
    assert (row.status, len(service.jobs)) == ("error", 1)
    assert "is damaged" in row.detail


def test_an_edit_needs_consent_after_a_new_recipe_was_turned_away(lab, service):
    lab.events(2, models=[OMNI]).run()
    service.chaos = lambda route: (400, "bad") if route == "submit" else None
    lab.write(prompts={"prediction_last_frame": "Go on. $description"}).run(regenerate=True)
    service.chaos = lambda _: None
    with pytest.raises(KitError, match="2 clips: prompt changed"):
        lab.write(prompts={"prediction_last_frame": "And then? $description"}).run()


PRICED = {"name": "mine", "function": "priced:make", "usd_per_second": 0.1, **QUICK}


def test_a_priced_clip_that_has_gone_is_not_bought_again_unasked(lab):
    (lab.folder / "priced.py").write_text("def make(image, *_):\n    return [image.resize((64, 36))] * 4")
    (lab.results_folder / lab.events(1, models=[PRICED]).run()["clip"][0]).unlink()
    assert ("gone from the store" in lab.run().detail[0], lab.spent()) == (True, 0.5)
    assert (lab.release(), lab.run().status[0], lab.spent()) == (1, "scored", 1)


def test_a_function_that_exits_costs_its_row_and_not_the_run(lab):
    (lab.folder / "priced.py").write_text("import sys\ndef make(*_):\n    sys.exit()")
    judges = {"prediction": "priced:make"}
    results = lab.events(1, models=[PRICED, "control/frozen"], judges=judges).run()
    assert results.status.tolist() == ["unconfirmed", "error"] and results.detail.str.contains("SystemExit").all()
