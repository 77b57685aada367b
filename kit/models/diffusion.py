"""Local generators: any diffusers pipeline that turns an image into a video, or edits it."""

import inspect
import json
import math
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from kit.common.files import read_text, write
from kit.errors import KitError
from kit.media.images import encode, letterbox, read_image
from kit.media.writing import write_video
from kit.models.backends import Diffusion
from kit.models.base import Generator, Request
from kit.models.diffusion_options import add_loras, explained, lora_file, networks, set_scheduler, set_speed

GB = 1e9
WORKING_GB = 12  # estimated activations at 720p, beside the weights
DECODING_BYTES = 1280  # estimated, per pixel decoded at once: five 16-bit tensors of 128 channels
WAN_FRAMES_AT_ONCE = 4  # its VAE decodes one latent frame at a time
FRAME_COUNTS = ("num_frames", "frames")
OURS = {"image", "prompt", "generator", "width", "height", "fps", "frame_rate", "output_type", "return_dict"}


@dataclass(frozen=True)
class Gpu:
    gb: float
    bfloat16: bool


@dataclass(frozen=True)
class Pipeline:
    model: Diffusion
    pipe: Any
    size: tuple[int, int]  # the nearest to the model's width and height that the pipeline can make
    guider: Any  # as it was loaded, where guidance is a component of the pipeline
    lock: threading.RLock = field(default_factory=threading.RLock)  # a scheduler holds one clip's state

    def prepare(self, request: Request) -> Callable[[Path], None]:
        return partial(self.generate, request)

    def generate(self, request: Request, target: Path) -> None:
        import torch

        model, accepted = self.model, parameters(self.pipe)
        offered = {
            "image": letterbox(read_image(request.image), self.size),  # any other shape is cropped or bent
            "prompt": request.prompt,
            "generator": torch.Generator().manual_seed(request.seed),  # on the CPU: the same noise everywhere
            "width": self.size[0],
            "height": self.size[1],
            "fps": round(model.fps),
            "frame_rate": model.fps,
            "output_type": "np",  # floats, in which NaN can still be told from black
            **dict.fromkeys(FRAME_COUNTS, frame_count(model)),
            **arguments_of(request),
        }
        with self.lock, explained(f"{model.name} could not generate"):
            if self.guider:
                self.pipe.guider = self.guider.new(
                    guidance_scale=offered.get("guidance_scale", self.guider.guidance_scale)
                )
            result = self.pipe(**{name: value for name, value in offered.items() if name in accepted})
        if model.output == "image":
            write(target, encode(Image.fromarray(self.pixels(result.images[0]))))
        elif model.audio:
            sound = self.finite(torch.as_tensor(result.audio[0]).float().cpu().numpy())
            rate = getattr(self.pipe, "audio_sample_rate", 0) or self.pipe.vocoder.config.output_sampling_rate
            write_video(target, map(self.pixels, result.frames[0]), model.fps, sound, rate)
        else:
            write_video(target, map(self.pixels, result.frames[0]), model.fps)

    def pixels(self, picture: Any) -> Any:
        """A pipeline's (height, width, 3) floats as uint8."""
        height, width = picture.shape[:2]
        if not math.isclose(width / height, self.size[0] / self.size[1], rel_tol=0.03):
            raise KitError(
                f"{self.model.name} made {width}×{height} from {self.size[0]}×{self.size[1]}, so it may have "
                f"cropped its input. Set `width: {width}` and `height: {height}`."
            )
        return np.rint(self.finite(picture).clip(0, 1) * 255).astype(np.uint8)

    def finite(self, values: Any) -> Any:
        if not np.isfinite(values).all():
            raise KitError(
                f"{self.model.name} produced NaN. Check its weights and LoRA files. "
                "A GPU older than Ampere computes in float16, which overflows in some models."
            )
        return values


def check(model: Diffusion) -> None:
    """Downloads nothing, so a hub model that names no `pipeline` has its class checked by `load`."""
    gpu = find_gpu()
    if round(gpu.gb if gpu else 0) < model.gpu_gb:
        raise KitError(
            f"{model.name} needs a CUDA GPU with {model.gpu_gb:g} GB, and this machine has "
            f"{f'{gpu.gb:.0f} GB' if gpu else 'none'}. Run it elsewhere and judge its clips with `folder`, "
            "or set `gpu_gb: 0` to try here, however slowly."
        )
    for source in (model.id, *model.lora):
        if not Path(source).exists() and not re.fullmatch(r"\w[\w.-]*/\w.*", source):
            raise KitError(f"{model.name}: '{source}' is neither on disk nor a hub id (owner/name). Fix the path.")
    if model.pipeline or Path(model.id).exists():
        cls = pipeline_class(model)
        if problem := next(model.model_copy(update={"pipeline": cls.__name__}).problems(), ""):
            raise KitError(f"{model.name}: {problem}.")


def load(model: Diffusion) -> Pipeline:
    import torch

    gpu = find_gpu()
    with explained(f"Cannot load {model.name} from {model.id}"):
        cls = pipeline_class(model)
        loras = [lora_file(source) for source in model.lora]
        dtypes = {"default": getattr(torch, precision(gpu))}
        if cls.__name__.startswith("Wan"):
            dtypes["vae"] = torch.float32  # as its makers run it
        pipe = cls.from_pretrained(model.id, revision=model.revision, dtype=dtypes)
    add_loras(pipe, loras, model.lora_strength)
    if model.scheduler:
        set_scheduler(pipe, model)
    set_speed(pipe, model)
    width, height = size = _size(pipe, model)
    if cls.__name__.startswith("HunyuanVideo15"):
        # It takes no size, and crops to a shape from its own list, even some that are on that list.
        pipe.video_processor.calculate_default_height_width = lambda **_: (height, width)
    if gpu:
        weights = [sum(tensor.nbytes for tensor in network.parameters()) / GB for network in networks(pipe)]
        offload, tiling = placement(gpu, weights, decoded_at_once(cls.__name__, size, frame_count(model)))
        if offload == "sequential":  # SigLIP reads a layer's weights without calling it, so keep it whole
            pipe._exclude_from_cpu_offload = [*pipe._exclude_from_cpu_offload, "image_encoder"]
        with explained(f"Cannot move {model.name} to the GPU"):
            getattr(pipe, f"enable_{offload}_cpu_offload")() if offload else pipe.to("cuda")
        if tiling and getattr(pipe.vae, "use_tiling", None) is False:
            pipe.vae.enable_tiling()
    pipe.set_progress_bar_config(leave=False, disable=None)
    return Pipeline(model, pipe, size, pipe.guider if _guided(cls) else None)


def find_gpu() -> Gpu | None:
    import torch

    if not torch.cuda.is_available():
        return None
    card = torch.cuda.get_device_properties(0)
    return Gpu(card.total_memory / GB, bfloat16=card.major >= 8)


def precision(gpu: Gpu | None) -> str:
    return "float32" if gpu is None else "bfloat16" if gpu.bfloat16 else "float16"


def placement(gpu: Gpu, weights_gb: list[float], pixels: int) -> tuple[Literal["", "model", "sequential"], bool]:
    """What waits on the CPU (nothing, idle networks or idle layers), and whether the VAE works in tiles."""
    spare = gpu.gb - sum(weights_gb)
    if spare >= 2 * WORKING_GB:  # offloading whole networks costs little, so be sure before doing without
        return "", spare < pixels * DECODING_BYTES / GB
    offload: Literal["model", "sequential"] = "model" if gpu.gb - max(weights_gb) >= WORKING_GB else "sequential"
    # With the other networks offloaded, the VAE has the card to itself.
    return offload, pixels * DECODING_BYTES / GB > gpu.gb - WORKING_GB


def decoded_at_once(pipeline: str, size: tuple[int, int], frames: int) -> int:
    """In pixels. Wan's count double for float32, and double again for the earlier frames that its layers keep."""
    return size[0] * size[1] * (4 * min(frames, WAN_FRAMES_AT_ONCE) if pipeline.startswith("Wan") else frames)


def arguments_of(request: Request) -> dict[str, Any]:
    """With the long negative prompt that the catalog only names."""
    if request.arguments.get("negative_prompt") != "$ltx_default":
        return dict(request.arguments)
    from diffusers.pipelines.ltx2.utils import DEFAULT_NEGATIVE_PROMPT

    return {**request.arguments, "negative_prompt": DEFAULT_NEGATIVE_PROMPT}


def frame_count(model: Generator) -> int:
    """By default the nearest 8n + 1, which every video VAE here can pack."""
    return 1 if model.output == "image" else model.frames or max(1, round(model.seconds * model.fps / 8)) * 8 + 1


def parameters(pipeline: Any) -> dict[str, Any]:
    """What a pipeline's call takes, with the defaults."""
    return {name: each.default for name, each in inspect.signature(pipeline.__call__).parameters.items()}


def pipeline_class(model: Diffusion) -> Any:
    """The class named, or the declared one's image-to-video sibling: TI2V-5B declares a text-only class."""
    import diffusers

    name = model.pipeline or _declared(model)
    siblings = [] if model.pipeline else ["ImageToVideo", "Image2Video", "I2V"]
    names = [name, *(name.replace("Pipeline", f"{task}Pipeline") for task in siblings)]
    known = [getattr(diffusers, each) for each in names if each.endswith("Pipeline") and hasattr(diffusers, each)]
    if not known:
        raise KitError(
            f"{model.name}: diffusers {diffusers.__version__} has no pipeline '{name}'. "
            "Correct `pipeline`, or upgrade diffusers."
        )
    for cls in known:
        accepted = parameters(cls).keys()
        if "image" in accepted and accepted.isdisjoint(FRAME_COUNTS) == (model.output == "image"):
            _check_settings(model, cls)
            return cls
    raise KitError(
        f"{model.name}: {name} does not make {'an image' if model.output == 'image' else 'a video'} from an "
        "image. Set `pipeline` to a class that does, or correct `output`."
    )


def _declared(model: Diffusion) -> str:
    import diffusers

    index = Path(model.id) / "model_index.json"
    if index.parent.exists() and not index.is_file():
        raise KitError(f"{model.name}: there is no {index}. Set `id` to a folder written by save_pretrained.")
    with explained(f"Cannot read {index} for {model.name}"):
        if index.is_file():
            return str(json.loads(read_text(index))["_class_name"])
        return str(diffusers.DiffusionPipeline.load_config(model.id, revision=model.revision)["_class_name"])


def _check_settings(model: Diffusion, cls: Any) -> None:
    allowed = set(parameters(cls)) - {"self", *OURS, *FRAME_COUNTS}
    if _guided(cls):
        allowed.add("guidance_scale")
    if unknown := sorted(set(model.arguments).union(*model.track_arguments.values()) - allowed):
        raise KitError(
            f"{model.name}: `arguments` cannot hold {', '.join(unknown)}. Size and length are the model's "
            f"own fields, and {cls.__name__} also takes {', '.join(sorted(allowed))}."
        )
    if model.audio and "vocoder" not in inspect.signature(cls).parameters:
        raise KitError(f"{model.name}: {cls.__name__} has no vocoder to make sound. Set `audio: false`.")
    if cls.__name__.startswith(("Wan", "SkyReels")) and not find_spec("ftfy"):
        raise KitError(f"{model.name}: {cls.__name__} fails on any prompt without ftfy. Run `pip install ftfy`.")


def _guided(cls: Any) -> bool:
    """Whether guidance is a component of the pipeline, not an argument of its call."""
    return "guider" in inspect.signature(cls).parameters


def _size(pipe: Any, model: Generator) -> tuple[int, int]:
    processor = getattr(pipe, "video_processor", None) or pipe.image_processor
    patch = getattr(getattr(pipe, "transformer", None), "config", {}).get("patch_size")
    step = processor.config.vae_scale_factor * (patch[-1] if isinstance(patch, list | tuple) else 1)
    return max(1, model.width // step) * step, max(1, model.height // step) * step
