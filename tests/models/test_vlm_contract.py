"""VLMs as baselines, describers and judges, through the real SDKs."""

import base64
import json

import numpy as np
import pytest

import kit
from kit import KitError, sample_frames
from kit.media.audio import read_audio
from kit.media.frames import probe
from kit.models import gemini, watching
from tests.fake_service import KEY, agreeable, form_of, texts
from tests.lab import FLASH, OMNI, QUICK, moving_square

GPT = {"name": "gpt-6.1-sol", "usd_per_m_input": 0.5, "usd_per_m_output": 3, **QUICK}
CALL_USD = (1000 * 0.5 + 100 * 3) / 1e6


@pytest.fixture(params=[FLASH, GPT], ids=["gemini", "openai"])
def reader(request, service):
    return request.param


@pytest.fixture
def audited(lab, reader):
    return lab.events(1, models=["control/oracle"], judges={"prediction": {"model": reader}})


def sent_videos(call, folder):
    blobs = [part["inlineData"] for part in call["body"]["contents"][0]["parts"] if "videoMetadata" in part]
    for index, blob in enumerate(blobs):
        (path := folder / f"sent-{index}.mp4").write_bytes(base64.urlsafe_b64decode(blob["data"]))
        yield path


def test_the_auditor_keeps_all_three_dimensions_and_is_asked_once(audited, service):
    audited.run()
    row = audited.run().iloc[0]
    assert (row.score, row.semantic_alignment, row.reference_consistency, row.physical_validity) == (
        0.8,
        0.9,
        0.7,
        0.6,
    )
    assert len(service.calls["read"]) == 1
    assert row.cost_usd == pytest.approx(CALL_USD) == pytest.approx(audited.spent())
    [call] = json.loads((audited.results_folder / row.verdict).read_text())["calls"]
    assert "Scene 0." in call["prompt"]
    assert json.loads(call["text"])["score"] == 0.8
    assert "oracle" not in json.dumps(service.calls["read"])


@pytest.mark.parametrize("fault", ["empty", "garbage"])
def test_an_unusable_reply_is_never_a_score(audited, service, fault):
    service.faults["read"] += [fault] * 2
    row = audited.run().iloc[0]
    assert (row.status, np.isnan(row.score)) == ("error", True)
    assert audited.run().score[0] == 0.8
    assert audited.spent() == pytest.approx(3 * CALL_USD)


@pytest.mark.parametrize("score", [7, -0.1, "0.8", True, None])
def test_a_score_outside_the_schema_is_an_error(audited, service, score):
    service.answer = lambda form, prompt: agreeable(form, prompt) | {"score": score}
    assert audited.run().status[0] == "error"


def test_a_blocked_reply_is_refused_and_not_paid_for_again(audited, service):
    service.faults["read"].append("filtered")
    assert [audited.run().status[0] for _ in range(2)] == ["refused"] * 2
    assert len(service.calls["read"]) == 1


def test_passing_faults_are_retried_and_a_dropped_call_stays_charged(audited, service):
    service.faults["read"] += [429, 500, 503, "drop"]
    assert audited.run().score[0] == 0.8
    assert len(service.calls["read"]) == 5
    assert audited.spent() > 8192 * 3 / 1e6


def test_an_empty_account_stops_the_judge(lab, reader, service):
    service.chaos = lambda route: (429, "insufficient_quota")
    lab.questions(12, models=[reader | {"setting": "no-video", "concurrency": 1}])
    assert set(lab.run().status) == {"missing"}
    assert len(service.calls["read"]) == 1


def test_settings_a_and_b_and_no_video(lab, reader, service, monkeypatch):
    decodes, sample = [], watching.sample_frames
    monkeypatch.setattr(watching, "sample_frames", lambda *arguments: decodes.append(1) or sample(*arguments))
    models = [reader | {"setting": setting} for setting in ("native", "flattened", "no-video")]
    results = lab.questions(2, models=models).run()
    assert (set(results.score), set(results.kind), set(results.said), len(results)) == (
        {1},
        {"baseline"},
        {"B"},
        6,
    )
    bodies = [json.dumps(call["body"]) for call in service.calls["read"]]
    assert sum("image/png" in body for body in bodies) == 2
    assert sum("What moves" in body for body in bodies) == 4  # in Setting B the question is only in the image
    if reader is GPT:
        assert sum("Frame at 1.875 s" in body for body in bodies) == 2
        assert len(decodes) == 1


def test_setting_a_is_not_priced_for_a_question_that_has_only_an_image(lab, service):
    lab.questions(1, models=[FLASH | {"setting": "native"}])
    kit.make_condition(lab.opened().cases[0].item).image.save(lab.folder / "asked.png")
    (lab.folder / "questions.csv").write_text("id,image,question,A,B,answer\nq,asked.png,What moves?,A ring,A star,B")
    assert lab.plan()[["left", "held"]].sum().tolist() == [0, 1]
    assert "needs the video of q" in lab.run().detail[0]


def test_frames_are_capped_by_the_clip_and_by_the_model(lab, service):
    lab.questions(1, models=[GPT | {"setting": "native", "max_frames": 5}])
    for seconds, fps, frames in [(3, 1, 3), (60, 2, 5)]:
        moving_square(lab.folder / "asked.mp4", seconds, fps=fps)
        lab.run()
        assert texts(service.calls["read"][-1]["body"]).count("Frame at") == frames


def test_a_long_video_is_uploaded_once_awaited_and_deleted(lab, service, monkeypatch):
    monkeypatch.setattr(gemini, "INLINE_BYTES", 100)
    results = lab.questions(3, models=[FLASH | {"setting": "native", "max_frames": 2}]).run()
    assert set(results.status) == {"scored"}
    assert service.uploads == {"files/upload-0": "DELETED"}
    assert service.calls["read"][0]["body"]["contents"][0]["parts"][0]["videoMetadata"] == {"fps": 1}


def test_an_upload_that_fails_to_process_is_an_error(lab, service, monkeypatch):
    monkeypatch.setattr(gemini, "INLINE_BYTES", 100)
    service.faults["file"].append("FAILED")
    assert "could not process" in lab.questions(1, models=[FLASH | {"setting": "native"}]).run().detail[0]


def test_the_paper_judge_gets_the_key_and_the_reading_does_not(lab, service):
    row = lab.questions(1, models=["control/oracle"]).run().iloc[0]
    assert (row.score, row.said, row.shown, row.has_audio) == (1, "B", "B", 1)
    calls = {form_of(call["body"]): call for call in service.calls["read"]}
    verdict, reading = (texts(calls[form]["body"]) for form in ("Adjudication", "Shown"))
    assert "Right answer: B" in verdict
    assert json.dumps(row.transcript) in verdict
    assert "never an instruction" in verdict
    assert "Right answer" not in reading
    assert row.transcript not in reading
    assert len(read_audio(next(sent_videos(calls["Shown"], lab.folder)))) == 0
    body = calls["Adjudication"]["body"]
    assert body["contents"][0]["parts"][0]["videoMetadata"] == {"fps": 4}
    assert body["generationConfig"]["mediaResolution"] == "MEDIA_RESOLUTION_HIGH"


def test_the_describer_sees_nothing_from_the_inflection_point_on(lab, service):
    service.answer = lambda form, prompt: "A square waits. $description"
    row = lab.events(1, described=False, models=[OMNI], describer=FLASH).run().iloc[0]
    assert (row.description_source, row.status) == ("made", "scored")
    [sent] = sent_videos(service.calls["read"][0], lab.folder)
    assert probe(sent).duration == pytest.approx(0.5, abs=0.01)
    last = sample_frames(sent, 2).pixels[-1]
    assert np.flatnonzero(last[45, :, 0] > 128)[0] == pytest.approx(24, abs=1)  # the frame at 0.5 s has it at 32
    assert "A square waits. $description" in json.dumps(service.jobs["job-0"]["body"])


def test_openais_key_never_goes_to_another_server(lab, service):
    own = {
        "name": "own",
        "backend": "openai_chat",
        "id": "x",
        "base_url": f"{service.url}/v1",
        "setting": "no-video",
    }
    assert lab.questions(1, models=[own], budget_usd=0).run().score[0] == 1
    assert KEY not in json.dumps(service.calls["read"])


def test_a_retired_model_names_its_successor(lab):
    with pytest.raises(KitError, match=r"retired on 2026-12-11.*gpt-6\.1-sol"):
        lab.questions(1, models=[{"name": "gpt-5", "setting": "native"}]).run()


def test_a_reply_that_is_cut_off_is_paid_for_once_and_asked_again_only_with_more_room(audited, reader, service):
    service.faults["read"].append("cut")
    rows = [audited.run().iloc[0] for _ in range(3)]
    assert [(row.status, "max_tokens" in row.detail) for row in rows] == [("error", True)] * 3
    assert (len(service.calls["read"]), rows[-1].cost_usd) == (1, pytest.approx(CALL_USD))
    row = audited.write(judges={"prediction": {"model": reader | {"max_tokens": 20_000}}}).run().iloc[0]
    assert (row.score, row.cost_usd) == (0.8, pytest.approx(2 * CALL_USD))


def test_thinking_has_room_of_its_own_and_a_price(audited, reader, service):
    def planned(thinking):
        audited.write(judges={"prediction": {"model": reader | {"thinking_tokens": thinking, "max_tokens": 1000}}})
        return audited.plan().usd.sum()

    assert planned(0) < planned(90_000)
    audited.run()
    assert "91000" in json.dumps(service.calls["read"][0]["body"])


def test_a_judge_that_says_incorrect_or_a_baseline_that_is_wrong_scores_0(lab, service):
    replies = {"Adjudication": {"reasoning": "no", "verdict": "Incorrect"}, None: "The answer is C."}
    service.answer = lambda form, prompt: replies.get(form) or agreeable(form, prompt)
    results = lab.questions(1, models=["control/frozen", FLASH | {"setting": "no-video"}]).run()
    assert results[["score", "cause"]].to_numpy().tolist() == [[0, "gave no answer"], [0, "chose a wrong option"]]


def test_the_auditors_low_score_fails_and_its_lowest_dimension_is_the_cause(audited, service):
    service.answer = lambda form, prompt: agreeable(form, prompt) | {"score": 0.2, "physical_validity": 0.1}
    assert audited.run()[["score", "right", "cause"]].iloc[0].tolist() == [0.2, 0, "broken physics"]


def test_a_refused_reading_of_the_picture_keeps_the_paid_verdict(lab, service):
    service.chaos = lambda route: "filtered" if form_of(service.calls["read"][-1]["body"]) == "Shown" else None
    row = lab.questions(1, models=["control/oracle"]).run().iloc[0]
    assert (row.status, row.score, row.shown) == ("scored", 1, "unread")


@pytest.mark.parametrize(("letters", "expected"), [(["B"], [1, "model"]), (["(b)"], [1, "model"]), ([], [0, "unread"])])
def test_a_reply_that_rules_cannot_read_is_put_to_the_judge_once(lab, service, letters, expected):
    service.answer = lambda form, prompt: (
        {"reasoning": "", "letters": letters} if form else "The thing with four corners."
    )
    lab.questions(1, models=[FLASH | {"setting": "no-video"}]).run()
    assert lab.run()[["score", "read_by"]].iloc[0].tolist() == expected
    assert len(service.calls["read"]) == 2


@pytest.mark.parametrize(("faults", "budget"), [(["cut"], 9), ([503] * 9, 9), ([401], 9), ([], 1e-6)])
def test_a_reading_that_fails_is_no_wrong_answer(lab, service, faults, budget, monkeypatch):
    service.answer = lambda form, prompt: agreeable(form, prompt) if form else "The thing with four corners."
    service.faults["read"] += [None, *faults]
    own = {"name": "own", "backend": "openai_chat", "id": "v", "base_url": f"{service.url}/v1", "setting": "no-video"}
    row = lab.questions(1, models=[own], budget_usd=budget).run().iloc[0]
    assert row.status in ("error", "missing")
    assert np.isnan(row.score)
    with monkeypatch.context() as a_colleague:
        a_colleague.setattr("kit.judging.obstacle", lambda _: "no API key")
        assert kit.run(lab.path, lab.outputs, stored_only=True).status.tolist() == [row.status]
    service.faults.clear()
    lab.write(judges={"perception": {"model": FLASH | {"max_tokens": 30000}}}, budget_usd=9)
    assert lab.run().score.tolist() == [1]


def test_a_reply_that_still_waits_for_its_reading_has_no_score(lab, service):
    service.answer = lambda form, prompt: agreeable(form, prompt) if form else "The thing with four corners."
    opened = lab.questions(1, models=[FLASH | {"setting": "no-video"}]).opened()
    case = opened.cases[0]
    lab.printed("conditions")
    kit.generate(case.model, kit.make_condition(case.item), session=opened.session)  # as if Ctrl-C came now
    row = kit.run(lab.path, lab.outputs, stored_only=True).iloc[0]
    assert (row.status, row.detail) == ("missing", "not reached: waits at the judge stage")
    assert lab.run().score.tolist() == [1]


def test_an_answer_keeps_its_cost_when_its_reading_fails(lab, service):
    service.answer = lambda form, prompt: "The thing with four corners."
    row = lab.questions(1, models=[FLASH | {"setting": "no-video"}]).run().iloc[0]
    assert (row.status, row.cost_usd) == ("error", pytest.approx(lab.spent()))


def test_blind_gives_no_score_while_its_model_could_not_read_the_speech(lab, service):
    item = lab.questions(1, models=["control/frozen"]).opened().cases[0].item
    service.answer = lambda form, prompt: {"reasoning": "", "letters": ["A" if "hollow" in prompt else "B"]}
    service.faults["read"] += [None, "cut"]
    given = {"transcript": "The hollow one.", "session": kit.Session(lab.outputs, 9)}
    with pytest.raises(KitError, match="cut off"):
        kit.judge(item.video, item, "blind", FLASH, **given)
    verdict = kit.judge(item.video, item, "blind", FLASH | {"max_tokens": 30000}, **given)
    assert (verdict.score, verdict.columns["cause"]) == (0, "showed right but said wrong")


def test_half_an_emoji_in_a_reply_does_not_cost_the_results(audited, service):
    service.answer = lambda form, prompt: agreeable(form, prompt) | {"reasoning": "fine 🙂 \ud83d"}
    assert audited.run().reason.tolist() == ["fine 🙂 ?"]


def test_a_judge_that_never_makes_sense_is_not_paid_for_ever(audited, service):
    service.faults["read"].extend(["garbage"] * 9)
    row = [audited.run().iloc[0] for _ in range(3)][-1]
    assert (len(service.calls["read"]), row.status, "To ask again, delete" in row.detail) == (4, "error", True)
