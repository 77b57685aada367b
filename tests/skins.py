"""Seeded skins in VR-Bench's layout: sprites of several colours, on tiles with a texture."""

import json

import cv2
import numpy as np
from PIL import Image

CELL = 48
MAZE = ["#######", "#S..#G#", "###.#.#", "#...#.#", "#.###.#", "#.....#", "#######"]
ROOM = ["#######", "#.....#", "#SB..G#", "#.....#", "#######"]


def centre(cell):
    return np.add(cell, 0.5) * CELL


def along(stops, frames_a_square=8):
    points = centre(np.array(stops, float))
    lengths = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    places = np.linspace(0, lengths[-1], int(lengths[-1] / CELL * frames_a_square) + 1)
    return np.column_stack([np.interp(places, lengths, axis) for axis in points.T])


class Skin:
    def __init__(self, seed, rows):
        self.rng, self.rows = np.random.default_rng(seed), rows
        floor, wall = self._tile(), self._tile()
        self.piece, self.box, target = self._sprite(), self._sprite(), self._sprite()
        self.board = np.vstack([np.hstack([wall if cell == "#" else floor for cell in row]) for row in rows])
        self._paste(self.board, target, self.place("G"))

    def _tile(self):
        grain = cv2.resize(self.rng.normal(0, self.rng.uniform(4, 22), (12, 12)), (CELL, CELL))[..., None]
        return (self.rng.uniform(40, 215, 3) + grain).clip(0, 255).astype(np.uint8)

    def _sprite(self):
        sprite = np.zeros((CELL, CELL, 4), np.uint8)
        for reach in (22, 15, 12, 9, 6):
            middle = (CELL // 2 + self.rng.integers(reach - 22, 23 - reach, 2)).tolist()
            axes, colour = (reach, int(reach * self.rng.uniform(0.6, 1))), self.rng.integers(0, 256, 3).tolist()
            cv2.ellipse(sprite, middle, axes, int(self.rng.integers(180)), 0, 360, (*colour, 255), -1)
        return sprite

    @staticmethod
    def _paste(frame, sprite, at):
        left, top = np.rint(at - CELL / 2).astype(int)
        np.copyto(frame[top : top + CELL, left : left + CELL], sprite[..., :3], where=sprite[..., 3:] > 0)

    def place(self, letter):
        return next(centre((row.index(letter), y)) for y, row in enumerate(self.rows) if letter in row)

    def film(self, piece, box=(), turns=False):
        """With `turns`, the piece faces another way every half second."""
        frames = [self.board.copy() for _ in piece]
        for frame, at in zip(frames, box, strict=False):
            self._paste(frame, self.box, at)
        for index, (frame, at) in enumerate(zip(frames, piece, strict=True)):
            self._paste(frame, np.rot90(self.piece, index // 12) if turns else self.piece, at)
        return frames

    def save(self, root):
        """As one VR-Bench puzzle."""
        folder, boxes = root / "eval" / "game" / "1" / "easy", [self.place("B")] if self.rows is ROOM else []
        for name in ("images", "states"):
            (folder / name).mkdir(parents=True)
        Image.fromarray(self.film([self.place("S")], boxes)[0]).save(folder / "images" / "easy_0001.png")

        def entity(at):
            return {"pixel_pos": dict(zip("xy", at, strict=True)), "bbox": {"width": CELL, "height": CELL}}

        entities = {"player": entity(self.place("S")), "goal": entity(self.place("G")), "boxes": [*map(entity, boxes)]}
        grid = {"data": [[int(cell == "#") for cell in row] for row in self.rows]}
        state = {"game_type": "sokoban" if boxes else "maze", "entities": entities, "grid": grid}
        (folder / "states" / "easy_0001.json").write_text(json.dumps(state))
        return root
