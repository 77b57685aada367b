"""Scripts that see the answer: the controls, and the probes that audit a judge. Each track lists its own."""

from pathlib import Path

from kit.errors import KitError
from kit.media.audio import read_audio
from kit.media.writing import write_video
from kit.models.base import Generator, Request
from kit.tracks import TRACKS

VOICE = Path(__file__).with_name("voice")


def check(model: Generator) -> None:
    """Controls need nothing."""


class Control:
    def __init__(self, model: Generator) -> None:
        self.name = model.id

    def generate(self, request: Request, target: Path) -> None:
        track = TRACKS[request.item.track]
        if not track.has_control(self.name, request.item):
            raise KitError(f"{self.name} has no script for the {request.item.track} item {request.item.id}.")
        scripted = track.controls[self.name].play(request)
        audio = read_audio(VOICE / f"{scripted.says}.ogg") if scripted.says else None
        write_video(target, scripted.frames, scripted.fps, audio, crf=scripted.crf)


load = Control
