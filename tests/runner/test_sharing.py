"""`kit share`, and the labels and tags that come back. Every label here is simulated."""

import json
import re
import shutil

import pandas as pd
import pytest
from PIL import Image

from kit import KitError, Report, load_results, summarize
from kit.analysis.evidence import Evidence
from kit.analysis.figures.endings import ending_picture
from kit.analysis.labels import annotations
from kit.analysis.labels.exchange import exchange
from kit.analysis.labels.files import load_labels, match_labels, save_label
from kit.analysis.labels.tags import load_tags, save_tags
from kit.analysis.results import complete
from kit.common.folders import without_paths
from kit.media.writing import plays_in_browsers
from kit.runner.sharing import share
from kit.widgets.explorer import Explorer
from kit.widgets.labeller import Labeller
from tests.lab import Lab, moving_square
from tests.widgets.clips import drawn_disc

RESULTS = complete(pd.DataFrame({"model": "m", "item": ["001", "002", "003"], "score": 1, "clip_hash": list("abc")}))


def test_a_shared_folder_stands_alone_and_its_labels_come_back(lab, tmp_path_factory):
    moving_square(lab.folder / "clips" / "e0.mp4", shade=30)
    Image.new("RGB", (64, 36)).save(lab.folder / "clips" / "e1.gif")
    lab.events(3, models=["control/oracle", "control/frozen"]).run()
    lab.events(2, models=[{"name": "mine", "folder": "clips"}]).run()
    sent, away = lab.folder / "sent", tmp_path_factory.mktemp("co-author") / "received"
    assert lab.command("share", str(sent)).returncode == 0
    shutil.move(sent, away)
    assert not [
        file for file in away.rglob("*.*") if str(lab.folder).encode() in file.read_bytes() or "control" in file.name
    ]
    links = re.findall(
        r'(?:src|href)="(media/[^"]+)', (away / "clips.html").read_text() + (away / "report.html").read_text()
    )
    assert sum(link.endswith(".mp4") for link in set(links)) == 4 and all((away / link).is_file() for link in links)

    explorer, labeller = Explorer(str(away), rater="simulated"), Labeller(str(away), rater="simulated")
    explorer.tags.value = "odd"
    labeller.label(1)
    assert "Merged 1 labels and 1 tags" in lab.command("share", str(away)).stdout
    assert summarize(load_results(lab.results_folder), labels=lab.results_folder).labels[0] == 1
    refused = lab.command("share", str(lab.folder / "clips"))
    assert (refused.returncode, "holds other files" in refused.stderr) == (2, True)


def test_sharing_again_undoes_no_correction(lab):
    results, folder, sent = lab.events(2, models=["control/oracle"]).run(), lab.results_folder, lab.folder / "sent"
    for at in (0, 1):
        save_label(folder / "labels.csv", results.iloc[at], 1, "simulated", "random")
    save_tags(folder, results, results.iloc[0], ["blur"])
    share(folder, sent)
    pd.read_csv(folder / "labels.csv", dtype=str)[:1].assign(label=0).to_csv(folder / "labels.csv", index=False)
    save_tags(folder, results, results.iloc[0], ["jump"])
    save_label(sent / "labels.csv", results.iloc[1], 0.5, "simulated co-author", "browsed")
    share(folder, sent)
    assert (load_labels(folder).label.tolist(), load_tags(folder, results).tag.tolist()) == ([0, 0.5], ["jump"])


def test_an_ending_in_opencvs_codec_is_shared_with_its_pictures_and_plays(lab, tmp_path_factory):
    drawn_disc(lab).run()
    share(lab.results_folder, away := tmp_path_factory.mktemp("co-author"))
    shutil.rmtree(lab.folder)
    [row] = load_results(away).to_dict("records")
    assert row["image"].startswith("media/") and ending_picture(Evidence(away, row)).width > 3 * 480
    page = (away / "clips.html").read_text()
    [link] = re.findall(r'<video[^>]* src="([^"]+)', page)
    assert plays_in_browsers(away / link) and not plays_in_browsers(away / row["clip"]) and row["gold_image"] in page


def test_no_shared_row_points_at_a_file_that_was_left_out(lab):
    results, sent = lab.events(1, models=["control/oracle", "control/frozen"]).run(), lab.folder / "sent"
    (lab.folder / "event.mp4").unlink()
    (lab.results_folder / results.condition[0]).unlink()
    assert "Left out" in share(lab.results_folder, sent)[0]
    assert load_results(sent)[["gold", "condition"]].eq("").all(axis=None)


@pytest.mark.parametrize("lab_folder", ["Ana de Lima/lab", "lab"])
def test_a_shared_folder_names_no_folder_of_this_machine_and_still_combines(tmp_path, lab_folder):
    lab, clips = Lab(tmp_path / lab_folder), tmp_path / "Ana de Lima" / "clips"
    moving_square(clips / "e0.mp4")
    (clips / "e1.mp4").write_text("no video")
    assert "Ana de Lima" in lab.events(2, models=[{"name": "mine", "folder": str(clips)}]).run().detail.sum()
    run = json.loads((record := lab.results_folder / "run.json").read_text())
    run["models"][0]["id"] = run["judges"][0]["id"] = str(clips.with_name("checkpoint-500"))
    record.write_text(json.dumps(run))
    share(lab.results_folder, sent := tmp_path / "sent")
    assert "Cannot read e1.mp4: it is not a video" in load_results(sent).detail.sum()
    assert not [file for file in sent.rglob("*.*") if re.search(rb"Ana de|de Lima", file.read_bytes())]
    assert "checkpoint-500" in (sent / "report.html").read_text()
    assert len(load_results([lab.results_folder, sent])) == 2
    page = Report(lab.results_folder).save().read_text()
    tables = "".join(file.read_text() for file in lab.results_folder.glob("tables/*"))
    assert "e1.mp4" in tables and "de Lima" not in page + tables


@pytest.mark.parametrize(
    ("error", "shared"),
    [
        ("No such file: '/my work/a b/x.bin' (/my work/judge.py, line 2)", "No such file: 'x.bin' (judge.py, line 2)"),
        ("No such folder: '/my work/out' (/my work/judge.py, line 2)", "No such folder: 'out' (judge.py, line 2)"),
        ("/v1.10 final/a.mp4 is 3/4 as long as /b c/b.mp4.", "a.mp4 is 3/4 as long as b.mp4."),
        (
            r"Cannot read C:\My Data\a.mp4: see https://example.org/a/b",
            "Cannot read a.mp4: see https://example.org/a/b",
        ),
    ],
)
def test_an_error_keeps_its_words_and_file_names(error, shared):
    assert without_paths(error) == shared


class Side:
    """The study's folder, or the shared one."""

    def __init__(self, folder):
        self.folder, self.labels_file, self.tags_file = folder, folder / "labels.csv", folder / "tags.csv"
        folder.mkdir()

    def label(self, at, label, rater="ben"):
        save_label(self.labels_file, RESULTS.iloc[at], label, rater, "random")

    def tag(self, at, tags, note=""):
        save_tags(self.folder, RESULTS, RESULTS.iloc[at], tags, note)

    def edit(self, name, change):
        """As in a spreadsheet, which also turns item 001 into 1."""
        change(pd.read_csv(self.folder / name)).to_csv(self.folder / name, index=False, sep=";")

    def labels(self):
        return sorted(match_labels(RESULTS, self.folder)[["item", "rater", "label"]].itertuples(index=False, name=None))

    def tags(self):
        return sorted(load_tags(self.folder, RESULTS)[["item", "tag", "note"]].itertuples(index=False, name=None))


@pytest.fixture
def sides(tmp_path):
    ours, theirs = Side(tmp_path / "study"), Side(tmp_path / "shared")
    return ours, theirs, lambda: "\n".join(exchange(ours.folder, theirs.folder, RESULTS))


@pytest.mark.parametrize(
    "correct",
    [
        lambda table: table.assign(label=0),
        lambda table: table.assign(label="no", saved_at=""),
        lambda table: table[["model", "item", "rater"]].assign(label=0),
    ],
)
def test_a_corrected_label_comes_back_with_or_without_its_time(sides, correct):
    ours, theirs, send = sides
    ours.label(0, 1)
    send()
    theirs.edit("labels.csv", correct)
    ours.label(1, 1, "ana")
    assert "Merged 1 labels and 0 tags" in send()
    assert ours.labels() == theirs.labels() == [("001", "ben", 0), ("002", "ana", 1)]
    assert load_labels(ours.folder)["sample"].tolist() == ["random", "random"]
    assert send() == ""


@pytest.mark.parametrize("settle", ["as theirs", "as ours", "by deleting"])
def test_a_conflict_is_named_and_neither_side_is_overwritten_until_it_is_settled(sides, settle):
    ours, theirs, send = sides
    ours.label(0, 1)
    send()
    for side, at, label in [(theirs, 0, 0), (theirs, 1, 1), (ours, 0, 0.5)]:
        side.label(at, label)
    returned = theirs.labels_file.read_bytes()
    for _ in range(2):
        assert re.search(r"Conflict in labels.csv: m, 001, .*rater ben: it has label '0.*has label '0.5'", send())
        assert (ours.labels(), theirs.labels_file.read_bytes()) == ([("001", "ben", 0.5), ("002", "ben", 1)], returned)
    if settle == "by deleting":
        theirs.labels_file.unlink()
    else:
        ours.label(0, 0) if settle == "as theirs" else theirs.label(0, 0.5)
    assert send() == ""
    assert ours.labels() == theirs.labels() == [("001", "ben", 0 if settle == "as theirs" else 0.5), ("002", "ben", 1)]


def test_a_label_that_is_missing_from_a_returned_file_is_named_and_kept(sides):
    ours, theirs, send = sides
    for at in (0, 1):
        ours.label(at, 1)
    send()
    theirs.edit("labels.csv", lambda table: table[:1])
    assert "m, 002, clip_number 1, rater ben: it has nothing" in send()
    assert (len(ours.labels()), len(theirs.labels())) == (2, 1)


def test_removed_tags_stay_removed_and_a_new_note_replaces_the_old(sides):
    ours, theirs, send = sides
    ours.tag(0, ["blur", "jump"], "Old.")
    ours.tag(1, ["late"])
    ours.tag(2, ["dark"])
    send()
    theirs.edit("tags.csv", lambda table: table[table.tag != "dark"])
    theirs.tag(0, ["jump"], "New.")
    theirs.tag(1, ["odd"])
    ours.tag(1, ["late", "fast"])
    assert "Conflict" not in send()
    assert ours.tags() == theirs.tags() == [("001", "jump", "New."), ("002", "fast", ""), ("002", "odd", "")]
    ours.tag(0, ["jump"], "Ours.")
    theirs.tag(0, ["jump"], "Theirs.")
    assert "note 'Theirs.'; the study has tag 'jump', note 'Ours.'" in send()
    assert (ours.tags()[0][2], theirs.tags()[0][2]) == ("Ours.", "Theirs.")


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("was_sent_empty", [False, True])
def test_the_last_tag_never_comes_back(sides, by_hand, was_sent_empty):
    ours, theirs, send = sides
    if was_sent_empty:
        send()
    ours.tag(0, ["blur"])
    send()
    theirs.edit("tags.csv", lambda table: table[:0]) if by_hand else theirs.tag(0, [])
    is_unsure = by_hand and was_sent_empty  # no stamp is left to say which of the two they had
    assert ("Conflict" in send(), len(ours.tags()), theirs.tags()) == (is_unsure, is_unsure, [])


@pytest.mark.parametrize("was_sent_empty", [False, True])
def test_a_second_co_authors_file_undoes_nothing_that_came_since_it_was_sent(sides, tmp_path, was_sent_empty):
    ours, theirs, send = sides
    if not was_sent_empty:
        ours.label(0, 1, "ana")
        ours.tag(0, ["blur"])
    send()
    late = Side(tmp_path / "late")
    shutil.copytree(theirs.folder, late.folder, dirs_exist_ok=True)
    for side, at, rater in [(theirs, 1, "ben"), (late, 2, "cho")]:
        side.label(at, 1, rater)
        side.tag(at, [rater])
    ours.label(0, 0, "ana")
    ours.tag(0, ["jump"])
    send()
    shutil.copytree(late.folder, theirs.folder, dirs_exist_ok=True)
    assert send().endswith(f"Merged 1 labels and 1 tags from {theirs.folder} into {ours.folder}.")
    assert ours.labels() == [("001", "ana", 0), ("002", "ben", 1), ("003", "cho", 1)]
    assert [tag for _, tag, _ in ours.tags()] == ["jump", "ben", "cho"]


def test_a_label_that_was_changed_back_in_a_copy_of_the_folder_is_not_passed_over(sides, tmp_path):
    ours, theirs, send = sides
    ours.label(0, 1)
    send()
    away = Side(tmp_path / "away")
    shutil.copy(theirs.labels_file, away.folder)
    for label, told in ((0, "Merged 1 labels"), (1, "Conflict")):
        away.label(0, label)
        shutil.copy(away.labels_file, theirs.folder)
        assert told in send() and theirs.labels() == [("001", "ben", label)]


def test_a_file_under_another_name_is_merged_once_with_its_own_columns(sides):
    ours, theirs, send = sides
    ours.label(0, 1, "ana")
    send()
    (theirs.folder / "labels-2.csv").write_text("model,item,label,rater,why\nm,2,yes,Ben,=unsure")
    assert "Merged 1 labels" in send() and "'=unsure" in ours.labels_file.read_text()
    ours.label(1, 0)
    assert send() == ""
    assert ours.labels() == theirs.labels() == [("001", "ana", 1), ("002", "ben", 0)]


def test_a_folder_that_0_2_shared_is_merged_against_what_it_sent(sides):
    ours, theirs, send = sides
    for side, labels in [(ours, "10"), (theirs, "01")]:  # both were sent as 1
        side.labels_file.write_text("model,item,label,rater\nm,001,{},ben\nm,002,{},ben".format(*labels))
    (theirs.folder / ".shared-rows").write_text("7e9fbcc3fb168ad7f37b\n69f35a8cba1bd07ebb77")
    assert "Conflict" not in send()
    assert ours.labels() == theirs.labels() == [("001", "ben", 0), ("002", "ben", 0)]


def test_a_bad_file_is_refused_before_any_is_changed(sides):
    ours, theirs, send = sides
    theirs.label(0, 1)
    theirs.tags_file.write_text("colour\nred")
    with pytest.raises(KitError, match="no column model"):
        send()
    assert (ours.labels(), len(theirs.labels())) == ([], 1)


def test_a_label_that_is_saved_during_the_merge_is_not_overwritten(sides, monkeypatch):
    ours, theirs, send = sides
    theirs.label(0, 1)
    rewrite = annotations.rewrite

    def interrupted(*arguments):
        monkeypatch.setattr(annotations, "rewrite", rewrite)
        theirs.label(1, 1)
        rewrite(*arguments)

    monkeypatch.setattr(annotations, "rewrite", interrupted)
    with pytest.raises(KitError, match="Share again"):
        send()
    send()
    assert len(ours.labels()) == 2
