import json
import random
from collections import Counter

import av
import pytest
from PIL import Image

import kit
from kit.judges import route
from kit.judges.route import route_verdict
from kit.verdicts import Violation
from tests.fake_service import agreeable, form_of, texts, window_frames
from tests.lab import FLASH, moving_square
from tests.vgi_layout import vgi_folder


@pytest.fixture
def judged(lab, service):
    vgi_folder(lab.folder / "vgi")
    moving_square(lab.folder / "clips" / "maze_square_lv1_001.mp4", seconds=5, fps=24)
    suite = {"path": "vgi", "subset": "with-clips"}
    lab.write(suites={"procedure": suite}, models=[{"name": "mine", "folder": "clips"}], budget_usd=5)
    return lambda **settings: lab.write(judges={"procedure": {"model": FLASH, **settings}}).run().iloc[0]


def change(service, name, edit):
    earlier = service.answer
    service.answer = lambda form, prompt: earlier(form, prompt) | (edit(prompt) if form == name else {})


def calls(service):
    return Counter(form_of(call["body"]) for call in service.calls["read"])


def prompts(service, form):
    return [texts(call["body"]) for call in service.calls["read"] if form_of(call["body"]) == form]


@pytest.mark.parametrize(
    ("tier", "counts", "score", "success"),
    [(1, [0, 1, 2], 0.3056, 0), (2, [0, 0], 1, 1), (2, [1], 0.5, 0), (0, [0], 0, 0), (1, [0], 0.5, 0)],
)
def test_worked_examples(tier, counts, score, success):
    violations = [Violation(item, 0, 1, "") for item, count in enumerate(counts, 1) for _ in range(count)]
    verdict = route_verdict(tier, violations, ["a rule"] * len(counts), "")
    assert (verdict.score, verdict.columns["success"]) == (score, success)


@pytest.mark.parametrize(
    ("seconds", "frames", "windows", "zoomed", "zoom_windows"), [(5, 21, 3, 41, 5), (8, 33, 4, 65, 8)]
)
def test_the_published_frame_and_call_counts(seconds, frames, windows, zoomed, zoom_windows):
    last = seconds - 1 / 24
    coarse = route.sample_times(seconds, last, 4)
    [run] = route.zoom_runs(coarse, last)
    assert (len(coarse), len(route.windows(coarse)), len(run), len(route.windows(run))) == (
        frames,
        windows,
        zoomed,
        zoom_windows,
    )
    assert route.zoom_runs([2.5], last) == [[2 + k / 8 for k in range(9)]]


def test_windows_cover_every_step_between_frames():
    for count in random.Random(0).sample(range(2, 200), 40):
        windows = route.windows(range(count))
        assert [step for window in windows for step in window[:-1]] == list(range(count - 1))
        assert max(map(len, windows)) <= 10


def test_zoom_merge_and_score_from_one_decode(judged, service, monkeypatch):
    decodes, decode = [], route.frames_at
    monkeypatch.setattr(route, "frames_at", lambda *given, **named: decodes.append(1) or decode(*given, **named))
    stray = {"frame_indices": [999], "comment": "a stray remark"}
    change(
        service,
        "WindowReply",
        lambda prompt: {
            "frames_to_inspect_closely": [60, 999],
            "evaluations": [*agreeable("WindowReply", prompt)["evaluations"], stray],
        },
    )
    jump = {"start_s": 2.5, "end_s": 2.75, "reason": "it jumps"}
    change(
        service,
        "MergeReply",
        lambda _: {"checklist": [{"index": k + 1, "violations": [jump] * k} for k in range(3)]},
    )
    change(service, "CompletenessReply", lambda _: {"tier": 1})
    row = judged()
    assert (row.score, row.rubric, row.completeness, row.success) == (0.3056, 0.6111, 0.5, 0)
    assert json.loads(row.violations)[0].items() >= {"item": 2, **jump}.items()
    assert calls(service) == {"CompletenessReply": 1, "WindowReply": 4, "MergeReply": 1}
    assert window_frames(prompts(service, "WindowReply")[-1]) == list(range(48, 73, 3))
    assert window_frames(prompts(service, "CompletenessReply")[0])[-1] == 119
    assert "No jumps" not in prompts(service, "CompletenessReply")[0]
    assert "a stray remark" in prompts(service, "MergeReply")[0]
    assert len(decodes) == 1


@pytest.mark.parametrize("fps", [3, 4, 7.5])
def test_any_nomination_finds_its_frames(judged, service, fps):
    change(service, "WindowReply", lambda prompt: {"frames_to_inspect_closely": window_frames(prompt)[::-9]})
    assert judged(fps=fps).score == 1


def test_a_failed_window_gives_no_score_and_alone_is_repeated(judged, service, lab):
    change(service, "WindowReply", lambda prompt: {"evaluations": []} if "window 2 of" in prompt else {})
    row = judged()
    assert (row.status, calls(service)["MergeReply"]) == ("error", 0)
    assert "not accounted for" in row.detail
    assert row.cost_usd == pytest.approx(lab.spent())
    service.answer = agreeable
    service.calls.clear()
    assert judged().score == 1
    assert calls(service) == {"WindowReply": 1, "MergeReply": 1}


@pytest.mark.parametrize(
    ("form", "reply"),
    [
        ("MergeReply", {"checklist": [{"index": 1, "violations": []}]}),
        ("MergeReply", {"checklist": [{"index": "1", "violations": []}] * 3}),
        ("CompletenessReply", {"tier": 3}),
    ],
)
def test_a_bad_merge_or_tier_is_an_error(judged, service, form, reply):
    change(service, form, lambda _: reply)
    assert judged().status == "error"


def test_a_call_that_judges_share_is_charged_once(judged, lab):
    judges = [{"model": FLASH}, {"model": FLASH, "rubric": False}, {"model": FLASH, "completeness": False}]
    costs = lab.write(judges={"procedure": judges}).run().cost_usd.tolist()
    assert costs == [pytest.approx(lab.spent()), 0, 0]


def test_a_shared_call_is_charged_once_when_one_of_its_judges_fails(judged, service, lab):
    change(service, "MergeReply", lambda _: {"checklist": []})
    rows = lab.write(judges={"procedure": [{"model": FLASH}, {"model": FLASH, "rubric": False}]}).run()
    assert rows.status.tolist() == ["error", "scored"]
    assert rows.cost_usd.tolist() == [pytest.approx(lab.spent()), 0]


def test_a_row_that_fails_late_still_has_the_cost_of_its_earlier_calls(judged, service, lab):
    service.faults["read"] += [None] * 4 + [400]
    row = judged()
    assert (row.status, row.cost_usd) == ("error", pytest.approx(lab.spent()))


def test_a_task_without_tiers_of_its_own_is_rated_against_its_goal(lab, service):
    Image.new("RGB", (160, 96)).save(lab.folder / "start.png")
    item = kit.make_item("procedure", image=lab.folder / "start.png", prompt="Push the square to the right edge.")
    kit.judge(moving_square(lab.folder / "clip.mp4"), item, model=FLASH, session=kit.Session(lab.outputs, 5))
    assert "to the right edge" in prompts(service, "CompletenessReply")[0]


def test_tier_0_costs_one_call(judged, service):
    change(service, "CompletenessReply", lambda _: {"tier": 0})
    assert (judged().score, calls(service)) == (0, {"CompletenessReply": 1})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"sampling": "even", "fps": 8}, (1, 5, 1)),
        ({"batching": "all_at_once"}, (1, 2, 1)),
        ({"completeness": False}, (0, 4, 1)),
        ({"rubric": False}, (1, 0, 0)),
    ],
)
def test_ablations(judged, service, settings, expected):
    change(service, "WindowReply", lambda _: {"frames_to_inspect_closely": [60]})
    row = judged(**settings)
    assert tuple(calls(service)[form] for form in ("CompletenessReply", "WindowReply", "MergeReply")) == expected
    assert row.success == 1
    assert next(iter(settings)) in row.judge


def test_a_changed_rubric_or_clip_is_judged_again(judged, service, lab):
    judged()
    rubric = next(lab.folder.rglob("_judge_rubric_maze_square.json"))
    rubric.write_text(rubric.read_text().replace("No jumps", "No leaps"))
    judged()
    assert calls(service) == {"CompletenessReply": 1, "WindowReply": 6, "MergeReply": 2}
    moving_square(lab.folder / "clips" / "maze_square_lv1_001.mp4", seconds=5, fps=24, shade=50)
    judged()
    assert calls(service)["CompletenessReply"] == 2


def test_built_in_tasks_work_under_both_methods(lab, service):
    suites, judges = (
        {"procedure": {"path": "builtin", "count": 1}},
        {"procedure": [{"model": FLASH}, "rules"]},
    )
    results = lab.write(suites=suites, models=["control/shortcut"], judges=judges, budget_usd=1).run()
    assert results.set_index("method").success.to_dict() == {"paper": 1, "rules": 0}


def test_a_damaged_clip_is_never_judged(judged, service, lab):
    clip = lab.folder / "clips" / "maze_square_lv1_001.mp4"
    data = bytearray(clip.read_bytes())
    with av.open(clip) as container:
        last = [packet for packet in container.demux(video=0) if packet.size][-1]
    data[last.pos : last.pos + last.size] = bytes(last.size)
    clip.write_bytes(data)
    row = judged()
    assert (row.status, calls(service)) == ("error", {})
    assert clip.name in row.detail


@pytest.mark.parametrize(("verdict", "score"), [("Correct", 1), ("Incorrect", 0)])
def test_an_image_gets_the_judges_verdict(lab, service, verdict, score):
    service.answer = lambda form, prompt: {"reasoning": "", "verdict": verdict}
    suites, models = {"procedure": {"path": "builtin", "count": 1}}, [{"name": "nano-banana-pro", "poll_s": 0.01}]
    row = lab.write(suites=suites, models=models, judges={"procedure": {"model": FLASH}}, budget_usd=1).run().iloc[0]
    assert (row.score, row.success) == (score, score), row.detail
