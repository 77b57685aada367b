"""A pymunk space that also knows how its bodies look. The stage is 16 by 9 units, with y upwards."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Literal

import numpy as np
import pymunk
from numpy.typing import NDArray
from pymunk import Body, Vec2d

STAGE = Vec2d(16, 9)
FPS = 24
INFLECTION_S, END_S = 1.5, 4.5
STEPS_PER_FRAME = 8

Point = tuple[float, float]
Colour = tuple[int, int, int]
Points = NDArray[np.float64]  # (n, 2)
Style = Literal["flat", "block", "ball", "roof"]  # flat is paint; a roof hides what passes below
Seen = Mapping[Colour, Points]  # what a clip shows of the moving things of each colour: (frame, x y angle)

COLOURS: dict[str, Colour] = {
    "blue": (40, 120, 225),
    "yellow": (250, 205, 45),
    "purple": (150, 75, 205),
    "orange": (245, 120, 30),
}
WHITE, DARK, STONE, WOOD = (248, 248, 244), (44, 48, 58), (112, 122, 138), (176, 120, 68)
RED, GREEN = (228, 48, 48), (40, 225, 105)


@dataclass(frozen=True)
class Ending:
    """Whether each option came true: in the simulation once it has run, and in any clip of the scene."""

    simulated: Callable[[], Iterable[bool]]
    seen: Callable[[Seen], Iterable[bool]]
    movers: tuple[Colour, ...]  # those that must travel continuously


@dataclass(frozen=True)
class Kind:
    """`build` gets a cause from 0 to 3. Twins get causes 0 and 2, or 1 and 3, and the same random numbers."""

    build: Callable[[World, int, Random], Ending]
    domain: str
    subdomain: str
    description: str
    question: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Part:
    body: Body
    outline: Points  # convex, about the body's centre
    colour: Colour
    style: Style


def rectangle(width: float, height: float, at: Point = (0, 0), corner: float = 0.06) -> Points:
    angles = np.linspace(0, np.pi / 2, 8) + np.arange(4)[:, None] * np.pi / 2
    centres = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * (width / 2 - corner, height / 2 - corner)
    arcs = centres[:, None] + corner * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return np.asarray(arcs.reshape(-1, 2) + at)


def disc(radius: float, at: Point = (0, 0)) -> Points:
    return rectangle(2 * radius, 2 * radius, at, corner=radius)


class World:
    def __init__(self) -> None:
        self.space = pymunk.Space()
        self.space.collision_slop = 0.005  # the default suits pixels, not units this large
        self.time = 0.0
        self.parts: list[Part] = []
        self.trails: list[Part] = []
        self.cords: list[tuple[Point, Body, float]] = []  # anchor, load, and when it lets go
        self.rules: list[Callable[[], None]] = []  # what drivers and walkers do, at every step
        self.touched: set[tuple[Body, Body]] = set()
        self.poses: dict[Body, list[tuple[float, float, float]]] = {}  # x, y, angle in each frame
        self.space.on_collision(begin=self._touch)

    def _touch(self, arbiter: pymunk.Arbiter, *_: object) -> None:
        first, second = arbiter.bodies
        self.touched |= {(first, second), (second, first)}

    def paint(self, outline: Points, colour: Colour, style: Style = "flat", on: Body | None = None) -> None:
        """Add something that is seen but never hit."""
        self.parts.append(Part(on or self.space.static_body, outline, colour, style))

    def add(
        self,
        outline: Points,
        at: Point,
        colour: Colour,
        *,
        style: Style = "block",
        mass: float = 0,
        angle: float = 0,
        bounce: float = 0.1,
        friction: float = 0.8,
        trail: bool = False,
    ) -> Body:
        """Add a solid, which is fixed in place unless it has a mass."""
        body = Body(body_type=Body.DYNAMIC if mass else Body.STATIC)
        body.position, body.angle = at, angle
        x, y = outline.max(axis=0)
        shape = pymunk.Circle(body, x) if style == "ball" else pymunk.Poly.create_box(body, (2 * x, 2 * y))
        shape.mass, shape.elasticity, shape.friction = mass, bounce, friction
        self.space.add(body, shape)
        self.paint(outline, colour, style, on=body)
        if trail:
            self.trails.append(self.parts[-1])
        return body

    def hold(self, body: Body, until: float, velocity: Point = (0, 0)) -> None:
        """Carry a body at a steady speed, free of gravity, and then let it go."""

        def update(body: Body, gravity: Vec2d, damping: float, dt: float) -> None:
            Body.update_velocity(body, gravity * (self.time >= until), damping, dt)

        body.velocity, body.velocity_func = velocity, update

    def run(self) -> None:
        self.poses = {part.body: [] for part in self.parts}
        dt = 1 / FPS / STEPS_PER_FRAME
        for step in range(round(END_S * FPS) * STEPS_PER_FRAME):
            self.time = step * dt
            if step % STEPS_PER_FRAME == 0:
                for body, poses in self.poses.items():
                    poses.append((*body.position, body.angle))
            for rule in self.rules:
                rule()
            self.space.step(dt)
