import ipywidgets as ui
import numpy as np
import pandas as pd
import pytest

from kit import load_items
from kit.analysis.labels import load_labels
from kit.analysis.results import complete
from kit.media.writing import write_video
from kit.widgets.cutter import Cutter, suggest_inflection
from kit.widgets.explorer import Explorer
from kit.widgets.labeller import Labeller
from kit.widgets.rows import Finder
from tests.lab import moving_square

HOSTILE = "<img src=x onerror=alert(1)> $x$"


def everything_shown(widget):
    own = widget.value if isinstance(widget, ui.HTML) else getattr(widget, "description", "")
    return own + "".join(map(everything_shown, getattr(widget, "children", ())))


@pytest.fixture
def studied(lab):
    for n in range(4):
        moving_square(lab.folder / "clips" / f"e{n}.mp4", seconds=1 + n / 4)
    lab.events(4, models=["control/frozen", {"name": "secret-model", "folder": "clips"}])
    manifest = lab.folder / "events.csv"
    manifest.write_text(manifest.read_text().replace("Scene 1.", HOSTILE))
    lab.run()
    return lab


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("said right, showed wrong", [1]),
        ("right end, illegal route", [3]),
        ("models disagree", [0, 1]),
        ("judges disagree", [3, 4]),
    ],
)
def test_views(view, expected):
    columns = [
        "track",
        "model",
        "item",
        "method",
        "score",
        "answer",
        "said",
        "shown",
        "completeness",
        "rubric",
    ]
    rows = [
        ["perception", "a", "q", "blind", 1, "B", "B", "", None, None],
        ["perception", "b", "q", "blind", 0, "B", "B", "C", None, None],
        ["perception", "control/frozen", "q", "blind", 0, "B", "", "", None, None],
        ["procedure", "a", "t", "rules", 0.5, "", "", "", 1, 0.5],
        ["procedure", "a", "t", "paper", 1, "", "", "", 1, 1],
    ]
    assert Finder(complete(pd.DataFrame(rows, columns=columns))).find(view, {}, (0, 1), "").index.tolist() == expected


def test_search_tag_and_export(studied):
    explorer = Explorer(str(studied.path), str(studied.outputs), "simulated")
    explorer.search.value = "ONERROR=alert("
    explorer.filters["model"].value = "secret-model"
    assert explorer.found["item"].tolist() == ["e1"]
    shown = everything_shown(explorer.widget)
    assert ("&lt;img src=x" in shown, "<img src=x" in shown, "$x$" in shown) == (True, False, False)
    assert explorer.case.choice.label == "The gold clip"
    explorer.case.beside.loading.result()
    assert explorer.case.beside.screen.data[4:8] == b"ftyp"
    explorer.tags.value = "Too fast, ../odd"
    explorer.save_tags()
    explorer.search.value = "nothing has this"
    assert "No case matches" in explorer.position.value

    again = Explorer(str(studied.path), str(studied.outputs))
    assert "too fast: 1" in again.notes.value
    again.figure.value = "../odd"
    again.export()
    assert sorted(file.suffix for file in studied.results_folder.glob("figures/cases-*")) == [".pdf", ".png"]


def test_the_labeller_is_blind_and_resumes(studied):
    labeller = Labeller(str(studied.path), str(studied.outputs), "simulated")
    for control in labeller.grades[:2]:
        shown = everything_shown(labeller.widget)
        assert "secret-model" not in shown
        assert "Motion overlaps" not in shown
        control.click()
    assert "labels: 2" in labeller.estimates.value
    labels = load_labels(labeller.path)
    assert (labels.label.tolist(), set(labels["sample"]), set(labels.model)) == (
        [0, 0.25],
        {"random"},
        {"secret-model"},
    )
    assert Labeller(str(studied.path), str(studied.outputs), "simulated").at == 2
    assert Labeller(str(studied.path), str(studied.outputs), "another").at == 0


def test_a_set_built_from_videos_runs(lab):
    frames = np.zeros((60, 96, 160, 3), np.uint8)
    for index, frame in enumerate(frames):
        left = 4 * max(index - 30, 0)
        frame[30:62, left : left + 32] = 255
    for name in ("-a.mp4", "more/-a.MOV"):
        write_video(lab.folder / "videos" / name, frames, 10)
    (lab.folder / "videos" / "z.mp4").write_text("broken")
    assert suggest_inflection(lab.folder / "videos/-a.mp4") == pytest.approx(3, abs=0.15)
    cutter = Cutter(str(lab.folder / "videos"))
    cutter.save()
    cutter.cut.value = (2.5, 5)
    cutter.save()
    assert "z.mp4" in cutter.before.value
    cutter.video.index = 1
    assert cutter.cut.value == (2.5, 5)
    cutter.description.value = "A square waits."
    cutter.save()
    first, second = load_items(cutter.path, "prediction")
    assert (first.id, second.gold.start, second.gold.end, second.description) == (
        "-a",
        2.5,
        5,
        "A square waits.",
    )
    assert set(lab.events(suites={"prediction": "videos/events.csv"}, models=["control/oracle"]).run().status) == {
        "scored"
    }
    cutter.video.index = 1
    cutter.remove()
    assert load_items(cutter.path, "prediction") == [first]


def test_the_labeller_waits_for_results(lab):
    assert "Nothing to label" in Labeller("study.yaml", str(lab.outputs)).widget.value
