"""`make bench`, or `make bench ONLY="tiles motion"`. Needs the ffmpeg program and the public clips."""

import shutil
import sys
from importlib import import_module

from .common import DATA, Figure

SPEED = ["tiles", "speech", "judge_frames", "rules", "motion", "services", "starting", "stored", "demo", "explorer"]
ACCURACY = ["agreement", "futures", "puzzles", "gaming", "endings"]
NAMES = [*SPEED, *ACCURACY]
HEADS = {
    False: "\n| Step | Ours | Beside | Ratio | Goal | Checks |\n|---|---|---|---|---|---|",
    True: "\n| Measure | Found | Goal |\n|---|---|---|",
}


def line(row):
    if isinstance(row, Figure):
        return f"| {row.what} | {row.found} | {row.goal}{', **missed**' * (not row.correct)} |"
    goal = f"{row.goal:.2g}×" + ", **missed**" * (row.ratio < row.goal)
    times = f"{row.ours_s:.2f} s | {row.peer}, {row.peer_s:.2f} s | {row.ratio:.2f}×"
    return f"| {row.step} | {times} | {goal} | {'**wrong**: ' * (not row.correct)}{row.note} |"


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark called {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
    if not (shutil.which("ffmpeg") and DATA.is_dir()):
        sys.exit(f"The benchmarks need ffmpeg on PATH and the clips in {DATA}.")
    wrong, head = False, None
    for name in names:
        for row in import_module(f".{name}", __package__).rows():
            if head != (head := HEADS[isinstance(row, Figure)]):
                print(head)
            print(line(row), flush=True)
            wrong |= not row.correct
    sys.exit(wrong)


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
