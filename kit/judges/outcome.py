"""`outcome`: follow a built-in scene's objects, and read which outcome they reach, at any pace and by any path."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from pymunk import Body

from kit.clips import Clip
from kit.common.opencv import cv2
from kit.errors import Unreadable
from kit.judges.context import Context
from kit.judges.vision.masks import Array
from kit.judges.vision.paths import PiecePath, follow, jumps, spells
from kit.judges.vision.pieces import Piece
from kit.judges.vision.tracking import Tracker
from kit.suites.builtin.scenes import CUT, KINDS, Scene, simulate
from kit.suites.builtin.scenes.drawing import SCALE, TRAIL_OPACITY, frames, placed, scenery, to_pixels
from kit.suites.builtin.scenes.world import COLOURS, RED, STAGE, WHITE, WOOD, Colour, Part
from kit.tracks.prediction import Event
from kit.verdicts import Verdict, Violation

SIZE = int(STAGE.x * SCALE), int(STAGE.y * SCALE)
RULE = "Every object travels continuously, and none is copied."
_NAMES = {colour: name for name, colour in COLOURS.items()} | {RED: "red", WHITE: "white", WOOD: "wooden"}


def check_item(event: Event) -> None:
    if not event.scene:
        raise Unreadable(f"`outcome` reads only the built-in scenes, and {event.id} is none. Use `motion` or `paper`.")


def judge(clip: Clip, event: Event, context: Context) -> Verdict:
    check_item(event)
    scene = Scene.parse(event.scene)
    simulation, (tracker, parts) = simulate(scene), _tracker(scene)
    every = tracker.watch(clip)
    if len(observations := [seen for seen in every if seen.shows_scene]) <= 0.5 * len(every):
        return _verdict("lost the scene", "The clip does not show the scene.")
    times = np.array([seen.time for seen in observations])
    paths = {
        colour: follow(piece, [seen.blobs[index] for seen in observations], times)
        for index, (colour, piece) in enumerate(zip(parts, tracker.pieces, strict=True))
    }
    movers = {colour: paths[colour] for colour in simulation.ending.movers}
    # A clip may begin by replaying the input, from any point of it.
    inputs = {
        colour: to_pixels(np.array(simulation.world.poses[parts[colour][0].body])[: CUT + 1, :2]) for colour in movers
    }
    strayed = np.max([_distance(path, inputs[colour]) for colour, path in movers.items()], axis=0)
    if strayed[0] > SCALE or not all(path.is_seen.any() for path in movers.values()):
        return _verdict("opened on another position", "The clip does not open where the input ends.")
    begun = int(np.argmax(np.append(strayed, np.inf) > 0.5 * SCALE))
    violations = sorted(
        (each for path in movers.values() for each in _violations(path, begun)), key=lambda each: each.start_s
    )
    seen = simulation.ending.seen({colour: _on_stage(path) for colour, path in paths.items()})
    shown = " + ".join(option for option, is_true in zip(KINDS[scene.kind].options, seen, strict=True) if is_true)
    reason = f"It shows: {shown or 'no outcome'}. True: {simulation.outcome}."
    if violations:
        first = violations[0]
        cause = "jumped" if first.reason.endswith("jumps") else "object copied"
        reason = f"At {first.end_s:.2f} s {first.reason}. {reason}"
    else:
        cause = "" if shown == simulation.outcome else "another outcome" if shown else "reached no outcome"
    records = [path.record(observations, SIZE) for path in movers.values()]
    return replace(_verdict(cause, reason, shown), violations=violations, paths=records)


def _verdict(cause: str, reason: str, shown: str = "") -> Verdict:
    return Verdict(float(not cause), reason, {"shown": shown or None, "right": float(not cause), "cause": cause})


@lru_cache(maxsize=64)
def _tracker(scene: Scene) -> tuple[Tracker, dict[Colour, list[Part]]]:
    """With the moving bodies' main parts, by colour."""
    world, parts, pieces = simulate(scene).world, dict[Colour, list[Part]](), []
    for part in {part.body: part for part in reversed(world.parts) if part.body.body_type != Body.STATIC}.values():
        parts.setdefault(part.colour, []).append(part)
    for colour, own in parts.items():
        outlines = [to_pixels(placed(world, part, CUT)).astype(np.float32) for part in own]
        corners = np.vstack(outlines)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        size = right - left, bottom - top
        size = (max(size), max(size)) if len(own) == 1 and max(size) < 2.2 * min(size) else size  # it may turn
        centre, area = ((left + right) / 2, (top + bottom) / 2), sum(map(cv2.contourArea, outlines))
        pieces.append(Piece(f"the {_NAMES[colour]} object", centre, size, area, colour))
    picture, everywhere = next(frames(world, range(CUT, CUT + 1))), np.full((1, 1), 255, np.uint8)
    return Tracker(SIZE, picture, scenery(world), pieces, everywhere, everywhere, trail=TRAIL_OPACITY), parts


def _distance(path: PiecePath, places: Array) -> Array:
    return np.asarray(np.linalg.norm(path.centres[:, None] - places, axis=2).min(axis=1))


def _on_stage(path: PiecePath) -> Array:
    x, y = path.centres.T / SCALE
    return np.asarray(np.column_stack([x, STAGE.y - y, -path.tilts])[path.is_seen | ~path.is_seen.any()])


def _violations(path: PiecePath, begun: int) -> list[Violation]:
    found = [(before, after, "jumps") for before, after in jumps(path, max(SIZE)) if after >= begun]
    found += [(first, last, "is in two places") for first, last in spells(path.copies > 0.6, path.times, 0.4)]
    times = path.times.round(3).tolist()
    return [Violation(1, times[first], times[last], f"{path.piece.name} {what}", RULE) for first, last, what in found]
