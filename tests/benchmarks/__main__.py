"""`make bench`, or `make bench ONLY="tiles motion"`. Needs the ffmpeg program and the public clips."""

import shutil
import sys
from importlib import import_module

from .common import DATA

NAMES = ["tiles", "speech", "judge_frames", "motion", "services", "stored", "explorer"]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark called {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
if not (shutil.which("ffmpeg") and DATA.is_dir()):
    sys.exit(f"The benchmarks need ffmpeg on PATH and the clips in {DATA}.")

print("| Step | Ours | Beside | Ratio | Goal | Checks |\n|---|---|---|---|---|---|")
wrong = False
for name in sys.argv[1:] or NAMES:
    for row in import_module(f".{name}", __package__).rows():
        goal = f"{row.goal:.2g}×" + ", **missed**" * (row.ratio < row.goal)
        times = f"{row.ours_s:.2f} s | {row.peer}, {row.peer_s:.2f} s | {row.ratio:.2f}×"
        print(f"| {row.step} | {times} | {goal} | {'**wrong**: ' * (not row.correct)}{row.note} |", flush=True)
        wrong |= not row.correct
sys.exit(wrong)
