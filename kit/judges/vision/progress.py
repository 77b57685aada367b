"""How far along a shortest solution a board's pieces have come, from 0 to 1."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from kit.judges.vision.board import Board, Floor
from kit.judges.vision.masks import Array, square
from kit.judges.vision.paths import PiecePath
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.model import Puzzle, moved, spot


def progress(board: Board, paths: Sequence[PiecePath], frame: int) -> float:
    """In moves for a built-in puzzle. On any other, by the length of floor that is left to the target."""
    if board.puzzle:
        return _in_moves(board.puzzle, np.stack([path.centres[: frame + 1] for path in paths], axis=1))
    floor, left = _distances(board)
    start, *visited = left[floor.cells(np.vstack([board.pieces[-1].start, paths[-1].centres[: frame + 1]]))]
    reached = next((distance for distance in reversed(visited) if np.isfinite(distance)), start)
    return float(np.clip(1 - reached / max(start, 1), 0, 1))


def _in_moves(puzzle: Puzzle, centres: Array) -> float:
    """A piece belongs to the last place that it visited."""
    state = puzzle.start
    for frame in centres[np.r_[True, np.diff(centres, axis=0).any(axis=(1, 2))]]:
        for index, piece in enumerate(puzzle.pieces):
            for place in np.flatnonzero(
                abs(np.array(piece.places)[:, 0] - frame[index, 0]) <= puzzle.reach[0]
            ).tolist():
                if abs(spot(puzzle, moved(state, index, place), index)[1] - frame[index, 1]) <= puzzle.reach[1]:
                    state = moved(state, index, place)
        for index, lock in enumerate(puzzle.locks, len(puzzle.pieces)):
            state = moved(state, index, 1) if state[0] == lock.key else state
    return puzzles.progress(puzzle, state)


@lru_cache(maxsize=64)
def _distances(board: Board) -> tuple[Floor, Array]:
    """Each cell's distance from the target along the floor, on the coarsest grid that keeps the route open."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    fine, mover, goal = board.floors[-1], board.pieces[-1], board.goals[-1]
    assert goal
    for step in (max(1, int(mover.side * fine.scale / 4)), 1):
        is_open = cv2.erode(fine.is_open, square(step), anchor=(0, 0))[::step, ::step]
        if (floor := Floor(np.ascontiguousarray(is_open), fine.scale / step)).joins(mover.start, goal, max(board.size)):
            break
    numbers, free = np.arange(is_open.size).reshape(is_open.shape), is_open > 0
    across, down = numbers[:, :-1][free[:, :-1] & free[:, 1:]], numbers[:-1][free[:-1] & free[1:]]
    ends = np.r_[across, down], np.r_[across + 1, down + is_open.shape[1]]
    graph = coo_array((np.ones(len(ends[0])), ends), (is_open.size,) * 2)
    return floor, dijkstra(graph, directed=False, indices=numbers[floor.cells(goal)]).reshape(is_open.shape)
