"""One folder for each sample, with first_frame.png and prompt.txt: the layout of VBVR-Bench and of VMEvalKit."""

from collections import Counter
from pathlib import Path

from kit.common.files import files_below, read_text
from kit.errors import KitError, refuse
from kit.suites.suite import Suite
from kit.tracks.procedure import Task

EXPECTED = "sample folders with first_frame.png (VBVR, VMEvalKit)"


def _samples(path: Path) -> list[Path]:
    return [file.parent for file in files_below(path).values() if file.name == "first_frame.png"]


def fits(path: Path) -> bool:
    return path.is_dir() and bool(_samples(path))


def load(path: Path, suite: Suite) -> list[Task]:
    samples, tasks, problems = _samples(path), [], []
    names = Counter(folder.name for folder in samples)
    for folder in samples:
        try:
            if not (prompt := read_text(folder / "prompt.txt").strip()):
                raise KitError(f"{folder / 'prompt.txt'} is empty.")
        except KitError as error:
            problems.append(str(error))
            continue
        below = folder.relative_to(path).parts or (folder.name,)
        # VBVR numbers the samples of each task from 00000, so there the id is the path.
        is_unique = names[folder.name] == 1 and not folder.name.isdecimal()
        task = folder.parent.name.removesuffix("_task")
        gold_image, gold_video = folder / "final_frame.png", folder / "ground_truth.mp4"
        tasks.append(
            Task(
                id=folder.name if is_unique else "/".join(below),
                domain=task if is_unique else folder.parent.parent.name,
                task=task,
                image=folder / "first_frame.png",
                prompt=prompt,
                goal=prompt,
                gold_image=gold_image if gold_image.is_file() else None,
                gold_video=gold_video if gold_video.is_file() else None,
            )
        )
    refuse(f"{path} has samples that cannot be used:", problems)
    return tasks
