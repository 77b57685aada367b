from pathlib import Path


def judge(clip, item):
    Path(__file__).with_name("called.txt").touch()
    return min(1.0, len(clip.frames) / 32)
