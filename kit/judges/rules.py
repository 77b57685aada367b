"""`rules`: follow a puzzle's pieces through every frame, and check each step. docs/judges.md gives its limits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kit.clips import Clip
from kit.judges.context import Context
from kit.judges.route import route_verdict
from kit.judges.vision.board import Board, board_of
from kit.judges.vision.floors import Floor
from kit.judges.vision.masks import Array
from kit.judges.vision.paths import PiecePath, dissolves, follow, jumps, spells
from kit.judges.vision.progress import efficiency, progress
from kit.judges.vision.tracking import Observation
from kit.suites.builtin import puzzles
from kit.tracks.procedure import Task
from kit.verdicts import Verdict, Violation

# Each cause, with the number of the rule that it breaks.
RULE_OF = {
    "jumped": 1,
    "piece copied": 2,
    "piece vanished or changed": 2,
    "board changed": 3,
    "board left the view": 3,
    "went through a wall": 4,
    "left its track": 4,
    "box moved unpushed": 5,
    "went through another piece": 5,
    "made an illegal move": 5,
}
FLOOR_RULE = "Every piece stays on the floor."
PUSH_RULE = "The box moves only when the piece pushes it from behind, and the piece never passes through it."
MOMENT = 0.12  # seconds: a shorter flicker is no fault
GRAZE = 0.25  # of a piece's width, that its centre may cut into a wall in passing
WHOLE = (0.3, 2.6)  # a piece's area, as a share of what it was
IN_VIEW = 0.72  # of the floor that the first frame shows
SHORT_OF_SUCCESS = 0.95  # the most `progress` of a clip that is no success
ENDINGS = (  # the cause and the reason, for each tier of completeness
    ("made little or no progress", "The clip makes little or no progress."),
    ("stopped short", "The clip gets part of the way, but does not end on the goal."),
    ("", "The clip ends on the goal."),
)


@dataclass(frozen=True)
class Fault:
    first: int  # frames
    last: int
    cause: str
    reason: str


def check_item(task: Task) -> None:
    board_of(task)


def judge(clip: Clip, task: Task, context: Context) -> Verdict:
    """VGI-Bench's completeness and rubric scores, `progress` and `efficiency`."""
    board = board_of(task)
    every = board.tracker.watch(clip)
    observations = [seen for seen in every if seen.shows_scene]
    if len(observations) <= 0.5 * len(every):
        return _unchecked(clip, "lost the scene", "Half of the clip or more does not show the puzzle.")
    times, blobs = np.array([seen.time for seen in observations]), [seen.blobs for seen in observations]
    paths = [follow(piece, [found[index] for found in blobs], times) for index, piece in enumerate(board.pieces)]
    faults = [*_scene_faults(observations, times), *_piece_faults(board, paths)]
    is_solved = _is_solved(board, observations, paths)
    if clip.is_image:
        return _image_verdict(faults, is_solved)
    if not all(map(_opens_at_its_start, paths)):
        return _unchecked(clip, "opened on another position", "The clip does not open on the puzzle's start.")
    faults += [*_gaps(every, times), *_move_faults(board, paths)]
    verdict = _verdict(board, paths, sorted(faults, key=lambda fault: (fault.first, RULE_OF[fault.cause])), is_solved)
    return replace(verdict, paths=[path.record(observations, board.size) for path in paths])


def _opens_at_its_start(path: PiecePath) -> bool:
    is_seen = path.is_seen[path.times <= path.times[0] + 0.5].any()
    return bool(is_seen) and math.dist(path.centres[0], path.piece.start) <= 0.8 * path.piece.side


def _unchecked(clip: Clip, cause: str, reason: str) -> Verdict:
    """No rule could be checked."""
    parts = {} if clip.is_image else {"completeness": 0.0, "rubric": None, "progress": 0.0, "efficiency": None}
    return Verdict(0, reason, {**parts, "success": 0.0, "cause": cause})


def _image_verdict(faults: Sequence[Fault], is_solved: bool) -> Verdict:
    if faults:
        return Verdict(0, f"{faults[0].reason.capitalize()}.", {"success": 0.0, "cause": faults[0].cause})
    reason = "The goal is shown." if is_solved else "The goal is not shown."
    return Verdict(is_solved, reason, {"success": float(is_solved), "cause": "wrong end state"})


def _verdict(board: Board, paths: Sequence[PiecePath], faults: Sequence[Fault], is_solved: bool) -> Verdict:
    times = paths[0].times
    reached = 1.0 if is_solved else min(progress(board, paths, len(times) - 1), SHORT_OF_SUCCESS)
    tier = 2 if is_solved else int(reached > 1 / 3 + 1e-9)
    cause, reason = ENDINGS[tier]
    if faults:
        first = faults[0]
        cause, reason = first.cause, f"At {times[first.first]:.2f} s {first.reason}. {reason}"
        # Breaking a rule never pays: not for what comes after it, and not for ground that is given up again.
        reached = min(reached, progress(board, paths, first.first - 1) if first.first else 0.0, SHORT_OF_SUCCESS)
    rubric = list(puzzles.rubric(board.puzzle)) if board.puzzle else [*puzzles.SHARED_RULES, FLOOR_RULE]
    if board.pushes and not board.puzzle:
        rubric.append(PUSH_RULE)
    seconds = times.round(3).tolist()
    violations = [
        Violation(RULE_OF[fault.cause], seconds[max(fault.first - 1, 0)], seconds[fault.last], fault.reason)
        for fault in faults
    ]
    verdict = route_verdict(tier, violations, rubric, reason)
    directness = round(efficiency(board, paths), 3) if verdict.columns["success"] else None
    columns = {"progress": round(reached, 3), "efficiency": directness, "cause": cause}
    return replace(verdict, columns={**verdict.columns, **columns})


def _is_solved(board: Board, observations: Sequence[Observation], paths: Sequence[PiecePath]) -> bool:
    """Any body of the right look counts, however it got there. So does a piece last seen sliding under the target."""
    for index, (path, goal, reach) in enumerate(zip(paths, board.goals, board.reaches, strict=True)):
        if goal:
            if not path.is_seen.any():
                return False
            last = int(np.flatnonzero(path.is_seen)[-1])
            ends = observations[last].blobs[index]
            is_there = any((abs(np.subtract(blob.centre, goal)) <= reach).all() for blob in ends)
            slides_under = last < len(observations) - 1 and path.areas[last] < 0.8
            if not is_there and not (slides_under and _is_covered(board, paths, index, last)):
                return False
    return True


def _is_covered(board: Board, paths: Sequence[PiecePath], index: int, frame: int) -> bool:
    goal = board.goals[index]
    return bool(goal and math.dist(paths[index].centres[frame], goal) <= 1.25 * max(board.reaches[index]))


def _spells(is_so: Array, times: Array, cause: str, reason: str, least: float = MOMENT) -> Iterator[Fault]:
    return (Fault(first, last, cause, reason) for first, last in spells(is_so, times, least))


def _gaps(every: Sequence[Observation], times: Array) -> Iterator[Fault]:
    clock = np.array([seen.time for seen in every])
    for first, last in spells(np.array([not seen.shows_scene for seen in every]), clock, MOMENT):
        before, after = np.searchsorted(times, clock[[first, last]]).clip(None, len(times) - 1).tolist()
        yield Fault(before, after, "board left the view", "the scene is gone")


def _scene_faults(observations: Sequence[Observation], times: Array) -> Iterator[Fault]:
    views, changes = np.array([seen.view for seen in observations]), np.array([seen.change for seen in observations])
    yield from _spells(
        views < IN_VIEW * max(views[0], 0.8), times, "board left the view", "much of the board leaves the view"
    )
    for first, last in spells(changes != "", times, 2.5 * MOMENT):
        yield Fault(first, last, "board changed", str(changes[first]))


def _piece_faults(board: Board, paths: Sequence[PiecePath]) -> Iterator[Fault]:
    for index, path in enumerate(paths):
        name, times = path.piece.name, path.times
        is_small = path.areas < WHOLE[0]
        for frame in np.flatnonzero(is_small).tolist():
            others = (other for other in paths if other is not path and other.is_seen[frame])
            is_behind = any(
                (
                    abs(other.centres[frame] - path.centres[frame]) < np.add(other.piece.size, path.piece.size) * 0.4
                ).all()
                for other in others
            )
            is_small[frame] = not (
                is_behind
                or _is_covered(board, paths, index, frame)
                or board.tracker.finder.is_hidden(index, path.centres[frame])
            )
        yield from _spells(path.copies > WHOLE[0], times, "piece copied", f"{name} is in two places")
        yield from _spells(
            path.areas > WHOLE[1], times, "piece vanished or changed", f"{name} grows or smears", 2.5 * MOMENT
        )
        yield from _spells(is_small, times, "piece vanished or changed", f"{name} shrinks or vanishes")


def _move_faults(board: Board, paths: Sequence[PiecePath]) -> Iterator[Fault]:
    kind, times = board.puzzle and puzzles.KINDS[board.puzzle.kind], paths[0].times
    off_floor, cause = (kind.off_lane, kind.off_lane_cause) if kind else ("crosses a wall", "went through a wall")
    for index, (path, floor) in enumerate(zip(paths, board.floors, strict=True)):
        for before, after in sorted({*jumps(path, max(board.size)), *_skips(board, index, path)}):
            yield Fault(before + 1, after, "jumped", f"{path.piece.name} jumps")
        for before, after in dissolves(path):
            yield Fault(before + 1, after, "jumped", f"{path.piece.name} fades from one place to another")
        yield from _spells(_is_off(floor, path), times, cause, f"{path.piece.name} {off_floor}", 0)
    if board.pushes:
        yield from _push_faults(paths[0], paths[1], board.cell)
    if board.puzzle and kind and kind.foul:
        centres = np.stack([path.centres for path in paths], axis=1).tolist()
        fouls = np.array(["", *(kind.foul(board.puzzle, a, b) for a, b in pairwise(centres))])
        for reason in sorted(set(fouls.tolist()) - {""}):
            cause = "went through another piece" if "pass through" in reason else "made an illegal move"
            yield from _spells(fouls == reason, times, cause, reason, 0)
    for lock in board.puzzle.locks if board.puzzle else ():
        assert board.puzzle
        places, reach = board.puzzle.pieces[0].places, board.puzzle.reach
        at_key, at_door = (
            (abs(paths[0].centres - places[place]) <= reach).all(axis=1) for place in (lock.key, lock.door)
        )
        yield from _spells(
            at_door & ~at_key.cumsum().astype(bool),
            times,
            "made an illegal move",
            f"the ball passes the {lock.colour} door without its key",
            0,
        )


def _skips(board: Board, index: int, path: PiecePath) -> Iterator[tuple[int, int]]:
    """The frames around each step that takes a piece a whole square on, with no sight of it on the way.

    However steady its pace, such a clip shows places and not a route. Small squares are given more room.
    """
    if board.puzzle and not board.cell:  # on a table top, a piece is carried far and fast
        return
    longest = max(0.9 * board.cell if board.cell else 1.3 * path.piece.side, 0.06 * max(board.size))
    seen = np.flatnonzero(path.is_seen)
    for step in np.flatnonzero(np.hypot(*np.diff(path.centres[seen], axis=0).T) > longest):
        before, after = seen[step : step + 2].tolist()
        if after == before + 1 or not board.tracker.finder.is_hidden(index, path.centres[(before + after) // 2]):
            yield before, after


def _is_off(floor: Floor, path: PiecePath) -> Array:
    """In which frames the piece is deep in a wall, lingers on one, or has just got to the other side of one."""
    side, centres = path.piece.side, floor.onto(path.centres)
    depths = np.hypot(*(centres - path.centres).T)
    is_off = (depths > GRAZE * side) & path.is_seen
    for first, last in spells((depths > 0) & path.is_seen, path.times, 2.5 * MOMENT):
        is_off[first : last + 1] = True
    on_floor = np.flatnonzero(path.is_seen & ~is_off)
    before, after = on_floor[:-1], on_floor[1:]
    # Only a step whose straight line meets a wall needs the search for a way round.
    samples = 2 + int(abs(centres[after] - centres[before]).max(initial=0) * floor.scale)
    lines = np.linspace(centres[before], centres[after], samples)
    meets_wall = (floor.is_open[floor.cells(lines.reshape(-1, 2))] == 0).reshape(samples, -1).any(axis=0)
    for first, second in zip(before[meets_wall], after[meets_wall], strict=True):
        if not floor.joins(centres[first], centres[second], 0.6 * side):
            is_off[first + 1 : second + 1] = True
    return np.asarray(is_off)


def _push_faults(pusher: PiecePath, box: PiecePath, cell: float | None) -> Iterator[Fault]:
    side, apart = max(pusher.piece.side, box.piece.side, 0.8 * (cell or 0)), box.centres - pusher.centres
    between = (apart + np.vstack([apart[:1], apart[:-1]])) / 2  # it may get through between two frames
    nearest = np.minimum(abs(apart).max(axis=1), abs(between).max(axis=1))
    is_inside = (nearest < 0.25 * (pusher.piece.side + box.piece.side)) & pusher.is_seen
    yield from _spells(
        is_inside, box.times, "went through another piece", f"{pusher.piece.name} passes through {box.piece.name}", 0
    )
    is_unpushed, rested, drifted = np.zeros(len(apart), bool), 0, 0.0
    for frame, centre in enumerate(box.centres):
        if (moved := math.dist(centre, box.centres[rested])) > 0.15 * box.piece.side:
            x, y = (centre - box.centres[rested]) / moved
            behind, beside = apart[frame] @ (x, y), apart[frame] @ (y, -x)
            # A piece that keeps up may push across a small gap. One that stands still must touch the box.
            keeps_up = (pusher.centres[frame] - pusher.centres[rested]) @ (x, y) > 0.3 * moved
            is_pushed = 0.4 * side < behind < (1.55 if keeps_up else 1.15) * side and abs(beside) < 0.65 * side
            # One short step without a push may only be wobble, or the corner between two pushes.
            drifted = 0 if is_pushed else drifted + moved
            is_unpushed[frame], rested = drifted > 0.45 * box.piece.side, frame
    yield from _spells(
        is_unpushed & ~is_inside,
        box.times,
        "box moved unpushed",
        f"{box.piece.name} moves without a push from behind",
        0,
    )
