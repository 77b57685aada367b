import csv
import io
import json
import random

import pandas as pd
import pytest
import yaml
from PIL import Image

from kit import KitError, load_items
from kit.common.tabular import read_csv, write_csv
from kit.items import Span
from tests.lab import FLASH, moving_square

HEADER = ["id", "video", "domain", "question", "A", "B", "C", "answer"]
ROWS = [
    ["001", "v.mp4", "Life", 'Which, of "these"; £?', "None", "NA", "1.50", "B"],
    ["-abc", "v.mp4", "Life", "Two\nlines ①", "red", "blue", "", "A"],
]


@pytest.fixture
def load(tmp_path):
    moving_square(tmp_path / "v.mp4", seconds=4)

    def write_and_load(text, track="perception", name="m.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return load_items(tmp_path / name, track)

    return write_and_load


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def test_ids_and_options_stay_as_typed(load):
    first, second = load(table([HEADER, *ROWS]))
    assert (first.id, first.options, first.answer) == ("001", ("None", "NA", "1.50"), "B")
    assert (second.id, second.question, second.options) == ("-abc", "Two\nlines ①", ("red", "blue"))


def test_any_way_of_saving_gives_the_clean_result(load):
    clean, rng = load(table([HEADER, *ROWS])), random.Random(0)
    for _ in range(60):
        header = [rng.choice([name, name.upper(), f" {name.title()} "]) for name in HEADER]
        rows = [[*ROWS[0][:-1], rng.choice(["b", "(B)", "B.", "NA", "B. NA", "option b"])], ROWS[1]]
        order = rng.sample(range(8), 8)
        body = [[row[index] for index in order] for row in [header, *rows]]
        body.insert(rng.randint(1, 3), rng.choice([[], [""] * 8]))
        title = rng.choice([[], [["My questions; draft, 2"], []]])
        dialect = {
            "delimiter": rng.choice(",;\t"),
            "lineterminator": rng.choice(["\n", "\r\n"]),
            "quoting": rng.randint(0, 1),
        }
        assert load(rng.choice(["", "\ufeff"]) + table(title + body, **dialect)) == clean


def test_every_file_type_gives_the_same_items(load, tmp_path):
    clean = load(table([HEADER, *ROWS]))
    records = [
        {
            "id": q.id,
            "video": "v.mp4",
            "domain": q.domain,
            "question": q.question,
            "options": list(q.options),
            "answer": q.answer,
        }
        for q in clean
    ]
    assert load(json.dumps(records, indent=1).replace('"1.50"', "1.50"), name="m.json") == clean
    assert load("\n".join(map(json.dumps, records)), name="m.jsonl") == clean
    assert load(pd.DataFrame(records).to_csv(sep="\t", index=False), name="m.tsv") == clean
    pd.DataFrame(records).to_parquet(tmp_path / "m.parquet")
    assert load_items(tmp_path / "m.parquet", "perception") == clean


def test_all_bad_rows_are_named_at_once(load):
    rows = [
        "1,v.mp4,Q,x,y,z,A",
        "1,v.mp4,Q,x,y,z,A",
        "2,v.mp4,Q,x,y,z,D",
        "3,no.mp4,Q,x,y,z,A",
        "4,v.mp4,Q,x,,z,A",
        "5,v.mp4,Q,B,A,z,A",
    ]
    with pytest.raises(KitError) as refusal:
        load("\n".join(["id,video,question,A,B,C,answer", *rows]))
    causes = [
        "3: the id '1'",
        "4: the answer 'D' is no",
        "5: no video at",
        "6: option B is empty",
        "7: the answer 'A' could be",
    ]
    assert [cause for cause in causes if f"line {cause}" not in str(refusal.value)] == []
    assert "m.csv" in str(refusal.value)


@pytest.mark.parametrize("time", ["3.5", "3,5", "0:03.5", "00:00:03,500", "3.5 s"])
def test_times(load, tmp_path, time):
    [event] = load(f"ID;Video;Inflection (s)\ne;v.mp4;{time}", "prediction")
    assert (event.before, event.gold) == (Span(tmp_path / "v.mp4", 0, 3.5), Span(tmp_path / "v.mp4", 3.5))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("0,", "outside"),
        ("9,", "outside"),
        ("2,1", "not after"),
        ("soon,", "give seconds"),
        ("1,5,3", "more cells"),
    ],
)
def test_bad_times(load, cells, cause):
    with pytest.raises(KitError, match=f"line 2: .*{cause}"):
        load(f"id,video,inflection_s,end_s\ne,v.mp4,{cells}", "prediction")


def test_an_inflection_point_that_would_cut_nothing_is_refused(load):
    with pytest.raises(KitError, match=r"line 2: inflection_s cuts `video`"):
        load("id,input_video,gold_video,inflection_s\ne,v.mp4,v.mp4,1", "prediction")


def test_unknown_fields_are_listed_and_can_be_mapped(lab):
    lab.events(1, models=["control/oracle"])
    lab.run()
    picture = lab.results_folder / "conditions" / "prediction" / "e0.png"
    record = {"uid": 7, "image_path": str(picture), "gt_video": "event.mp4", "caption": "A square."}
    (lab.folder / "release.jsonl").write_text(json.dumps(record))
    with pytest.raises(KitError, match=r"(?s)uid, image_path, gt_video, caption.*columns: \{id: uid") as refusal:
        lab.write(suites={"prediction": "release.jsonl"}).run()
    columns = {"id": "uid", "image": "image_path", "gold_video": "gt_video", "description": "caption"}
    assert yaml.safe_load(str(refusal.value).split("study:")[-1])["prediction"]["columns"] == columns
    row = lab.write(suites={"prediction": {"path": "release.jsonl", "columns": columns}}).run().iloc[0]
    assert (row["item"], row.question, row.status) == ("7", "A square.", "scored")


def test_a_misspelt_optional_column_is_not_dropped_in_silence(load):
    with pytest.raises(KitError, match="'descripton' looks like 'description'"):
        load("id,video,inflection_s,descripton\ne,v.mp4,1,x", "prediction")


def test_written_csv_runs_nothing_and_reads_back_exactly(tmp_path):
    rng = random.Random(0)
    cells = ["".join(rng.choices("=+-@'\t\r\n\",a1 ", k=rng.randint(0, 5))) for _ in range(500)] + [
        "NA",
        "001",
    ]
    write_csv(path := tmp_path / "t.csv", pd.DataFrame({"text": cells, "number": -1.5}))
    with path.open(newline="") as file:
        assert not [row for row in csv.reader(file) if row[0].startswith(tuple("=+-@\t\r"))]
    back = read_csv(path, {"number": "float64"})
    assert (back.text.tolist(), set(back.number)) == (cells, {-1.5})


def test_a_manifest_that_the_kit_saved_reads_back_as_typed(tmp_path):
    moving_square(tmp_path / "-a.mp4")
    row = {"id": "-a", "video": "-a.mp4", "inflection_s": 1, "description": "- A ball's fall"}
    write_csv(tmp_path / "events.csv", pd.DataFrame([row]))
    [event] = load_items(tmp_path / "events.csv", "prediction")
    assert (event.id, event.description) == ("-a", "- A ball's fall")


def test_a_column_that_would_set_the_end_is_refused_and_others_are_named(load, capsys):
    with pytest.raises(KitError, match="'end_time' looks like 'end_s'"):
        load("id,video,inflection_s,end_time\na,v.mp4,1,2", "prediction")
    [event] = load("id,video,inflection_s,camera\na,v.mp4,1,left", "prediction")
    assert "does not use the column camera" in capsys.readouterr().err
    assert event.extra == {"camera": "left"}


@pytest.mark.parametrize(("options", "answer"), [("2,1,3", "1"), ("1,2,3", "2"), ("0,5,9", "1"), ("x,y,z", "2")])
def test_an_answer_that_may_be_an_index_is_refused(load, options, answer):
    with pytest.raises(KitError, match=r"line 2: the answer"):
        load(f"id,video,question,A,B,C,answer\na,v.mp4,How many?,{options},{answer}")


def test_a_number_that_can_be_no_index_is_an_options_text(load):
    assert load("id,video,question,A,B,answer\na,v.mp4,How many?,40,50,50")[0].answer == "B"


def test_too_many_rows_are_refused(load):
    with pytest.raises(KitError, match=r"m\.csv.*limit.*200,000"):
        load("id,video,inflection_s\n" + "a,v.mp4,1\n" * 200_001, "prediction")


def test_a_procedure_manifest_gives_the_judge_its_goal_rules_and_solution(lab, service):
    Image.new("RGB", (320, 180), "teal").save(lab.folder / "a.png")
    rows = [["id", "image", "prompt", "goal", "rubric", "gold_image"]]
    rows.append(["a", "a.png", "Tidy up.", "The desk is bare.", "No hands.\nNothing falls.", "a.png"])
    (lab.folder / "tasks.csv").write_text(table(rows), newline="")
    lab.write(suites={"procedure": "tasks.csv"}, models=["control/frozen"], judges={"procedure": {"model": FLASH}})
    assert lab.write(budget_usd=1).run().score.tolist() == [1]
    sent = str(service.calls["read"])
    assert all(
        part in sent for part in ("The desk is bare.", "Nothing falls.", "each of the 2 rules", "One solved state")
    )


def test_json_from_pandas_has_empty_cells_and_no_nan(load):
    row = {"id": "e", "video": "v.mp4", "inflection_s": 1} | dict.fromkeys(["description", "domain"], float("nan"))
    [event] = load(json.dumps([row]), "prediction", "m.json")
    assert (event.description, event.domain) == ("", "General")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,video,inflection_s,Inflection (s)\ne,v.mp4,1,2", "could both be 'inflection_s'"),
        ("id,video,inflection_s\ne,~v.mp4,1", "line 2: no video at"),
    ],
)
def test_an_unclear_column_or_path_is_named(load, text, message):
    with pytest.raises(KitError, match=message):
        load(text, "prediction")


@pytest.mark.parametrize(
    ("question", "options", "asked"),
    [
        ("Watch.\nQ: Which?\nA. red\nB. blue", "", "Watch.\nQ: Which?"),
        ("Order.\nI. Jump\nA. red\nB. blue", "", "Order.\nI. Jump"),
        ("Which?", '["red", "blue", null]', "Which?"),
        ("Which?", "['red', 'blue', nan, None]", "Which?"),
    ],
)
def test_only_options_become_options(load, question, options, asked):
    [item] = load(table([["id", "video", "question", "options", "answer"], [1, "v.mp4", question, options, "B"]]))
    assert (item.question, item.options) == (asked, ("red", "blue"))


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        ("Which?\nA. red\nB. blue\nAnswer: B", "", "follows the question's last option"),
        ("Which?\nA. red\nC. blue", "", "go on with B"),
        ("Which?", '[{"text": "red", "right": false}, {"text": "blue", "right": true}]', "plain text"),
        ("Which?", "[{'text': 'red'}, {'text': 'blue', 'right': True}]", "plain text"),
        ("Which?", "4", "should be a list"),
    ],
)
def test_options_that_could_show_the_answer_are_refused(load, question, options, cause):
    with pytest.raises(KitError, match=cause):
        load(table([["id", "video", "question", "options", "answer"], [1, "v.mp4", question, options, "B"]]))


def test_points_given_as_fractions_are_refused(load, tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "p.png")
    with pytest.raises(KitError, match="in the image's pixels"):
        load("id,image,question,a,b,answer,points\n1,p.png,Which?,red,blue,A,0.25 0.5; 0.75 0.5")
