"""Puzzles on a grid of cells: mazes, keys and doors, trap fields, box pushing and sliding tiles."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from math import dist
from random import Random

import numpy as np

from kit.suites.builtin.puzzles.model import (
    COLOURS,
    Box,
    Lock,
    Material,
    Moves,
    Piece,
    Point,
    Puzzle,
    Scenery,
    State,
    around,
    grid,
    moved,
    routes,
    solve,
    squares,
    swept,
)

Pair = tuple[int, int]  # two cells that share a side
Neighbours = Mapping[int, Sequence[int]]
WALL = 22  # pixels thick


@cache
def _sides(cells: tuple[Point, ...], pitch: float) -> list[Pair]:
    return [(a, b) for a, b in combinations(range(len(cells)), 2) if dist(cells[a], cells[b]) == pitch]


def _neighbours(count: int, pairs: Collection[Pair]) -> Neighbours:
    neighbours: dict[int, list[int]] = {cell: [] for cell in range(count)}
    for a, b in sorted(pairs):
        neighbours[a].append(b)
        neighbours[b].append(a)
    return neighbours


def _neighbours_of(piece: Piece) -> Neighbours:
    """Two places are neighbours if they are one cell apart, with a lane between them."""
    places, lanes = np.array(piece.places), np.array(piece.lanes)
    pairs = np.array(_sides(piece.places, dist(*piece.places[:2])))
    middles = places[pairs].mean(axis=1)[:, None]
    is_open = ((middles > lanes[:, :2]) & (middles < lanes[:, 2:])).all(axis=2).any(axis=1)
    return _neighbours(len(places), [(a, b) for a, b in pairs[is_open].tolist()])


def _at_distance(moves: Moves, starts: Sequence[State], distance: int) -> list[State]:
    """The states whose shortest route from any of `starts` has this many moves."""
    layer, seen = list(starts), set(starts)
    for _ in range(distance):
        layer = list(dict.fromkeys(state for earlier in layer for state in moves(earlier) if state not in seen))
        seen.update(layer)
    return layer


def _rim(floor: Box) -> list[Box]:
    left, top, right, bottom = floor
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return [swept(corners[side - 1], corners[side], WALL, WALL) for side in range(4)]


# Mazes


def _walking(neighbours: Neighbours, locks: Sequence[Lock] = ()) -> Moves:
    def moves(state: State) -> Iterator[State]:
        here, *opened = state
        for there in neighbours[here]:
            if all(is_open or lock.door != there for lock, is_open in zip(locks, opened, strict=True)):
                yield there, *(int(is_open or lock.key == there) for lock, is_open in zip(locks, opened, strict=True))

    return moves


def walking_moves(puzzle: Puzzle) -> Moves:
    return _walking(_neighbours_of(puzzle.pieces[0]), puzzle.locks)


def _passages(rng: Random, cells: tuple[Point, ...], pitch: float) -> list[Pair]:
    """Kruskal's maze: open each wall that still parts two regions, so that one route joins any two cells."""
    sides, region, passages = _sides(cells, pitch), list(range(len(cells))), []
    for a, b in rng.sample(sides, len(sides)):
        if (kept := region[a]) != (joined := region[b]):
            region = [kept if old == joined else old for old in region]
            passages.append((a, b))
    return passages


def _maze(kind: str, ball: Piece, passages: list[Pair], pitch: float) -> Puzzle:
    cells = ball.places
    floor = swept(cells[0], cells[-1], pitch, pitch)
    walls = _rim(floor)
    for (ax, ay), (bx, by) in ((cells[a], cells[b]) for a, b in _sides(cells, pitch) if (a, b) not in passages):
        walls.append(around(((ax + bx) / 2, (ay + by) / 2), by - ay + WALL, bx - ax + WALL))
    lanes = tuple(swept(a, b, pitch - 36, pitch - 36) for a, b in sorted((cells[a], cells[b]) for a, b in passages))
    flag = squares([cells[ball.goal or 0]], pitch - 44)
    scenery: Scenery = (("board", (floor,)), ("flag", flag), ("wall", tuple(walls)))
    return Puzzle(kind, (replace(ball, lanes=lanes),), scenery, reach=(pitch * 0.4, pitch * 0.4))


def make_maze(rng: Random, level: int) -> Puzzle:
    levels = (4, 3, 180, 5), (5, 4, 140, 8), (7, 4, 140, 12), (8, 5, 120, 17), (10, 6, 100, 22)
    columns, rows, pitch, steps = levels[level]
    cells = grid(columns, rows, pitch)
    while True:
        passages = _passages(rng, cells, pitch)
        start, goal = rng.sample(range(len(cells)), 2)
        ball = Piece(rng.choice(list(COLOURS)), "ball", (pitch * 0.55,) * 2, cells, (), start, goal)
        if (goal,) in _at_distance(_walking(_neighbours(len(cells), passages)), [(start,)], steps):
            return _maze("maze", ball, passages, pitch)


def make_keys(rng: Random, level: int) -> Puzzle:
    """Every door is on the way to the goal, and every key is off it."""
    levels = (4, 3, 180, 1, 6), (5, 4, 140, 1, 9), (6, 4, 140, 2, 14), (8, 5, 120, 2, 19), (9, 5, 112, 3, 26)
    columns, rows, pitch, doors, steps = levels[level]
    cells = grid(columns, rows, pitch)
    while True:
        passages, start = _passages(rng, cells, pitch), rng.randrange(len(cells))
        neighbours = _neighbours(len(cells), passages)
        ways = [[cell for (cell,) in route] for route in routes(_walking(neighbours), (start,))]
        for way in (way for way in rng.sample(ways, len(ways)) if doors + 2 <= len(way) <= steps + 1 - 2 * doors):
            aside = [other[-1] for other in ways if other[-1] not in way and len(set(other) - set(way)) <= 3]
            if len(aside) < doors:
                continue
            colour, *colours = rng.sample(list(COLOURS), 1 + doors)
            locks = tuple(map(Lock, colours, rng.sample(aside, doors), rng.sample(way[1:-1], doors), strict=True))
            ball = Piece(colour, "ball", (pitch * 0.55,) * 2, cells, (), start, way[-1])
            bare = Puzzle("keys", (ball,), (), (0, 0), locks=locks)
            if len(solve(bare, _walking(neighbours, locks), bare.start, steps)) == steps + 1:
                return replace(_maze("keys", ball, passages, pitch), locks=locks)


# Fields of open and blocked cells


class _Field:
    def __init__(self, rng: Random, columns: int, rows: int, pitch: float, blocked: int) -> None:
        self.cells, self.pitch = grid(columns, rows, pitch), pitch
        self.blocked = sorted(rng.sample(range(len(self.cells)), blocked))
        self.open = [cell for cell in range(len(self.cells)) if cell not in self.blocked]
        self.passages = [(a, b) for a, b in _sides(self.cells, pitch) if a in self.open and b in self.open]
        self.neighbours = _neighbours(len(self.cells), self.passages)
        self._columns = columns

    def piece(self, like: Piece) -> Piece:
        """The piece on this field's cells. It may cut across any four open cells that meet at a corner."""
        joined = set(self.passages)
        fours = [
            (a, b + self._columns) for a, b in joined if b == a + 1 and (a + self._columns, b + self._columns) in joined
        ]
        width = self.pitch * 0.84
        lanes = tuple(swept(self.cells[a], self.cells[b], width, width) for a, b in self.passages + sorted(fours))
        return replace(like, places=self.cells, lanes=lanes)

    def puzzle(self, kind: str, pieces: Sequence[Piece], obstacle: Material, flag: int | None) -> Puzzle:
        floor, pitch = swept(self.cells[0], self.cells[-1], self.pitch + WALL, self.pitch + WALL), self.pitch
        scenery: Scenery = (
            ("board", (floor,)),
            ("hollow", squares([self.cells[cell] for cell in self.open], pitch - 8)),
            (obstacle, squares([self.cells[cell] for cell in self.blocked], pitch - 4)),
            ("wall", tuple(_rim(floor))),
        )
        if flag is not None:
            scenery += (("flag", squares([self.cells[flag]], pitch - 24)),)
        return Puzzle(kind, tuple(map(self.piece, pieces)), scenery, reach=(pitch * 0.4, pitch * 0.4))


def make_traps(rng: Random, level: int) -> Puzzle:
    """The shortest safe route is always a detour."""
    levels = (5, 3, 180, 4, 5), (7, 4, 140, 8, 8), (8, 5, 120, 13, 12), (9, 5, 112, 15, 16), (10, 6, 100, 21, 20)
    columns, rows, pitch, traps, steps = levels[level]
    while True:
        field = _Field(rng, columns, rows, pitch, traps)
        goal = rng.choice(field.open)
        far = _at_distance(_walking(field.neighbours), [(goal,)], steps)
        if starts := [
            cell for (cell,) in far if abs(np.subtract(field.cells[cell], field.cells[goal])).sum() < steps * pitch
        ]:
            ball = Piece(rng.choice(list(COLOURS)), "ball", (pitch * 0.55,) * 2, (), (), rng.choice(starts), goal)
            return field.puzzle("traps", [ball], "trap", goal)


def _pushing(neighbours: Neighbours) -> Moves:
    def moves(state: State) -> Iterator[State]:
        ball, block = state
        for there in neighbours[ball]:
            if there != block:
                yield there, block
            elif (beyond := 2 * block - ball) in neighbours[block]:
                yield there, beyond

    return moves


def pushing_moves(puzzle: Puzzle) -> Moves:
    return _pushing(_neighbours_of(puzzle.pieces[0]))


def _earlier_states(neighbours: Neighbours, state: State) -> Iterator[State]:
    """The states from which one move leads to this one."""
    ball, block = state
    for earlier in (cell for cell in neighbours[ball] if cell != block):
        yield earlier, block
        if block == 2 * ball - earlier and block in neighbours[ball]:
            yield earlier, ball


def make_push(rng: Random, level: int) -> Puzzle:
    levels = (5, 3, 180, 2, 4), (6, 4, 140, 4, 7), (7, 4, 140, 5, 11), (8, 5, 120, 9, 16), (9, 5, 112, 11, 22)
    columns, rows, pitch, walls, steps = levels[level]
    while True:
        field = _Field(rng, columns, rows, pitch, walls)
        goal, neighbours = rng.choice(field.open), field.neighbours
        ends = [(cell, goal) for cell in field.open if cell != goal]
        far = _at_distance(partial(_earlier_states, neighbours), ends, steps)
        if starts := [state for state in far if goal not in state and (state[1] not in neighbours[goal] or not level)]:
            (ball, block), colours = rng.choice(starts), rng.sample(list(COLOURS), 2)
            pieces = [
                Piece(colours[0], "ball", (pitch * 0.8,) * 2, (), (), ball),
                Piece(colours[1], "block", (pitch * 0.8,) * 2, (), (), block, goal),
            ]
            return field.puzzle("push", pieces, "wall", goal)


def _sliding(neighbours: Neighbours) -> Moves:
    return lambda state: (
        moved(state, tile, there) for tile, here in enumerate(state) for there in neighbours[here] if there not in state
    )


def sliding_moves(puzzle: Puzzle) -> Moves:
    return _sliding(_neighbours_of(puzzle.pieces[0]))


def make_tiles(rng: Random, level: int) -> Puzzle:
    columns, count, steps = ((3, 3, 3), (4, 5, 5), (4, 6, 7), (4, 6, 10), (4, 6, 13))[level]
    pitch = 180
    while True:
        field = _Field(rng, columns, 3, pitch, 3 * columns - count - 2)
        is_one_room = len(list(routes(_walking(field.neighbours), (field.open[0],)))) == len(field.open)
        homes = tuple(sorted(rng.sample(field.open, count)))  # so the numbers run in reading order
        if is_one_room and (far := _at_distance(_sliding(field.neighbours), [homes], steps)):
            starts, colours = rng.choice(far), rng.sample(list(COLOURS), count)
            tiles = [
                Piece(colours[tile], "block", (pitch * 0.64,) * 2, (), (), starts[tile], homes[tile], tile + 1)
                for tile in range(count)
            ]
            return field.puzzle("tiles", tiles, "wall", None)
