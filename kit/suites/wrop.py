"""WROP: one folder for each sample, with a video up to the inflection point and another of what follows."""

from pathlib import Path

from kit.errors import refuse
from kit.items import Span
from kit.suites.suite import Suite
from kit.suites.task_folders import folders_with, samples
from kit.tracks.prediction import Event

NAME = "WROP"
EXPECTED = "sample folders with input_video.mp4 (WROP)"


def fits(path: Path) -> bool:
    return bool(folders_with(path, "input_video.mp4"))


def load(path: Path, suite: Suite) -> list[Event]:
    found = samples(path, "input_video.mp4")
    refuse(
        "These samples have no target_video.mp4:",
        [str(sample.folder) for sample in found if not (sample.folder / "target_video.mp4").is_file()],
    )
    return [
        Event(
            id=sample.id,
            domain=sample.domain,
            labels={"task": sample.task},
            description=sample.prompt,
            before=Span(sample.folder / "input_video.mp4"),
            gold=Span(sample.folder / "target_video.mp4"),
        )
        for sample in found
    ]
