from pathlib import Path

import pytest

from kit import KitError
from kit.models.entries import catalog, make_model
from kit.runner.study import load_study

BASE = "suites: {perception: builtin}\n"
FROZEN = BASE + "models: [control/frozen]\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (FROZEN + "budget: 5", "Did you mean 'budget_usd'"),
        (FROZEN + "budget_usd: .inf", "finite"),
        (FROZEN + "models: [control/oracle]", "line 3: 'models' appears twice"),
        (FROZEN + "whisper: huge", "no Whisper model"),
        (FROZEN + "judges: {perception: motion}", "Choose from: paper, blind"),
        (FROZEN + "judges: {preception: blind}", "Did you mean 'perception'"),
        (FROZEN + "judges: {perception: {model: smolvlm2-500m}}", "too small"),
        (FROZEN + "judges: {perception: {model: veo-3.1}}", "must be a model that reads"),
        (FROZEN + "prompts: {perception: 'Say $answer'}", r"\$answer, which nothing would fill"),
        (FROZEN + "prompts: {prediction_strip: 'Go on: {description}'}", r"takes \$description"),
        (BASE + "models: [veo3.1]", "Did you mean 'veo-3.1'"),
        (BASE + "models: [sora-2]", "ended on 2026-09-24.*folder"),
        (BASE + "models: [veo-3.1, veo-3.1]", "appears twice"),
        (BASE + "models: [qwen3-vl-4b]", "native or flattened"),
        (BASE + "models: [{name: veo-3.1, second: 4}]", "Did you mean 'seconds'"),
        (BASE + "models: [{name: veo-3.1, height: 1080}]", "needs its price"),
        (BASE + "models: [{name: kling-3.0, audio: true}]", "needs its price"),
        (BASE + "models: [{name: kling-3.0, arguments: {duration: '15'}}]", "with `seconds`"),
        (BASE + "models: [{name: gpt-6.1-sol, id: other, setting: native}]", "usd_per_m_input"),
        (BASE + "models: [{name: veo-3.1, series: tuned}]", "both `series` and `step`"),
        (FROZEN + "variants: {a: {gird: [4, 4]}}", "Did you mean 'grid'"),
        (FROZEN + "judges: {perception: 'absent:judge'}", "cannot find"),
        (FROZEN + "notebooks: nowhere", "no folder"),
        (BASE + "models: [{name: control/mine, folder: x}]", "only controls"),
        (BASE + "models: [{name: mine, like: control/oracle}]", "only controls"),
        (
            "suites: {prediction: builtin}\nmodels: [control/frozen]\njudges: {prediction: motion}",
            "last_frame",
        ),
        ("suites:\n\tperception: x", "line 2"),
        ("", "mapping"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(tmp_path, text, advice):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(KitError, match=rf"(?s)mine\.yaml.*{advice}"):
        load_study(path)


def test_defaults_are_the_papers(tmp_path):
    (path := tmp_path / "s.yaml").write_text(
        "\ufeffSuites: {Perception: builtin, procedure: builtin}\r\nModels: [veo-3.1]\r\njudges:"
    )
    study = load_study(path)
    assert [judge.name for judges in study.judges.values() for judge in judges] == [
        "gemini-3.1-pro-preview",
        "gemini-3-flash-preview",
    ]
    assert (study.settings.budget_usd, study.settings.whisper, 1500 * study.models[0].clip_usd) == (
        0,
        "large-v2",
        4800,
    )


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent.parent / "params").glob("*.yaml")), ids=lambda path: path.stem
)
def test_shipped_studies_load_with_their_controls(path):
    study = load_study(path)
    needed = {"control/frozen", "control/oracle"} if "prediction" in study.suites else {"control/frozen"}
    assert needed <= {model.name for model in study.models}


def test_every_catalog_entry_is_dated_and_its_successor_exists():
    for name, entry in catalog().items():
        assert entry.get("checked") or entry["backend"] == "control", name
        assert entry.get("successor", "") in ("", *catalog())


def test_rewriting_that_is_switched_on_for_one_track_marks_the_model():
    switched = {"name": "wan-2.7", "track_arguments": {"procedure": {"enable_prompt_expansion": True}}}
    assert (make_model("wan-2.7").rewrites_prompt, make_model(switched).rewrites_prompt) == (False, True)
