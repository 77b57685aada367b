"""Following pieces through a clip, in the pixels of the picture that it starts from. `rules` and `outcome` share it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kit.clips import Clip
from kit.common.opencv import cv2
from kit.judges.vision.camera import SHOWN, Camera, Scene, View, is_short_enough_for_a_card
from kit.judges.vision.masks import Array, grown, square, without
from kit.judges.vision.pieces import Blob, Blobs, ByAppearance, ByColour, Piece, Window, window
from kit.media.images import HALVED_FROM, resized
from kit.media.picture import Size

PLAIN_PIXELS, SPRITE_PIXELS = 9, 14  # frames are read at the size at which the smallest piece is this wide
REDRAWN = 45  # of 255: a pixel further than this from the scenery around its place has changed
STILL = 12  # of 255: a frame in which no pixel changes by more repeats the one before
CHANGE_CHECKS_A_SECOND = 8


@dataclass(frozen=True)
class Observation:
    """What one frame shows."""

    time: float
    blobs: Blobs
    shows_scene: bool  # and not a card, a fade or something else
    view: float  # the share of the stage that is in the frame
    change: str  # how the scenery has changed, if it has
    is_still: bool  # whether it repeats the frame before
    to_frame: Array  # an affine map from the picture's pixels to fractions of the frame


class Tracker:
    """`scenery` is the `picture` without its pieces. `stage` is a mask of the part that must stay in view, and
    `ignored` of any that may change. All may be scaled down from the picture's `size`.

    With `shapes`, a mask of each piece, they are followed as sprites. `target` is a mark that must stay.
    """

    def __init__(
        self,
        size: Size,
        picture: Array,
        scenery: Array,
        pieces: Sequence[Piece],
        stage: Array,
        ignored: Array,
        *,
        trail: float = 0,
        shapes: Sequence[Array] = (),
        target: Piece | None = None,
    ) -> None:
        self.pieces, self._target, least = pieces, target, min(piece.side for piece in pieces)
        detail = (SPRITE_PIXELS if shapes else PLAIN_PIXELS) / least * max(size)
        scale = min(1, float(np.clip(detail, 160, 480)) / max(size))
        small = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
        self._scale, self._unit = (small[0] / size[0], small[1] / size[1]), least * scale
        picture, scenery = resized(picture, small), resized(scenery, small)
        self.finder = (
            ByAppearance(pieces, picture, scenery, self._scale, shapes)
            if shapes
            else ByColour(pieces, scenery, self._scale, trail)
        )
        self._scene = Scene(picture, scenery, self.finder.moving)
        self._stage, self._ignored = (
            cv2.resize(each, small, interpolation=cv2.INTER_NEAREST) for each in (stage, ignored)
        )
        self._floor_colour = np.median(scenery[self._stage > 0], axis=0).tolist()
        wobble = square(2 * round(1 + 0.15 * self._unit) + 1)
        self._darkest = cv2.erode(scenery, wobble).clip(REDRAWN) - REDRAWN
        self._lightest = cv2.dilate(scenery, wobble).clip(0, 255 - REDRAWN) + REDRAWN

    def watch(self, clip: Clip) -> list[Observation]:
        """Every frame, but for the short cards and fades that a clip opens or ends on."""
        every = list(self._observe(clip))
        shown = [index for index, each in enumerate(every) if each.shows_scene]
        if not shown:
            return every
        scene, ending = every[shown[0] : shown[-1] + 1], every[shown[-1] + 1 :]
        is_calm = sum(not each.is_still for each in ending) <= clip.fps
        is_short = is_short_enough_for_a_card((len(every) - len(scene)) / clip.fps, clip.seconds)
        return scene if is_calm and is_short else every

    def _observe(self, clip: Clip) -> Iterator[Observation]:
        camera, finder, is_tuned = Camera(self._scene, clip), self.finder, False
        observation, last_view, last_seen, checked_at, change = None, None, self._scene.picture, -math.inf, ""
        trodden = self._ignored.copy()  # a trail on a piece's own route is no change
        size = self._scene.frame_size(clip.size)
        # Aligning a frame also scales it, so only a large one is shrunk first.
        size = clip.size if size[0] < clip.size[0] < HALVED_FROM * size[0] else size
        for time, frame in clip.timed_frames(size, camera.foresee):
            view, seen = camera.align(time, frame)
            if observation and view is last_view and cv2.norm(seen, last_seen, cv2.NORM_INF) <= STILL:
                yield replace(observation, time=time, is_still=True)
                continue
            last_seen = seen
            if view is not last_view:
                in_view = cv2.countNonZero(view.covered & self._stage) / cv2.countNonZero(self._stage)
                to_frame, last_view = self._to_frame(view, frame), view
            if not is_tuned and view.likeness >= SHOWN and not view.is_faded:
                finder, is_tuned = finder.tuned(seen), True
            blobs, alike = finder.find(seen, view.covered)
            for piece, own in zip(self.pieces, blobs, strict=True):
                for blob in own[:1]:
                    trodden[self._around(piece, blob, 0.9)] = 255
            if time - checked_at >= 1 / CHANGE_CHECKS_A_SECOND - 1e-3:
                change, checked_at = self._change(seen, view.covered, trodden, blobs, alike), time
            is_shown = not camera.shows_a_card and (view.likeness >= SHOWN or (any(blobs) and self._is_in_part(seen)))
            observation = Observation(time, blobs, is_shown, in_view, change, False, to_frame)
            yield observation

    def _around(self, piece: Piece, blob: Blob, margin: float) -> Window:
        return window(blob.centre, [length + margin * piece.side for length in piece.size], self._scale)

    def _to_frame(self, view: View, frame: Array) -> Array:
        to_small = np.vstack([np.column_stack([np.diag(self._scale), (-0.5, -0.5)]), (0, 0, 1)])
        return np.asarray((view.framing @ to_small + [0, 0, 0.5]) / np.array(frame.shape[1::-1])[:, None])

    def _change(self, seen: Array, covered: Array, trodden: Array, blobs: Blobs, alike: Array) -> str:
        clear = covered.copy()  # of pieces
        for piece, own in zip(self.pieces, blobs, strict=True):
            for blob in own:
                clear[self._around(piece, blob, 1)] = 0
        if self._lacks_target(seen, clear):
            return "the target is gone"
        changed = without(clear, cv2.inRange(seen, self._darkest, self._lightest))
        least = min(0.5 * self._unit**2, 0.005 * changed.size)
        if cv2.countNonZero(changed) < least:
            return ""
        if cv2.countNonZero(without(changed & alike, self._ignored)) > 0.5 * self._unit**2:
            return "bits of a piece's colour litter the board"
        # Thin marks, such as a watermark's letters, do not count. Grey ones must be large.
        changed = without(changed, trodden, grown(alike, 1))
        changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, square(max(2, round(0.4 * self._unit))))
        pixels = seen.reshape(-1, 3).compress(changed.ravel() > 0, axis=0)
        vivid = np.count_nonzero(np.ptp(pixels.T.copy(), axis=0) > 90)
        is_large = len(pixels) > max(0.015 * changed.size, 0.6 * self._unit**2)
        return "the board changes" if vivid > least or is_large else ""

    def _lacks_target(self, seen: Array, clear: Array) -> bool:
        """Whether its place, with no piece near, looks more like bare floor than like its mark."""
        if not self._target:
            return False
        inside = window(self._target.start, [0.7 * length for length in self._target.size], self._scale)
        if not clear[inside].all():
            return False
        now, mark = (cv2.mean(image[inside])[:3] for image in (seen, self._scene.scenery))
        stands_out = math.dist(mark, self._floor_colour) > REDRAWN
        return stands_out and math.dist(now, self._floor_colour) < 0.6 * math.dist(now, mark)

    def _is_in_part(self, seen: Array) -> bool:
        """Whether a board that has lost its likeness is still the same board, redrawn."""
        return bool(cv2.mean(cv2.inRange(seen, self._darkest, self._lightest), self._stage)[0] > 0.3 * 255)
