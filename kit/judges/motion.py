"""`motion`: does the clip move where and when the gold clip does, once its crop, start and pace are allowed for?

The masks follow Physics-IQ's (Motamed et al., 2025, arXiv:2501.09038). The score pools their overlap over all frames,
since the published mean over frames pays a still clip for each frame in which the gold clip is still too.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kit.clips import Clip
from kit.common.cores import taking_a_core
from kit.common.files import Version, file_version
from kit.common.opencv import cv2
from kit.errors import Unreadable
from kit.items import Span
from kit.judges.context import Context
from kit.judges.vision import framing, physics_iq
from kit.judges.vision.exposure import steadied
from kit.judges.vision.masks import Array
from kit.media.frames import frames_to_judge, probe, span_ends
from kit.media.images import resized
from kit.media.picture import Size, fit
from kit.tracks.prediction import Event
from kit.verdicts import Verdict

FPS = 8  # at which masks are compared: the lowest of Physics-IQ's rates
SIZE = (256, 256)  # that frames are fitted inside
WINDOW_SECONDS = 5  # of the gold clip
STARTS = np.arange(-0.25, 3.51, 1 / 48)  # seconds into the clip at which the future may begin
TICKS = 3  # between two starts, to which the time of an instant is rounded
PACES = 2 ** np.linspace(-1, 1, 121)
SLACK = 0.07  # seconds by which one frame may be early or late: half a frame at 8 fps
LEAST_SHOWN = 0.5  # of the window, and of its motion, that a slow, late or cropped clip must still show
CONVINCING = 0.4  # the score from which another start or pace is believed: wrong futures reach half of it by chance
RIGHT_ALONE = 0.5  # the score from which a clip counts as rendering the gold future
RIGHT_WITH_TWIN = 0.25  # below this it is still or unrelated, whichever twin is nearer


@dataclass(frozen=True, eq=False)
class Film:
    """Grey frames, timed from the first."""

    times: Array
    frames: Sequence[Array]

    @classmethod
    def of(cls, timed: Iterable[tuple[float, Array]]) -> Film:
        times, frames = zip(*timed, strict=True)
        return cls(
            np.subtract(times, times[0]), [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in steadied(frames)]
        )

    @property
    def size(self) -> Size:
        return self.frames[0].shape[1], self.frames[0].shape[0]

    def nearest(self, times: Array) -> Array:
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)

    @cached_property
    def thumbnails(self) -> Array:
        """(frame, pixel)"""
        return np.array([_thumbnail(frame) for frame in self.frames], np.float32)

    @cached_property
    def departures(self) -> Array:
        """Each frame's mean difference from the first."""
        return np.array([cv2.norm(frame, self.frames[0], cv2.NORM_L1) / frame.size for frame in self.frames])


def _thumbnail(image: Array) -> Array:
    return resized(image, (max(1, image.shape[1] // 4), max(1, image.shape[0] // 4))).ravel()


@dataclass(frozen=True)
class Fit:
    score: float
    start: float
    pace: float
    crop: float  # the share of the gold picture that the clip leaves out
    has_motion: bool


@taking_a_core()
def check_item(event: Event) -> None:
    if not event.physics_iq and (problem := obstacle(event.gold)):  # its official score needs every item
        raise Unreadable(
            f"`motion` cannot score {event.id}: {problem}. Move its inflection point or its end, or use `paper`."
        )


def obstacle(gold: Span) -> str:
    """Why no clip, not even the true future, could be relied on to pass; or nothing."""
    return _obstacle(gold, file_version(gold.video))


@lru_cache(maxsize=1024)
def _obstacle(gold: Span, _version: Version) -> str:
    film = _gold(gold)
    if not any(mask.any() for _, mask in _motion(film, film.nearest(_instants(film)))):
        return f"nothing moves in {gold.video.name} from {gold.start:.2f} s to {gold.start + film.times[-1]:.2f} s"
    changed = (abs(np.diff(film.thumbnails, axis=0)) > 25).mean(axis=1)
    for frame in np.flatnonzero(changed > 0.25):
        if changed[frame] > 3 * np.median(np.delete(changed, frame)[max(0, frame - 3) : frame + 3]):
            time = gold.start + film.times[frame + 1]
            return f"the camera cuts at {time:.2f} s of {gold.video.name}, which nobody could foresee"
    return ""


def judge(clip: Clip, event: Event, context: Context) -> Verdict:
    with ThreadPoolExecutor(1) as aside:  # the check reads the gold clip, while this thread reads the other
        measured, checked = aside.submit(_size, event.gold), aside.submit(check_item, event)
        (width, height), gold_size = clip.size, measured.result()
        scale = max(gold_size[0] / width, gold_size[1] / height)
        made = Film.of(clip.timed_frames((round(width * scale), round(height * scale))))
    checked.result()
    columns = physics_iq.metrics(clip, event) if event.physics_iq or context.settings.physics_iq else {}
    gold = _gold(event.gold)
    views = _views(made, gold)
    best = _best_fit(views, gold)
    is_right, reason = best.score >= RIGHT_ALONE, f"Motion overlaps the gold clip's by {best.score:.2f}"
    if event.twin_gold:
        twin = _best_fit(views, _gold(event.twin_gold)).score
        is_right, reason = (
            best.score > twin and best.score >= RIGHT_WITH_TWIN,
            f"{reason}, and the twin's by {twin:.2f}",
        )
    reason += f", from {best.start:.2f} s at {best.pace:.2f} times the pace."
    cause = "moved differently" if best.has_motion else "nothing moves"
    alignment = {"start_s": round(best.start, 3), "pace": round(best.pace, 3), "crop": round(best.crop, 3)}
    reason = reason if best.has_motion else "Nothing moves in the clip."
    # One recording is only one of the ways in which a real event could go, and right futures overlap it no better.
    is_simulated = event.scene or event.twin_gold
    outcome = {"right": float(is_right), "cause": cause} if is_simulated else {"likeness_only": 1.0}
    return Verdict(round(best.score, 4), reason, columns | alignment | outcome)


def _gold(span: Span) -> Film:
    return _gold_once(span, file_version(span.video))


@lru_cache(maxsize=16)  # about 6 MB each
def _gold_once(span: Span, _version: Version) -> Film:
    first, last = span_ends(span.video, span.start, span.end)
    window = first, min(last, first + WINDOW_SECONDS) + 0.002  # with the frame at its end
    return Film.of(frames_to_judge(span.video, _size(span), window))


def _size(gold: Span) -> Size:
    info = probe(gold.video)
    return fit((info.width, info.height), SIZE)


def _instants(gold: Film) -> Array:
    return np.arange(0, min(gold.times[-1] + 0.01, WINDOW_SECONDS), 1 / FPS)


# The crop


def _views(made: Film, gold: Film) -> list[tuple[Film, Array]]:
    """The clip in the gold clip's own pixels, with a mask of what it covers: as generators usually frame it, and then,
    if that is clearly closer, as found by aligning their first frames."""
    moments = np.array([0, 0.6])
    pairs = [
        (framing.Sketcher(made.frames[a], gold.size), framing.sketch(gold.frames[b]))
        for a, b in zip(made.nearest(moments), gold.nearest(moments), strict=True)
    ]
    opening, true_opening = pairs[0]
    whole = np.full_like(opening.small, 255)

    def likeness(placed: Array) -> float:
        return max(framing.likeness(own.sketch(placed), true, own.watched(whole, placed)) for own, true in pairs)

    found = [max(framing.usual_framings(gold.size, made.size), key=lambda placed: round(likeness(placed), 2))]
    closer = found[0]
    for blur in (7, 1) if likeness(closer) < 0.99 else ():
        seen, mask = opening.sketch(closer), opening.watched(whole, closer)
        closer = framing.refined(closer, true_opening, seen, mask, gold.size, blur)
    if likeness(closer) > max(0.85, likeness(found[0]) + 0.005):
        found.append(closer)
    films = (
        Film(made.times, [framing.unframed(frame, placed, gold.size) for frame in made.frames]) for placed in found
    )
    return [
        (_without_card(film, gold), framing.in_view(made.size, placed, gold.size))
        for film, placed in zip(films, found, strict=True)
    ]


def _without_card(made: Film, gold: Film) -> Film:
    """A closing card or fade is replaced by the last frame of the scene."""
    end = np.flatnonzero(made.departures <= 8 + 1.25 * gold.departures.max())[-1] + 1
    changing = made.times[end + 1 :][abs(np.diff(made.departures[end:])) > 0.3]
    if end == len(made.frames) or (len(changing) and changing[-1] - changing[0] > 1):
        return made
    return Film(made.times, [*made.frames[:end], *[made.frames[end - 1]] * (len(made.frames) - end)])


# The start and the pace


def _best_fit(views: Sequence[tuple[Film, Array]], gold: Film) -> Fit:
    """The timing is chosen by how the frames look, not by the score, which would reward a chance overlap."""
    fits = []
    for made, covered in views:
        fits.append(as_delivered := _fit(made, covered, gold, 0.0, 1.0))
        if as_delivered.score < 0.995:
            shifted = _fit(made, covered, gold, *_timing(made, covered, gold))
            fits += [shifted] if shifted.score >= CONVINCING else []
    return max(fits, key=lambda each: round(each.score, 2))


def _shown(made: Film, gold: Film, start: Array | float, pace: Array | float) -> Array:
    """How many of the gold clip's first instants count.

    A clip of about full length is scored on as much as it gets to show. A shorter one holds its last frame.
    """
    instants, is_full_length = _instants(gold), made.times[-1] >= 0.75 * gold.times[-1]
    inside = np.searchsorted(instants, (made.times[-1] + 1 / FPS / 2 - start) * pace, "right")
    return np.where(is_full_length & (inside >= LEAST_SHOWN * len(instants)), inside, len(instants))


def _timing(made: Film, covered: Array, gold: Film) -> tuple[float, float]:
    instants = _instants(gold)
    watched = (_thumbnail(covered) > 127) & (np.ptp(gold.thumbnails, axis=0) > 8)
    true, own = gold.thumbnails[gold.nearest(instants)], made.thumbnails
    own = own + np.median(true[0] - own[0])  # a change of brightness
    true, own = (each.compress(watched, axis=1) for each in (true, own))  # indexing would leave rows scattered
    true, own = true - (usual := true.mean(axis=0)), own - usual
    # Each instant's likeness to each of the clip's frames, apart from what never moves.
    products = np.vecdot(true[:, None], own)  # after a matrix product, BLAS's threads would spin for 0.1 s
    likeness = 2 * products / (np.square(true).sum(axis=1)[:, None] + np.square(own).sum(axis=1) + 1)
    # On a fine clock, each instant has a run of ticks: one for every start. Copying runs is quicker than searching.
    tick, run = (STARTS[1] - STARTS[0]) / TICKS, TICKS * len(STARTS)
    delays = np.rint(instants[:, None] / PACES / tick).astype(int)
    by_tick = likeness[:, made.nearest(STARTS[0] + tick * np.arange(delays.max() + run))]
    runs = sliding_window_view(np.ascontiguousarray(by_tick), run, axis=1)[..., ::TICKS]
    counts = _shown(made, gold, STARTS, PACES[:, None])
    merit = sum(runs[instant, delay] * (instant < counts) for instant, delay in enumerate(delays)) / (counts + 1)
    pace, start = np.unravel_index((merit - 1e-4 * (abs(STARTS) + abs(np.log(PACES))[:, None])).argmax(), merit.shape)
    return float(STARTS[start]), float(PACES[pace])


def _fit(made: Film, covered: Array, gold: Film, start: float, pace: float) -> Fit:
    instants = _instants(gold)
    own = made.nearest(start + instants[: _shown(made, gold, start, pace)] / pace)
    # Two frame rates never line up, so each of the clip's frames meets the likest gold frame around its instant.
    offsets = abs(gold.times - instants[: len(own), None])
    is_near = offsets <= np.maximum(offsets.min(axis=1, keepdims=True), SLACK * max(1, pace))
    squares = np.full(offsets.shape, np.inf)
    for instant, frame in np.argwhere(is_near).tolist():
        squares[instant, frame] = cv2.norm(made.thumbnails[own[instant]], gold.thumbnails[frame], cv2.NORM_L2SQR)
    changes, moving = zip(*_motion(made, own), strict=True)
    true_changes, true = zip(*_motion(gold, (squares + offsets).argmin(axis=1)), strict=True)
    moving, true_in_view = (tuple(mask & covered for mask in masks) for masks in (moving, true))
    if sum(map(cv2.countNonZero, true_in_view)) >= LEAST_SHOWN * sum(map(cv2.countNonZero, true)):
        true = true_in_view
    # IoU, weighted by how much each pixel changes. Getting lighter in one clip and darker in the other is no overlap.
    total = apart = 0.0
    for a, b, either in zip(changes, true_changes, map(cv2.bitwise_or, moving, true, strict=True), strict=True):
        total += cv2.norm(a, cv2.NORM_L1, either) + cv2.norm(b, cv2.NORM_L1, either)
        apart += cv2.norm(a, b, cv2.NORM_L1, either)
    has_motion = any(map(cv2.countNonZero, moving))
    score = (total - apart) / (total + apart) if has_motion else 0.0
    return Fit(score, start, pace, 1 - cv2.countNonZero(covered) / covered.size, has_motion)


def _motion(film: Film, frames: Array) -> Iterator[tuple[Array, Array]]:
    """For each of these frames: how much each pixel changes, and a mask of those that count as moving."""
    changes = physics_iq.changes((film.frames[index] for index in frames), 3)
    return ((change, physics_iq.motion_mask(change, 3)) for change in changes)
