"""A piece's path through a clip, from what the tracker saw, and the jumps in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kit.judges.vision.masks import Array
from kit.judges.vision.pieces import Blob, Piece
from kit.judges.vision.tracking import Observation
from kit.media.picture import Size

# As shares of the picture's long side
LEAP = 0.39  # a longer step between two frames is always a jump
TOP_SPEED = 5.5  # a second
HOLD = 0.14  # seconds for which one picture may stay up during smooth motion: a frame at 8 fps, and slack


@dataclass(frozen=True)
class PiecePath:
    piece: Piece
    times: Array
    centres: Array  # (frame, xy), filled in where the piece is not seen
    areas: Array  # as a share of the piece's in the first frame; 0 where it is not seen
    tilts: Array
    copies: Array  # the area of the next largest body of its colour

    @property
    def is_seen(self) -> Array:
        return np.asarray(self.areas > 0)

    def record(self, observations: Sequence[Observation], size: Size) -> dict[str, Any]:
        """As a verdict's `paths` holds it, without the frames in which it rests."""
        to_frames = [seen.to_frame for seen in observations]
        in_frame = np.einsum("fij,fj->fi", to_frames, np.insert(self.centres, 2, 1, axis=1))
        points = np.column_stack([self.times, self.centres / size, in_frame])[self.is_seen].round(3)
        moves = abs(np.diff(points[:, 1:], axis=0)).max(axis=1, initial=0) > 0
        kept = points[np.r_[True, moves] | np.r_[moves, True]] if len(points) else points
        return {"name": self.piece.name, "colour": [round(part) for part in self.piece.colour], "points": kept.tolist()}


def follow(piece: Piece, blobs: Sequence[Sequence[Blob]], times: Array) -> PiecePath:
    """Of two like bodies it follows the nearer, so that a copy is not also a string of jumps."""
    rows, here = np.zeros((len(times), 5)), piece.start
    for frame, found in enumerate(blobs):
        if found:
            alike = [blob for blob in found if blob.area > min(found[0].area, 1) / 2]
            blob = min(alike, key=lambda blob: math.dist(blob.centre, here))
            here = blob.centre
            rows[frame] = *here, blob.area, blob.tilt, max((each.area for each in found if each is not blob), default=0)
    seen = rows[:, 2] > 0
    if not seen.any():
        return PiecePath(piece, times, np.tile(piece.start, (len(times), 1)), *rows[:, 2:].T)
    centres = np.column_stack([np.interp(times, times[seen], rows[seen, axis]) for axis in range(2)])
    usual = rows[seen, 2][0].clip(0.5, 1.4)
    return PiecePath(piece, times, centres, rows[:, 2] / usual, rows[:, 3], rows[:, 4] / usual)


def jumps(path: PiecePath, extent: float) -> Iterator[tuple[int, int]]:
    """The frames around each long step that is too fast, or that no motion leads into or carries on.

    `extent` is the picture's long side.
    """
    frames = np.flatnonzero(path.is_seen)
    steps, times = np.diff(path.centres[frames], axis=0), path.times[frames]
    lengths, stride = np.hypot(*steps.T), float(np.clip(0.8 * path.piece.side, 0.03 * extent, 0.1 * extent))
    speeds = lengths / np.diff(frames)  # a piece that was out of sight has had several frames for its step
    for step in np.flatnonzero(lengths > stride):
        near = (times[1:] >= times[step] - HOLD) & (times[:-1] <= times[step + 1] + HOLD)
        near[step] = False
        onward = near & (steps @ steps[step] > -0.7 * lengths * lengths[step])
        # Repeated frames hold a piece still, so time the step from its last motion.
        moved = times[1 : step + 1][lengths[:step] > stride / 16]
        seconds = min(HOLD, times[step + 1] - moved[-1]) if len(moved) else HOLD
        if speeds[step] > extent * min(LEAP, TOP_SPEED * seconds) or speeds[step] > 4 * speeds[onward].max(initial=0):
            yield int(frames[step]), int(frames[step + 1])


def dissolves(path: PiecePath) -> Iterator[tuple[int, int]]:
    """The frames around each fade from one place to the next, where the two images touch and pass for one body.

    That body is too large, and its centre leaps, stalls and leaps. A blurred piece is largest while it is fastest.
    """
    for first, last in spells(path.areas > 1.35, path.times, 0, 0.01):
        areas = path.areas[first : last + 1]
        first, last = (first + np.flatnonzero(areas > 0.8 * areas.max())[[0, -1]]).tolist()  # both images are whole
        if 0 < first < last < len(path.times) - 1:
            into, *inside, out = np.diff(path.centres[first - 1 : last + 2], axis=0)
            leap, stall = min(np.hypot(*into), np.hypot(*out)), max(np.hypot(*step) for step in inside)
            if into @ out > 0 and leap > max(0.2 * path.piece.side, 1.5 * stall) and stall > 0:
                yield first - 1, last + 1


def spells(is_so: Array, times: Array, least: float, pause: float = 0.25) -> Iterator[tuple[int, int]]:
    """The first and last frame of each run that lasts `least` seconds. One that is back within `pause` goes on."""
    frames = np.flatnonzero(is_so)
    a_frame = float(np.median(np.diff(times))) if len(times) > 1 else least
    for run in np.split(frames, np.flatnonzero(np.diff(times[frames]) > pause + a_frame) + 1):
        if len(run) and len(run) * a_frame >= least - 1e-6:
            yield int(run[0]), int(run[-1])
