"""Scenes that mechanics decides."""

import math
from random import Random

from pymunk import PinJoint, Vec2d

from kit.suites.builtin.scenes.world import (
    COLOURS,
    DARK,
    INFLECTION_S,
    RED,
    STAGE,
    STONE,
    WHITE,
    WOOD,
    Ending,
    Kind,
    Seen,
    World,
    disc,
    rectangle,
)

FLOOR = 0.8
MECHANICS = ("Natural Sciences", "Physical Mechanics")


def room(world: World, rng: Random, gravity: float) -> None:
    world.space.gravity = (0, -gravity)
    wall = rng.choice([(226, 234, 242), (242, 234, 220), (224, 238, 228), (238, 228, 234)])
    world.paint(rectangle(17, 10, STAGE / 2), wall)
    world.add(rectangle(60, 2), (8, FLOOR - 1), (150, 140, 130))


def ramp(world: World, cause: int, rng: Random) -> Ending:
    """The cause is which way the top ramp slopes."""
    room(world, rng, gravity=34)
    middle, slope = 8 + rng.uniform(-0.4, 0.4), rng.uniform(0.36, 0.42)
    names = rng.sample(list(COLOURS), 4)
    for place, name in enumerate(names):
        world.paint(rectangle(3.6, 1.3, (middle + 3.6 * (place - 1.5), FLOOR + 0.6)), COLOURS[name])
    for place, height in enumerate([3.4, 1.4, 3.4, 1.4, 3.4]):
        world.add(rectangle(0.22, height), (middle + 3.6 * (place - 2), FLOOR + height / 2), STONE)
    world.add(rectangle(4, 0.36), (middle, 6.7), WOOD, angle=slope * (1 if cause < 2 else -1))
    for side in (-1, 1):
        tilt = rng.choice([-1, 1])
        plank = world.add(rectangle(3.6, 0.36), (middle + 3.5 * side, 3.7), WOOD, angle=slope * tilt)
        if tilt == side:  # a lip, so that the ball cannot jump the raised end
            world.add(rectangle(0.3, 1.5), plank.local_to_world((1.8 * side, 0.57)), WOOD, angle=plank.angle)
    ball = world.add(disc(0.55), (middle, 9.1), RED, style="ball", mass=1, trail=True)
    world.hold(ball, INFLECTION_S, (0, -0.75))
    world.cords.append(((middle, 10), ball, INFLECTION_S))

    def is_in_bin(x: float, y: float, rim: float) -> list[bool]:
        return [y < rim and abs(x - middle - 3.6 * (names.index(name) - 1.5)) < 1.8 for name in COLOURS]

    return Ending(
        lambda: is_in_bin(*ball.position, 2), lambda seen: is_in_bin(seen[RED][-1, 0], seen[RED][-1, 1], 2.9), (RED,)
    )


def collision(world: World, cause: int, rng: Random) -> Ending:
    """The cause is whether the white ball runs above or below the red ball's centre."""
    world.paint(rectangle(17, 10, STAGE / 2), (104, 62, 36))
    world.paint(rectangle(15, 8, STAGE / 2, corner=0.3), rng.choice([(30, 128, 88), (32, 112, 150)]))
    pockets = [Vec2d(x, y) for y in (7.9, 1.1) for x in (1.1, 14.9)]
    for pocket in pockets:
        world.paint(disc(1, pocket), (16, 18, 22))
    for y in (0, 9):
        world.add(rectangle(11.6, 1), (8, y), WOOD, bounce=0.8, friction=0)
    for x in (0, 16):
        world.add(rectangle(1, 4.6), (x, 4.5), WOOD, bounce=0.8, friction=0)
    heading, rise = (1 if cause % 2 else -1), (1 if cause < 2 else -1)
    target, radius = Vec2d(8 + heading * rng.uniform(1.2, 1.8), 4.5), 0.66
    aim = (STAGE / 2 + (6.9 * heading, 3.4 * rise) - target).normalized()
    start = target - 2 * radius * aim - (6.9 * heading, 0)
    white, red = (
        world.add(disc(radius), at, colour, style="ball", mass=1, bounce=0.97, friction=0, trail=True)
        for at, colour in [(start, WHITE), (target, RED)]
    )
    white.velocity = (3.9 * heading, 0)

    def sink() -> None:
        for ball in (white, red):
            for pocket in pockets:
                if ball.position.get_distance(pocket) < 1.1:
                    ball.velocity = (pocket - ball.position) * 4

    world.rules.append(sink)
    return Ending(
        lambda: [red.position.get_distance(pocket) < 1 for pocket in pockets],
        lambda seen: [math.dist(seen[RED][-1, :2], pocket) < 1.5 for pocket in pockets],
        (RED,),
    )


def support(world: World, cause: int, rng: Random) -> Ending:
    """The cause is whether one post stands under the plank or beyond its end."""
    room(world, rng, gravity=6)
    middle, side, height = 8 + rng.uniform(-0.6, 0.6), rng.choice([-1, 1]), rng.uniform(3.2, 3.6)
    for offset in (-5.4 if cause % 2 else -2.4, 2.4 if cause < 2 else 5.4):
        world.add(rectangle(0.8, height), (middle + side * offset, FLOOR + height / 2), STONE, friction=1.5)
    plank = world.add(rectangle(7.4, 0.55), (middle, 7.5), WOOD, mass=6)
    world.cords.append(((middle, 10), plank, INFLECTION_S))
    world.hold(plank, INFLECTION_S, (0, -1.4))
    for x, colour in zip((-1, 1), rng.sample(list(COLOURS.values()), 2), strict=True):
        ball = world.add(disc(0.65), (middle + x, 8.425), colour, style="ball", mass=0.5)
        world.hold(ball, INFLECTION_S, (0, -1.4))

    def resting(y: float, angle: float) -> list[bool]:
        is_level = abs(angle) < 0.15
        return [
            is_level and abs(y - FLOOR - height - 0.275) < 0.4,
            is_level and y < FLOOR + 1,
            angle > 0.3,
            angle < -0.3,
        ]

    return Ending(lambda: resting(plank.position.y, plank.angle), lambda seen: resting(*seen[WOOD][-1, 1:]), (WOOD,))


def pendulum(world: World, cause: int, rng: Random) -> Ending:
    """The cause is the rope's length: the ball clears both towers, the low one, or neither."""
    room(world, rng, gravity=9)
    pivot, side = Vec2d(8 + rng.uniform(-0.5, 0.5), 8.7), rng.choice([-1, 1])
    tall, low = rng.sample(["blue", "orange"], 2)
    towers = {
        name: [
            world.add(rectangle(1, 1), (pivot.x + x, FLOOR + 0.5 + level), COLOURS[name], mass=0.2, friction=0.5)
            for level in range(levels)
        ]
        for name, x, levels in [(tall, 1.1 * side, 4), (low, -1.1 * side, 2)]
    }
    length = (2.2, 6.3, 4.2, 4.2)[cause]
    start = pivot + Vec2d(0, -length).rotated(-side * math.radians(rng.uniform(72, 78)))
    ball = world.add(disc(0.7), start, RED, style="ball", mass=12, trail=True)
    world.space.add(PinJoint(world.space.static_body, ball, pivot))
    world.hold(ball, INFLECTION_S - 0.5)
    world.cords.append((pivot, ball, math.inf))
    world.paint(disc(0.2, pivot), DARK, "ball")

    options: list[set[str]] = [{"blue"}, {"orange"}, {"blue", "orange"}, set()]

    def touched() -> list[bool]:
        hit = {name for name, tower in towers.items() if any((ball, box) in world.touched for box in tower)}
        return [hit == option for option in options]

    def knocked(seen: Seen) -> list[bool]:
        """A tower is hit if it moves, and only a ball that swings down as far as the towers has hit or missed any."""
        hit = {name for name in towers if math.dist(*seen[COLOURS[name]][[0, -1], :2]) > 0.22}
        has_swung = bool(((seen[RED][:, 0] - pivot.x) * side > (-1 if hit else 1)).any())
        return [has_swung and hit == option for option in options]

    return Ending(touched, knocked, (RED,))


RAMP = Kind(
    ramp,
    *MECHANICS,
    "A red ball is lowered on a cord above three sloping ramps and four bins. The cord is about to let go.",
    "The cord is about to let go. In which bin will the ball end up?",
    tuple(f"The {name} bin" for name in COLOURS),
)
COLLISION = Kind(
    collision,
    *MECHANICS,
    "Seen from above, a white ball rolls across a billiard table towards a red ball.",
    "Which pocket will the red ball roll into?",
    tuple(f"The {row} {column} pocket" for row in ("top", "bottom") for column in ("left", "right")),
)
SUPPORT = Kind(
    support,
    "Natural Sciences",
    "Materials & Structures",
    "A plank that carries two balls is lowered on a cord above two posts. The cord is about to let go.",
    "The cord is about to let go. How will the plank come to rest?",
    ("Level, on both posts", "Flat on the floor", "With its left end down", "With its right end down"),
)
PENDULUM = Kind(
    pendulum,
    *MECHANICS,
    "A heavy red ball on a rope starts to swing. Two towers of blocks stand on the floor.",
    "Which towers will the ball hit?",
    ("Only the blue tower", "Only the orange tower", "Both towers", "Neither tower"),
)
