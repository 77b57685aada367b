"""Every label here is simulated."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from statsmodels.stats.inter_rater import cohens_kappa

import kit
from kit.analysis.labels.files import load_labels, match_labels, save_label
from kit.analysis.labels.sampling import labelling_order
from kit.analysis.labels.tags import load_tags, save_tags
from kit.analysis.results import complete
from kit.analysis.statistics.agreement import alignment, labels_needed
from kit.common.tabular import write_csv
from kit.store.release_0_1 import upgrade_labels


def results(count=10, **columns):
    row = {"track": "perception", "model": "m", "score": 1.0, "clip_hash": "new"}
    return complete(pd.DataFrame({"item": [f"{n:03}" for n in range(count)], **row, **columns}))


def typed(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    return tmp_path / "labels.csv"


def test_a_file_as_people_type_it(tmp_path):
    path = typed(tmp_path, "\ufeffMy labels\n Model ;ITEM;Label;Rater\nm;001;0,5;a\n\nm;-x;Yes;a\nm;NA;no;\n")
    labels = load_labels(path)
    assert dict(zip(labels["item"], labels.label, strict=True)) == {"001": 0.5, "-x": 1, "NA": 0}
    assert set(labels["sample"]) == {"browsed"}
    assert load_labels(tmp_path / "absent.csv").empty


def test_all_bad_rows_are_refused_at_once(tmp_path):
    path = typed(tmp_path, "model,item,label,sample\nm,1,7,\nm,2,,\n,3,1,\nm,4,1,randm\nm,5,1,\nm,5,0,\nm,6,nan,\n")
    with pytest.raises(kit.KitError) as caught:
        load_labels(path)
    assert [n for n in range(2, 9) if f"line {n}:" in str(caught.value)] == [2, 4, 5, 7, 8]
    with pytest.raises(kit.KitError, match="no column label"):
        load_labels(typed(tmp_path, "model,item,grade\nm,1,1\n"))


def test_saving_replaces_only_that_raters_label_and_keeps_notes(tmp_path):
    path = typed(tmp_path, "model;item;label;rater;note\nm;000;yes;a;\nm;000;yes;b;=unsure\n")
    rows = results(2, item=["000", "-1"])
    save_label(path, rows.iloc[0], 0, "a", "random")
    save_label(path, rows.iloc[1], 1, "a", "browsed")
    save_label(path, rows.iloc[1], 0.25, "a", "browsed")
    saved = load_labels(path)[["item", "rater", "label", "sample"]].to_numpy().tolist()
    assert saved == [["000", "a", 0, "random"], ["000", "b", 1, "browsed"], ["-1", "a", 0.25, "browsed"]]
    assert ",'=unsure" in path.read_text()
    with pytest.raises(kit.KitError, match="from 0 to 1"):
        save_label(path, rows.iloc[0], 2, "a", "random")


def test_raters_saving_at_once_lose_nothing(tmp_path):
    path, rows = tmp_path / "labels.csv", results(12)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: save_label(path, rows.iloc[n], 1, "a", "random"), range(12)))
    assert sorted(load_labels(path)["item"]) == list(rows["item"])


def test_only_random_labels_on_current_clips_correct_the_judge(tmp_path):
    lines = [
        "000,0,random,new",
        "001,1,random,",
        "002,0,browsed,new",
        "003,0,,new",
        "004,0,random,old",
        "x,0,random,",
    ]
    path = typed(tmp_path, "model,item,label,sample,clip_hash\n" + "".join(f"m,{line}\n" for line in lines))
    for labels in (path, load_labels(path)):
        row = kit.summarize(results(), labels=labels).iloc[0]
        assert row[["mean", "labels", "uncorrected"]].tolist() == [0.5, 2, 1]
    assert list(match_labels(results(), path).state[-2:]) == ["lapsed", "unmatched"]


def test_a_frame_without_a_sample_column_is_random_but_such_a_file_is_not(tmp_path):
    labels = pd.DataFrame({"model": "m", "item": ["000", "001"], "label": 0})
    assert kit.summarize(results(), labels=labels)["mean"][0] == 0
    assert kit.summarize(results(), labels=typed(tmp_path, labels.to_csv(index=False)))["mean"][0] == 1


def test_a_label_must_fit_one_clip():
    both = pd.concat([results(), results(track="prediction"), results(track="prediction", setting="blank")])
    labels = pd.DataFrame({"model": "m", "item": ["000"], "label": 0})
    with pytest.raises(kit.KitError, match="fits 2 clips: add the column track"):
        kit.summarize(both, labels=labels)
    assert list(kit.summarize(both, labels=labels.assign(track="prediction")).labels) == [0, 1, 0]
    two_judges = pd.concat([results(judge="a"), results(judge="b")])
    assert list(kit.summarize(two_judges, labels=labels).labels) == [1, 1]


def test_the_sample_goes_round_the_models_whatever_the_scores():
    def order(count, seed=0, **columns):
        parts = [
            results(count, model=m, clip_hash=m, judge=j, **columns) for m in ("a", "b", "control/oracle") for j in "xy"
        ]
        drawn = labelling_order(pd.concat(parts).sample(frac=1, random_state=count), seed)
        return list(zip(drawn.model, drawn["item"], strict=True))

    small = order(20)
    assert len(set(small)) == len(small) == 40
    assert all({small[n][0], small[n + 1][0]} == {"a", "b"} for n in range(0, 40, 2))
    assert small == order(20, score=np.linspace(0, 1, 20)) != order(20, seed=1)
    assert [c for c in order(50) if c in small and c[0] == "a"] == [c for c in small if c[0] == "a"]


def test_alignment_matches_statsmodels_and_scipy():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 5, 150) / 4
    scores = (labels + rng.normal(0, 0.3, 150)).clip(0, 1)
    figures = {name: value for name, (value, _) in alignment(results(150, score=scores, label=labels)).items()}
    peer = cohens_kappa(pd.crosstab(scores >= 0.5, labels >= 0.5))
    assert figures["Kappa"].mean == pytest.approx(peer.kappa)
    assert figures["Kappa"][1:] == pytest.approx((peer.kappa_low, peer.kappa_upp), abs=0.04)
    assert figures["Rank correlation"].mean == pytest.approx(spearmanr(scores, labels).statistic)
    assert figures["Sensitivity"].mean == pytest.approx((scores[labels >= 0.5] >= 0.5).mean())
    assert figures["Specificity"].mean == pytest.approx((scores[labels < 0.5] < 0.5).mean())


def test_perfect_agreement_on_few_clips_is_not_certain():
    (mean, low, _), _ = alignment(results(score=[0, 1] * 5, label=[0, 1] * 5))["Kappa"]
    assert mean == 1
    assert low < 0.7


def test_the_labels_asked_for_shrink_the_intervals_enough():
    rng = np.random.default_rng(0)
    truth = 1.0 * (rng.random(2000) < 0.5)
    rows = results(2000, score=abs(truth - (rng.random(2000) < 0.1)))

    def corrected(count):
        return kit.summarize(rows, labels=rows.assign(label=truth)[:count]).iloc[0].to_dict()

    few = corrected(100)
    more = labels_needed(few, few | {"mean": few["mean"] - 0.05})
    after = corrected(100 + int(more) // 2)
    assert (after["high"] - after["low"]) / 2 * 2**0.5 == pytest.approx(0.05, rel=0.25)
    assert labels_needed(few, few | {"mean": few["mean"] - 0.3}) == 0
    assert labels_needed(few, few | {"mean": few["mean"] - 0.005}) == np.inf


def test_one_rater_under_two_spellings_and_a_blank_cell(tmp_path):
    path = typed(tmp_path, "model,item,label,rater\nm,000,1,Ben \nm,001,,ben\n")
    save_label(path, results().iloc[0], 0, "ben", "browsed")
    assert load_labels(path)[["item", "label", "rater"]].to_numpy().tolist() == [["000", 0, "ben"]]
    assert "m,001," in path.read_text()


def test_a_label_follows_its_clip_through_a_spreadsheet_or_a_rename(tmp_path):
    rows = results(3, clip_hash=["h0", "h1", "h2"])
    path = typed(tmp_path, "model,item,label,clip_hash\nm,1,1,h1\nold-name,002,0,h2\nm,0,1,\n")
    assert match_labels(rows, path)[["model", "item", "state"]].to_numpy().tolist() == [
        ["m", item, "matched"] for item in ("001", "002", "000")
    ]


def repeated():
    return pd.concat([results(1, repeat=repeat, clip_hash=f"h{repeat}") for repeat in range(3)], ignore_index=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("clip_number\nm,000,1,2", [1]),
        ("repeat,clip_hash\nm,000,1,1,h1", [1]),  # as 0.1 saved it
        ("repeat\nm,000,1,0\nm,000,0,2", [0, 2]),
        ("repeat\nm,000,1,2", []),  # the second clip, or the third?
    ],
)
def test_a_typed_label_never_lands_on_the_wrong_repeat(tmp_path, text, expected):
    path = typed(tmp_path, f"model,item,label,{text}")
    for _ in range(2):
        assert match_labels(repeated(), path).query("state == 'matched' and rater == ''")["repeat"].tolist() == expected
        save_label(path, repeated().iloc[2], 1, "another", "browsed")


@pytest.mark.parametrize("name", ["labels.csv", "Labels-2.CSV"])
def test_a_repeat_typed_under_0_1_keeps_its_meaning(tmp_path, name):
    write_csv(tmp_path / "results.csv", repeated().drop(columns="variant"))
    (tmp_path / name).write_text(text := "model;item;label;repeat\nm;000;1;2;=unsure")
    assert match_labels(kit.load_results(tmp_path), tmp_path).clip_hash.tolist() == ["h2"]
    assert (tmp_path / name).read_text() == text
    for _ in range(2):
        upgrade_labels(tmp_path)
    write_csv(tmp_path / "results.csv", repeated())
    assert match_labels(kit.load_results(tmp_path), tmp_path).clip_hash.tolist() == ["h2"]
    assert "'=unsure" in (tmp_path / name).read_text()


def test_a_frames_repeat_counts_as_in_the_results():
    labels = pd.DataFrame({"model": "m", "item": ["000"], "label": 1, "repeat": 2})
    assert match_labels(repeated(), labels).clip_hash.tolist() == ["h2"]


@pytest.mark.parametrize("drawn_by_the_kit", [True, False])
def test_a_sample_speaks_only_for_the_clips_that_it_was_drawn_from(drawn_by_the_kit):
    truth = np.r_[np.ones(200), np.zeros(200)]
    finished = results(400, domain=np.repeat(["easy", "hard"], 200), score=np.tile([1, 1, 1, 0], 100)).assign(
        label=truth
    )
    columns = ["model", "item", "label", *(["draw"] if drawn_by_the_kit else [])]
    early = labelling_order(finished[:200])[:60][columns]
    assert kit.summarize(finished, labels=early)[["labels", "mean"]].iloc[0].tolist() == [0, 0.75]
    assert kit.summarize(finished, "domain", labels=early).labels.tolist() == [60, 0]
    topped_up = pd.concat([early, labelling_order(finished)[:150][columns]]).drop_duplicates()
    row = kit.summarize(finished, labels=topped_up).iloc[0]
    assert row.labels >= 150 and row.low < 0.5 < row.high


@pytest.mark.parametrize(
    "text",
    [
        "track,model,setting,item,clip_hash,tag,seen by\nperception,m,,000,new,blur,Ana",
        "My tags\nTrack;Model;Item;TAG;Seen by\n\nperception;m;0;Blur;Ana\n",
        "track,model,setting,item,clip_hash,tag\nperception,m,,000,new,blur,Ana\nperception,m,,005,new,late",
    ],
)
def test_tags_are_read_as_people_save_them_and_their_columns_stay(tmp_path, text):
    (tmp_path / "tags.csv").write_text(text)
    rows = results()
    save_tags(tmp_path, rows, rows.iloc[1], ["fast"], "See 2 s.")
    tags = load_tags(tmp_path, rows).set_index("item")
    assert (tags.tag["000"], tags.tag["001"], tags.note["001"]) == ("blur", "fast", "See 2 s.")
    save_tags(tmp_path, rows, rows.iloc[0], [])
    assert "blur" not in load_tags(tmp_path, rows).tag.tolist() and "Ana" in (tmp_path / "tags.csv").read_text()


def test_an_empty_tags_file_and_tags_on_missing_repeats(tmp_path):
    (tmp_path / "tags.csv").write_text("")
    rows = repeated().assign(clip_hash="", status="missing")
    save_tags(tmp_path, rows, rows.iloc[1], ["lost"])
    assert load_tags(tmp_path, rows)["repeat"].tolist() == [1]


def test_a_tag_with_a_mistyped_clip_number_goes_to_no_clip(tmp_path):
    (tmp_path / "tags.csv").write_text("model,item,clip_number,tag\nm,000,about 1,blur")
    with pytest.raises(kit.KitError, match="line 2: 'about 1' is no clip_number"):
        load_tags(tmp_path, repeated())


@pytest.mark.parametrize("newer", ["", "newer"])
def test_a_label_follows_its_clip_when_another_model_takes_the_name(tmp_path, newer):
    save_label(path := tmp_path / "labels.csv", results(1).iloc[0], 1, "simulated", "random")
    renamed = pd.concat([results(1, model="m-old"), results(1, clip_hash=newer)])
    assert match_labels(renamed, path)[["model", "state"]].to_numpy().tolist() == [["m-old", "matched"]]


def test_a_label_given_blind_outlasts_one_given_with_the_score_in_view(tmp_path):
    rows = labelling_order(results(2))
    save_label(path := tmp_path / "labels.csv", rows.iloc[0], 0, "a", "random")
    with pytest.raises(kit.KitError, match="That label stands"):
        save_label(path, rows.iloc[0], 1, "a", "browsed")
    path.rename(tmp_path / "labels-a.csv")
    save_label(path, rows.iloc[0], 1, "a", "browsed")
    assert match_labels(rows, tmp_path)[["label", "sample"]].to_numpy().tolist() == [[0, "random"]]


def test_two_files_that_disagree_over_one_raters_label_are_refused(tmp_path):
    typed(tmp_path, "model,item,label\nm,000,yes\nm,001,yes\n")
    (tmp_path / "labels-2.csv").write_text("model,item,label\nm,000,yes\nm,001,no\n")
    with pytest.raises(kit.KitError, match=r"Keep one:\s+m, 001$"):
        match_labels(results(2), tmp_path)
