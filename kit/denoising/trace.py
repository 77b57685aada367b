"""What a Wan or HunyuanVideo generator expects its clip to be, part-way through denoising."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kit.errors import KitError
from kit.media.writing import write_video
from kit.models.base import GeneratorBackend, Request
from kit.models.diffusion import Pipeline, parameters
from kit.models.diffusion_options import explained

FAMILIES = ("WanImageToVideoPipeline", "HunyuanVideo15ImageToVideoPipeline")


def trace(
    generator: GeneratorBackend, request: Request, target: Path, steps: Sequence[int], folder: Path
) -> dict[int, Path]:
    """Generate `target` as usual, and write the clean estimate at each of `steps` (from 1) into `folder`."""
    import torch

    if not isinstance(generator, Pipeline) or type(generator.pipe).__name__ not in FAMILIES:
        raise KitError("Denoising can be traced only in local Wan and HunyuanVideo 1.5 models. Choose one of those.")
    _check(generator, request, steps)
    pipe, model = generator.pipe, generator.model
    estimates: dict[int, Any] = {}
    final: list[Any] = []

    def keep_estimate(velocity: Any, _timestep: Any, sample: Any) -> None:
        index = pipe.scheduler.step_index or 0
        if index + 1 in steps:
            estimates[index + 1] = (sample.float() - pipe.scheduler.sigmas[index] * velocity).cpu()

    paths = {step: folder / f"step-{step:02}.mp4" for step in sorted(steps)}
    with generator.lock:
        # HunyuanVideo has no callback, and Wan's is given only the noisy latents.
        with _watching(pipe.scheduler, "step", keep_estimate), _watching(pipe.vae, "decode", final.append):
            generator.generate(request, target)
        # Decoding comes after the generation, so it can neither change it nor compete for memory.
        for step, path in paths.items():
            with torch.no_grad(), explained(f"{model.name} could not decode step {step}"):
                video = _decode(pipe, estimates[step], final[0])
            write_video(path, map(generator.pixels, video), model.fps)
        pipe.maybe_free_model_hooks()
    return paths


def _check(generator: Pipeline, request: Request, steps: Sequence[int]) -> None:
    name, scheduler = generator.model.name, generator.pipe.scheduler
    settings = parameters(generator.pipe) | request.arguments
    total = len(settings.get("sigmas") or ()) or settings["num_inference_steps"]
    if not steps or not set(steps) <= set(range(1, total + 1)):
        raise KitError(f"{name} denoises in {total} steps, so choose steps from 1 to {total}, not {list(steps)}.")
    kind = type(scheduler).__name__
    if kind != "FlowMatchEulerDiscreteScheduler" and scheduler.config.get("prediction_type") != "flow_prediction":
        raise KitError(f"Cannot trace {name} under {kind}. Use a flow scheduler: Euler, or UniPC in flow mode.")


def _decode(pipe: Any, estimate: Any, final: Any) -> Any:
    """Decode as the pipeline does. `final` is what it gave its VAE."""
    latents, config = estimate.to(final), pipe.vae.config
    if type(pipe).__name__.startswith("Wan"):
        mean, std = (final.new_tensor(config[key]).view(-1, 1, 1, 1) for key in ("latents_mean", "latents_std"))
        latents = latents / (1 / std) + mean  # rounded as in the pipeline, so the last step is its very clip
        if pipe.config.expand_timesteps:  # TI2V-5B is given its first frame, and predicts nothing there
            latents[:, :, 0] = final[:, :, 0]
    else:
        latents = latents / config.scaling_factor
    return pipe.video_processor.postprocess_video(pipe.vae.decode(latents).sample, output_type="np")[0]


@contextmanager
def _watching(owner: Any, method: str, watch: Callable[..., None]) -> Iterator[None]:
    """Show `watch` the positional arguments of every call to a method."""
    original = getattr(owner, method)

    def watched(*arguments: Any, **options: Any) -> Any:
        watch(*arguments)
        return original(*arguments, **options)

    setattr(owner, method, watched)
    try:
        yield
    finally:
        delattr(owner, method)
