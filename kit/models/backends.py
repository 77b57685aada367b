"""The table of back ends. Each is a module in this package with two functions:

`check(model)` raises KitError, before any work, if the model cannot run here.
`load(model)` returns one of the three protocols in base.py.
"""

from dataclasses import dataclass
from typing import Literal

Lane = Literal["cpu", "gpu", "service"]


@dataclass(frozen=True)
class Backend:
    module: str
    lane: Lane  # where its work runs
    vlm: bool = False  # it runs vision-language models, not generators
    takes_video_files: bool = False


# A name is part of the store's keys, and a module is not.
BACKENDS = {
    "control": Backend("control", "cpu"),
    "folder": Backend("folder", "cpu"),
    "function": Backend("function", "gpu"),
    "diffusion": Backend("diffusion", "gpu"),
    "veo": Backend("veo", "service"),
    "omni": Backend("omni", "service"),
    "fal": Backend("fal", "service"),
    "openai_videos": Backend("openai_videos", "service"),
    "gemini_image": Backend("gemini_image", "service"),
    "gemini": Backend("gemini", "service", vlm=True, takes_video_files=True),
    "openai_chat": Backend("openai_chat", "service", vlm=True),
    "local_reader": Backend("local_vlm", "gpu", vlm=True),
}
