"""What a study may change about a loaded diffusers pipeline: LoRA weights, the scheduler and the ways to go faster."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kit.errors import KitError
from kit.models.backends import Diffusion


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except KitError:
        raise
    except Exception as error:  # torch, the hub, safetensors and peft share no narrower class
        memory = "out of memory" in str(error)
        fix = "Free the GPU, or lower `width`, `height` or `seconds`." if memory else "Check its entry in the study."
        raise KitError(f"{what}: {type(error).__name__}: {str(error)[:500].rstrip('.')}. {fix}") from error


def networks(pipe: Any) -> list[Any]:
    return [component for component in pipe.components.values() if hasattr(component, "parameters")]


def set_scheduler(pipe: Any, model: Diffusion) -> None:
    """`scheduler` holds changes to the scheduler's configuration, and perhaps another `class`."""
    import diffusers

    changes = dict(model.scheduler)
    name = changes.pop("class", type(pipe.scheduler).__name__)
    if not (name.endswith("Scheduler") and hasattr(diffusers, name)):
        raise KitError(f"{model.name}: diffusers has no scheduler '{name}'.")
    scheduler = getattr(diffusers, name).from_config(pipe.scheduler.config, **changes)
    taken = inspect.signature(type(scheduler)).parameters
    if ignored := [setting for setting in changes if setting not in taken]:  # diffusers drops them silently
        raise KitError(f"{model.name}: {name} has no setting {', '.join(ignored)}.")
    pipe.scheduler = scheduler


def set_speed(pipe: Any, model: Diffusion) -> None:
    from diffusers import FirstBlockCacheConfig

    for transformer in filter(None, (getattr(pipe, name, None) for name in ("transformer", "transformer_2"))):
        if type(transformer).__name__.startswith("HunyuanVideo15"):
            from kit.models.hunyuan_attention import drop_mask

            drop_mask(transformer)
        if model.attention:
            with explained(f"{model.name} cannot use `attention: {model.attention}`"):
                transformer.set_attention_backend(model.attention)
        if model.step_cache:
            with explained(f"{model.name} cannot use `step_cache`, which diffusers offers for Wan"):
                transformer.enable_cache(FirstBlockCacheConfig(threshold=model.step_cache))
        if model.compile:
            with explained(f"{model.name} cannot use `compile`"):
                transformer.compile_repeated_blocks()


def lora_file(source: str) -> Path:
    """A file, or a folder or hub repository with just one; diffusers would take the first of several."""
    from huggingface_hub import hf_hub_download, list_repo_files

    path, parts = Path(source), source.split("/", 2)
    repository = "/".join(parts[:2])
    if path.exists():
        names = [str(file) for file in (path.iterdir() if path.is_dir() else [path])]
    else:
        names = parts[2:] or list_repo_files(repository)
    names = sorted(name for name in names if name.endswith(".safetensors"))
    if len(names) != 1:
        raise KitError(
            f"LoRA {source} must be one .safetensors file, but has {', '.join(names) or 'none'}. "
            "List each file in `lora`, by its path or as owner/name/file.safetensors."
        )
    return Path(names[0] if path.exists() else hf_hub_download(repository, names[0]))


def noise_level(lora: Path) -> str:
    """ "high", "low" or neither, as its name or else its folder's says."""
    named = (set(re.findall(r"(high|low)[ _-]?noise", name.lower())) for name in (lora.name, lora.parent.name))
    return next((str(levels.pop()) for levels in named if len(levels) == 1), "")


def _experts(file: Path) -> list[bool]:
    """Wan 2.2 A14B has a transformer for high noise (False) and a second for low noise (True)."""
    if level := noise_level(file):
        return [level == "low"]
    if re.search(r"(?<![a-z])(high|low)(?![a-z])", file.name.lower()):
        raise KitError(
            f"Cannot tell which of the two transformers LoRA {file} is for. "
            "Put high_noise or low_noise in its name, or neither word to apply it to both."
        )
    return [False, True]


def _as_diffusers_reads(name: str) -> str:
    """DiffSynth-Studio saves blocks.0.self_attn.q.lora_A.default.weight."""
    if re.match(r"(pipe\.dit\.)?blocks\.\d+\.(self_attn|cross_attn|ffn\.\d)\.", name):
        return f"diffusion_model.{name.removeprefix('pipe.dit.').replace('.default.', '.')}"
    return name


def add_loras(pipe: Any, files: list[Path], strength: float) -> None:
    from safetensors.torch import load_file

    def layers() -> list[Any]:
        return [layer for network in networks(pipe) for layer in network.modules() if hasattr(layer, "lora_A")]

    adapters: list[str] = []
    for file in files:
        for second in _experts(file) if getattr(pipe, "transformer_2", None) else [False]:
            adapters.append(adapter := f"adapter{len(adapters)}")
            with explained(f"Cannot load LoRA {file}"):
                saved = load_file(file)
                tensors = {_as_diffusers_reads(name): tensor for name, tensor in saved.items()}
                wanted = len(re.findall(r"lora[._](?:A|down)\.", " ".join(tensors)))
                add = getattr(pipe, "load_lora_weights", None) or pipe.transformer.load_lora_adapter
                expert = {"load_into_transformer_2": True} if second else {}
                if set(tensors) == set(saved):  # from its file, whose metadata may hold its scale
                    add(str(file.parent), weight_name=file.name, adapter_name=adapter, **expert)
                else:
                    add(tensors, adapter_name=adapter, **expert)
            matched = sum(adapter in layer.lora_A for layer in layers())
            if matched < max(1, wanted):  # diffusers only logs this
                raise KitError(
                    f"LoRA {file} has weights for {wanted} layers, of which {type(pipe).__name__} took "
                    f"{matched}. Use one trained for this model, saved with save_lora_weights."
                )
    for layer in layers():
        layer.set_adapter(adapters)  # loading one switches off those before it
        for adapter in adapters:
            layer.set_scale(adapter, strength)
