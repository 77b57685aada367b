"""Shaded, anti-aliased frames of a world that has been run."""

import copy
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pymunk import Body

from kit.common.opencv import cv2
from kit.media.picture import Pixels
from kit.suites.builtin.scenes.world import DARK, FPS, STAGE, Part, Points, World, disc

SCALE = 60  # pixels per unit: 960×540
SUBPIXEL_BITS = 4
TRAIL_FRAMES, TRAIL_OPACITY = 22, 0.35
SHADOW = np.array([0.07, -0.1])  # the light is at the top left
CIRCLE = disc(1)  # also the outward direction at each point of any outline


def frames(world: World, indices: range) -> Iterator[Pixels]:
    fixed = [part for part in world.parts if part.body.body_type == Body.STATIC and part.style != "roof"]
    moving = [part for part in world.parts if part.body.body_type != Body.STATIC]
    roofs = [part for part in world.parts if part.style == "roof"]
    backdrop = _backdrop(world, fixed)
    for index in indices:
        frame = backdrop.copy()
        for part in world.trails:
            path = np.array(world.poses[part.body])[max(0, index - TRAIL_FRAMES) : index + 1, :2][::-1]
            for age in range(len(path) - 1):
                width = 1.5 * part.outline.max() * (1 - age / TRAIL_FRAMES)
                _line(frame, path[age : age + 2], part.colour, width)
        for part in moving + roofs:
            _fill(frame, placed(world, part, index) + SHADOW, (0, 0, 0))
        cv2.addWeighted(frame, TRAIL_OPACITY, backdrop, 1 - TRAIL_OPACITY, 0, dst=frame)
        for anchor, body, until in world.cords:
            if index / FPS < until:
                _line(frame, np.array([anchor, world.poses[body][index][:2]]), DARK, 0.07)
        for part in moving + roofs:
            _shade(frame, world, part, index)
        yield frame


def scenery(world: World) -> Pixels:
    """The picture without all that moves."""
    still = copy.copy(world)
    still.parts = [part for part in world.parts if part.body.body_type == Body.STATIC]
    still.trails, still.cords = [], []
    return next(frames(still, range(1)))


def _backdrop(world: World, parts: list[Part]) -> Pixels:
    frame = np.zeros((int(STAGE.y * SCALE), int(STAGE.x * SCALE), 3), np.uint8)
    solids = [part for part in parts if part.style != "flat"]
    light = np.full(frame.shape[:2], 255, np.uint8)
    for part in parts:
        if part.style == "flat":
            _fill(frame, placed(world, part, 0), part.colour)
        else:
            _fill(light, placed(world, part, 0) + SHADOW, (165, 165, 165))
    y, x = np.ogrid[-1 : 1 : frame.shape[0] * 1j, -1 : 1 : frame.shape[1] * 1j]
    lamp = 1 - 0.07 * ((x + 0.2) ** 2 + (y + 0.3) ** 2)
    frame = (frame * (cv2.GaussianBlur(light, (0, 0), 4) * lamp / 255)[..., None]).astype(np.uint8)
    for part in solids:
        _shade(frame, world, part, 0)
    return frame


def placed(world: World, part: Part, index: int, inset: float = 0) -> Points:
    x, y, angle = world.poses[part.body][index]
    cos, sin = np.cos(angle), np.sin(angle)
    return np.asarray((part.outline - inset * CIRCLE) @ np.array([[cos, sin], [-sin, cos]]) + (x, y))


def _shade(frame: Pixels, world: World, part: Part, index: int) -> None:
    outline = placed(world, part, index)
    colour, centre = np.array(part.colour, float), outline.mean(axis=0)
    if part.style == "ball":  # ever smaller and brighter discs, towards the highlight
        radius = np.linalg.norm(outline[0] - centre)
        for depth in np.linspace(0, 0.92, 14):
            tone = colour * min(1, 0.62 + 0.9 * depth) + (255 - colour) * depth**3
            _fill(frame, centre + radius * (CIRCLE * (1 - depth) + depth * np.array([-0.35, 0.4])), tone)
    elif part.style == "flat":
        _fill(frame, outline, colour)
    else:  # a dark edge, a lit edge and the face
        inner = placed(world, part, index, inset=0.05)
        _fill(frame, outline, colour * 0.66)
        _fill(frame, inner + np.array([-0.02, 0.025]), colour + (255 - colour) * 0.4)
        _fill(frame, inner, colour)


def to_pixels(points: Points) -> Points:
    return np.asarray((points * (1, -1) + (0, STAGE.y)) * SCALE)


def _pixels(points: Points) -> NDArray[np.int32]:
    return np.asarray(np.rint(to_pixels(points) * 2**SUBPIXEL_BITS), np.int32)


def _fill(frame: Pixels, outline: Points, colour: Points | tuple[int, ...]) -> None:
    cv2.fillConvexPoly(frame, _pixels(outline), [float(c) for c in colour], cv2.LINE_AA, SUBPIXEL_BITS)


def _line(frame: Pixels, path: Points, colour: tuple[int, ...], width: float) -> None:
    thickness = max(1, round(width * SCALE))
    cv2.polylines(frame, [_pixels(path)], False, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
