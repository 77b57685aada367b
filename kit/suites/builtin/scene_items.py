"""The built-in scenes as items of both CGDJ tracks. Each has a twin that differs in one visible cause."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from kit.common.files import digest
from kit.errors import KitError, refuse, unknown
from kit.items import LETTERS, Item, Span
from kit.media.writing import write_video
from kit.suites.builtin.scenes import CUT, KINDS, Scene, layout, simulate
from kit.suites.builtin.scenes.drawing import frames
from kit.suites.builtin.scenes.world import END_S, FPS
from kit.suites.builtin.splits import split_of
from kit.suites.suite import Suite
from kit.suites.undrawn import Undrawn
from kit.tracks.perception import Question
from kit.tracks.prediction import Event

REVISION = 1  # raise it when a rule or the drawing changes, so that stored videos are made again
SEGMENTS = {"before": range(CUT), "gold": range(CUT, round(END_S * FPS))}
MOST_MISSES = 300  # draws in a row that give no new layout, before a kind is taken to have no more
Twins = tuple[Scene, Scene]
type OfScene[T] = Callable[[int, Twins, Scene], T]  # with its pair, and that pair's number
_filming = [threading.Lock() for _ in range(16)]  # twins share a video


def questions(folder: Path, suite: Suite, seed: int) -> list[Item]:
    """`count` scenes, rounded up to whole pairs. Their videos stop before the inflection point."""

    def answer(number: int, twins: Twins, scene: Scene) -> str:
        return LETTERS[_options(twins, number, seed).index(simulate(scene).outcome)]

    def draw(number: int, twins: Twins, scene: Scene) -> Question:
        return Question(
            **_shared_fields(scene),
            video=_video(folder, scene, "before"),
            question=KINDS[scene.kind].question,
            options=_options(twins, number, seed),
            answer=answer(number, twins, scene),
        )

    return _undrawn("perception", draw, answer, folder, suite, seed, "before")


def events(folder: Path, suite: Suite, seed: int) -> list[Item]:
    """The same scenes as `questions`, under the same ids."""

    def draw(number: int, twins: Twins, scene: Scene) -> Event:
        return Event(
            **_shared_fields(scene),
            before=Span(_video(folder, scene, "before")),
            gold=Span(_video(folder, scene, "gold")),
            twin_gold=Span(_video(folder, twins[twins[0] == scene], "gold")),
            description=KINDS[scene.kind].description,
            scene=scene.text(),
        )

    return _undrawn("prediction", draw, lambda _number, _twins, scene: scene.kind, folder, suite, seed, "gold")


def _undrawn(
    track: str, draw: OfScene[Item], solve: OfScene[object], folder: Path, suite: Suite, seed: int, segment: str
) -> list[Item]:
    filmed = {name.rsplit("-", 2)[0] for name in (os.listdir(folder) if folder.is_dir() else ()) if segment in name}  # noqa: PTH208
    return [
        Undrawn(
            track=track,
            **_shared_fields(scene),
            drawn=partial(draw, number, twins, scene),
            solved=partial(solve, number, twins, scene),
            on_disk=scene.id in filmed,
        )
        for number, twins in enumerate(pairs(suite, seed))
        for scene in twins
    ]


def pairs(suite: Suite, seed: int) -> list[Twins]:
    """Going round the kinds. Nothing is simulated or drawn."""
    if suite.levels or suite.looks:
        raise KitError("The built-in scenes have no `levels` or `looks`. Those are for the procedure suite.")
    refuse("The built-in scenes:", [unknown("task", name, KINDS) for name in suite.tasks if name not in KINDS])
    kinds = [name for name in KINDS if name in suite.tasks or not suite.tasks]
    wanted, made = (suite.count + 1) // 2, []
    for place, kind in enumerate(kinds):
        share = len(range(place, wanted, len(kinds)))
        stream = _laps(kind, seed, suite.split)
        made.append(list(islice(_distinct(stream, suite.split) if suite.is_chosen else stream, share)))
        if len(made[-1]) < share:
            raise KitError(
                f"The built-in scene {kind} has only about {2 * len(made[-1])} layouts"
                f"{f' in the {suite.split} split' if suite.split else ''}, "
                f"and `count: {suite.count}` needs {2 * share}. "
                "Lower `count`, or leave it out of `tasks`."
            )
    return [made[number % len(kinds)][number // len(kinds)] for number in range(wanted)]


def _laps(kind: str, seed: int, split: str) -> Iterator[Twins]:
    start = Random(f"{seed} {list(KINDS).index(kind)}").randrange(2)
    for lap in count():
        pair = "-".join(filter(None, [kind, f"seed{seed}" if seed else "", split, str(lap + 1)]))
        first = (lap + start) % 2  # two laps use all four causes
        a, b = Random(f"{pair} order").sample([first, first + 2], 2)  # so that an id hints at nothing
        yield Scene(kind, pair, "a", a), Scene(kind, pair, "b", b)


def _distinct(stream: Iterator[Twins], split: str) -> Iterator[Twins]:
    seen, misses = set(), 0
    for twins in stream:
        drawn = _layout(replace(twins[0], letter="", cause=0))
        if drawn not in seen and split in ("", split_of(drawn)):
            seen.add(drawn)
            misses = 0
            yield twins
        elif (misses := misses + 1) > MOST_MISSES:
            return


_layout = lru_cache(maxsize=2**15)(layout)


def _options(twins: Twins, number: int, seed: int) -> tuple[str, ...]:
    """Order the options so that every two pairs use each letter once as an answer."""
    places = Random(f"{seed} letters {number // 2}").sample(range(4), 4)
    right = [simulate(scene).outcome for scene in twins]
    wrong = [option for option in KINDS[twins[0].kind].options if option not in right]
    Random(f"{twins[0].pair} options").shuffle(wrong)
    options = wrong + right if number % 2 else right + wrong
    return tuple(options[place] for place in places)


def _shared_fields(scene: Scene) -> dict[str, Any]:
    kind = KINDS[scene.kind]
    labels = {"scene": scene.id, "twin": scene.pair, "task": scene.kind}
    return {"id": scene.id, "domain": kind.domain, "subdomain": kind.subdomain, "group": scene.pair, "labels": labels}


def _video(folder: Path, scene: Scene, segment: str) -> Path:
    simulated = simulate(scene)
    world = simulated.world
    # Rounded, so that a machine whose sines differ in the last digit finds the same files.
    parts = [
        [part.colour, [round(1000 * x) for x in (*world.poses[part.body][0], *part.outline[0])]] for part in world.parts
    ]
    path = folder / f"{scene.id}-{digest([REVISION, parts, simulated.outcome])[:10]}-{segment}.mp4"
    with _filming[hash(path) % len(_filming)]:
        if not path.exists():
            write_video(path, frames(world, SEGMENTS[segment]), FPS)
    return path
