"""Frames that come from memory or from image files, as uint8 RGB arrays."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from kit.common.opencv import cv2
from kit.errors import KitError
from kit.media.frames import MAX_BYTES
from kit.media.images import IMAGE_SUFFIXES, read_image
from kit.media.picture import Pixels

OVERSHOOT = 0.05  # a decoder's floats may stray this far outside 0 to 1


def as_frames(given: Any) -> list[Pixels]:
    """From an array, a tensor or a list of images, with the colour axis wherever diffusers or torch puts it."""
    given = getattr(given, "frames", given)  # what a diffusers pipeline returns
    if hasattr(given, "shape"):
        if len(given.shape) == 5 and len(given) == 1:  # a batch of one
            given = given[0]
        if len(given.shape) != 4:
            raise KitError(f"A clip's frames should have the shape (n, height, width, 3), not {tuple(given.shape)}.")
        if given.shape[0] == 3 and 3 not in (given.shape[1], given.shape[3]):  # (3, n, height, width)
            given = [given[:, index] for index in range(given.shape[1])]
    elif not hasattr(given, "__iter__"):
        raise KitError(f"A clip is a path, an array, a tensor or a list of images, not {type(given).__name__}.")
    elif isinstance(given, Sequence) and len(given) == 1 and _is_clip(given[0]):
        return as_frames(given[0])
    elif not isinstance(given, Sequence):  # a generator may draw every frame into one buffer
        given = (np.array(_as_pixels(frame, number)) for number, frame in enumerate(given, 1))
    frames = [_as_pixels(frame, number) for number, frame in enumerate(given, 1)]
    if not frames:
        raise KitError("A clip needs at least one frame.")
    if len({frame.shape for frame in frames}) > 1:
        raise KitError("A clip's frames must all have one size.")
    return frames


def _is_clip(value: Any) -> bool:
    return len(value.shape) == 4 if hasattr(value, "shape") else isinstance(value, list)


def _as_pixels(frame: Any, number: int) -> Pixels:
    if isinstance(frame, Image.Image):
        return np.asarray(frame if frame.mode == "RGB" else frame.convert("RGB"))
    if hasattr(frame, "detach"):  # torch
        frame = frame.detach().cpu()
        frame = frame.float() if frame.is_floating_point() else frame
    array = np.asarray(frame)
    if array.ndim != 3 or 3 not in (array.shape[0], array.shape[2]) or not array.size:
        raise KitError(f"Frame {number} has the shape {array.shape}. Give RGB: (height, width, 3).")
    if array.dtype.kind == "f":
        low, high = float(array.min()), float(array.max())
        if not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
            raise KitError(f"Frame {number} has values from {low:.3g} to {high:.3g}. Floats must run from 0 to 1.")
        floats = np.ascontiguousarray(array.clip(0) if low < 0 else array, np.float32)
        array = cv2.convertScaleAbs(floats.reshape(len(array), -1), alpha=255).reshape(array.shape)
    elif array.dtype != np.uint8:
        raise KitError(f"Frame {number} holds {array.dtype}. Give uint8, or floats from 0 to 1.")
    if array.shape[2] != 3:
        array = cv2.merge(list(np.ascontiguousarray(array)))
    return np.ascontiguousarray(array, np.uint8)


def frame_files(folder: Path) -> list[Path]:
    """In counting order: 2.png comes before 10.png. Beside these, a picture with no number is no frame."""
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
    numbers = {file: [int(number) for number in re.findall(r"\d+", file.stem)] for file in files}
    return sorted((file for file in files if numbers[file]), key=lambda file: numbers[file]) or files


def read_frame_folder(folder: Path) -> list[Pixels]:
    if not (files := frame_files(folder)):
        raise KitError(f"{folder} holds no frames. Save them as 0001.png, 0002.png and so on.")
    _check_size(folder, len(files), read_image(files[0]).size)
    return as_frames([read_image(file) for file in files])


def is_animation(path: Path) -> bool:
    """An animated WebP, which FFmpeg cannot read."""
    if path.suffix.lower() != ".webp" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"ANIM" in file.read(4096)


def read_animation(path: Path) -> tuple[list[Pixels], float]:
    """Frames at a steady rate, and that rate. WebP saves a run of equal frames as one long frame."""
    frames, milliseconds = [], []
    try:
        with Image.open(path, formats=["WEBP"]) as file:
            _check_size(path, getattr(file, "n_frames", 1), file.size)
            for frame in ImageSequence.Iterator(file):
                frames.append(np.asarray(frame.convert("RGB")))
                milliseconds.append(max(frame.info["duration"], 1))
    except (OSError, EOFError) as error:
        raise KitError(f"Cannot read {path} ({error}). Export it again, or as an H.264 MP4.") from None
    step = float(np.mean([length for length in milliseconds if length < 1.5 * min(milliseconds)]))
    steady = [frame for frame, length in zip(frames, milliseconds, strict=True) for _ in range(round(length / step))]
    return steady, 1000 / step


def _check_size(path: Path, count: int, size: tuple[int, int]) -> None:
    if count * size[0] * size[1] * 3 > MAX_BYTES:
        raise KitError(f"{path} has {count:,} frames of {size[0]}×{size[1]}, over the limit of 4 GB. Save it as MP4.")
