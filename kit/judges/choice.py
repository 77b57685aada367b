"""Reading a multiple-choice answer out of free text or a transcript: the letter, or None rather than a guess."""

import re
from collections.abc import Sequence

from kit.options import LETTERS, unlettered

_SPOKEN = {
    **dict(zip(["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"], LETTERS, strict=False)),
    **{"alfa": "A", "ay": "A", "be": "B", "bee": "B", "see": "C", "sea": "C", "dee": "D"},
}
_ENDS = r"(?=\s*(?:$|[.,;:!?)\]\n–—]|- ))"
_VERBS = r"(?:because|since|as|is|was|seems|and|or|which|but|with|for|in|the|would|best)\b"
# A letter that cannot be an ordinary word. "A" and "I" followed by other words are the article and the pronoun.
_LETTER = (
    rf"[(\[]?(?:(?-i:[B-HJ-Z])(?![\w'’-]|\.\w)|(?-i:A)(?= {_VERBS})|[a-z]{_ENDS}(?!\.\w)"
    rf"|(?:{'|'.join(_SPOKEN)}){_ENDS})[)\]]?"
)
_NAMED = rf"(?:(?:option|choice|letter)[\s,:]+(?:{_LETTER}|(?-i:A)\b)|{_LETTER})"
_LIST = rf"{_NAMED}(?:(?:\s*[,/&]\s*|,?\s+(?:or|and)\s+(?:maybe |perhaps |possibly )?){_NAMED})*"
_CUE = (
    r"(?:\b(?:answer|option|choice)(?: to (?:the|this) question)?"
    r"(?:\s*[:=\-–—]|'s|,?\s+(?:is|was|would be|should be|must be|will be)\b)"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|say|go with|think it(?:'s| is))\b|\banswer\b)"
    r"[\s:,.]*(?:(?:clearly|definitely|probably|most likely|likely|therefore|actually|either|the)\s+)*"
)
_CLAUSE_START = r"(?:^|(?<=[.!?,:]\s)|(?<=\bit's )|(?<=\bit is ))"
_PRAISE = r"\s+(?:is|seems|looks) (?:the )?(?:correct|right|best|answer)\b"
_DENIED_BEFORE = (
    r"(?:\b(?:not|never|no|neither|nor|cannot|wrong|incorrect|if|whether|rule out)|n['’]t)\b(?: [\w']+){0,3} ?$"
)
_DENIED_AFTER = (
    r"\s*(?:\?|(?:is|are|was|seems) (?:not|wrong|incorrect|false|unlikely)\b|(?:isn|can|doesn)['’]t|cannot|does not)"
)
_INNER_LETTER = r"(?<![\w'’-])(?:[b-hB-H](?![\w'’-])|[aA](?! ?[\w'’-])|(?<= )A\b)"
_CORRECTION = r"(?i)\b(?:final(?:ly)?|actually|wait|but|however|correction|instead|rather|therefore|thus|so)\b"


def parse_choice(text: str, options: Sequence[str]) -> str | None:
    """The letter of the one option that `text` commits to. Of two explicit answers, only a correction counts."""
    text = re.sub(r"<think>.*?(</think>|$)", "", text, flags=re.DOTALL)
    text = re.sub(r"\\boxed|<answer>", " answer: ", text)
    text = re.sub(r"\\text\w*|</\w+>|[*_`#${}\"“”]", "", text).strip()[-4000:]
    text, options = _without_inner_letters(text, unlettered(options))
    valid = set(LETTERS[: len(options)])
    whole = [letter for letter, option in zip(LETTERS, options, strict=False) if _words(option) == _words(text) != " "]
    if whole and not re.fullmatch(r"\W*[A-Z]\W*", text):
        return whole[0] if len(whole) == 1 else None

    stated = [
        (found.start(1), _letters(found[1]))
        for pattern in (rf"{_CUE}({_LIST})", rf"(?<![\w'’])({_LIST}){_PRAISE}")
        for found in _affirmed(pattern, text)
    ]
    for found in _affirmed(rf"{_CUE}(?=([^\n.!?;]*))", text):
        said = _words(found[1])
        if opening := {
            letter
            for letter in _spelled_out(found[1], options)
            if said.startswith(_words(options[LETTERS.index(letter)]))
        }:
            stated.append((found.start(1) - 1, opening))
    if stated:
        at, last = max(stated, key=lambda statement: statement[0])
        rivals = [place for place, letters in stated if letters != last]
        return _only(last, valid) if not rivals or re.search(_CORRECTION, text[max(rivals) : at]) else None
    if last_line := re.fullmatch(rf"\W*({_LIST})\W*", text.rpartition("\n")[2], re.IGNORECASE):
        return _only(_letters(last_line[1]), valid)
    if len(re.findall(r"(?:^|\s)\(?[A-Z][.):] \S", text)) >= len(options):
        return None  # it only recites the options

    opens_clause = rf"{_CLAUSE_START}(?=\W?\w\b){_LIST}(?:{_ENDS}|(?= {_VERBS}))"
    marked = rf"((?=\b(?:option|choice|letter)\b){_LIST}|\([a-z]\)|{opens_clause})"
    letters = {letter for found in _affirmed(marked, text, re.MULTILINE) for letter in _letters(found[1])}
    spelled = _spelled_out(text, options)
    if len(letters) == 1 and (not spelled or letters <= spelled):
        return _only(letters, valid)
    return _only(letters | spelled, valid)


def _without_inner_letters(text: str, options: Sequence[str]) -> tuple[str, list[str]]:
    """An option such as "(b)(a)(c)" or "A, then B" becomes one made-up word, so that its letters are no answers."""
    words = {letter: re.findall(r"\w+", option) for letter, option in zip(LETTERS, options, strict=False)}
    texts = [" ".join(each).lower() for each in words.values()]
    inner = {
        letter: f"wording{letter.lower()}"
        for letter, option, plain in zip(LETTERS, options, texts, strict=False)
        if " " in plain and texts.count(plain) == 1 and re.search(_INNER_LETTER, option)
    }
    longest_first = sorted(inner, key=lambda letter: -len(words[letter]))
    # First behind its own letter, or "A. b, c, a" could be taken to open with the option "a, b, c".
    for lead, gap in ((r"(\b(?-i:{})\b\W+?)", r"\W+"), ("()", r"[^\w.\n]+")):
        for letter in longest_first:
            pattern = rf"{lead.format(letter)}\(?\b{gap.join(words[letter])}\b\)?"
            text = re.sub(pattern, rf"\1{inner[letter]}", text, flags=re.IGNORECASE)
    return text, [inner.get(letter, option) for letter, option in zip(LETTERS, options, strict=False)]


def _affirmed(pattern: str, text: str, flags: int = 0) -> list[re.Match[str]]:
    """Matches that are neither denied nor asked."""
    return [
        found
        for found in re.finditer(pattern, text, re.IGNORECASE | flags)
        if not re.search(_DENIED_BEFORE, text[max(0, found.start() - 50) : found.start()], re.IGNORECASE)
        and not re.match(_DENIED_AFTER, text[found.end() : found.end() + 30], re.IGNORECASE)
    ]


def _letters(listed: str) -> set[str]:
    return {
        _SPOKEN.get(word, word.upper())
        for word in re.findall(r"\w+", listed.lower())
        if len(word) == 1 or word in _SPOKEN
    }


def _words(text: str) -> str:
    """Lower-case words without articles, each followed by a space, so that matches are whole words."""
    words = re.findall(r"(?<!\w)-?\d+(?:[.,:/]\d+)*(?!\w)|\w+", text.lower())
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words) + " "


def _spelled_out(text: str, options: Sequence[str]) -> set[str]:
    """Options whose text is in `text`, other than inside a longer option's or after a denial."""
    clauses = " " + "| ".join(_words(clause) for clause in re.split(r"[!?;\n]|\.\s", re.sub(r"n['’]t", " not", text)))
    found_letters = set()
    for wording in sorted({_words(option) for option in options} - {" "}, key=len, reverse=True):
        if len(wording) > 2 or wording[0].isdigit():
            pattern = "(?<= )" + r"(?: \|)? ".join(map(re.escape, wording.split())) + "(?= )"
            if _affirmed(pattern, clauses):
                found_letters |= {
                    letter for letter, option in zip(LETTERS, options, strict=False) if _words(option) == wording
                }
            clauses = re.sub(pattern, "|", clauses)
    return found_letters


def _only(letters: set[str], valid: set[str]) -> str | None:
    return next(iter(letters)) if len(letters) == 1 and letters <= valid else None
