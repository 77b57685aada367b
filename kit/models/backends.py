"""The table of back ends, each with the settings that it takes. Any other setting is refused.

They stand apart from their modules so that reading a study imports no SDK. A module has two functions:
`check(model)` raises KitError, before any work, if the model cannot run here, and `load(model)` returns one of the
three protocols in base.py.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from kit.models.base import VLM, Generator, Hosted, HostedVLM, Lane, Priced


def _on_disk(*names: str) -> list[Path]:
    return [Path(name) for name in names if Path(name).is_absolute()]


class Control(Generator):
    module = "control"
    fixed = ("id", "pipeline", "output", "width", "height", "seconds", "fps", "frames", "audio", "track_arguments")

    other: Any = Field(default=None, exclude=True)  # for probe/other-item: the item whose solution it plays

    @property
    def kind(self) -> str:
        return self.id.partition("/")[0]


class SavedClips(Generator):
    module = "folder"
    fixed = ("pipeline", "arguments", "track_arguments", "frames")

    folder: str = ""
    index: Any = Field(default=None, exclude=True)  # a study's Folder, which knows all of its items

    def problems(self) -> Iterator[str]:
        if not self.folder:
            ended = f"the service ended on {self.retired}, with no successor. " if self.retired else ""
            yield f"{ended}To judge saved clips, write {{name: {self.name}, folder: <their folder>}}"


class Function(Priced):
    module = "function"

    function: str = ""
    folder: str = ""  # holds its module
    callable: Callable[..., Any] | None = Field(default=None, exclude=True)  # a function that was passed as it is
    weights: tuple[str, ...] = ()
    concurrency: PositiveInt = 1  # it may save every clip under one name

    @property
    def service(self) -> tuple[str, ...]:
        return self.backend, self.function or self.name

    @property
    def lane(self) -> Lane:
        """Paid work always runs as a service does, in the process that holds the budget."""
        return "service" if self.is_paid or self.concurrency > 1 else "gpu"

    def local_files(self) -> list[Path]:
        return _on_disk(*self.weights)

    def problems(self) -> Iterator[str]:
        if self.callable and self.is_paid:
            yield (
                "a function in memory is called every time, as the kit cannot know what it reads, so each call would "
                'buy its clip again. Put it in a file, and name it as "module:function"'
            )


class Diffusion(Generator):
    module, runs_on, fixed = "diffusion", "gpu", ()

    lora: tuple[str, ...] = ()
    lora_strength: float = 1
    scheduler: dict[str, Any] = Field(default_factory=dict)
    step_cache: NonNegativeFloat = 0
    attention: str = ""
    compile: bool = False
    gpu_gb: NonNegativeFloat = 0

    def local_files(self) -> list[Path]:
        return _on_disk(self.id, *self.lora)

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.lora_strength != 1 and not self.lora:
            yield "`lora_strength` needs a `lora`"
        if "LTX2" in self.pipeline and any(name in self.attention for name in ("flash", "sage")):
            yield f"LTX-2 passes a mask, which `attention: {self.attention}` refuses. Leave `attention` out"


class HostedGenerator(Priced, Hosted):
    """Its `width`, `fps` and `frames` only describe what the service makes."""

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.output == "video" and self.seconds % 1:
            yield "services take whole `seconds`"


class Veo(HostedGenerator):
    module, fixed = "veo", ("pipeline", "output", "key_env")


class Omni(HostedGenerator):
    module, fixed = "omni", ("pipeline", "output", "audio")


class Fal(HostedGenerator):
    module, fixed = "fal", ("pipeline", "output")

    image_key: str = "image_url"

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.base_url:
            yield "fal takes no `base_url`. Its SDK reads the variable FAL_QUEUE_RUN_HOST"


class GeminiImage(HostedGenerator):
    module, fixed = "gemini_image", ("pipeline", "height", "seconds", "audio")


class VideoServer(HostedGenerator):
    module, fixed = "openai_videos", ("pipeline", "output", "audio")

    scheduler: dict[str, Any] = Field(default_factory=dict)
    concurrency: PositiveInt = 1  # one GPU makes one clip at a time

    @property
    def is_own_server(self) -> bool:
        return super().is_own_server or not self.key_env

    @staticmethod
    def extra_arguments(arguments: Iterable[str]) -> list[str]:
        """Those that go in `extra_params`, since a server ignores any field that it does not declare."""
        declared = (
            *("negative_prompt", "num_inference_steps", "guidance_scale", "guidance_scale_2", "true_cfg_scale"),
            *("boundary_ratio", "flow_shift", "lora", "extra_params"),
        )
        return [name for name in arguments if name not in declared]

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if not self.base_url:
            yield "give the server's `base_url`, such as http://localhost:8091/v1"
        if set(self.scheduler) - {"flow_shift"}:
            yield "of the `scheduler`, a server takes only `flow_shift`. Set the rest where you start it"


class Gemini(HostedVLM):
    module, takes_video_files = "gemini", True


class OpenAIChat(HostedVLM):
    module = "openai_chat"

    @property
    def is_own_server(self) -> bool:
        return super().is_own_server or bool(self.base_url and not self.key_env)


class LocalVLM(VLM):
    module, runs_on = "local_vlm", "gpu"

    video_pixels: PositiveInt | None = None

    def local_files(self) -> list[Path]:
        return _on_disk(self.id)


# A name is part of the store's keys, and a class or a module is not.
BACKENDS: dict[str, type[Generator] | type[VLM]] = {
    "control": Control,
    "folder": SavedClips,
    "function": Function,
    "diffusion": Diffusion,
    "veo": Veo,
    "omni": Omni,
    "fal": Fal,
    "openai_videos": VideoServer,
    "gemini_image": GeminiImage,
    "gemini": Gemini,
    "openai_chat": OpenAIChat,
    "local_reader": LocalVLM,
}
