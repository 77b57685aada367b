from io import BytesIO

import ipywidgets as ui
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from kit import KitError, load_items, summarize
from kit.analysis.labels.files import load_labels
from kit.analysis.results import complete
from kit.media.writing import write_video
from kit.widgets.cutter import Cutter, suggest_inflection
from kit.widgets.explorer import Explorer
from kit.widgets.labeller import Labeller
from kit.widgets.search import Finder
from tests.lab import moving_square
from tests.widgets.clips import drawn_disc

HOSTILE = "<img src=x onerror=alert(1)> $x$"


def everything_shown(widget):
    own = widget.value if isinstance(widget, ui.HTML) else getattr(widget, "description", "")
    own += str(getattr(widget, "clips", ""))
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
        ("failures", [1, 2, 3]),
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
    finder = Finder(complete(pd.DataFrame(rows, columns=columns)))
    assert finder.find(view, {}, (0, 1), "", pd.DataFrame()).index.tolist() == expected


def test_search_finds_a_cause_and_unscored_cases_come_last():
    rows = {"model": "m", "item": list("abcd"), "score": 0, "clip": ["", *"bcd"], "cause": ["", "", "jumped", ""]}
    finder = Finder(complete(pd.DataFrame(rows | {"status": ["missing", "unreadable", "scored", "scored"]})))
    tags = pd.DataFrame(columns=["tag", "note"])
    assert ["".join(finder.find("all", {}, (0, 1), words, tags)["item"]) for words in ("", "Jumped")] == ["cdba", "c"]


def loaded(player):
    for loading in player.loading:
        loading.result()
    return player


def test_search_tag_and_export(studied):
    explorer = Explorer(str(studied.path), str(studied.outputs), "simulated")
    explorer.search.value = "ONERROR=alert("
    explorer.filters["model"].value = "secret-model"
    assert explorer.found["item"].tolist() == ["e1"]
    shown = everything_shown(explorer.widget)
    assert ("&lt;img src=x" in shown, "<img src=x" in shown, "$x$" in shown) == (True, False, False)
    assert explorer.case.choice.value == "The gold clip"
    assert loaded(explorer.case.player).data1[4:8] == b"ftyp"
    explorer.case.choice.value = "control/frozen"
    assert explorer.case.player.clips[1]["caption"] == "control/frozen: score 0.00"  # a likeness, with no cause
    explorer.tags.value = "Too fast, ../odd"
    explorer.note.value = "See the start."
    explorer.search.value = "nothing has this"
    assert "No case matches" in explorer.position.value

    again = Explorer(str(studied.path), str(studied.outputs))
    assert "too fast: 1" in again.marks.value
    again.filters["tag"].value = "../odd"
    assert (again.found["item"].tolist(), again.note.value) == (["e1"], "See the start.")
    again.filters["tag"].value = ""
    assert len(again.found) == 8 and "not a pass or a fail" in again.case.summary.value


def test_an_ending_is_drawn_beside_its_clip_and_the_labeller_sees_only_the_gold(lab):
    drawn_disc(lab).run()
    player = loaded(Explorer(str(lab.path), str(lab.outputs)).case.player)
    assert (player.clips[1]["caption"], Image.open(BytesIO(player.data1)).width) == ("What the judge compared", 1280)
    player = loaded(Labeller(str(lab.path), str(lab.outputs)).player)
    assert (player.clips[1]["caption"], Image.open(BytesIO(player.data1)).width) == ("The gold picture", 160)
    assert b"avc1" in player.data0 and b"mp4v" not in player.data0


def test_exports_do_not_overwrite_each_other_and_skip_a_replaced_clip(studied):
    explorer = Explorer(str(studied.path), str(studied.outputs), "simulated")
    explorer.filters["model"].value = "secret-model"
    explorer.export()
    moving_square(studied.folder / "clips" / f"{explorer.row['item']}.mp4", shade=99)
    for at in (0, 1):
        explorer.go(at)
        explorer.choose()
    assert "has been replaced" in explorer.export() == explorer.export()
    assert len(list(studied.results_folder.glob("figures/cases-*-column.pdf"))) == 2
    explorer.go(0)
    player = loaded(explorer.case.player)
    assert (player.data0, "has been replaced" in player.clips[0]["error"]) == (b"", True)
    explorer.actions.press("Label right")
    assert "has been replaced" in explorer.message.value and not (studied.results_folder / "labels.csv").exists()


def test_a_labels_or_tags_file_with_a_fault_does_not_block_the_explorer(studied):
    (studied.results_folder / "labels.csv").write_text("model,item,label\nsecret-model,e0,seven")
    (studied.results_folder / "tags.csv").write_text("name;colour\nx;y")
    explorer = Explorer(str(studied.path), str(studied.outputs), "simulated")
    assert "line 2" in explorer.marks.value and "no column model" in explorer.marks.value
    explorer.tags.value = "kept"
    explorer.steps.press("Next")
    assert (explorer.at, explorer.tags.value) == (0, "kept")


def test_the_labeller_is_blind_resumes_and_keeps_raters_apart(studied):
    def opened(rater):
        return Labeller(str(studied.path), str(studied.outputs), rater)

    labeller = opened("Ben")
    for name in ("Wrong", "0.25"):
        shown, screen = everything_shown(labeller.widget), labeller.buttons.screen
        assert "secret-model" not in shown and "Motion overlaps" not in shown and "Ben has labelled" in shown
        for _ in range(2):  # a double click
            labeller.buttons.press(name, screen)
    labeller.estimates.loading.result()
    assert "labels: 2" in labeller.estimates.widget.value
    labels = load_labels(studied.results_folder)
    assert (labels.label.tolist(), set(labels["sample"]), set(labels.model)) == (
        [0, 0.25],
        {"random"},
        {"secret-model"},
    )
    labeller.buttons.press("Back")
    assert "Your label: 0.25" in labeller.progress.value
    other = opened("another")
    other.estimates.loading.result()
    assert (opened("ben ").at, other.at, "labels:" in other.estimates.widget.value) == (2, 0, False)


def test_no_label_is_saved_without_a_name_nor_on_a_clip_that_the_rater_did_not_see(studied):
    first, second = (Labeller(str(studied.path), str(studied.outputs)) for _ in range(2))
    first.buttons.press("Wrong")
    assert (first.rater.value, "Type your name" in first.message.value) == ("", True)
    for labeller, grade in ((first, "Right"), (second, "Wrong")):
        screen, labeller.rater.value = labeller.buttons.screen, "Ben"
        labeller.buttons.press(grade, screen)  # this click is what left the field
    assert (load_labels(studied.results_folder).label.tolist(), second.at) == ([1], 1)
    assert "Nothing was saved for clip 1" in second.message.value
    for name, at in (("Forward", 1), ("Back", 0), ("Forward", 1)):  # never past a clip with no label
        second.buttons.press(name)
        assert second.at == at


def test_two_explorers_on_one_clip_keep_each_others_tags_and_notes(studied):
    first, second = (Explorer(str(studied.path), str(studied.outputs)) for _ in range(2))
    first.tags.value, first.note.value = "blur", "First."
    second.tags.value, second.note.value = "jump", "Second."
    first.tags.value = "late"
    first.go(0)
    assert (first.tags.value, first.note.value) == ("jump, late", "First. Second.")


def test_search_covers_notes_and_models_and_missing_clips_come_last(studied):
    (studied.folder / "clips" / "e0.mp4").unlink()
    studied.write(models=studied.settings["models"][::-1]).run()
    explorer = Explorer(str(studied.path), str(studied.outputs))
    assert explorer.found.status.tolist() == ["scored"] * 7 + ["missing"]
    explorer.note.value, noted = "A Wobble.", explorer.row["clip"]
    for words, count in (("secret", 4), ("wobble secret", 1)):
        explorer.search.value = words
        assert len(explorer.found) == count
    assert explorer.row["clip"] == noted


def test_only_a_broken_clip_can_be_skipped_and_the_sample_goes_on_past_it(studied):
    labeller = Labeller(str(studied.path), str(studied.outputs), "simulated")
    labeller.buttons.press("Skip a broken clip")
    assert (labeller.at, "would bias" in labeller.message.value) == (0, True)
    (studied.results_folder / labeller.row["clip"]).write_text("gone")
    for name in ("Right", "Skip a broken clip", "Right"):
        labeller.buttons.press(name)
    assert summarize(labeller.results, labels=studied.results_folder).labels.sum() == 1


def test_the_labeller_waits_for_results_and_names_a_mistyped_track(studied):
    assert "Nothing to label" in Labeller("other.yaml", str(studied.outputs)).widget.value
    with pytest.raises(KitError, match="Did you mean 'prediction'"):
        Labeller(str(studied.path), str(studied.outputs), track="predicton")


@pytest.fixture
def videos(lab):
    frames = np.zeros((60, 96, 160, 3), np.uint8)
    for index, frame in enumerate(frames):
        left = 4 * max(index - 30, 0)
        frame[30:62, left : left + 32] = 255
    for name in ("-a.mp4", "more/-a.MOV", "z.ts"):
        write_video(lab.folder / "videos" / name, frames, 10)
    return lab.folder / "videos"


def test_a_set_built_from_videos_runs(lab, videos):
    assert suggest_inflection(videos / "-a.mp4") == pytest.approx(3, abs=0.15)
    cutter = Cutter(str(videos))
    screen = cutter.buttons.screen
    for _ in range(2):  # a double click
        cutter.buttons.press("Save and next", screen)
    cutter.cut.value, cutter.description.value = (2.5, 5), "A square waits."
    cutter.video.index = 2
    assert (cutter.description.value, cutter.video.options[1][0]) == ("", "more/-a.MOV (changed, not saved)")
    cutter.video.index = 1
    assert (cutter.cut.value, cutter.description.value) == ((2.5, 5), "A square waits.")
    cutter.save()
    assert [name for name, _ in cutter.video.options] == ["-a.mp4 (saved)", "more/-a.MOV (saved)", "z.ts"]
    first, second = load_items(cutter.path, "prediction")
    assert (first.id, second.gold.start, second.gold.end, second.description) == ("-a", 2.5, 5, "A square waits.")
    assert set(lab.events(suites={"prediction": "videos/events.csv"}, models=["control/oracle"]).run().status) == {
        "scored"
    }

    (videos / "more" / "-a.MOV").unlink()
    cutter = Cutter(str(videos))
    cutter.video.label = "more/-a.MOV (saved, but the file is gone)"
    cutter.buttons.press("Remove")
    assert load_items(cutter.path, "prediction") == [first]


def test_a_damaged_video_is_never_saved_with_the_last_ones_cut(videos):
    data = bytearray((videos / "-a.mp4").read_bytes())
    data[len(data) * 2 // 3 : len(data) * 5 // 6] = bytes(len(data) * 5 // 6 - len(data) * 2 // 3)
    (videos / "b.mp4").write_bytes(data)
    (videos / "notes.txt").write_text("x")
    cutter = Cutter(str(videos))
    cutter.description.value = "The first."
    for name in ("Save and next", "Save and next", "Skip"):
        cutter.buttons.press(name)
    assert [item.id for item in load_items(cutter.path, "prediction")] == ["-a"]
    assert (cutter.video.label, "notes.txt" in everything_shown(cutter.widget)) == ("more/-a.MOV", True)


def test_a_cut_that_motion_will_refuse_is_flagged_while_cutting(videos):
    cutter = Cutter(str(videos))
    cutter.cut.value = (0.5, 2)
    cutter.preview.loading.result()
    assert "will refuse this cut: nothing moves" in cutter.preview.widget.value


def test_the_cutter_keeps_a_note_beside_any_row(videos):
    (videos / "events.csv").write_text("id,video,inflection_s\na,-a.mp4,3\nz,z.ts,3,check its licence\n")
    Cutter(str(videos)).save()
    assert "check its licence" in (videos / "events.csv").read_text()


def test_the_cutter_never_writes_csv_over_a_manifest_of_another_format(videos):
    (videos / "events.jsonl").write_text('{"id": "a", "video": "-a.mp4", "inflection_s": 3}')
    with pytest.raises(KitError, match="saved as CSV"):
        Cutter(str(videos), str(videos / "events.jsonl")).save()
    assert [item.id for item in load_items(videos / "events.jsonl", "prediction")] == ["a"]


def test_removing_one_event_of_a_video_leaves_its_other_event_whole(videos):
    (videos / "events.csv").write_text(
        "id,video,inflection_s,end_s,description\ne1,-a.mp4,1,2,one\ne2,-a.mp4,2,3,two\n"
    )
    cutter = Cutter(str(videos))
    cutter.remove()
    cutter.save()
    [event] = load_items(videos / "events.csv", "prediction")
    assert (event.id, event.gold.start, event.description) == ("e2", 2, "two")
