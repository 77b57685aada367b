"""What a clip's pictures answer, without the right answer: by the text that they add, and the options they mark."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import numpy as np

from kit import flatten
from kit.clips import Clip
from kit.common.opencv import cv2
from kit.conditions import Condition
from kit.items import LETTERS, lettered
from kit.judges.reading.choice import chosen_letters, parse_choice
from kit.judges.reading.marks import Lines, Points, marked_options
from kit.judges.reading.ocr import Line
from kit.judges.vision import framing
from kit.judges.vision.camera import Camera, Scene, View
from kit.judges.vision.changes import OTHER_COLOUR, Nearby, lengths, patches, tones
from kit.judges.vision.masks import Array, above, grown, square, without
from kit.media.images import read_image, resized
from kit.media.picture import Pixels, fit
from kit.tracks.perception import Question

DETAIL = 640  # pixels on the long side, at which frames are read
SPECK = 25  # pixels: less than a letter of the question's own type
ALIKE = 0.35  # the likeness from which a frame still shows the input, though parts of it are redrawn
TEXT_READS_A_SECOND = 2
Reader = Callable[[Pixels], Sequence[Line]]


@dataclass(frozen=True)
class Change:
    """A frame that adds something to the input. One that shows the input is aligned with it, and has the masks."""

    time: float
    pixels: Pixels
    coloured: Array | None = None
    grey: Array | None = None


@dataclass(frozen=True)
class Shown:
    letters: set[str]
    account: str
    has_changed: bool  # whether the picture adds anything to the input


def _input(condition: Condition) -> tuple[Pixels, Points | Lines | None]:
    """The picture at DETAIL, and where its options lie if that is known."""
    item = condition.item
    assert isinstance(item, Question)
    image = read_image(item.image) if item.image and condition.is_as_drawn else condition.read_only_image.convert("RGB")
    size = fit(image.size, (DETAIL, DETAIL))
    picture, scale = resized(np.asarray(image), size), size[0] / image.width
    if not condition.is_as_drawn or (item.image and not item.points):
        return picture, None
    if item.image:
        centres = np.multiply(item.points, scale)
        spacing = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1].min()
        return picture, Points(centres, float(np.clip(spacing / 2, 0.008 * DETAIL, 0.025 * DETAIL)))
    boxes, height = flatten.option_boxes(item.question, item.options, condition.variant.question_position)
    return picture, Lines(np.multiply(boxes, scale), height * scale)


def changes(clip: Clip, picture: Pixels, fps: float) -> Iterator[Change]:
    """The input lists every option, so what only repeats it must never be read as an answer."""
    scene, nearby = Scene(picture, picture), Nearby([tones(picture)], 2)
    camera, last = Camera(scene, clip, checks_colours=False), None
    times = [*np.arange(0, clip.seconds - 1 / clip.fps, 1 / fps), clip.seconds]
    for time, frame in zip(times, clip.frames_at(times, fit(clip.size, (DETAIL, DETAIL))), strict=True):
        if (last is not None and not _differs(frame, last)) or frame[::4, ::4].std(axis=(0, 1)).max() < 1.5:
            continue
        view, last = camera.align(time, frame)[0], frame
        if camera.shows_a_card or view.likeness < ALIKE:
            yield Change(time, frame)
            continue
        seen = _sharply_aligned(view, frame, picture)
        gaps = nearby.gaps(tones(seen))
        new = patches(above(lengths(gaps), OTHER_COLOUR) & cv2.erode(view.covered, square(5)), SPECK)
        if new.any():
            coloured = patches(new & above(gaps[..., 1:].max(axis=2), OTHER_COLOUR), SPECK / 2)
            yield Change(time, seen, coloured, patches(without(new, grown(coloured, 2)), SPECK))


def _sharply_aligned(view: View, frame: Pixels, picture: Pixels) -> Array:
    """The camera's small sketches leave letters a few pixels off, where they would pass for marks."""
    size, half = (picture.shape[1], picture.shape[0]), (picture.shape[1] // 2, picture.shape[0] // 2)

    def grey(image: Array) -> Array:
        return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), half, interpolation=cv2.INTER_AREA)

    true, inside = grey(picture), cv2.erode(above(cv2.resize(view.covered, half), 127), square(7))
    for blur in (5, 3) if view.likeness < 0.999 else ():
        closer = replace(view, framing=framing.refined(view.framing, true, grey(view.of(frame)), inside, size, blur))
        view = min(view, closer, key=lambda each: cv2.norm(grey(each.of(frame)), true, cv2.NORM_L1, inside))
    return view.of(frame)


def adds_to_its_input(clip: Clip, condition: Condition, fps: float) -> bool:
    return next(changes(clip, _input(condition)[0], fps), None) is not None


def _differs(first: Pixels, second: Pixels) -> bool:
    return bool(np.count_nonzero(cv2.blur(cv2.absdiff(first, second), (3, 3)) > 30) > SPECK)


def read_shown(clip: Clip, item: Question, condition: Condition, fps: float, read: Reader) -> Shown:
    """Every option that text names by its letter, or calls the answer, counts. Of marks, and of text that only has
    an option's wording, the last counts: a clip may point at each option, or count, on its way to the answer."""
    picture, options = _input(condition)
    stated: set[str] = set()
    by_wording: set[str] = set()
    marks: set[int] = set()
    texts: dict[str, None] = {}
    found = list(changes(clip, picture, fps))
    for change, lines in _with_text(found, read):
        if change.coloured is not None and change.grey is not None:
            lines = [line for line in lines if not (options and options.hold(np.array(line.box)))]
            for left, top, right, bottom in (line.box for line in lines):
                change.coloured[top:bottom, left:right] = change.grey[top:bottom, left:right] = 0
            marks = (options and marked_options(change.coloured, change.grey, options)) or marks
        text = "\n".join(_without_the_input([line.text for line in lines], item))
        texts[text] = None
        if "answer" in text.lower():
            stated |= chosen_letters(text, item.options)
        elif letter := parse_choice(text, item.options):
            if parse_choice(text, [f"option{index}" for index, _ in enumerate(item.options)]) == letter:
                stated.add(letter)
            else:
                by_wording = {letter}
    marked = {LETTERS[index] for index in marks}
    account = [f"Text on screen: {[text for text in texts if text]}."] if any(texts) else []
    account += [f"Marked: {', '.join(sorted(marked))}."] if marked else []
    return Shown((stated or by_wording) | marked, " ".join(account), bool(found))


def _with_text(found: Sequence[Change], read: Reader) -> Iterator[tuple[Change, list[Line]]]:
    """Reading is slow, so a frame that soon gives way to another is left out. Only what changed is read."""
    read_at = -np.inf
    for change, following in zip(found, [*(each.time for each in found[1:]), np.inf], strict=False):
        if max(change.time - read_at, following - change.time) < 1 / TEXT_READS_A_SECOND - 1e-3:
            continue
        read_at = change.time
        if change.coloured is None or change.grey is None:
            yield change, list(read(change.pixels))
            continue
        new: Array = change.coloured | change.grey
        x, y, width, height = cv2.boundingRect(cv2.dilate(new, square(17)))
        lines = []
        for line in read(change.pixels[y : y + height, x : x + width]):
            left, top, right, bottom = np.add(line.box, (x, y, x, y)).clip(0).tolist()
            if new[top:bottom, left:right].mean() > 0.05 * 255:
                lines.append(Line(line.text, (left, top, right, bottom)))
        yield change, lines


def _without_the_input(lines: Sequence[str], item: Question) -> list[str]:
    """A clip may write the question out again, with some or all of its options. One option alone is an answer."""

    def repeats(line: str, given: str) -> bool:
        matched = sum(block.size for block in SequenceMatcher(None, line.lower(), given.lower()).get_matching_blocks())
        return matched >= 0.85 * len(line) and matched >= min(0.85 * len(given), 20)

    listed = [line for line in lines if any(repeats(line, option) for option in lettered(item.options))]
    asked = [line for line in lines if repeats(line, item.question)]
    return [line for line in lines if line not in asked and not (line in listed and (asked or len(listed) > 1))]
