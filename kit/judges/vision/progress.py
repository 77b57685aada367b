"""How far along a shortest solution a board's pieces have come, and how directly. Both run from 0 to 1."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.board import Board
from kit.judges.vision.floors import Floor
from kit.judges.vision.masks import Array, square
from kit.judges.vision.paths import PiecePath
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.drawing import glide
from kit.suites.builtin.puzzles.model import Puzzle, moved, spot


def progress(board: Board, paths: Sequence[PiecePath], frame: int) -> float:
    """In moves for a built-in puzzle. On any other, by the length of floor that is left to the target."""
    if board.puzzle:
        return _in_moves(board.puzzle, np.stack([path.centres[: frame + 1] for path in paths], axis=1))
    floor, left, _ = _routes(board, 0)
    start, *visited = left[floor.cells(np.vstack([board.pieces[-1].start, paths[-1].centres[: frame + 1]]))]
    reached = next((distance for distance in reversed(visited) if np.isfinite(distance)), start)
    return float(np.clip(1 - reached / max(start, 1), 0, 1))


def efficiency(board: Board, paths: Sequence[PiecePath]) -> float:
    """A shortest solution's length over the length travelled, both counted across plus down.

    Without a solver, only the box's own route is known for a puzzle that has one.
    """
    if board.puzzle:
        route = puzzles.solution(board.puzzle)
        solved = np.array(list(glide(board.puzzle, route, 24 * len(route)))).swapaxes(0, 1)
        shortest = sum(_length(centres, piece.side) for centres, piece in zip(solved, board.pieces, strict=True))
    else:
        paths, shortest = paths[-1:], _length(_middle_route(board), board.pieces[-1].side)
    return min(1.0, shortest / max(sum(_length(path.centres, path.piece.side) for path in paths), 1))


def _length(centres: Array, side: float) -> float:
    """Wobble is no travel, so a piece is measured each time that it has moved half of its width."""
    (x, y), length = centres[0], 0.0
    for next_x, next_y in centres.tolist():
        if (step := abs(next_x - x) + abs(next_y - y)) > side / 2:
            x, y, length = next_x, next_y, length + step
    return float(length + abs(centres[-1] - (x, y)).sum())


def _in_moves(puzzle: Puzzle, centres: Array) -> float:
    """A piece belongs to the last place that it visited. One that was only carried past a place has not arrived."""
    state, earlier = puzzle.start, list(puzzle.start)

    def is_at(index: int, place: int, centre: Array) -> bool:
        x, y = spot(puzzle, moved(state, index, place), index)
        return bool(abs(centre[0] - x) <= puzzle.reach[0] and abs(centre[1] - y) <= puzzle.reach[1])

    for frame in centres[np.r_[True, np.diff(centres, axis=0).any(axis=(1, 2))]]:
        for index, piece in enumerate(puzzle.pieces):
            in_line = abs(np.array(piece.places)[:, 0] - frame[index, 0]) <= puzzle.reach[0]
            for place in np.flatnonzero(in_line).tolist():
                if place != state[index] and is_at(index, place, frame[index]):
                    state, earlier[index] = moved(state, index, place), state[index]
        for index, lock in enumerate(puzzle.locks, len(puzzle.pieces)):
            state = moved(state, index, 1) if state[0] == lock.key else state
    rested = state
    if not puzzles.KINDS[puzzle.kind].has_squares:
        for index, centre in enumerate(centres[-1]):
            rested = rested if is_at(index, state[index], centre) else moved(rested, index, earlier[index])
    return min(puzzles.progress(puzzle, each) for each in {state, rested})


def _middle_route(board: Board) -> Array:
    """The points of a shortest route from the start to the target that keeps clear of the walls."""
    floor, _, onward = _routes(board, 4)
    cells = [int(np.ravel_multi_index(floor.cells(board.pieces[-1].start), floor.is_open.shape))]
    while (cell := onward[cells[-1]]) >= 0:
        cells.append(cell)
    return np.asarray(np.column_stack(np.unravel_index(cells, floor.is_open.shape)[::-1]) / floor.scale)


@lru_cache(maxsize=128)
def _routes(board: Board, wall_cost: float) -> tuple[Floor, Array, Array]:
    """On the coarsest grid that keeps the route open: each cell's distance to the target, and its next cell.

    A step that brings the piece against a wall costs up to `wall_cost` more.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    fine, mover, goal = board.floors[-1], board.pieces[-1], board.goals[-1]
    assert goal
    for step in (max(1, int(mover.side * fine.scale / 4)), 1):
        is_open = cv2.erode(fine.is_open, square(step), anchor=(0, 0))[::step, ::step]
        if (floor := Floor(np.ascontiguousarray(is_open), fine.scale / step)).joins(mover.start, goal, max(board.size)):
            break
    room = cv2.distanceTransform(floor.is_open, cv2.DIST_C, 3).ravel() / floor.scale
    costs = 1 + wall_cost * (1 - room / (0.75 * mover.side)).clip(0)
    numbers, free = np.arange(is_open.size).reshape(is_open.shape), is_open > 0
    across, down = numbers[:, :-1][free[:, :-1] & free[:, 1:]], numbers[:-1][free[:-1] & free[1:]]
    ends = np.r_[across, down], np.r_[across + 1, down + is_open.shape[1]]
    graph = coo_array(((costs[ends[0]] + costs[ends[1]]) / 2, ends), (is_open.size,) * 2)
    distances, onward = dijkstra(graph, False, numbers[floor.cells(goal)], return_predecessors=True)
    return floor, distances.reshape(is_open.shape), onward
