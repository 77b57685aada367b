"""Scenes with people, seen from above. Drivers and walkers apply a rule to what the picture shows."""

import math
from random import Random

from pymunk import Body, Vec2d

from kit.suites.builtin.scenes.world import (
    COLOURS,
    DARK,
    GREEN,
    INFLECTION_S,
    RED,
    STAGE,
    STONE,
    WHITE,
    Colour,
    Ending,
    Kind,
    Point,
    Points,
    World,
    disc,
    rectangle,
)

DOMAIN = "Sociology & Humanities"
ROWS = (1.35, 3.45, 5.55, 7.65)


def person(world: World, at: Point, shirt: Colour, *, angle: float = math.pi, mass: float = 0) -> Body:
    body = world.add(rectangle(0.8, 1.5, corner=0.39), at, shirt, angle=angle, mass=mass, trail=mass > 0)
    world.paint(disc(0.3, (0.2, 0)), (214, 164, 124), "ball", on=body)
    world.paint(disc(0.35, (0.04, 0)), (78, 52, 38), "ball", on=body)
    return body


def traffic(world: World, cause: int, rng: Random) -> Ending:
    """The cause is the phase of the lights."""
    centre, speed = Vec2d(8 + rng.uniform(-1, 1), 4.5), rng.uniform(1.8, 2.2)
    world.paint(rectangle(17, 10, STAGE / 2), (196, 200, 190))
    for size in [(40, 2.9), (2.9, 40)]:
        world.paint(rectangle(*size, centre), (72, 76, 86))
    cars = {}
    for arm, name in enumerate(rng.sample(list(COLOURS), 4)):
        ahead = Vec2d(*[(1, 0), (-1, 0), (0, 1), (0, -1)][arm])
        right, light = -ahead.perpendicular(), GREEN if arm == cause else RED
        for distance in range(2, 11):
            dash = (0.5, 0.08) if ahead.x else (0.08, 0.5)
            world.paint(rectangle(*dash, centre - ahead * distance, corner=0), WHITE)
        line = (0.3, 1.3) if ahead.x else (1.3, 0.3)
        world.paint(rectangle(*line, centre - ahead * 1.6 + right * 0.75), light)
        lamp = centre - ahead * 2.3 + right * 2.3
        world.paint(rectangle(1.4, 1.4, lamp, corner=0.3), DARK, "block")
        world.paint(disc(0.55, lamp), light, "ball")
        start = centre - ahead * (3.5 + speed * INFLECTION_S) + right * 0.72
        car = world.add(rectangle(1.9, 1.05, corner=0.3), start, COLOURS[name], angle=ahead.angle, mass=1)
        world.paint(rectangle(1.15, 0.8, (-0.1, 0), corner=0.2), DARK, on=car)
        world.paint(rectangle(0.62, 0.8, (-0.17, 0), corner=0.1), COLOURS[name], on=car)
        cars[name] = car, ahead, light

    def drive() -> None:
        for car, ahead, light in cars.values():
            room = max(0, (centre - car.position).dot(ahead) - 2.8)
            braking = speed * min(1, math.sqrt(room / 0.6))
            pulling_away = speed + 0.7 * max(0, world.time - INFLECTION_S)
            car.velocity = ahead * (braking if light == RED else pulling_away)

    world.rules.append(drive)
    return Ending(
        lambda: [(cars[name][0].position - centre).dot(cars[name][1]) > 2 for name in COLOURS],
        lambda seen: [
            bool(((seen[colour][:, :2] - centre) @ cars[name][1]).max() > -0.5) for name, colour in COLOURS.items()
        ],
        tuple(COLOURS.values()),
    )


def queue(world: World, cause: int, rng: Random) -> Ending:
    """The cause is which counter one group of customers waits at."""
    world.paint(rectangle(17, 10, STAGE / 2), (206, 200, 190))
    for column in range(16):
        for row in range(9):
            world.paint(rectangle(0.95, 0.95, (column + 0.5, row + 0.5)), (238, 233, 224))
    names, lengths = rng.sample(list(COLOURS), 4), [rng.randint(2, 3), rng.randint(2, 3)] * 2
    lengths[cause] = 0
    for y, name, length in zip(ROWS, names, lengths, strict=True):
        world.add(rectangle(1.5, 1.8, corner=0.15), (13.9, y), COLOURS[name])
        world.paint(rectangle(0.45, 0.7, (14.2, y + 0.3)), DARK, "block")
        person(world, (15.25, y), WHITE)
        for place in range(length):
            person(world, (12.4 - 1.25 * place, y), STONE, angle=0)
    shopper = person(world, (0.6, 4.5 + rng.uniform(-0.3, 0.3)), RED, angle=0, mass=1)

    def walk() -> None:
        x, y = shopper.position
        shortest = ROWS[lengths.index(min(lengths))]
        turn = min(1, 3 * max(0, world.time - INFLECTION_S))
        shopper.angle = turn * math.atan2(shortest - y, 1.6)
        shopper.velocity = shopper.rotation_vector * min(3.2, 3 * (12.4 - x))

    world.rules.append(walk)
    return Ending(
        lambda: [shopper.position.get_distance((12.4, ROWS[names.index(name)])) < 1 for name in COLOURS],
        lambda seen: _row_reached(seen[RED][-1:], 8, names),  # behind the longest queue
        (RED,),
    )


def occlusion(world: World, cause: int, rng: Random) -> Ending:
    """The cause is the direction of the pass."""
    for stripe in range(8):
        grass = (70, 150, 76) if stripe % 2 else (80, 162, 84)
        world.paint(rectangle(2.1, 10, (2 * stripe + 1, 4.5), corner=0), grass)
    names, start = rng.sample(list(COLOURS), 4), Vec2d(1.7, 4.5 + rng.uniform(-0.8, 0.8))
    person(world, start - (1.1, 0), DARK, angle=0)
    players = {name: person(world, (14.6, y), COLOURS[name]) for name, y in zip(names, ROWS, strict=True)}
    ball = world.add(disc(0.55), start, WHITE, style="ball", mass=1, trail=True)
    ball.velocity = (Vec2d(14, ROWS[cause]) - start) / 3.9
    for stripe in range(4):
        world.paint(rectangle(0.62, 10, (7.6 + 0.6 * stripe, 4.5)), RED if stripe % 2 else WHITE, "roof")
    return Ending(
        lambda: [(ball, players[name]) in world.touched for name in COLOURS],
        lambda seen: _row_reached(seen[WHITE], 13, names),
        (WHITE,),
    )


def _row_reached(path: Points, line: float, names: list[str]) -> list[bool]:
    """For each colour, whether the path is in its row when it first gets past `line`."""
    arrival = path[path[:, 0] > line][:1, 1]
    return [bool((abs(arrival - ROWS[names.index(name)]) < 1).any()) for name in COLOURS]


TRAFFIC = Kind(
    traffic,
    DOMAIN,
    "Transportation Behavior",
    "Seen from above, four cars approach a crossroads with traffic lights.",
    "Which car will drive through the crossroads next?",
    tuple(f"The {name} car" for name in COLOURS),
)
QUEUE = Kind(
    queue,
    DOMAIN,
    "Public Social Behavior",
    "Seen from above, a shopper in red, who is in a hurry, walks towards four open counters.",
    "The shopper in red is in a hurry. Which counter will they go to?",
    tuple(f"The {name} counter" for name in COLOURS),
)
OCCLUSION = Kind(
    occlusion,
    DOMAIN,
    "Sports Activity Behavior",
    "Seen from above, a pass rolls towards a striped awning. Four players wait on the other side.",
    "The ball will roll under the awning. Which player will it reach?",
    tuple(f"The player in {name}" for name in COLOURS),
)
