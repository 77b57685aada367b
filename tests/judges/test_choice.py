import csv
import json
import random

import pytest

from kit import parse_choice
from kit.judges.reading import mentions

OPTIONS = ["A coin", "A yellow ball", "A die", "Nothing"]

CASES = {
    "B": [
        "B", "b", "b.", "(B)", "**B**", "B. A yellow ball", "B) a yellow ball", "The correct answer is (B)",
        "B because a car moves", "the answer is b", "Answer: B", "answer b", "A yellow ball.", "It hides a yellow ball",
        "The answer is a yellow ball.", "The answer is A yellow ball", "A is wrong. B is correct.", "It's B.",
        "The answer is not A, it is B.", "I thought the answer is A. Final answer: B", "\\boxed{B}", "Option B, Bravo.",
        "The answer is option be, bravo.", "<think>The answer is C</think>B", '{"answer": "B"}', "I choose B.",
        "A. A coin\nB. A yellow ball\nC. A die\nD. Nothing\nThe answer is B.", "Not a coin. A yellow ball.",
        "The answer is B. Option A is wrong.", "The answer is B, a yellow ball.", "Answer:\nB",
        "There is no doubt the answer is B.", "Option A is incorrect so the answer is B.", "答案：B", "答案是B。",
        "The answer is B and C is wrong.", "<|begin_of_box|>B<|end_of_box|>", "The answer is A, I think.\n</think>\nB",
        "The cup hides a yellow ball. A coin would have clinked, and a die would have rolled.", "The ball is yellow.",
        "I choose A. Actually no, B.", "The answer is C. Wait, it's B.", "A. Sorry, I mean option B.",
        "A coin would clink. So it is a yellow ball.", "Is it A, a coin, B, a yellow ball, or C, a die? It's B.",
        "The best answer based on the video is B. A yellow ball. One might think of a die.",
    ],
    "C": ["Best answer: C", "option C, Charlie", "Let me look.\nA cup moves.\nC", "The answer is see.", "ANSWER: C",
          "The lines cross at point charlie, so the centre is charlie.", "The centre is Charlie.",
          "C Charlie", "C, Charlie.", "It is point C Charlie that it reaches"],
    "D": ["Based on the video, D", "Nothing", "The answer is **D. Nothing**", "I'd go with option D"],
    "A": ["A", "A.", "a", "The answer is A.", "A because it shines", "Option A shows it", "A coin",
          "Answer: A. A coin", "It ends at point A, alpha.", "A. A coin\nOptions B, C and D are not shown.",
          "A. A coin\nIt is not B, C or D.", "A. A coin\nB, C and D can be ruled out.", "Alpha."],
    None: [
        "", "Based on the video I cannot tell", "A man lifts a cup.", "I see.", "The answer is A or B.", "A, B, C, D",
        "The answer is E.", "It is not B.", "Is the answer B?", "A coin or a die",
        "A. A coin B. A yellow ball C. A die D. Nothing",
        "What is under the cup? A. A coin. B. A yellow ball. C. A die. D. Nothing.",
        "Thanks for watching!", "Plan B was a vitamin C drink", "The answer is a mystery.", "B. A coin",
        "It isn't a coin", "It could be A or B.", "It is either B or C.", "Maybe B or C", "It might be B, or D.",
        "It could be alpha or bravo.", "Charlie lifts the cup.", "I choose A. Actually no, B or C.",
        "I don't think the answer is B.", "The answer is B, or maybe C.", "Option A. Option B. Option C.",
        "<think>The answer is C", "Washington, D.C. is far", "See, the cups move.", "The answer is A man in a hat",
        "The answer is A. The answer is B. The answer is C. The answer is D.",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("text", "letter"), [(text, letter) for letter, texts in CASES.items() for text in texts])
def test_reads_what_models_say(text, letter):
    assert parse_choice(text, OPTIONS) == letter


@pytest.mark.parametrize(
    ("text", "options", "letter"),
    [
        ("red", ["red", "red", "blue"], None),
        ("dark red", ["red", "dark red"], "B"),
        ("I see the dark red one", ["red", "dark red"], "B"),
        ("It costs 1.50", ["1", "50", "1.50"], "C"),
        ("The answer is -3", ["3", "-3"], "B"),
        ("blue", ["A. red", "B. blue"], "B"),
        ("B", ["B", "A"], "B"),
        ("The altitudes meet at point bravo, so the centre is bravo.", ["Point A", "Point B"], "B"),
        ("The tangent at the marked point meets option B.", ["Point A", "Point B"], "B"),
        ("It is point A.", ["Point A", "Point B"], "A"),
        ("They stay at the hotel.", ["At home", "At the hotel"], "B"),
        ("It does not fall.", ["It falls", "It does not fall"], "B"),
    ],
)
def test_option_text(text, options, letter):
    assert parse_choice(text, options) == letter


def test_a_cued_answer_survives_any_chatter_and_chatter_alone_is_no_answer():
    rng = random.Random(0)
    words = ["a", "man", "Based", "Clearly", "cup", "I", "moves", "Before", "then", "Data", "table", "A"]
    for _ in range(300):
        chatter, letter = " ".join(rng.choices(words, k=8)) + " today.", rng.choice("ABCD")
        assert parse_choice(chatter, OPTIONS) is None
        assert parse_choice(f"{chatter} The answer is {letter}. {chatter}", OPTIONS) == letter


@pytest.mark.parametrize("form", ["({})({})({})", "{}, {}, {}.", "{} → {} → {}", "{}, then {}, then {}"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_letters_inside_an_option_are_not_answers(form, case):
    options = [form.format(*case(order)) for order in ("bca", "abc", "cab", "bac")]
    for letter, option in zip("ABCD", options, strict=True):
        for reply in ("{0}", "{0}. {1}", "{0}\n{1}", "({0}) {1}", "Answer: {0}\n{1}", "{1}", "The answer is {1}"):
            assert parse_choice(reply.format(letter, option), options) == letter
    assert parse_choice("\n".join(map("{}. {}".format, "ABCD", options, strict=True)), options) is None


def test_real_replies_are_read_as_their_benchmarks_authors_read_them(shared):
    with (shared / "replies" / "tempcompass.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    right = [parse_choice(row["reply"], json.loads(row["options"])) == row["answer"] for row in rows]
    disagreements = sum(ours != (row["official_correct"] == "1") for ours, row in zip(right, rows, strict=True))
    assert disagreements <= 0.005 * len(rows)


def test_the_quick_look_for_a_wording_never_changes_a_reading(monkeypatch):
    rng = random.Random(0)
    pool = ["red", "Dark Red", "the ball", "(b)(a)", "1.5 m", "-2", "kırmızı", "KIM", "KİM", "it's up", "A", "not", "."]
    cases = [(" ".join(rng.choices(pool, k=4)), rng.sample(pool, 3)) for _ in range(300)]
    cases += [(text.upper(), options) for text, options in cases]
    quick = [mentions.marked(*case) for case in cases]
    monkeypatch.setattr(mentions, "_may_hold", lambda *_: True)
    assert quick == [mentions.marked(*case) for case in cases] and sum("«" in each for each in quick) > 100


@pytest.mark.parametrize(
    ("text", "options", "letter"),
    [
        ("There is no video attached, so I cannot answer.", ["Yes", "No"], None),
        ("I have no idea.", ["Yes", "No"], None),
        ("The ball has no support. Yes, it falls.", ["Yes", "No"], "A"),
        ("There is no doubt the answer is yes.", ["Yes", "No"], "A"),
        ("No it stays where it is", ["Yes", "No"], "B"),
        ("The answer is no.", ["Yes", "No"], "B"),
        ("All right, let's see.", ["Left", "Right"], None),
        ("The right answer is left.", ["Left", "Right"], "A"),
        ("It rolls to the right.", ["Left", "Right"], "B"),
        ("I cannot see the ball, as there is only a picture.", ["A coin", "A ball"], None),
        ("I cannot see it well, but it looks like a ball.", ["A coin", "A ball"], "B"),
        ("There are three cups.", ["1", "2", "3", "4"], "C"),
        ("The answer is one.", ["1", "2"], "A"),
        ("It is the red one.", ["1", "2"], None),
        ("There are twenty two.", ["1", "2"], None),
        ("B. C++", ["C", "C++", "C#"], "B"),
        ("minus 5", ["+5", "-5"], "B"),
        ("−5", ["5", "-5"], "B"),
    ],
)
def test_an_options_word_in_another_sense_is_no_answer(text, options, letter):
    assert parse_choice(text, options) == letter


@pytest.mark.parametrize(
    ("options", "replies"),
    [
        (["a+b", "a-b", "a/b"], {"a-b": "B", "It is a + b.": "A", "C. a/b": "C", "a+b or a-b": None, "a b": None}),
        (["C", "C++", "Java", "C#"], {"C++": "B", "It is written in C#.": "D", "Not C++, but Java.": "C", "C": "C"}),
        (["<", ">", "="], {">": "B", "The sign is <.": "A", "B": "B"}),
        (["X", "Y", "Z"], {"Y": "B", "The answer is Z.": "C", "It is not X.": None, "A": "A"}),
    ],
)
def test_options_that_differ_only_in_signs_are_read_as_written(options, replies):
    assert {reply: parse_choice(reply, options) for reply in replies} == replies
