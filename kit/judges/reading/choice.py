"""Reading a multiple-choice answer out of free text or a transcript: the letter, or None rather than a guess."""

import re
from collections.abc import Callable, Sequence

from kit.items import LETTERS, unlettered
from kit.judges.reading.mentions import LISTED, MENTION, in_the_options_terms, marked, words

LONGEST = 6000  # characters: of a longer reply, the two ends are read
_ANSWER_IS = (
    r"(?:\b(?:answer|option|choice)\b[^.\n‹«…]{0,60}?(?:[:：=]|'s|\b(?:is|was|be)\b)|\banswer\b|答案[是为：:]*"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|say|go with|think it(?:'s| is)))"
    r"[\s:：,.–—-]*(?:(?:clearly|definitely|probably|most likely|likely|therefore|actually|either|the|option|letter) )*"
)
_IS_RIGHT = r"\s+(?:is|seems|looks) (?:the )?(?:correct|right|best|answer)\b"
_CORRECTION = r"\b(?:final(?:ly)?|actually|wait|but|however|correction|instead|rather|therefore|thus|so)\b"
_DECLINES = (  # and does not go on to guess
    r"(?is)\b(?:I|we) (?:cannot|can['’]t|am unable to|am not able to) (?:answer|tell|say|determine|see|view|watch)\b"
    r"(?!.*\b(?:but|however|guess|likely|probably|so|therefore)\b)"
)
_SMALL_WORDS = {"to", "of", "in", "on", "at", "is"}
_IN_ONE_SENTENCE = LISTED.replace(".:", ":")


def parse_choice(text: str, options: Sequence[str]) -> str | None:
    """The letter of the one option that a reply commits to, or None. `options` are their wordings, in order."""
    letters = chosen_letters(text, options)
    return letters.pop() if len(letters) == 1 else None


def chosen_letters(text: str, options: Sequence[str]) -> set[str]:
    """The first rule that finds any option decides."""
    options = unlettered(options)
    text = in_the_options_terms(_final_words(text), options)
    reply = marked(text, options)
    rules: list[Callable[[str], set[str]]] = [_corrected, _stated, _last_line, _opening]
    if not re.search(_DECLINES, reply):  # or else an option's words are only there by chance
        rules += [_conclusion, _first_sentence, lambda _: _paraphrased(text, options), _only_mention]
    letters: set[str] = next(filter(None, (rule(reply) for rule in rules)), set())
    return letters if letters <= set(LETTERS[: len(options)]) else set()


def _final_words(text: str) -> str:
    """Without the reasoning and the markup."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    text = text if len(text) <= LONGEST else f"{text[: LONGEST // 2]}\n{text[-LONGEST // 2 :]}"
    text = re.sub(r"\\boxed|<answer>|<\|begin_of_box\|>", " answer: ", text)
    return re.sub(r"\\text\w*|</\w+>|<\|\w+\|>|(?<!\w)#|[*_`${}\"“”‹›«»…]", "", text).strip()


def _letters(text: str) -> set[str]:
    return {mention[1] for mention in re.findall(MENTION, text)}


def _corrected(reply: str) -> set[str]:
    """It ends by taking back what it said, as in "I choose A. Actually no, B." """
    takes_back = r"\b(?:actually|wait|no|sorry|correction|i mean|make that|on second thoughts?)\b"
    found = re.search(
        rf"(?i){MENTION}.*(?:{takes_back}\W*)+(?:it(?:'s| is) )?(?:option )?({LISTED})\W*$", reply, re.DOTALL
    )
    return _letters(found[1]) if found else set()


def _stated(reply: str) -> set[str]:
    """ "The answer is B", or "B is correct". Of two different statements, the later counts if it is a correction."""
    pattern = rf"{_ANSWER_IS}({_IN_ONE_SENTENCE}(?:[.)] «[A-Z]»)?)|({_IN_ONE_SENTENCE}){_IS_RIGHT}"
    letters: set[str] = set()
    end = 0
    for found in re.finditer(pattern, reply, re.IGNORECASE):
        is_correction = re.search(_CORRECTION, reply[end : found.start() + 1], re.IGNORECASE)
        letters, end = (set() if is_correction else letters) | _letters(found[found.lastindex or 0]), found.end()
    return letters


def _last_line(reply: str) -> set[str]:
    """A letter on a line of its own, after an explanation that is no list of the options."""
    *earlier, last = reply.splitlines() or [""]
    is_list = any(re.match(r"\W*?‹", line) for line in earlier)
    return _letters(last) if not is_list and re.fullmatch(r"\W*‹[A-Z]›\W*", last) else set()


def _opening(reply: str) -> set[str]:
    """It opens with a letter, and any others that follow at once."""
    found = re.match(rf"[^\w‹«…]*(?:option |choice )?(?=‹)({LISTED})", reply, re.IGNORECASE)
    return _letters(found[1]) if found else set()


def _sentences(reply: str) -> list[str]:
    """Without any capital that may be part of a name, as in "Plan B was"."""
    named = re.sub(
        r"(?i)(?<=\w )(?<!option )(?<!choice )(?<!\bis )(?<!'s )(?<!\bor )(?<!and )‹[A-Z]›(?= \w)(?! (?:or|and) )",
        "",
        reply,
    )
    return re.split(r"(?<!›)[.?!]\s|(?<=›)\.\s(?![‹«])|\n", named)


def _conclusion(reply: str) -> set[str]:
    """Its last sentence begins with "So" or the like."""
    last = _sentences(reply)[-1]
    return _letters(last) if re.match(r"(?i)\W*(so|therefore|thus|hence)\b", last) else set()


def _first_sentence(reply: str) -> set[str]:
    """A long reply answers first, and then explains why not the others."""
    return _letters(_sentences(reply)[0])


def _only_mention(reply: str) -> set[str]:
    return _letters(" ".join(_sentences(reply)))


def _paraphrased(text: str, options: Sequence[str]) -> set[str]:
    """The first sentence has, in any order and form, all the words that set an option apart, and half of its others."""

    def stems(wording: str) -> set[str]:
        return {re.sub(r"(?<=...)(ing|ed|ly|e?s|e)$", "", word) for word in words(wording)} - _SMALL_WORDS

    sentence = re.split(r"[.!\n]", text)[0]
    if re.search(r"(?i)\b(no|not|never|if|whether|or)\b|n['’]t|\?", sentence):
        return set()
    said, own, letters = stems(sentence), [stems(option) for option in options], set()
    for index, wording in enumerate(own):
        distinctive = wording.difference(*own[:index], *own[index + 1 :])
        is_told_apart = distinctive <= said and min(map(len, distinctive), default=0) > 1
        if is_told_apart and len(wording & said) > len(wording) / 2:
            letters.add(LETTERS[index])
    return letters
