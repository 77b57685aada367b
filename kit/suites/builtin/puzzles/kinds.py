"""The five kinds of puzzle. Each keeps clear of the picture's edges, so that a crop loses no piece.

Makers list parts in a fixed order, so that puzzles which look the same compare equal.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise, permutations
from math import dist
from random import Random

from kit.suites.builtin.puzzles.model import (
    COLOURS,
    Box,
    Colour,
    Kind,
    Piece,
    Point,
    Puzzle,
    State,
    around,
    overlap,
    solve,
    spot,
    swept,
)

CENTRE = (640, 360)
BOARD = around(CENTRE, 1060, 610)
DISC, PEG_FOOT, PEG_TOP = 56, 560, 280
PEG_GRIP = PEG_TOP + 30  # a disc whose centre is lower than this is threaded on its peg
NUDGE = 28  # pieces that overlap by less than this only touch


def grid(columns: int, rows: int, pitch: float) -> tuple[Point, ...]:
    left, top = CENTRE[0] - (columns - 1) * pitch / 2, CENTRE[1] - (rows - 1) * pitch / 2
    return tuple((left + x * pitch, top + y * pitch) for y in range(rows) for x in range(columns))


def squares(centres: Sequence[Point], side: float) -> tuple[Box, ...]:
    return tuple(around(centre, side, side) for centre in centres)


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


def next_cell(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    return abs(place - state[piece]) == 1


def make_maze(rng: Random, level: int) -> Puzzle:
    columns, rows, pitch, steps = ((4, 3, 180, 5), (5, 4, 140, 8), (7, 4, 140, 12))[level]
    cells = grid(columns, rows, pitch)
    pairs = [(a, b) for a, b in combinations(cells, 2) if dist(a, b) == pitch]
    while True:
        # Kruskal's maze: open each wall that still parts two regions, so one route joins any two cells.
        region, doors = {cell: cell for cell in cells}, []
        for a, b in rng.sample(pairs, len(pairs)):
            if region[a] != region[b]:
                region = {cell: region[a] if old == region[b] else old for cell, old in region.items()}
                doors.append((a, b))
        left, top, right, bottom = floor = swept(cells[0], cells[-1], pitch, pitch)
        rim = [(left, top), (right, top), (right, bottom), (left, bottom)]
        walls = [swept(rim[side - 1], rim[side], 22, 22) for side in range(4)]
        for (ax, ay), (bx, by) in (pair for pair in pairs if pair not in doors):
            walls.append(around(((ax + bx) / 2, (ay + by) / 2), by - ay + 22, bx - ax + 22))
        start, goal = rng.sample(range(len(cells)), 2)
        lanes = tuple(swept(a, b, pitch - 36, pitch - 36) for a, b in sorted(doors))
        ball = Piece(rng.choice(list(COLOURS)), "ball", (pitch * 0.55,) * 2, cells, lanes, start, goal)
        puzzle = Puzzle(
            "maze",
            (ball,),
            (("board", (floor,)), ("flag", squares([cells[goal]], pitch - 44)), ("wall", tuple(walls))),
            reach=(pitch * 0.4, pitch * 0.4),
        )
        if len(solve(puzzle, through_door, puzzle.start)) == steps + 1:
            return puzzle


def through_door(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    ball = puzzle.pieces[piece]
    here, there = around(ball.places[state[piece]], 0, 0), around(ball.places[place], 0, 0)
    return any(overlap(lane, here) > 0 and overlap(lane, there) > 0 for lane in ball.lanes)


def make_hanoi(rng: Random, level: int) -> Puzzle:
    count, moves = ((2, 3), (3, 4), (4, 6))[level]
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
        if len(solve(puzzle, top_disc, puzzle.start)) == moves + 1:
            return puzzle


def top_disc(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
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


def free_place(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    return place == puzzle.pieces[piece].start or place not in state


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
        if apart and len(solve(puzzle, clear_slide, puzzle.start)) == moves + 1:
            return puzzle


def clear_slide(puzzle: Puzzle, state: State, piece: int, place: int) -> bool:
    mover = puzzle.pieces[piece]
    path = swept(mover.places[state[piece]], mover.places[place], *mover.size)
    others = (around(spot(puzzle, state, i), *p.size) for i, p in enumerate(puzzle.pieces) if i != piece)
    return all(overlap(path, other) < 0 for other in others)


def collision(puzzle: Puzzle, before: Sequence[Point], after: Sequence[Point]) -> str:
    for (i, mover), (j, other) in permutations(enumerate(puzzle.pieces), 2):
        path = swept(before[i], after[i], *mover.size)
        if all(overlap(path, around(centres[j], *other.size)) > NUDGE for centres in (before, after)):
            return " and ".join(sorted([mover.name, other.name])) + " pass through each other"
    return ""


KINDS = {
    "row": Kind(
        domain="spatiotemporal_dynamics",
        skills=("temporal", "spatial"),
        make=make_row,
        can_move=next_cell,
        scene="A ball lies in a row of cells, seen from above. One cell is chequered.",
        goal="The ball rests on the chequered cell.",
        moves="Roll the ball along the row, from each cell to the one next to it.",
        lane_rule="The ball stays in the row and passes through every cell on its way.",
        off_lane="leaves the row",
    ),
    "maze": Kind(
        domain="structured_puzzles",
        skills=("planning", "spatial"),
        make=make_maze,
        can_move=through_door,
        scene="A ball lies in a maze with dark walls, seen from above. One square is chequered.",
        goal="The ball rests on the chequered square.",
        moves="Roll the ball along the open corridors.",
        lane_rule="The ball never passes through or over a wall.",
        off_lane="crosses a wall",
    ),
    "hanoi": Kind(
        domain="structured_puzzles",
        skills=("planning",),
        make=make_hanoi,
        can_move=top_disc,
        scene="A Tower of Hanoi is seen from the side: discs on three pegs, one with a chequered base.",
        goal="All discs are stacked on the peg with the chequered base, from the largest up to the smallest.",
        moves="Lift a disc clear of its peg, carry it across, and lower it onto another peg.",
        lane_rule="A disc gets on and off a peg only over the peg's tip, and is never set down elsewhere.",
        off_lane="is beside the pegs, below their tips",
        piece_rule=(
            "One disc moves at a time, from the top of its stack, never onto a smaller one.",
            hanoi_foul,
        ),
    ),
    "sorting": Kind(
        domain="visual_organization",
        skills=("attribute_grounding", "planning"),
        make=make_sorting,
        can_move=free_place,
        scene="Balls of different sizes lie on a board with a row of empty trays, seen from above.",
        goal="Each tray holds one ball, in order of size from the smallest on the left to the largest.",
        moves="Move the balls into the trays, in any order.",
        lane_rule="Every ball stays over the board.",
        off_lane="leaves the board",
    ),
    "blockers": Kind(
        domain="physical_manipulation",
        skills=("affordance", "physics", "planning"),
        make=make_blockers,
        can_move=clear_slide,
        scene="Seen from above, long blocks bar a groove that leads from a ball to a chequered square.",
        goal="The ball rests on the chequered square.",
        moves="Slide blocks out of the way, and roll the ball along the groove.",
        lane_rule="The ball stays in the groove; a block slides only along its length, inside the frame.",
        off_lane="leaves its track",
        piece_rule=("No piece passes through or over another.", collision),
    ),
}
