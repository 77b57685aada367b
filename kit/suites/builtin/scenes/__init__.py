"""Seeded simulations whose outcome follows from one visible cause."""

import json
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from kit.common.files import digest
from kit.errors import KitError
from kit.suites.builtin.scenes.drawing import SCALE
from kit.suites.builtin.scenes.nature import COLLISION, PENDULUM, RAMP, SUPPORT
from kit.suites.builtin.scenes.society import OCCLUSION, QUEUE, TRAFFIC
from kit.suites.builtin.scenes.world import FPS, INFLECTION_S, Ending, World

# The domains take turns. The names and their order are part of every scene's identity.
KINDS = {
    "ramp": RAMP,
    "traffic": TRAFFIC,
    "collision": COLLISION,
    "queue": QUEUE,
    "support": SUPPORT,
    "occlusion": OCCLUSION,
    "pendulum": PENDULUM,
}
CUT = round(INFLECTION_S * FPS)  # the first frame of the future


@dataclass(frozen=True)
class Scene:
    kind: str
    pair: str  # it seeds the layout, which twins share
    letter: str
    cause: int

    @property
    def id(self) -> str:
        return self.pair + self.letter

    def text(self) -> str:
        return json.dumps([self.kind, self.pair, self.letter, self.cause])

    @classmethod
    def parse(cls, text: str) -> Scene:
        try:
            scene = cls(*json.loads(text))
        except ValueError, TypeError:
            scene = None
        if not scene or scene.kind not in KINDS or scene.cause not in range(4):
            raise KitError(f"{text[:60]!r} is not a built-in scene, as `kit conditions --targets` writes them.")
        return scene


@dataclass(frozen=True)
class Simulation:
    world: World
    outcome: str  # the option that came true
    ending: Ending


@lru_cache(maxsize=64)
def simulate(scene: Scene) -> Simulation:
    world, kind = World(), KINDS[scene.kind]
    ending = kind.build(world, scene.cause, Random(scene.pair))
    world.run()
    (outcome,) = (option for option, true in zip(kind.options, ending.simulated(), strict=True) if true)
    return Simulation(world, outcome, ending)


def layout(scene: Scene) -> str:
    """Where everything starts, to the pixel, whatever its colour."""
    world = World()
    KINDS[scene.kind].build(world, scene.cause, Random(scene.pair))
    places = ((*part.body.position, part.body.angle, *part.outline[0]) for part in world.parts)
    return digest([scene.kind, [[round(SCALE * number) for number in place] for place in places]])
