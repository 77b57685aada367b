"""Shaded pictures and clips of a puzzle: the scenery is drawn once, and sprites are laid over it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from math import dist

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from kit.common.opencv import cv2
from kit.flatten import font
from kit.items import CANVAS
from kit.suites.builtin.puzzles.model import COLOURS, Box, Lock, Piece, Point, Puzzle, State, spots

DRAWING_VERSION = 1  # part of each picture's file name: raise it when the drawing changes
FPS = 24
MARGIN = 24  # room for a shadow
LIGHT = np.array([-0.38, -0.52, 0.765], np.float32)  # from the upper left
# Colour, corner radius and bevel; a negative bevel is sunk into what lies beneath.
MATERIALS = {
    "board": ((240, 239, 236), 22, 6),
    "hollow": ((208, 208, 206), 16, -7),
    "wall": ((74, 77, 84), 11, 9),
    "flag": ((250, 250, 250), 5, 1),
    "trap": ((24, 24, 28), 8, -5),
}
INK = (30, 30, 34)
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Look:
    words: str = ""  # for the prompt
    is_flat: bool = False
    tint: tuple[float, float, float] = (1, 1, 1)  # of all scenery
    grain: tuple[float, float] | None = None  # the texture's blur, across and down
    depth: float = 0  # of the texture


LOOKS = {
    "shaded": Look(),
    "flat": Look(" It is drawn in flat colours.", is_flat=True),
    "wood": Look(
        " The scenery is made of wood, whose grain is no obstacle.", False, (0.97, 0.82, 0.64), (60, 1.2), 0.05
    ),
    "paper": Look(" The scenery is cut from rough paper.", True, (1, 0.97, 0.9), (1.2, 1.2), 0.035),
}


def solid(
    boxes: tuple[Box, ...], colour: Colour, radius: float, bevel: float, chequered: bool, is_flat: bool
) -> tuple[Image.Image, int, int]:
    """Rounded boxes as one lit RGBA body with its shadow, and where its top left corner goes."""
    corners = np.array(boxes)
    left, top = (int(edge) - MARGIN for edge in corners[:, :2].min(0))
    right, bottom = (int(edge) + MARGIN for edge in corners[:, 2:].max(0))
    x, y = np.arange(left, right, dtype=np.float32) + 0.5, np.arange(top, bottom, dtype=np.float32) + 0.5
    depth = np.full((len(y), len(x)), -1, np.float32)  # distance inside the outline
    for x0, y0, x1, y1 in boxes:
        rows, columns = slice(int(y0 - top) - 2, int(y1 - top) + 2), slice(int(x0 - left) - 2, int(x1 - left) + 2)
        dx = np.maximum(x0 - x[columns], x[columns] - x1) + radius
        dy = np.maximum(y0 - y[rows], y[rows] - y1)[:, None] + radius
        inside = radius - np.hypot(dx.clip(0), dy.clip(0)) - np.maximum(dx, dy).clip(None, 0)
        depth[rows, columns] = np.maximum(depth[rows, columns], inside)
    tilt = (1 - depth / abs(bevel)).clip(0, 1)  # the edge is a quarter circle
    down, across = np.gradient(depth * (1 if bevel > 0 else -1))
    lit = (np.sqrt(1 - tilt**2) * LIGHT[2] - tilt * (across * LIGHT[0] + down * LIGHT[1])).clip(0, 1)
    shade = 0.5 + 0.5 * lit / LIGHT[2] * np.where(lit > LIGHT[2], 1 - (lit - LIGHT[2]) / 2, 1)
    if is_flat:
        lit, shade = np.zeros_like(lit), np.ones_like(shade)
    if chequered:
        cell = min(corners[0, 2:] - corners[0, :2]) / (4 if len(x) == len(y) else 2)
        shade *= 1 - 0.82 * (((x - corners[0, 0]) // cell + (y[:, None] - corners[0, 1]) // cell) % 2)
    cover = (depth + 0.5).clip(0, 1)
    darkness = 0.36 if bevel > 1 and not is_flat else 0
    shadow = cv2.blur(cv2.blur(np.roll(cover, (7, 4), (0, 1)), (13, 13)), (13, 13)) * darkness
    alpha = cover + shadow * (1 - cover)
    body, gloss = cover / alpha.clip(1e-6), 110 * ((lit - 0.93) / 0.07).clip(0) ** 3
    planes = [(shade * channel + gloss) * body for channel in colour]
    return Image.fromarray(np.dstack([*planes, alpha * 255]).clip(0, 255).astype(np.uint8)), left, top


# Apart, so that scenery, which is large and often new, does not push out the pieces.
_scenery, _sprite = lru_cache(maxsize=64)(solid), lru_cache(maxsize=512)(solid)


@lru_cache(maxsize=8)
def backdrop(puzzle: Puzzle) -> Image.Image:
    """The scene without its pieces, keys and doors."""
    look = LOOKS[puzzle.look or "shaded"]
    table = np.linspace(204, 204 if look.is_flat else 180, CANVAS[1])[:, None, None] + (0, 1, 4) - puzzle.table % 128
    image = Image.fromarray(table.astype(np.uint8)).resize(CANVAS, Image.Resampling.NEAREST)
    for material, boxes in puzzle.scenery:
        layer, left, top = _scenery(boxes, *MATERIALS[material], material == "flag", look.is_flat)
        image.paste(layer, (left, top), layer)
        if material == "trap":  # each has a cross
            for x0, y0, x1, y1 in np.add(boxes, (24, 24, -24, -24)):
                for ends in ((x0, y0, x1, y1), (x0, y1, x1, y0)):
                    ImageDraw.Draw(image).line(ends, (150, 150, 156), 6)
    for piece in puzzle.pieces:
        if piece.number and piece.goal is not None:
            corner = np.subtract(piece.places[piece.goal], 0.58 * piece.size[0])
            ImageDraw.Draw(image).text(tuple(corner), str(piece.number), INK, font(26, bold=True), "mm")
    return Image.fromarray((np.asarray(image) * _texture(look)).clip(0, 255).astype(np.uint8)) if look.grain else image


@lru_cache
def _texture(look: Look) -> NDArray[np.float32]:
    assert look.grain
    noise = np.random.default_rng(0).standard_normal(CANVAS[::-1], np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), sigmaX=look.grain[0], sigmaY=look.grain[1])
    return np.asarray((1 + look.depth * grain / grain.std())[..., None] * look.tint, np.float32)


@lru_cache(maxsize=8)
def _with_locks(puzzle: Puzzle, opened: tuple[int, ...]) -> NDArray[np.uint8]:
    image = backdrop(puzzle).copy()
    for index, lock in enumerate(puzzle.locks):
        if not (opened and opened[index]):
            _draw_lock(ImageDraw.Draw(image), lock, puzzle.pieces[0])
    return np.asarray(image)


def draw(puzzle: Puzzle, centres: Sequence[Point], opened: Sequence[int] = ()) -> NDArray[np.uint8]:
    """`opened` says for each lock whether it is gone."""
    frame, is_flat = _with_locks(puzzle, tuple(opened)).copy(), LOOKS[puzzle.look or "shaded"].is_flat
    # Lower pieces first, as shadows fall downwards onto them.
    for piece, (x, y) in sorted(zip(puzzle.pieces, centres, strict=True), key=lambda pair: -pair[1][1]):
        width, height = piece.size
        radius = 20 if piece.shape == "block" else height / 2
        box = (-width / 2, -height / 2, width / 2, height / 2)
        sprite, left, top = _sprite((box,), COLOURS[piece.colour], radius, radius, False, is_flat)
        left, top = round(x + left), round(y + top)
        x0, y0, x1, y1 = (max(0, edge) for edge in (left, top, left + sprite.width, top + sprite.height))
        patch = Image.fromarray(frame[y0:y1, x0:x1])  # a whole frame would take longer to copy than to draw
        patch.paste(sprite, (left - x0, top - y0), sprite)
        if piece.number:
            middle = round(x) - x0, round(y) - y0
            ImageDraw.Draw(patch).text(middle, str(piece.number), INK, font(52, bold=True), "mm")
        frame[y0:y1, x0:x1] = np.asarray(patch)
    return frame


def draw_state(puzzle: Puzzle, state: State) -> NDArray[np.uint8]:
    return draw(puzzle, spots(puzzle, state), state[len(puzzle.pieces) :])


def _draw_lock(pen: ImageDraw.ImageDraw, lock: Lock, ball: Piece) -> None:
    colour, unit = COLOURS[lock.colour], ball.size[0] / 10

    def box(place: int, *edges: float) -> list[float]:
        return [float(edge) for edge in np.tile(ball.places[place], 2) + unit * np.array(edges)]

    pen.rounded_rectangle(box(lock.door, -7, -7, 7, 7), unit, colour, INK, 3)
    pen.ellipse(box(lock.door, -1.6, -3.2, 1.6, 0), INK)
    pen.rectangle(box(lock.door, -0.7, -1, 0.7, 3.4), INK)
    for ink, wider in ((INK, 0.35), (colour, 0)):  # an outline first, so that a yellow key shows on wood
        grown = wider * np.array([-1, -1, 1, 1])
        pen.ellipse(
            box(lock.key, *np.add(grown, (-6, -2.8, -0.4, 2.8))), outline=ink, width=round((1.7 + 2 * wider) * unit)
        )
        for edges in ((-1, -0.8, 6, 0.8), (2.2, 0, 3.4, 2.8), (4.8, 0, 6, 2.8)):
            pen.rectangle(box(lock.key, *grown + edges), ink)


def film(puzzle: Puzzle, route: Sequence[State], frames: int) -> Iterator[NDArray[np.uint8]]:
    opened = [0] * len(puzzle.locks)
    for centres in glide(puzzle, route, frames):
        for index, lock in enumerate(puzzle.locks):
            opened[index] |= dist(centres[0], puzzle.pieces[0].places[lock.key]) < puzzle.reach[0]
        yield draw(puzzle, centres, opened)


def glide(puzzle: Puzzle, route: Sequence[State], frames: int) -> Iterator[list[Point]]:
    """The pieces' centres in each frame of a route, with a short rest at each end."""

    def mover(move: tuple[State, State]) -> int:
        return int(np.flatnonzero(np.subtract(*move))[0])

    strokes = []  # successive moves of one piece make one stroke
    for piece, moves in groupby(pairwise(route), mover):
        stroke = list(moves)
        between = [stop for move in stroke for stop in _stops(puzzle, piece, *move)]
        stops = [spots(puzzle, stroke[0][0]), *between, spots(puzzle, stroke[-1][1])]
        points = np.array(stops, float)  # (stop, piece, xy)
        strokes.append((np.r_[0, np.hypot(*np.diff(points[:, piece], axis=0).T).cumsum()], points))
    strokes = strokes or [(np.zeros(1), np.array([spots(puzzle, route[0])], float))]
    for clock in np.linspace(-0.04, 1.06, frames).clip(0, 1) * len(strokes):
        index = min(int(clock), len(strokes) - 1)
        along, points = strokes[index]
        travelled = along[-1] * (1 - np.cos(np.pi * (clock - index))) / 2
        yield [
            (np.interp(travelled, along, xs), np.interp(travelled, along, ys)) for xs, ys in points.transpose(1, 2, 0)
        ]


def _stops(puzzle: Puzzle, piece: int, before: State, after: State) -> list[list[Point]]:
    """The pieces' centres wherever one move starts, turns or ends."""
    here, there = spots(puzzle, before), spots(puzzle, after)
    if puzzle.kind == "push" and before[1] != after[1]:  # the ball closes up to the block
        gap = np.subtract(here[1], here[0]) * (1 - puzzle.pieces[0].size[0] / dist(*here))
        return [[tuple(ball + gap), block] for ball, block in (here, there)]
    lifted = [(ends[piece][0], puzzle.aisle) for ends in (here, there)] if puzzle.aisle else []
    return [here, *([*here[:piece], point, *here[piece + 1 :]] for point in lifted), there]
