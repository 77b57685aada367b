"""What a model gives back: a generator's clip, or a VLM's answer."""

import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from PIL import Image

from kit.common import markup
from kit.common.files import anchored, write
from kit.conditions import Condition
from kit.errors import KitError
from kit.media.arrays import as_frames, is_animation, read_animation, read_frame_folder
from kit.media.frames import Early, all_frames, check_whole, frames_to_judge, probe, read_ahead, stills, stretched_at
from kit.media.images import IMAGE_SUFFIXES, read_image, resized
from kit.media.picture import Pixels, Size, fit
from kit.media.writing import playable, write_video


class Clip:
    """A generated video, in a file or in memory. An image model's output is a clip of one frame.

    Parameters
    ----------
    source
        A video, an animated WebP, an image or a folder of frames; or frames in memory, as an array, a tensor or
        a list of images. They are uint8, or floats from 0 to 1.
    fps
        Frames a second. Needed for frames in memory and for a folder of frames.
    condition
        What the clip was made from. `kit.generate` sets it.
    """

    def __init__(self, source: Any, fps: float | None = None, *, condition: Condition | None = None) -> None:
        self.path = anchored(source, resolves=False) if isinstance(source, str | Path) else None
        self.condition, self._fps = condition, fps
        self.record: dict[str, Any] = {}  # of a clip that the kit made: its prompt, seed, seconds and cost
        self.is_file = bool(self.path and self.path.is_file())
        if self.path and not self.is_file and not self.path.is_dir():
            raise KitError(f"Cannot read {self.path}: there is no such file. Check the path.")
        if not self.path:
            self._held = as_frames(source)
        if not self.is_file and not (fps and 0 < fps <= 1000):
            raise KitError("Frames need their rate, above 0 and up to 1000: kit.Clip(frames, fps=24).")

    @cached_property
    def _held(self) -> list[Pixels] | None:
        """The frames of all but a video file, which is decoded whenever it is read."""
        assert self.path
        if not self.is_file:
            return read_frame_folder(self.path)
        if is_animation(self.path):
            frames, self._fps = read_animation(self.path)
            return frames
        return [np.asarray(read_image(self.path))] if self.is_image else None

    @property
    def is_image(self) -> bool:
        return bool(self.path and self.path.suffix.lower() in IMAGE_SUFFIXES and not is_animation(self.path))

    @cached_property
    def frames(self) -> Pixels:
        """Every frame: (n, height, width, 3), uint8 RGB."""
        return np.stack(self._held) if self._held else all_frames(self.video)

    @property
    def fps(self) -> float:
        return float(self._fps or 1) if self._held else probe(self.video).fps

    @property
    def given_fps(self) -> float | None:
        """For a folder of frames, without reading it."""
        return float(self._fps) if self._fps and self.path and not self.is_file else None

    @property
    def seconds(self) -> float:
        return len(self._held) / self.fps if self._held else probe(self.video).duration

    @property
    def size(self) -> Size:
        if self._held:
            return self._held[0].shape[1], self._held[0].shape[0]
        info = probe(self.video)
        return info.width, info.height

    @property
    def has_audio(self) -> bool:
        return not self._held and probe(self.video).has_audio

    @cached_property
    def video(self) -> Path:
        """A file that a decoder opens: the clip's own, or else a temporary copy."""
        if self.path and not self._held:
            return self.path
        folder = Path(mkdtemp())
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        write_video(folder / "clip.mp4", self._held or [], self.fps)
        return folder / "clip.mp4"

    def timed_frames(self, size: Size, early: Early = None) -> Iterator[tuple[float, Pixels]]:
        """Each frame with its time, fitted inside `size`. A damaged file raises KitError. `early`: see `read_ahead`."""
        if not self._held:
            return frames_to_judge(self.video, fit(self.size, size), early=early)
        fps, size = self.fps, fit(self.size, size)
        timed = ((index / fps, frame) for index, frame in enumerate(self._held))
        return timed if size == self.size else read_ahead(timed, resized, size, early)

    def frames_at(self, times: Sequence[float], size: Size) -> list[Pixels]:
        """The frame on screen at each time, stretched to `size`. The last is held past the end."""
        if not self._held:
            return stretched_at(self.video, times, size)
        last = len(self._held) - 1
        return [resized(self._held[min(int((time + 1e-3) * self.fps), last)], size) for time in times]

    def stills(self, times: Sequence[float]) -> list[Callable[[Size], Pixels]]:
        """`frames_at` for rising times, where only some will be looked at. A damaged file raises KitError."""
        if not self._held:
            return stills(self.video, times)
        last = len(self._held) - 1
        return [partial(resized, self._held[min(int((time + 1e-3) * self.fps), last)]) for time in times]

    def check(self) -> None:
        """Raise KitError unless every frame decodes."""
        if not self._held:
            check_whole(self.video)

    def save(self, path: str | Path) -> None:
        """As an MP4 that every browser plays."""
        write(anchored(path), playable(self.video, size=self.size))

    def __repr__(self) -> str:
        return f"Clip({str(self.path)!r})" if self.path else f"Clip({self.seconds:.2f} s in memory)"

    def _repr_html_(self) -> str:
        return markup.image(Image.fromarray(self.frames[0])) if self.is_image else markup.player(self.video)


@dataclass(frozen=True)
class Answer:
    """What a baseline gives in place of a clip."""

    text: str
    was_cut_off: bool
    calls: Sequence[Mapping[str, Any]]
    path: Path  # its record in the store
    condition: Condition

    def _repr_html_(self) -> str:
        return markup.facts({"Asked": self.calls[0]["prompt"], "Reply": self.text})
