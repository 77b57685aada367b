"""`rules` at 640×360, beside a template tracker that only asks whether the piece ever reached the goal."""

from tempfile import TemporaryDirectory

import cv2
import numpy as np

import kit
from kit.judges.vision.board import board_of
from kit.media.images import read_image, resized
from kit.media.writing import write_video
from kit.suites.builtin import puzzles

from .common import DATA, Row, made, timed

SIZE, REACH = (640, 360), 50
PEER = "a template tracker"


def read(path):
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame


def track(frames, centre, side, goal):
    """The method of VR-Bench's scorer: the first frame's patch, matched within 50 pixels of its last place."""
    left, top = (max(0, round(middle - side / 2)) for middle in centre)
    template, reached = None, False
    for frame in frames:
        template = frame[top : top + side, left : left + side].copy() if template is None else template
        x, y = max(0, left - REACH), max(0, top - REACH)
        window = frame[y : top + side + REACH, x : left + side + REACH]
        across, down = cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED))[3]
        left, top = x + across, y + down
        reached |= max(abs(left + side / 2 - goal[0]), abs(top + side / 2 - goal[1])) < side
    return reached


def marks(task):
    """The tracker's arguments, for the picture letterboxed to SIZE."""
    board, picture = board_of(task), np.array(read_image(task.image).size)
    scale = (SIZE / picture).min()
    margin, piece = (SIZE - scale * picture) / 2, board.pieces[-1]
    return margin + scale * np.array(piece.start), round(scale * piece.side), margin + scale * np.array(board.goals[-1])


def built_in(folder):
    for task in kit.load_items(
        "builtin", "procedure", count=15, seed=2027, tasks=["maze", "push", "traps"], outputs=folder
    ):
        frames = [resized(frame, SIZE) for frame in puzzles.perform(puzzles.parse(task.puzzle), "legal")]
        write_video(clip := task.image.with_suffix(".mp4"), frames, puzzles.FPS)
        yield task, clip


def real():
    tasks = {task.id: task for task in kit.load_items(DATA / "real-attempts" / "tasks.csv", "procedure")}
    boxed = "scale=640:360:force_original_aspect_ratio=decrease:force_divisible_by=2,pad=640:360:-1:-1"
    for clip in sorted((DATA / "real-attempts" / "clips").glob("*/*.mp4")):
        name = f"attempts/{clip.parent.name}-{clip.name}"
        yield tasks[clip.stem], made(name, "-i", clip, "-an", "-vf", boxed, "-pix_fmt", "yuv420p")


def judge_frames(frames, fps, task):
    return kit.judge(kit.Clip(frames, fps), task, "rules")


def compared(name, attempts):
    """Each puzzle is read before the clock starts, as the tracker is handed its boxes."""
    seconds, same = np.zeros((2, 2)), 0
    for task, path in attempts:
        given = marks(task)
        from_file_s, from_file = timed(kit.judge, path, task, "rules")
        peer_file_s, _ = timed(track, read(path), *given)
        clip = kit.Clip(path)
        frames, fps = clip.frames, clip.fps
        in_memory_s, in_memory = timed(judge_frames, frames, fps, task)
        seconds += [(from_file_s, peer_file_s), (in_memory_s, timed(track, frames, *given)[0])]
        same += from_file.columns["success"] == in_memory.columns["success"]
    (ours_file, peer_file), (ours_memory, peer_memory) = seconds / len(attempts)
    yield Row(f"`rules` on a file, {name}", ours_file, PEER, peer_file, 2, f"the mean of {len(attempts)} clips")
    note = f"{same} of {len(attempts)} pass or fail as their file does"
    yield Row(
        f"`rules` on frames in memory, {name}", ours_memory, PEER, peer_memory, 2, note, same >= len(attempts) - 1
    )


def rows():
    with TemporaryDirectory() as folder:
        yield from compared("built-in solutions", list(built_in(folder)))
    yield from compared("real attempts", list(real()))
