"""Puzzles on a table: a row, the Tower of Hanoi, sorting and blockers.

Each keeps clear of the picture's edges, so that a crop loses no piece.

Makers list parts in a fixed order, so that puzzles which look the same compare equal.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, pairwise, permutations
from random import Random

from kit.suites.builtin.puzzles.model import (
    CENTRE,
    COLOURS,
    Colour,
    Moves,
    Piece,
    Point,
    Puzzle,
    State,
    around,
    grid,
    moved,
    one_piece_at_a_time,
    overlap,
    solve,
    squares,
    swept,
)

BOARD = around(CENTRE, 1060, 610)
DISC, PEG_FOOT, PEG_TOP = 56, 560, 280
PEG_GRIP = PEG_TOP + 30  # a disc whose centre is lower than this is threaded on its peg
NUDGE = 28  # pieces that overlap by less than this only touch


def make_row(rng: Random, level: int) -> Puzzle:
    count, pitch = ((4, 220), (6, 164), (8, 126))[level]
    cells = grid(count, 1, pitch)[:: rng.choice((1, -1))]
    lane = swept(cells[0], cells[-1], pitch, pitch)
    size = (round(pitch * 0.58),) * 2
    start = rng.randint(0, level)
    token = Piece(rng.choice(list(COLOURS)), "ball", size, cells, (lane,), start, count - 1)
    return Puzzle(
        "row",
        (token,),
        (
            ("wall", (swept(cells[0], cells[-1], pitch + 64, pitch + 64),)),
            ("board", (swept(cells[0], cells[-1], pitch + 16, pitch + 16),)),
            ("hollow", squares(cells, pitch - 18)),
            ("flag", squares(cells[-1:], pitch - 42)),
        ),
        reach=(pitch * 0.4, pitch * 0.4),
    )


@one_piece_at_a_time
def row_moves(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    return abs(place - state[piece]) == 1


def make_hanoi(rng: Random, level: int) -> Puzzle:
    count, moves = ((2, 3), (3, 4), (4, 6), (4, 10), (4, 14))[level]
    pegs = tuple((x, PEG_FOOT - DISC / 2) for x in (320, 640, 960))
    lanes = ((0, 0, 1280, PEG_GRIP), *((x - 60, 0, x + 60, PEG_FOOT) for x, _ in pegs))
    while True:
        goal = rng.randrange(3)
        discs = tuple(  # smallest first
            Piece(colour, "disc", (280 - 50 * (count - 1 - rank), DISC), pegs, lanes, rng.randrange(3), goal)
            for rank, colour in enumerate(rng.sample(list(COLOURS), count))
        )
        rods = [(x - 12, PEG_TOP, x + 12, PEG_FOOT + 20) for x, _ in pegs]
        puzzle = Puzzle(
            "hanoi",
            discs,
            (
                ("board", (BOARD,)),
                ("wall", (*rods, (150, PEG_FOOT, 1130, PEG_FOOT + 72))),
                ("flag", (around((pegs[goal][0], PEG_FOOT + 36), 240, 48),)),
            ),
            reach=(60, DISC * 0.5),
            aisle=PEG_TOP - 70,
            stack=DISC,
        )
        if len(solve(puzzle, hanoi_moves(puzzle), puzzle.start, moves)) == moves + 1:
            return puzzle


@one_piece_at_a_time
def hanoi_moves(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    return state[piece] not in state[:piece] and place not in state[:piece]


def hanoi_foul(puzzle: Puzzle, before: Sequence[Point], after: Sequence[Point]) -> str:
    def peg(centre: Point) -> float | None:
        near = (x for x, _ in puzzle.pieces[0].places if abs(x - centre[0]) < puzzle.reach[0])
        return next(near, None) if centre[1] > PEG_GRIP else None

    was, now = [peg(centre) for centre in before], [peg(centre) for centre in after]
    if now.count(None) > 1:
        return "more than one disc is off the pegs"
    for small, large in combinations(range(len(now)), 2):
        if (held := now[small]) and held == was[small] and (was[large] == held) != (now[large] == held):
            verb = "is put on" if now[large] == held else "is taken from under"
            return f"{puzzle.pieces[large].name} {verb} a smaller disc"
    return ""


def make_sorting(rng: Random, level: int) -> Puzzle:
    count = level + 3
    trays = tuple((x, 520) for x, _ in grid(count, 1, 196))
    order = rng.choice([o for o in permutations(range(count)) if all(o[i] != i for i in range(count))])
    balls = []
    for rank, colour in enumerate(rng.sample(list(COLOURS), count)):
        home = (trays[order[rank]][0] + rng.randint(-22, 22), 175 + rng.randint(-25, 25))
        size = (64 + 76 * rank // (count - 1),) * 2
        balls.append(Piece(colour, "ball", size, (*trays, home), (BOARD,), count, rank))
    gauges = tuple(around((x, 635), 30 + 26 * rank, 22) for rank, (x, _) in enumerate(trays))
    return Puzzle(
        "sorting",
        tuple(balls),
        (("board", (BOARD,)), ("wall", (*squares(trays, 180), *gauges)), ("hollow", squares(trays, 156))),
        reach=(64, 64),
        aisle=355,
    )


@one_piece_at_a_time
def sorting_moves(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    return place == puzzle.pieces[piece].start or place not in state


def sorting_layout(puzzle: Puzzle) -> object:
    """The order of the balls. A nudge to one does not make another puzzle."""
    return [piece.size for piece in sorted(puzzle.pieces, key=lambda piece: piece.places[piece.start])]


def make_blockers(rng: Random, level: int) -> Puzzle:
    upright, flat, moves = ((1, 1, 2), (2, 1, 4), (3, 2, 6))[level]
    pitch, short, long = 136, 116, 252
    xs = [x for x, _ in grid(7, 1, pitch)][:: rng.choice((1, -1))]
    ys = [y for _, y in grid(1, 4, pitch)][:: rng.choice((1, -1))]
    ends = (xs[0], ys[1]), (xs[-1], ys[1])

    def block(colour: Colour, size: Point, places: list[Point], start: int) -> Piece:
        return Piece(colour, "block", size, tuple(places), (swept(places[0], places[-1], 90, 90),), start)

    while True:
        colours = rng.sample(list(COLOURS), 1 + upright + flat)
        pieces = [Piece(colours.pop(), "ball", (96, 96), ends, (swept(*ends, 110, 110),), 0, 1)]
        for x in sorted(rng.sample(xs[1:-1], upright)):
            places = [(x, (a + b) / 2) for a, b in pairwise(ys)]
            pieces.append(block(colours.pop(), (short, long), places, rng.randrange(2)))
        for y in sorted(rng.sample(ys[2:], flat)):
            places = [((a + b) / 2, y) for a, b in pairwise(xs)]
            pieces.append(block(colours.pop(), (long, short), places, rng.randrange(6)))
        boxes = [around(piece.places[piece.start], *piece.size) for piece in pieces]
        puzzle = Puzzle(
            "blockers",
            tuple(pieces),
            (
                ("wall", (around(CENTRE, 7 * pitch + 60, 4 * pitch + 60),)),
                ("board", (around(CENTRE, 7 * pitch + 12, 4 * pitch + 12),)),
                ("hollow", (swept(*ends, 120, 120),)),
                ("flag", squares(ends[1:], 96)),
            ),
            reach=(60, 60),
        )
        apart = all(overlap(a, b) < 0 for a, b in combinations(boxes, 2))
        if apart and len(solve(puzzle, blockers_moves(puzzle), puzzle.start, moves)) == moves + 1:
            return puzzle


def blockers_moves(puzzle: Puzzle) -> Moves:
    rests = [[around(place, *piece.size) for place in piece.places] for piece in puzzle.pieces]

    @cache
    def is_in_the_way(piece: int, here: int, there: int, other: int, place: int) -> bool:
        mover = puzzle.pieces[piece]
        return overlap(swept(mover.places[here], mover.places[there], *mover.size), rests[other][place]) >= 0

    def moves(state: State) -> Iterator[State]:
        for piece, here in enumerate(state):
            others = [(other, place) for other, place in enumerate(state) if other != piece]
            for there in range(len(rests[piece])):
                if there != here and not any(is_in_the_way(piece, here, there, *other) for other in others):
                    yield moved(state, piece, there)

    return moves


def collision(puzzle: Puzzle, before: Sequence[Point], after: Sequence[Point]) -> str:
    for (i, mover), (j, other) in permutations(enumerate(puzzle.pieces), 2):
        path = swept(before[i], after[i], *mover.size)
        if all(overlap(path, around(centres[j], *other.size)) > NUDGE for centres in (before, after)):
            return " and ".join(sorted([mover.name, other.name])) + " pass through each other"
    return ""
