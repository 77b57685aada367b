"""CGDJ's implicit track: a video up to its inflection point. The clip must render what happens next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from kit import flatten
from kit.common import markup
from kit.errors import KitError
from kit.items import CANVAS, Item, Span
from kit.media.frames import last_frame, probe
from kit.media.images import resized
from kit.media.picture import Size
from kit.models.base import Request
from kit.tracks.base import PRO, Method, Track
from kit.tracks.cells import Cells
from kit.tracks.controls import FPS, FROM_THE_INPUT, Script, Scripted, backwards, from_the_oracle, replay, reworked
from kit.variants import Variant, fill

REPLAYED_SECONDS = 1.5


@dataclass(frozen=True, kw_only=True)
class Event(Item):
    track: str = "prediction"
    before: Span | None  # None when only a prepared image is given
    gold: Span
    description: str = ""
    # Built-in scenes
    scene: str = ""  # all that is needed to simulate it again
    twin_gold: Span | None = None  # how the counterfactual twin ends
    # Physics-IQ, whose descriptions tell what will happen
    physics_iq: Literal["", "original", "verified"] = ""
    second_take: Span | None = None  # the same event filmed again
    gold_mask: Path | None = None  # the published motion masks, in any one of their frame rates
    second_mask: Path | None = None

    def ready_picture(self, variant: Variant) -> Path | None:
        """Physics-IQ's switch frame stands for the last frame, and not for the strip."""
        if self.physics_iq and variant.prediction_input == "strip":
            if not self.before:
                raise KitError(f"{self.id} has no conditioning video for a strip. Set `prediction_input: last_frame`.")
            return None
        return self.image

    def draw(self, variant: Variant) -> Image.Image:
        if self.ready_picture(variant) or not self.before:
            return super().draw(variant)
        if variant.prediction_input == "last_frame":
            return flatten.still_before(self.before.video, self.before.end)
        return flatten.flatten_motion(self.before.video, self.before.end, None, variant.decoder, variant.strip_frames)

    def prompt_name(self, variant: Variant) -> str:
        return f"{'physics_iq' if self.physics_iq else 'prediction'}_{variant.prediction_input}"

    def prompt_for(self, variant: Variant, description: str) -> str:
        first, *rest = variant.prompt(self.prompt_name(variant)).splitlines() or [""]
        if not (description := self.description or description):  # the line that would introduce it goes too
            rest = [line for line in rest if "$description" not in line]
        return fill("\n".join([first, *rest]), description=description)

    def to_describe(self) -> Span | Path | None:
        return None if self.description else self.before or self.image

    @property
    def is_built_in(self) -> bool:
        return bool(self.scene)

    def solution(self) -> object:
        return self.labels.get("task") or self.gold.video

    def can_script(self, control: str) -> bool:
        return bool(self.before) or control != "probe/replays-input"

    def check(self) -> None:
        length = float("inf")
        with suppress(KitError):  # an unreadable video costs its own item later, not the whole file now
            length = probe(self.gold.video).duration if self.gold.start else length
        if self.gold.start >= length:
            raise KitError(f"inflection_s is {self.gold.start:g}, outside {self.gold.video.name} ({length:.2f} s long)")

    def columns(self, description: str) -> dict[str, Any]:
        source = "supplied" if self.description else "made" if description else "none"
        return {"question": self.description or description, "description_source": source, "gold": self.gold}

    def manifest_cells(self, target: Path) -> dict[str, Any]:
        videos = {"input_video": self.before, "gold_video": target, "twin_video": self.twin_gold}
        return videos | {"description": self.description, "simulation": self.scene}

    def card(self) -> tuple[Sequence[str], Mapping[str, object]]:
        media = [markup.player(self.before.video, 0, self.before.end)] if self.before else super().card()[0]
        return media, {"Description": self.description}


def from_row(cells: Cells) -> Event:
    shared: dict[str, Any] = cells.shared() | {"description": cells.text("description")}
    video, before, gold = (cells.file(name) for name in ("video", "input_video", "gold_video"))
    inflection, end = cells.seconds("inflection_s"), cells.seconds("end_s")
    if gold and (before or shared["image"]):
        if before and inflection is not None and not video:  # the future might else reach the generator
            raise KitError("inflection_s cuts `video`, and input_video is sent whole. Give `video`, or no inflection_s")
        twin = cells.file("twin_video")
        return Event(
            **shared,
            before=Span(before) if before else None,
            gold=Span(gold, 0.0, end),
            twin_gold=Span(twin) if twin else None,
            scene=cells.text("simulation"),
        )
    if not video or inflection is None:
        raise KitError("give video and inflection_s, or input_video and gold_video")
    if not inflection:
        raise KitError(f"inflection_s is 0, outside {video.name}: the input needs at least one frame")
    if end is not None and end <= inflection:
        raise KitError(f"end_s is {end:g}, which is not after inflection_s ({inflection:g})")
    return Event(**shared, before=Span(video, 0.0, inflection), gold=Span(video, inflection, end))


# Controls


def _event(request: Request) -> Event:
    assert isinstance(request.item, Event)
    return request.item


def _oracle(request: Request) -> Scripted:
    return replay(_event(request).gold)


def _wrong(request: Request) -> Scripted:
    """The twin's future, or else the true one turned upside down."""
    if twin := _event(request).twin_gold:
        return replay(twin)
    right = _oracle(request)
    return replace(right, frames=(frame[::-1, ::-1].copy() for frame in right.frames))


def _shortcut(request: Request) -> Scripted:
    gold = _event(request).gold
    start = next(iter(_oracle(request).frames))
    return Scripted([start] * FPS + [resized(last_frame(gold.video, gold.end, CANVAS), start.shape[1::-1])] * 4 * FPS)


def _replaying_input(request: Request, right: Scripted, size: Size) -> Scripted:
    before = _event(request).before
    assert before
    start = max(0.0, (before.end or probe(before.video).duration) - REPLAYED_SECONDS)
    replayed = (resized(frame, size) for frame in replay(replace(before, start=start)).frames)
    return replace(right, frames=chain(replayed, right.frames))


_READS_PIXELS: dict[str, Any] = {"needs_last_frame": True, "checks_clip": True, "checks_items": True}
TRACK = Track(
    from_row=from_row,
    columns=["video", "inflection_s", "end_s", "input_video", "gold_video", "description", "twin_video", "simulation"],
    needs=[["video inflection_s", "input_video gold_video", "image gold_video"]],
    methods={
        "paper": Method(
            "kit.judges.prediction",
            takes_model=True,
            default_model=PRO,
            needs_json=True,
            prompts=("evidence", "judge_prediction"),
            settings=("fps",),
            calls=1,
            pictures=11,
        ),
        "motion": Method("kit.judges.motion", 5, settings=("physics_iq",), **_READS_PIXELS),
        "outcome": Method("kit.judges.outcome", 4, **_READS_PIXELS),
    },
    controls={
        **FROM_THE_INPUT,
        **from_the_oracle(_oracle, moves=True),
        "control/wrong": Script(_wrong),
        "control/talker": Script(reworked(_oracle, backwards)),
        "control/shortcut": Script(_shortcut),
        "probe/replays-input": Script(reworked(_oracle, _replaying_input), passes=True),
    },
    prompts=("prediction_strip", "prediction_last_frame", "physics_iq_strip", "physics_iq_last_frame", "describe"),
    variant_settings=("prediction_input", "strip_frames"),
)
