"""Scripts that see the answer: the controls, and the probes that audit a judge. Each track lists its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from kit.errors import KitError
from kit.media.audio import read_audio
from kit.media.writing import write_video
from kit.models import backends
from kit.models.base import Request
from kit.tracks import TRACKS

VOICE = Path(__file__).with_name("voice")


def check(model: backends.Control) -> None:
    """Controls need nothing."""


class Control:
    def __init__(self, model: backends.Control) -> None:
        self.name, self.other = model.id, model.other

    def prepare(self, request: Request) -> Callable[[Path], None]:
        return partial(self._generate, request)

    def _generate(self, request: Request, target: Path) -> None:
        track = TRACKS[request.item.track]
        if not track.has_control(self.name, request.item):
            raise KitError(f"{self.name} has no script for the {request.item.track} item {request.item.id}.")
        scripted = track.controls[self.name].play(replace(request, item=self.other) if self.other else request)
        audio = read_audio(VOICE / f"{scripted.says}.ogg") if scripted.says else None
        write_video(target, scripted.frames, scripted.fps, audio, crf=scripted.crf)


load = Control
