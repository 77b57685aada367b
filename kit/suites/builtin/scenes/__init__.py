"""Seeded scenes that serve both CGDJ tracks, each with a twin that differs in one visible cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from string import ascii_uppercase as LETTERS
from typing import Any

from kit.files import digest
from kit.items import Event, Question, Span
from kit.media.writing import write_video
from kit.suites.builtin.scenes.drawing import frames
from kit.suites.builtin.scenes.nature import COLLISION, PENDULUM, RAMP, SUPPORT
from kit.suites.builtin.scenes.society import OCCLUSION, QUEUE, TRAFFIC
from kit.suites.builtin.scenes.world import END_S, FPS, INFLECTION_S, Kind, World

KINDS = (RAMP, TRAFFIC, COLLISION, QUEUE, SUPPORT, OCCLUSION, PENDULUM)  # the domains take turns
REVISION = 1  # raise it when a rule or the drawing changes, so that stored videos are made again
CUT = round(INFLECTION_S * FPS)
SEGMENTS = {"before": range(CUT), "gold": range(CUT, round(END_S * FPS))}


@dataclass(frozen=True)
class Scene:
    id: str
    pair: str
    kind: Kind
    world: World
    outcome: str


def questions(folder: Path, count: int, seed: int) -> list[Question]:
    """`count` scenes, rounded up to whole pairs. Their videos stop before the inflection point."""
    items = []
    for number, twins in enumerate(pairs(count, seed)):
        options = _options(twins, number, seed)
        items += [
            Question(
                **_shared_fields(scene),
                video=_video(folder, scene, "before"),
                question=scene.kind.question,
                options=options,
                answer=LETTERS[options.index(scene.outcome)],
            )
            for scene in twins
        ]
    return items


def events(folder: Path, count: int, seed: int) -> list[Event]:
    """The same scenes as `questions`, under the same ids."""
    return [
        Event(
            **_shared_fields(scene),
            before=Span(_video(folder, scene, "before")),
            gold=Span(_video(folder, scene, "gold")),
            twin_gold=Span(_video(folder, twin, "gold")),
            description=scene.kind.description,
        )
        for twins in pairs(count, seed)
        for scene, twin in (twins, twins[::-1])
    ]


def pairs(count: int, seed: int) -> Iterator[list[Scene]]:
    """Simulate each pair of twins. Nothing is drawn."""
    for number in range((count + 1) // 2):
        lap, place = divmod(number, len(KINDS))
        kind = KINDS[place]
        pair = f"{kind.build.__name__}{f'-seed{seed}' if seed else ''}-{lap + 1}"
        first = (lap + Random(f"{seed} {place}").randrange(2)) % 2  # two laps use all four causes
        causes = Random(f"{pair} order").sample([first, first + 2], 2)  # so that an id hints at nothing
        twins = []
        for letter, cause in zip("ab", causes, strict=True):
            world = World()
            ending = kind.build(world, cause, Random(pair))
            world.run()
            (outcome,) = (option for option, true in zip(kind.options, ending(), strict=True) if true)
            twins.append(Scene(pair + letter, pair, kind, world, outcome))
        yield twins


def _options(twins: list[Scene], number: int, seed: int) -> tuple[str, ...]:
    """Order the options so that every two pairs use each letter once as an answer."""
    places = Random(f"{seed} letters {number // 2}").sample(range(4), 4)
    right = [scene.outcome for scene in twins]
    wrong = [option for option in twins[0].kind.options if option not in right]
    Random(f"{twins[0].pair} options").shuffle(wrong)
    options = wrong + right if number % 2 else right + wrong
    return tuple(options[place] for place in places)


def _shared_fields(scene: Scene) -> dict[str, Any]:
    return {
        "id": scene.id,
        "domain": scene.kind.domain,
        "subdomain": scene.kind.subdomain,
        "group": scene.pair,
        "columns": {"scene": scene.id, "twin": scene.pair, "task": scene.kind.build.__name__},
    }


def _video(folder: Path, scene: Scene, segment: str) -> Path:
    world = scene.world
    # Rounded, so that a machine whose sines differ in the last digit finds the same files.
    layout = [
        [part.colour, [round(1000 * x) for x in (*world.poses[part.body][0], *part.outline[0])]] for part in world.parts
    ]
    path = folder / f"{scene.id}-{digest([REVISION, layout, scene.outcome])[:10]}-{segment}.mp4"
    if not path.exists():
        write_video(path, frames(world, SEGMENTS[segment]), FPS)
    return path
