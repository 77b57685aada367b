"""Shaded pictures and clips of a puzzle: the scenery is drawn once, and sprites are laid over it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kit.items import CANVAS
from kit.suites.builtin.puzzles.model import COLOURS, Box, Point, Puzzle, State, spot, spots

LOOK = 1  # part of each picture's file name: raise it when the drawing changes
FPS = 24
FRAMES = 5 * FPS
MARGIN = 24  # room for a shadow
LIGHT = np.array([-0.38, -0.52, 0.765], np.float32)  # from the upper left
# Colour, corner radius and bevel; a negative bevel is sunk into what lies beneath.
MATERIALS = {
    "board": ((240, 239, 236), 22, 6),
    "hollow": ((208, 208, 206), 16, -7),
    "wall": ((74, 77, 84), 11, 9),
    "flag": ((250, 250, 250), 5, 1),
}


@lru_cache(maxsize=64)
def solid(
    boxes: tuple[Box, ...], colour: tuple[int, int, int], radius: float, bevel: float, chequered: bool = False
) -> tuple[Image.Image, int, int]:
    """Rounded boxes as one lit RGBA body with its shadow, and where its top left corner goes."""
    corners = np.array(boxes)
    left, top = (int(edge) - MARGIN for edge in corners[:, :2].min(0))
    right, bottom = (int(edge) + MARGIN for edge in corners[:, 2:].max(0))
    x, y = np.arange(left, right, dtype=np.float32) + 0.5, np.arange(top, bottom, dtype=np.float32) + 0.5
    depth = np.full((len(y), len(x)), -1, np.float32)  # distance inside the outline
    for x0, y0, x1, y1 in boxes:
        rows, columns = (
            slice(int(y0 - top) - 2, int(y1 - top) + 2),
            slice(int(x0 - left) - 2, int(x1 - left) + 2),
        )
        dx = np.maximum(x0 - x[columns], x[columns] - x1) + radius
        dy = np.maximum(y0 - y[rows], y[rows] - y1)[:, None] + radius
        inside = radius - np.hypot(dx.clip(0), dy.clip(0)) - np.maximum(dx, dy).clip(None, 0)
        depth[rows, columns] = np.maximum(depth[rows, columns], inside)
    tilt = (1 - depth / abs(bevel)).clip(0, 1)  # the edge is a quarter circle
    down, across = np.gradient(depth * (1 if bevel > 0 else -1))
    lit = (np.sqrt(1 - tilt**2) * LIGHT[2] - tilt * (across * LIGHT[0] + down * LIGHT[1])).clip(0, 1)
    shade = 0.5 + 0.5 * lit / LIGHT[2] * np.where(lit > LIGHT[2], 1 - (lit - LIGHT[2]) / 2, 1)
    if chequered:
        cell = min(corners[0, 2:] - corners[0, :2]) / (4 if len(x) == len(y) else 2)
        shade *= 1 - 0.82 * (((x - corners[0, 0]) // cell + (y[:, None] - corners[0, 1]) // cell) % 2)
    cover = (depth + 0.5).clip(0, 1)
    shadow = cv2.blur(cv2.blur(np.roll(cover, (7, 4), (0, 1)), (13, 13)), (13, 13)) * (0.36 * (bevel > 1))
    alpha = cover + shadow * (1 - cover)
    body, gloss = cover / alpha.clip(1e-6), 110 * ((lit - 0.93) / 0.07).clip(0) ** 3
    planes = [(shade * channel + gloss) * body for channel in colour]
    return Image.fromarray(np.dstack([*planes, alpha * 255]).clip(0, 255).astype(np.uint8)), left, top


@lru_cache(maxsize=8)
def backdrop(puzzle: Puzzle) -> Image.Image:
    """The scene without its pieces."""
    table = np.linspace(204, 180, CANVAS[1])[:, None, None] + (0, 1, 4) - puzzle.table % 128
    image = Image.fromarray(table.astype(np.uint8).repeat(CANVAS[0], axis=1))
    for material, boxes in puzzle.scenery:
        layer, left, top = solid(boxes, *MATERIALS[material], material == "flag")
        image.paste(layer, (left, top), layer)
    return image


def draw(puzzle: Puzzle, centres: Sequence[Point]) -> NDArray[np.uint8]:
    image = backdrop(puzzle).copy()
    # Lower pieces first, as shadows fall downwards onto them.
    for piece, (x, y) in sorted(zip(puzzle.pieces, centres, strict=True), key=lambda pair: -pair[1][1]):
        width, height = piece.size
        radius = 20 if piece.shape == "block" else height / 2
        box = (-width / 2, -height / 2, width / 2, height / 2)
        sprite, left, top = solid((box,), COLOURS[piece.colour], radius, radius)
        image.paste(sprite, (round(x + left), round(y + top)), sprite)
    return np.asarray(image)


def glide(puzzle: Puzzle, route: Sequence[State], frames: int = FRAMES) -> Iterator[list[Point]]:
    """The pieces' centres in each frame of a route, with a short rest at each end."""

    def mover(move: tuple[State, State]) -> int:
        return int(np.flatnonzero(np.subtract(*move))[0])

    strokes = []  # successive moves of one piece make one stroke
    for piece, moves in groupby(pairwise(route), mover):
        states, path = list(moves), []
        for before, after in states:
            here, there = spot(puzzle, before, piece), spot(puzzle, after, piece)
            carried = [(here[0], puzzle.aisle), (there[0], puzzle.aisle)] if puzzle.aisle else []
            path += [here, *carried, there]
        strokes.append((piece, states[0][0], np.array(path)))
    for clock in np.linspace(-0.04, 1.06, frames).clip(0, 1) * len(strokes):
        index = min(int(clock), len(strokes) - 1)
        piece, state, points = strokes[index]
        along = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
        travelled = along[-1] * (1 - np.cos(np.pi * (clock - index))) / 2
        centres = spots(puzzle, state)
        centres[piece] = np.interp(travelled, along, points[:, 0]), np.interp(travelled, along, points[:, 1])
        yield centres
