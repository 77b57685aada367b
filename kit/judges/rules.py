"""The `rules` method: follow a built-in puzzle's pieces through every frame, and check each step."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from kit.items import Task
from kit.judges.tracking import SIZE, Array, Sight, full_paint, watch
from kit.judges.verdict import Verdict, Violation, route_verdict
from kit.media.frames import iter_frames
from kit.media.images import read_image
from kit.suites.builtin.puzzles import LANES, LASTING, PIECES, SMOOTH, STEADY, has_progressed, puzzle_of
from kit.suites.builtin.puzzles.kinds import KINDS
from kit.suites.builtin.puzzles.model import Box, Puzzle, around, moved, overlap, spot, spots

# Lengths are pixels of the 1280×720 canvas.
LIKENESS = 0.75  # a frame that correlates less with the scenery does not show it
CHANGED = 0.02  # share of the picture that may differ, which leaves room for a watermark
WHOLE = (0.45, 1.7)  # a piece's paint, as a share of what it should have
STRIDE = 64  # a shorter step between two frames is never a jump
LEAP = 500  # a longer one always is
TOP_SPEED = 7000  # a second
HOLD = 0.14  # seconds for which one picture may stay up during smooth motion: a frame at 8 fps, and slack
PAUSE = 0.25  # seconds: a fault that is back sooner is the same violation


def judge(clip: Path, task: Task) -> Verdict:
    """VGI-Bench's completeness and rubric scores for a clip of a built-in task."""
    return judge_frames(iter_frames(clip, SIZE), task)


def judge_frames(frames: Iterable[tuple[float, Array]], task: Task) -> Verdict:
    """`judge`, for (seconds, RGB frame) pairs."""
    puzzle, clock = puzzle_of(task), []

    def pictures() -> Iterator[Array]:
        for seconds, frame in frames:
            clock.append(seconds)
            yield _fitted(frame)

    sights = list(watch(pictures(), puzzle))
    times = np.array(clock)
    shown = np.array([sight.likeness >= LIKENESS for sight in sights])
    faults = [(STEADY, "the scene is gone", int(frame)) for frame in np.flatnonzero(~shown)]
    if shown.mean() < 0.75 or not shown[-1]:
        gone = route_verdict(0, None, len(task.rubric), "The puzzle's scene is gone.")  # no rule could be checked
        return replace(gone, violations=tuple(_merged(faults, times)))

    kept = np.flatnonzero(shown)
    sights = [sights[frame] for frame in kept]
    centres, paint = _tracks(puzzle, sights, times[kept])
    found = [*_picture_faults(puzzle, sights, centres, paint), *_move_faults(puzzle, centres)]
    faults += [(item, reason, int(kept[frame])) for item, reason, frame in found]
    violations = [*_merged(faults, times), *_jumps(puzzle, centres, times[kept])]
    tier, reason = _tier(puzzle, centres, paint)
    return route_verdict(tier, sorted(violations, key=lambda v: v.start_s), len(task.rubric), reason)


def judge_image(image: Path, task: Task) -> Verdict:
    """1 if the image shows the goal, with the scene and all its pieces intact; else 0."""
    puzzle = puzzle_of(task)
    sights = list(watch([_fitted(np.asarray(read_image(image)))], puzzle))
    centres, paint = _tracks(puzzle, sights, np.zeros(1))
    still = centres.repeat(2, axis=0)
    faults = [*_picture_faults(puzzle, sights, centres, paint), *_move_faults(puzzle, still)]
    if sights[0].likeness < LIKENESS:
        reason = "The puzzle's scene is gone."
    elif faults:
        reason = f"{faults[0][1].capitalize()}."
    elif not _solved(puzzle, centres[0], paint[0]):
        reason = "The goal is not shown."
    else:
        return Verdict(1.0, "The goal is shown.", {"success": 1.0})
    return Verdict(0.0, reason, {"success": 0.0})


def _fitted(frame: Array) -> Array:
    scale = min(SIZE[0] / frame.shape[1], SIZE[1] / frame.shape[0])
    size = [max(1, round(side * scale)) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def _tracks(puzzle: Puzzle, sights: list[Sight], times: Array) -> tuple[Array, Array]:
    """Centres (frame, piece, xy), filled in where unseen, and paint (frame, piece), 1 for a whole piece."""
    centres = np.tile(np.array(spots(puzzle, puzzle.start), float), (len(sights), 1, 1))
    paint = np.zeros(centres.shape[:2])
    for index, piece in enumerate(puzzle.pieces):
        seen = [frame for frame, sight in enumerate(sights) if sight.blobs[piece.colour]]
        for frame, previous in zip(seen, [0, *seen], strict=False):
            blobs = sights[frame].blobs[piece.colour]
            # Of two like bodies, follow the nearer, so that a copy is not also a string of jumps.
            alike = [blob for blob in blobs if blob.paint > blobs[0].paint / 2]
            blob = alike[np.hypot(*([blob.centre for blob in alike] - centres[previous, index]).T).argmin()]
            centres[frame, index], paint[frame, index] = blob.centre, blob.paint
        for axis in range(2 if seen else 0):
            centres[:, index, axis] = np.interp(times, times[seen], centres[seen, index, axis])
    paint /= full_paint(puzzle)
    return centres, paint / np.median(paint[0]).clip(0.5, 1.4)  # allow for washed-out or boosted colour


def _picture_faults(
    puzzle: Puzzle, sights: list[Sight], centres: Array, paint: Array
) -> Iterator[tuple[int, str, int]]:
    owned = {piece.colour for piece in puzzle.pieces}
    for frame, sight in enumerate(sights):
        if sight.changed > CHANGED:
            yield STEADY, "the scenery changes", frame
        for colour, blobs in sight.blobs.items():
            if blobs and colour not in owned:
                yield LASTING, f"something {colour} appears", frame
        boxes = [around(centre, *piece.size) for centre, piece in zip(centres[frame], puzzle.pieces, strict=True)]
        for index, piece in enumerate(puzzle.pieces):
            others = (box for other, box in enumerate(boxes) if other != index and paint[frame, other])
            hidden = any(overlap(boxes[index], box) > 16 for box in others)
            if len(sight.blobs[piece.colour]) > 1:
                yield LASTING, f"{piece.name} is in two places", frame
            elif paint[frame, index] > WHOLE[1]:
                yield LASTING, f"{piece.name} grows or doubles", frame
            elif paint[frame, index] < WHOLE[0] and not hidden:
                yield LASTING, f"{piece.name} shrinks or vanishes", frame


def _move_faults(puzzle: Puzzle, centres: Array) -> Iterator[tuple[int, str, int]]:
    kind = KINDS[puzzle.kind]
    for frame in range(1, len(centres)):
        before, after = centres[frame - 1], centres[frame]
        for piece, start, end in zip(puzzle.pieces, before, after, strict=True):
            # Between two frames a piece may have gone straight, or round either corner.
            corners = (start, (start[0], end[1]), (end[0], start[1]))
            if not any(_within(piece.lanes, np.array([start, corner, end])) for corner in corners):
                yield LANES, f"{piece.name} {kind.off_lane}", frame
        if kind.piece_rule and (reason := kind.piece_rule[1](puzzle, before.tolist(), after.tolist())):
            yield PIECES, reason, frame


def _within(lanes: tuple[Box, ...], path: Array) -> bool:
    samples = 2 + int(np.ptp(path, axis=0).sum() / 8)
    points, boxes = np.linspace(path[:-1], path[1:], samples).reshape(-1, 1, 2), np.array(lanes)
    inside: Array = np.all((points >= boxes[:, :2]) & (points <= boxes[:, 2:]), axis=2)
    return bool(inside.any(1).all())


def _jumps(puzzle: Puzzle, centres: Array, times: Array) -> Iterator[Violation]:
    """Long steps that are too fast, or that no motion just before or after leads into or carries on."""
    for index, piece in enumerate(puzzle.pieces):
        steps = np.diff(centres[:, index], axis=0)
        lengths = np.hypot(*steps.T)
        for step in np.flatnonzero(lengths > STRIDE):
            length, apart = lengths[step], abs(times[1:] - times[step + 1])
            near = (apart <= HOLD) | (abs(np.arange(len(steps)) - step) == 1)
            near[step] = False
            onward = near & (steps @ steps[step] > -0.7 * lengths * length)
            # Repeated frames hold a piece still, so time the step from its last motion.
            earlier = apart[:step][lengths[:step] > 4]
            seconds = min(HOLD, earlier.min(initial=HOLD))
            if length > min(LEAP, TOP_SPEED * seconds) or length > 4 * lengths[onward].max(initial=0):
                yield Violation(SMOOTH, float(times[step]), float(times[step + 1]), f"{piece.name} jumps")


def _merged(faults: list[tuple[int, str, int]], times: Array) -> list[Violation]:
    """One violation for each run of frames with the same fault."""
    runs: list[Violation] = []
    for item, reason, frame in sorted(faults):
        start, end = float(times[max(frame - 1, 0)]), float(times[frame])
        if runs and runs[-1].reason == reason and start - runs[-1].end_s < PAUSE:
            runs[-1] = replace(runs[-1], end_s=end)
        else:
            runs.append(Violation(item, start, end, reason))
    return runs


def _solved(puzzle: Puzzle, centres: Array, paint: Array) -> bool:
    goal = tuple(piece.start if piece.goal is None else piece.goal for piece in puzzle.pieces)
    there = (abs(centres - spots(puzzle, goal)) <= puzzle.reach).all(1) & (paint > 0)
    return all(there[index] for index, piece in enumerate(puzzle.pieces) if piece.goal is not None)


def _tier(puzzle: Puzzle, centres: Array, paint: Array) -> tuple[int, str]:
    state = puzzle.start
    if not paint[0].all() or np.hypot(*(centres[0] - spots(puzzle, state)).T).max() > STRIDE:
        return 0, "The clip does not open on the puzzle's starting position."
    if _solved(puzzle, centres[-1], paint[-1]):
        return 2, "The goal is reached."
    for frame in centres:  # a piece belongs to the last place that it visited
        for index, piece in enumerate(puzzle.pieces):
            places = [spot(puzzle, moved(state, index, place), index) for place in range(len(piece.places))]
            for place in np.flatnonzero((abs(frame[index] - places) <= puzzle.reach).all(1)):
                state = moved(state, index, int(place))
    if has_progressed(puzzle, state):
        return 1, "The clip gets part of the way, but does not end on the goal."
    return 0, "The clip ends little or no nearer to the goal."
