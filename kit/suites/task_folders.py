"""One folder for each sample, with first_frame.png and prompt.txt: the layout of VBVR and of VMEvalKit."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from kit.common.files import files_below, read_text
from kit.errors import KitError, refuse
from kit.suites.suite import Suite
from kit.tracks.procedure import Task

NAME = "a data set in the layout of VBVR and VMEvalKit"  # their files do not tell the two apart
EXPECTED = "sample folders with first_frame.png (VBVR, VMEvalKit)"


class Sample(NamedTuple):
    id: str
    domain: str
    task: str
    prompt: str
    folder: Path


def _file(folder: Path, name: str) -> Path | None:
    """VBVR-Pro's RL set keeps all but the first frame in video/."""
    return next((file for file in (folder / name, folder / "video" / name) if file.is_file()), None)


def folders_with(path: Path, name: str) -> list[Path]:
    return [file.parent for file in files_below(path).values() if file.name == name] if path.is_dir() else []


def samples(path: Path, name: str) -> list[Sample]:
    """One for each folder that holds a file of this name."""
    folders = folders_with(path, name)
    found, problems, names = [], [], Counter(folder.name for folder in folders)
    for folder in folders:
        try:
            if not (prompt := read_text(file := _file(folder, "prompt.txt") or folder / "prompt.txt").strip()):
                raise KitError(f"{file} is empty.")
        except KitError as error:
            problems.append(str(error))
            continue
        task = folder.parent.name.removesuffix("_task")
        if names[folder.name] == 1 and not folder.name.isdecimal():
            found.append(Sample(folder.name, task, task, prompt, folder))
        else:  # VBVR numbers the samples of each task from 00000, so there the id is the path
            below = folder.relative_to(path).parts or (folder.name,)
            found.append(Sample("/".join(below), folder.parent.parent.name, task, prompt, folder))
    refuse(f"{path} has samples that cannot be used:", problems)
    return found


def fits(path: Path) -> bool:
    return bool(folders_with(path, "first_frame.png"))


def load(path: Path, suite: Suite) -> list[Task]:
    return [
        Task(
            id=sample.id,
            domain=sample.domain,
            task=sample.task,
            image=_file(sample.folder, "first_frame.png"),
            prompt=sample.prompt,
            goal=sample.prompt,
            gold_image=_file(sample.folder, "final_frame.png"),
            gold_video=_file(sample.folder, "ground_truth.mp4"),
        )
        for sample in samples(path, "first_frame.png")
    ]
