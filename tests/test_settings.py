"""A setting reaches the back end and changes the key, or is refused, or is on the manual's list of idle ones."""

import json
import re
from pathlib import Path

import pytest

import kit
from kit.common.files import digest
from kit.models.backends import BACKENDS
from kit.models.entries import make_model
from kit.store import Store, keys
from kit.variants import Variant, default_prompts
from tests.lab import FLASH, OMNI, QUICK, moving_square
from tests.vgi_layout import vgi_folder

MANUAL = (Path(__file__).parents[1] / "docs" / "models.md").read_text()


def fields_after(heading):
    table = MANUAL.split(heading)[1].split("\n\n")[1]
    return {name for row in table.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1])}


IDLE = fields_after("A change to these does not:")
DESCRIBING = set(re.findall(r"`(\w+)`", re.search(r"(?s)On a hosted model, (.*?) only describe", MANUAL)[1]))
PRICES = {"usd_per_second": 0.1, "usd_per_image": 0.1}
CHANGES = {
    **{"id": "other/image-to-video", "revision": "v2", "pipeline": "Other", "arguments": {"temperature": 0.5}},
    **{"track_arguments": {"prediction": {"temperature": 0.25}}, "output": "image", "image_key": "start_url"},
    **{"width": 640, "height": 1080, "seconds": 6, "fps": 12, "frames": 33, "audio": None, "compile": True},
    **{"lora": ["me/lora"], "lora_strength": 0.5, "scheduler": {"flow_shift": 3}, "step_cache": 0.1},
    **{"attention": "native", "function": "own:other", "weights": ["event.mp4"], "video_pixels": 9999},
    **{"max_frames": 2, "writes_json": False},
}
ENTRIES = {
    "omni": OMNI | PRICES,
    "veo": {"name": "veo-3.1", **QUICK, **PRICES},
    "fal": {"name": "kling-3.0", **QUICK, **PRICES},
    "gemini_image": {"name": "nano-banana-pro", **QUICK, **PRICES},
    "openai_videos": {"name": "served", "backend": "openai_videos", "id": "wan", **QUICK},
    "gemini": FLASH | {"usd_per_m_input": 1, "usd_per_m_output": 1},
    "openai_chat": {"name": "gpt-6.1-sol", "usd_per_m_input": 1, "usd_per_m_output": 1},
    "diffusion": {"name": "wan-2.2-5b", "lora": ["me/first"]},
    "function": {"name": "mine", "function": "own:make"},
    "local_reader": {"name": "qwen3-vl-2b"},
    "control": {"name": "control/frozen"},
}


def test_every_field_is_either_tried_here_or_listed_as_idle():
    every = {name for shape in BACKENDS.values() for name, field in shape.model_fields.items() if not field.exclude}
    assert every - IDLE - {"backend"} == set(CHANGES)
    assert set(CHANGES) <= fields_after("makes new clips or replies:")
    assert set(BACKENDS) - set(ENTRIES) == {"folder"}  # whose clips have no recipe


@pytest.mark.parametrize("backend", ENTRIES)
def test_a_models_field_takes_effect_or_is_refused(backend, lab, service, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "own.py").write_text("make = other = print")
    event = kit.make_item("prediction", video=moving_square(lab.folder / "event.mp4"), inflection_s=0.5)
    condition, session = kit.make_condition(event, prediction_input="last_frame"), kit.Session(budget_usd=999)
    entry = ENTRIES[backend] | ({"base_url": f"{service.url}/v1"} if backend == "openai_videos" else {})
    usual = make_model(entry)

    def key_and_request(model):
        if model.lane == "service" and model.kind == "baseline":
            kit.judge("event.mp4", event, model=model, session=session)
        elif model.lane == "service":
            kit.generate(model, condition, session=session)
        sent = [(call["path"], call["body"]) for call in service.calls["submit"] + service.calls["read"]]
        model = model.for_track("prediction") if hasattr(model, "for_track") else model
        return digest(keys.model_recipe(model, Store(lab.outputs))), json.dumps(sent)

    usual_key, usual_request = key_and_request(usual)
    for field, value in CHANGES.items():
        value = not getattr(usual, field, False) if value is None else value
        if value == getattr(usual, field, None):
            continue
        service.calls.clear()
        try:
            key, request = key_and_request(make_model(entry | {field: value}))
        except kit.KitError:
            assert not service.calls["submit"], f"{field} was refused after a request"
            continue
        if backend != "openai_videos" and usual.lane == "service" and field in DESCRIBING:
            continue
        assert key != usual_key, field
        if usual.lane == "service" and field != "revision":
            assert request not in (usual_request, "[]"), field


@pytest.mark.parametrize("track", ["perception", "prediction", "procedure"])
def test_a_variants_setting_changes_the_picture_and_its_key_or_is_refused(track, lab):
    changes = {"grid": (2, 2), "question_position": "bottom", "strip_frames": 3, "prediction_input": "last_frame"}
    assert set(Variant.model_fields) - set(changes) == {"name", "prompts", "decoder"}
    video, session = moving_square(lab.folder / "v.mp4"), kit.Session(lab.outputs)
    item = {
        "perception": lambda: kit.make_item(track, video=video, question="?", options=["a", "b"], answer="A"),
        "prediction": lambda: kit.make_item(track, video=video, inflection_s=1),
        "procedure": lambda: kit.load_items(vgi_folder(lab.folder / "vgi"), track)[0],
    }[track]()
    usual, heeded = kit.make_condition(item, session=session), []
    for name, value in changes.items():
        try:
            changed = kit.make_condition(item, session=session, **{name: value})
        except kit.KitError as error:
            assert "no effect" in str(error)
            continue
        differs = changed.image.tobytes() != usual.image.tobytes()
        assert differs == (changed.file(session.store) != usual.file(session.store))
        heeded += [name] * differs
        assert differs or name == "prediction_input"  # which a study sets for all of its tracks
    assert len(heeded) == {"procedure": 0}.get(track, 2)
    if track != "procedure":
        pytest.importorskip("decord")
        assert kit.make_condition(item, session=session, decoder="decord").file(session.store) != usual.file(
            session.store
        )


def test_an_edited_prompt_reaches_its_model_though_the_usual_result_is_stored(lab, service):
    video, session = moving_square(lab.folder / "v.mp4"), kit.Session(lab.outputs, budget_usd=999)
    question = kit.make_item("perception", video=video, question="?", options=["a", "b"], answer="A")
    event = kit.make_item("prediction", video=video, inflection_s=1)
    task = next(task for task in kit.load_items(vgi_folder(lab.folder / "vgi"), "procedure") if task.image_prompt)

    def generating(item, model=OMNI, **settings):
        return lambda prompts: kit.generate(
            model,
            kit.make_condition(item, describer=FLASH, session=session, prompts=prompts, **settings),
            session=session,
        )

    def judging(item, method="paper", clip=video):
        return lambda prompts: kit.judge(
            clip,
            item,
            method,
            FLASH,
            transcript="Hmm, well.",
            condition=kit.make_condition(item, prompts=prompts),
            session=session,
        )

    uses = {
        "perception": generating(question),
        "prediction_strip": generating(event),
        "prediction_last_frame": generating(event, prediction_input="last_frame"),
        "describe": generating(event),
        "baseline_native": generating(question, FLASH | {"setting": "native"}),
        "baseline_flattened": generating(question, FLASH | {"setting": "flattened"}),
        "baseline_no_video": generating(question, FLASH | {"setting": "no-video"}),
        "judge_perception": judging(question),
        "read_reply": judging(question, "blind"),
        "read_shown": judging(question, "blind"),
        "judge_prediction": judging(event),
        "evidence": judging(event),
        **dict.fromkeys(["route_window", "route_merge", "route_completeness"], judging(task)),
        "target_state": judging(task, clip=task.image),
    }
    # These need Physics-IQ's files, a local pipeline and a local reader.
    assert set(default_prompts()) - set(uses) == {
        "physics_iq_strip",
        "physics_iq_last_frame",
        "checkpoints",
        "read_text",
    }
    for name, use in uses.items():
        use({})
        use({name: f"{default_prompts()[name]}\nEdited {name}."})
        assert f"Edited {name}." in json.dumps(
            [call["body"] for call in service.calls["submit"] + service.calls["read"]]
        )
