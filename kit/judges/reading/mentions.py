"""Finding where a reply mentions an option. `marked` rewrites each letter as ‹B› and each option's wording as «B»."""

import re
from collections.abc import Sequence

from kit.items import LETTERS

_ALPHABET = dict(zip(["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"], LETTERS, strict=False))
_SOUNDS = _ALPHABET | {"alfa": "A", "ay": "A", "be": "B", "bee": "B", "see": "C", "sea": "C", "dee": "D"}
_ARTICLES = ("a", "an", "the")
_ALONE = r"(?<![A-Za-z0-9'’‹«-])(?<![A-Z]\.)"
_ENDS = r"(?=\s*(?:$|[.,;:!?)\]\n–—。，]|- |«))(?!\.[A-Za-z]\b)"
_NAMED = r"(?:answer|option|choice|letter)(?: is)?[\s,:]+"
# "A" and "I" are also words, so they count only where they cannot be the article or the pronoun.
_CAPITAL = r"[B-HJ-Z](?![A-Za-z0-9'’+#-]|\.[A-Z]\b)|A(?= (?:because|since|as|is|was|seems|and|or|which|but|would)\b)"
_IS_DENIED_AFTER = r"\b(?:not|never|no|neither|nor|cannot|if|whether|rule out|rather than|instead of)\b|n['’]t\b"
_IS_DENIED_BEFORE = (
    r"\?|(?:is|are|was|seems) (?:not|wrong|incorrect|false|unlikely)\b"
    r"|(?:isn|aren|can|doesn)['’]t|cannot|does not|can be ruled out"
)
_AFTER_A_PLAIN_NO = "i|it|he|she|they|we|you|the|an?|there|this|that|because|since|as|and|but|or|not|nothing|only|is"
# An option's only word, a use of it that is no answer ("no idea", "all right"), and what that means.
_IDIOMS = (
    ("no", r"(?i)\bno doubt\b", "certainty"),
    ("no", rf"(?i)\bno(?= (?!(?:{_AFTER_A_PLAIN_NO})\b)\w)", "not"),
    ("right", r"(?i)\b(?:all|that's) right\b", "fine"),
    ("right", r"(?i)\bright(?= (?:answer|option|choice|now|away)\b)", "correct"),
)
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_NUMBER = r"(?i)(?<![\w-])(?<!ty ){}(?![\w-]| (?:hundred|thousand|of)\b)"
_ONE = r"(?:^|(?<=\bis )|(?<=\bonly )|(?<=\bjust )|(?<=: ))one(?! (?:can|might|could|would)\b)"  # and not "the red one"
_DIGIT = re.compile(r"\d")
_MINUS = re.compile(r"(?i)(?:−|(?<!\d )\b(?:minus|negative) )(?=\d)")
_WORD = re.compile(r"(?<!\w)-?\d+(?:[.,:/]\d+)*(?!\w)|\w+")
MENTION = "[‹«][A-Z][›»]"
LISTED = rf"{MENTION}(?:[\s,/&.:)(]*(?:(?:or|and)\s+(?:maybe |perhaps |possibly )?)?(?:option |choice )?{MENTION})*"


def words(text: str) -> list[str]:
    """In lower case, without articles. The "A" of "Point A" is none."""
    found = _WORD.findall(_plain_signs(text).lower())
    return [word for word in found[:-1] if word not in _ARTICLES] + found[-1:]


def _plain_signs(text: str) -> str:
    return _MINUS.sub("-", text) if _DIGIT.search(text) else text


def in_the_options_terms(text: str, options: Sequence[str]) -> str:
    """Numbers are spelled as the options spell them, and an idiom loses the word that it shares with an option."""
    wordings = [words(option) for option in options]
    for word, idiom, instead in _IDIOMS:
        if [word] in wordings and not any(re.search(idiom, option) for option in options):
            text = re.sub(idiom, instead, text)
    used = {word for wording in wordings for word in wording}
    for number, name in enumerate(_NUMBERS):
        if str(number) in used and name not in used:
            text = re.sub(_NUMBER.format(_ONE if number == 1 else name), str(number), text)
    return _plain_signs(text)


def marked(text: str, options: Sequence[str]) -> str:
    """Mentions that the reply denies, recites or only asks about become "…"."""
    text = _mark_letters(_mark_wordings(*_mark_signs(text, options)))
    text = re.sub(r"(‹([A-Z])›[\s.:),-]*«\2»)", r"‹\2›", text)  # a letter with its own wording is one mention
    text = re.sub(
        rf"{MENTION}(?:(?:,? (?:or|and|nor)|,) (?:option )?{MENTION})*", lambda found: _unless_denied(found, text), text
    )
    return re.sub(r"‹A›\W*‹B›(?:\W*(?:or )?‹[C-Z]›)+", "…", text)  # it only recites the options


def _may_hold(text: str, wording: Sequence[str]) -> bool:
    """A quick test, since compiling a wording's pattern takes far longer than reading a reply."""
    lowered = text.lower()
    return not text.isascii() or all(word in lowered for word in wording if word.isascii() and word.isalpha())


def _mark_signs(text: str, options: Sequence[str]) -> tuple[str, list[str]]:
    """Options that words cannot tell apart ("a+b" and "a-b", "<", "X") count only as they are written.

    Also returns the options, with those left empty.
    """
    wordings, left = [words(option) for option in options], list(options)
    signs = [re.sub(r"[\w\s.,]", "", option) for option in options]
    for index in sorted(range(len(options)), key=lambda index: -len(options[index])):
        own = "".join(_plain_signs(options[index]).lower().split()).rstrip(".")
        is_alike = any(each == wordings[index] and signs[other] != signs[index] for other, each in enumerate(wordings))
        is_unlabelled = len(own) == 1 and own.upper() in set(LETTERS[len(options) :]) - {"I"}
        if own and (is_alike or is_unlabelled or not wordings[index]):
            left[index] = ""
            if own.upper() not in set(LETTERS[: len(options)]):  # or else it is read as that option's letter
                pattern = r"(?<![^\s(:])" + r" ?".join(map(re.escape, own)) + r"(?=[.,;:!)]*(?:$|\s(?![-+/=<>])))"
                text = re.sub(pattern, f"«{LETTERS[index]}»", text, flags=re.IGNORECASE)
    return text, left


def _mark_wordings(text: str, options: Sequence[str]) -> str:
    """Longest first, so that "dark red" is not also "red". Behind its own letter first, as options may hold letters."""
    lettered = zip(map(words, options), LETTERS, strict=False)
    wordings = sorted((each for each in lettered if _may_hold(text, each[0])), key=lambda each: -len(str(each[0])))
    for lead in (r"(?<!\w)(?-i:{})\W+?", ""):
        for wording, letter in wordings:
            has_letters = any(len(word) == 1 and word.isalpha() for word in wording)
            if not wording or (len(wording) == 1 if has_letters else lead):
                continue
            if has_letters:  # as in "(b)(a)(c)", where "a" is no article
                pattern = r"\(?" + r"[^\w.\n«»]+".join(re.findall(r"\w+", options[LETTERS.index(letter)])) + r"\)?"
            else:
                pattern = r"(?:(?:an?|the) )?" + r"[^\w.\n«»]+(?:(?:an?|the) )?".join(map(re.escape, wording))
            same = "".join(
                f"«{other}»" for alike, other in wordings if alike == wording and (other == letter or not has_letters)
            )
            whole = rf"({lead.format(letter)})(?<![\w«-])(?<!\d\.){pattern}(?![\w»]|\.\d)"
            text = re.sub(whole, rf"\1{same}", text, flags=re.IGNORECASE)
    return text


_SPELLED = "|".join(_ALPHABET)
_LETTER_PATTERNS = (  # each has two groups: what leads up to the letter, and the letter
    rf"{_ALONE}()([A-Z]),? (?i:{_SPELLED})\b",  # "C Charlie"
    rf"{_ALONE}()[(\[]?({_CAPITAL}|[A-Z]{_ENDS})[)\]]?",
    r"((?i:option|choice) )(A)\b",
    rf"(?i)({_NAMED}|^|\()([a-z]|{_SPELLED}){_ENDS}\)?",
    rf"(?i)({_NAMED})({'|'.join(_SOUNDS)}){_ENDS}",  # as Whisper may spell a letter
    rf"(?i)(\b(?:point|option|choice|label|letter) )({_SPELLED})\b",
    rf"(?i)(\b(?:is|it's|be|at|through|to|or) )({_SPELLED}){_ENDS}",
    rf"(?i)()\b({_SPELLED})(?= or ‹)",
)


def _mark_letters(text: str) -> str:
    def mark(found: re.Match[str]) -> str:
        comma = "," if re.search(_SPELLED, found[0].lower()) else ""
        return f"{found[1]}‹{_SOUNDS.get(found[2].lower(), found[2].upper())}›{comma}"

    for pattern in _LETTER_PATTERNS:
        text = re.sub(pattern, mark, text)
    return text


def _unless_denied(found: re.Match[str], text: str) -> str:
    clause = re.split(
        r"[.,;:!?\n]|\b(?:so|but|therefore|thus|because|and)\b", text[max(0, found.start() - 80) : found.start()]
    )[-1]
    before = " ".join(re.sub(r"(?i)\b(?:no|without a?) ?doubt\b", "", clause).split()[-6:])
    is_denied = re.search(_IS_DENIED_AFTER, before, re.IGNORECASE) or re.match(
        rf"\s*(?:{_IS_DENIED_BEFORE})", text[found.end() :][:30], re.IGNORECASE
    )
    if is_denied and re.match(r"\s*(is|was)\b", text[found.end() :][:9]) and " and " in found[0]:
        return found[0].rpartition(" and ")[0]  # "B and C is wrong" denies only C
    return "…" if is_denied else found[0]
