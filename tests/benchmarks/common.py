"""What the benchmarks share: a table row, a stopwatch, and inputs made once from public camera clips."""

import io
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from kit.common.files import atomic

ROOT = Path(__file__).parent.parent.parent
DATA = ROOT.parent / "shared" / "data"
INPUTS = ROOT / "outputs" / "bench"
RELEASE = "932d2b2"
FOOTAGE = ("cups", "dog", "blocks", "coffee")  # 720p, about 10 s each
FOOTAGE_SECONDS = 38
ENCODERS = {
    "h264": "-c:v libx264 -preset faster -crf 23",
    "hevc": "-c:v libx265 -preset ultrafast -crf 26 -x265-params log-level=none",
    "vp9": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 2M",
    "av1": "-c:v libsvtav1 -preset 12 -crf 35",
}


@dataclass(frozen=True)
class Row:
    step: str
    ours_s: float
    peer: str
    peer_s: float
    goal: float  # the least that peer_s / ours_s should be
    note: str = ""
    correct: bool = True  # whether the checks in the note passed

    @property
    def ratio(self):
        return float(self.peer_s / self.ours_s)


@dataclass(frozen=True)
class Figure:
    """A measure of accuracy."""

    what: str
    found: str
    goal: str
    correct: bool


def timed(function, *arguments, **keywords):
    """Seconds taken, and the result."""
    began = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - began, result


def released():
    """A folder with release 0.2.0, to measure beside. Two calls that its libraries have since dropped are mended."""
    if not (folder := INPUTS / "release-0.2.0").is_dir():
        with tarfile.open(
            fileobj=io.BytesIO(subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT))
        ) as archive:
            archive.extractall(folder, filter="data")
        opening = folder / "kit" / "media" / "opening.py"
        opening.write_text(opening.read_text().replace('metadata_errors="replace",', ""))
        speech = next(folder.glob("kit/**/speech.py"))
        speech.write_text(speech.read_text().replace("load_silero_vad()", "load_silero_vad(onnx=True)"))
    return folder


def measured(lab, *command, release=False):
    """A `kit` command's seconds, exit status, peak memory in MB, and error output."""
    kit = [sys.executable, "-c", f"from kit.{'cli' if release else 'runner.cli'} import main; main()"]
    environment = os.environ | {"PYTHONPATH": str(released() if release else ROOT)}
    # Through a small process, as a child starts with its parent's peak.
    code = "import resource as r, subprocess, sys; print(subprocess.call(sys.argv[1:]), r.getrusage(-1).ru_maxrss)"
    arguments = [sys.executable, "-c", code, *kit, *command, lab.path, "--outputs", lab.outputs]
    seconds, done = timed(subprocess.run, arguments, capture_output=True, text=True, env=environment, cwd=lab.folder)
    status, kilobytes = map(int, done.stdout.split()[-2:])
    return seconds, status, kilobytes / 1000, done.stderr


def made(name, *arguments):
    """What ffmpeg writes given these arguments, kept for later runs."""
    path = INPUTS / name
    if not path.exists():
        with atomic(path) as scratch:
            command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments), str(scratch)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"ffmpeg could not make {path}: {done.stderr}")
    return path


def footage(codec="h264", height=720, seconds=FOOTAGE_SECONDS):
    """Camera clips end to end at 30 fps, with keyframes at most 5 s apart, as on video sites."""
    inputs = [part for name in FOOTAGE for part in ("-i", DATA / "camera" / f"sam2_{name}.mp4")]
    graph = f"concat=n={len(FOOTAGE)},fps=30,scale=-2:{height},format=yuv420p"
    name = f"{codec}-{height}p-{seconds}s.{'webm' if codec == 'vp9' else 'mp4'}"
    return made(name, *inputs, "-filter_complex", graph, "-an", "-t", seconds, "-g", 150, *ENCODERS[codec].split())


def looped(video, times):
    """The video several times over, without encoding it again."""
    return made(f"{video.stem}-x{times}{video.suffix}", "-stream_loop", times - 1, "-i", video, "-c", "copy")
