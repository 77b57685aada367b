from dataclasses import replace
from functools import cache, partial, wraps
from pathlib import Path
from types import SimpleNamespace

import av
import huggingface_hub
import numpy as np
import pytest
import torch
from diffusers import UniPCMultistepScheduler
from PIL import Image, ImageDraw
from safetensors.torch import save_file

import kit
from kit.denoising import trace as denoising
from kit.errors import KitError
from kit.generation import find_clip
from kit.items import Item
from kit.media.frames import iter_frames
from kit.media.images import read_image
from kit.models import diffusion
from kit.models.backends import Diffusion
from kit.models.base import Request
from kit.models.diffusion import Gpu
from kit.models.diffusion_options import set_scheduler
from kit.models.entries import make_model
from kit.store import Store, keys
from tests.models import tiny


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    saved = cache(lambda kind: tiny.build(kind, tmp_path_factory.mktemp(kind)))
    return lambda kind, **changes: Diffusion(name=kind, **saved(kind) | changes)


@pytest.fixture(autouse=True)
def one_cpu_thread(monkeypatch):
    """More threads only slow networks this small, and a GPU need not repeat itself bit for bit."""
    monkeypatch.setattr(diffusion, "find_gpu", lambda: None)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def asked(tmp_path):
    """A square picture, red with a green band along the top and bottom, where a crop would lose it."""
    image = Image.new("RGB", (200, 200), (0, 255, 0))
    ImageDraw.Draw(image).rectangle((0, 25, 200, 175), fill=(255, 0, 0))
    image.save(tmp_path / "input.png")
    return Request(tmp_path / "input.png", 'Show "B".', 1, Item(track="procedure", id="one"))


def watch(path):
    if path.suffix == ".png":
        return np.array(read_image(path))[None]
    return np.array([pixels for _, pixels in iter_frames(path)])


def generate(generator, request):
    target = request.image.with_name("out.png" if generator.model.output == "image" else "out.mp4")
    generator.prepare(replace(request, arguments=generator.model.arguments))(target)
    return target


def trace(generator, request, *others):
    return denoising.trace(generator, replace(request, arguments=generator.model.arguments), *others)


def write_lora(path, layers=("blocks.0.attn1.to_v",), width=24):
    noise = torch.Generator().manual_seed(len(path.name))
    shapes = {"A": (2, width), "B": (width, 2)}
    tensors = {
        f"transformer.{layer}.lora_{half}.weight": torch.randn(shape, generator=noise)
        for layer in layers
        for half, shape in shapes.items()
    }
    save_file(tensors, path)
    return str(path)


@pytest.mark.parametrize("kind", tiny.KINDS)
def test_each_pipeline_is_given_the_whole_picture_and_writes_its_output(kind, model, asked, monkeypatch):
    diffusion.check(model(kind))
    generator, seen = diffusion.load(model(kind)), []
    processor = generator.pipe.image_processor if kind == "edit" else generator.pipe.video_processor
    preprocess = processor.preprocess
    monkeypatch.setattr(processor, "preprocess", lambda *a, **k: seen.append(preprocess(*a, **k)) or seen[-1])
    target = generate(generator, asked)

    red, green = (seen[0][0, channel].numpy() > 0 for channel in (0, 1))
    height, width = red.shape
    assert green[0, width // 2] and green[-1, width // 2]
    assert red[height // 2].sum() == pytest.approx(height, rel=0.05)  # still a square
    assert watch(target).shape == (1 if kind == "edit" else 9, 32, 64, 3)
    if kind != "edit":
        with av.open(target) as clip:
            assert clip.streams.video[0].average_rate == 8
            sounds = [float(sound.duration * sound.time_base) for sound in clip.streams.audio]
        assert sounds == ([pytest.approx(9 / 8, abs=0.1)] if kind == "ltx-2" else [])


def test_the_seed_and_the_prompt_decide_the_clip(model, asked):
    generator = diffusion.load(model("wan-5b"))
    requests = [asked, replace(asked, seed=2), replace(asked, prompt="Other"), asked]
    first, *others = (watch(generate(generator, request)) for request in requests)
    assert [np.array_equal(first, other) for other in others] == [False, False, True]


def test_size_and_length_are_the_nearest_that_the_pipeline_can_make(model, asked):
    generator = diffusion.load(model("wan-5b", width=80, height=48, frames=None, seconds=2))
    assert watch(generate(generator, asked)).shape == (17, 32, 64, 3)
    assert diffusion.load(model("wan-14b", width=1280, height=720)).size == (1280, 720)
    assert diffusion.load(model("wan-5b", width=1280, height=720)).size == (1280, 704)
    with pytest.raises(KitError, match="may have cropped"):
        generator.pixels(np.zeros((64, 64, 3)))


def test_hunyuan_takes_guidance_and_lora_though_its_pipeline_does_not(model, asked, tmp_path):
    lora = write_lora(tmp_path / "a.safetensors", ["transformer_blocks.0.attn.to_v"], width=8)
    generator = diffusion.load(model("hunyuan", lora=[lora]))
    pipe, scales = generator.pipe, []
    usual = pipe.guider.guidance_scale
    for of_the_track in ({"guidance_scale": 2.5}, {}):
        generator.generate(replace(asked, arguments=generator.model.arguments | of_the_track), tmp_path / "out.mp4")
        scales.append(pipe.guider.guidance_scale)
    assert scales == [2.5, usual]
    assert len(pipe.transformer.transformer_blocks[0].attn.to_v.lora_A) == 1


@pytest.mark.parametrize(("kind", "network"), [("wan-5b", "transformer"), ("ltx-2", "vocoder")])
def test_nan_is_an_error_and_leaves_no_clip(kind, network, model, asked, tmp_path):
    generator = diffusion.load(model(kind))
    for weights in getattr(generator.pipe, network).parameters():
        weights.data.fill_(torch.nan)
    with pytest.raises(KitError, match="NaN"):
        generate(generator, asked)
    assert list(tmp_path.iterdir()) == [asked.image]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gpu_gb": 24, "id": "owner/huge"}, "24 GB, and this machine has none"),
        ({"id": "/no/such/folder"}, "neither on disk nor a hub id"),
        ({"id": str(Path(__file__).parent)}, "model_index.json"),
        ({"lora": ["/no/such.safetensors"]}, "such.safetensors"),
        ({"pipeline": "WamPipeline"}, "no pipeline 'WamPipeline'"),
        ({"pipeline": "WanPipeline"}, "does not make a video from an image"),
        ({"pipeline": "QwenImageEditPipeline"}, "does not make a video"),
        ({"output": "image"}, "does not make an image"),
        ({"audio": True}, "audio: false"),
        ({"arguments": {"steps": 3, "height": 64}}, "cannot hold height, steps.*num_inference_steps"),
    ],
)
def test_check_names_the_fault(changes, message, model):
    with pytest.raises(KitError, match=message):
        diffusion.check(model("wan-5b", **changes))


def test_check_compares_the_gpu_and_looks_for_ftfy(model, monkeypatch):
    monkeypatch.setattr(diffusion, "find_gpu", lambda: Gpu(23.6, True))  # sold as 24 GB
    diffusion.check(model("wan-5b", id="owner/huge", gpu_gb=24))
    with pytest.raises(KitError, match="48 GB, and this machine has 24 GB"):
        diffusion.check(model("wan-5b", gpu_gb=48))
    monkeypatch.setattr(diffusion, "find_spec", lambda _: None)
    with pytest.raises(KitError, match="pip install ftfy"):
        diffusion.check(model("wan-5b"))


def test_precision_offload_and_tiling_follow_the_gpu():
    cards = [None, Gpu(16, False), Gpu(24, True)]
    assert [diffusion.precision(card) for card in cards] == ["float32", "float16", "bfloat16"]
    weights, clip, image = [28.6, 28.6, 11.4, 0.5], 1280 * 720 * 81, 1280 * 720
    plans = [diffusion.placement(Gpu(gb, True), weights, clip) for gb in (24, 48, 85, 150, 190)]
    assert plans == [("sequential", True), ("model", True), ("model", True), ("", True), ("", False)]
    assert diffusion.placement(Gpu(48, True), weights, image) == ("model", False)


def test_every_lora_changes_the_clip(model, asked, tmp_path):
    one, two = write_lora(tmp_path / "a.safetensors"), write_lora(tmp_path / "bb.safetensors")
    generators = (diffusion.load(model("wan-5b", lora=lora)) for lora in ([], [one], [two], [one, two]))
    assert len({watch(generate(generator, asked)).tobytes() for generator in generators}) == 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [("x_high_noise", [True, False]), ("x-LowNoise", [False, True]), ("flow", [True, True])],
)
def test_a_lora_reaches_the_transformers_that_its_name_says(name, expected, model, tmp_path):
    pipe = diffusion.load(model("wan-14b", lora=[write_lora(tmp_path / f"{name}.safetensors")])).pipe
    experts = (pipe.transformer, pipe.transformer_2)
    assert [hasattr(expert.blocks[0].attn1.to_v, "lora_A") for expert in experts] == expected


@pytest.fixture
def made(tmp_path, asked):
    """By `kit.generate`."""
    condition = kit.make_condition(kit.make_item("procedure", image=asked.image, prompt="Go."))
    return partial(kit.generate, condition=condition, session=kit.Session(tmp_path / "outputs"))


def test_a_lora_that_is_renamed_for_one_transformer_makes_new_clips(model, made, tmp_path):
    clips, file = [], Path(write_lora(tmp_path / "a.safetensors"))
    for name in ("a", "a_high_noise", "a_low_noise", "b_high_noise"):
        file = file.rename(file.with_stem(name))
        clips.append(made(model("wan-14b", lora=[str(file)])).path.read_bytes())
    assert (len(set(clips)), clips[3]) == (3, clips[1])


def test_a_clip_that_was_stored_without_its_loras_noise_level_goes_to_one_name(model, made, tmp_path, monkeypatch):
    file = Path(write_lora(tmp_path / "a_low_noise.safetensors"))
    with monkeypatch.context() as as_in_0_2:
        as_in_0_2.setattr(keys, "noise_levels", lambda _: {})
        clip = made(model("wan-14b", lora=[str(file)]))
    assert [made(model("wan-14b", lora=[str(file)])).path for _ in range(2)] == [clip.path] * 2
    assert made(model("wan-14b", lora=[str(file.rename(file.with_stem("a")))])).path != clip.path


@pytest.mark.parametrize(("link", "target"), [("x_low_noise", "blob"), ("latest", "x_low_noise.safetensors")])
def test_a_linked_lora_goes_by_the_name_that_gives_a_level(link, target, model, tmp_path):
    (tmp_path / f"{link}.safetensors").symlink_to(write_lora(tmp_path / target))
    entry = model("wan-14b").model_dump(exclude_unset=True) | {"lora": str(tmp_path / f"{link}.safetensors")}
    pipe = diffusion.load(make_model(entry)).pipe
    assert [hasattr(each.blocks[0].attn1.to_v, "lora_A") for each in (pipe.transformer, pipe.transformer_2)] == [0, 1]


def test_a_lora_that_does_not_wholly_fit_is_refused(model, tmp_path):
    save_file({"unet.mid.lora_A.weight": torch.ones(2, 24)}, tmp_path / "foreign.safetensors")
    faults = {
        str(tmp_path / "foreign.safetensors"): "took 0",
        write_lora(tmp_path / "none.safetensors", ["blocks.7.attn1.to_v"]): "none.safetensors",
        write_lora(tmp_path / "part.safetensors", ["blocks.0.attn1.to_v", "blocks.7.attn1.to_v"]): "took 1",
        write_lora(tmp_path / "wide.safetensors", width=48): "size mismatch",
        write_lora(tmp_path / "x_HIGH.safetensors"): "which of the two transformers",
        str(tmp_path): "must be one .safetensors file",
    }
    for lora, message in faults.items():
        with pytest.raises(KitError, match=message):
            diffusion.load(model("wan-14b", lora=[lora]))


def test_a_lora_as_diffsynth_saves_it_is_loaded(model, tmp_path):
    shapes = {"A": (2, 24), "B": (24, 2)}
    tensors = {
        f"blocks.0.{layer}.lora_{half}.default.weight": torch.ones(shape)
        for layer in (f"{attention}_attn.{part}" for attention in ("self", "cross") for part in "qkvo")
        for half, shape in shapes.items()
    }
    save_file(tensors, lora := tmp_path / "epoch-4.safetensors")
    pipe = diffusion.load(model("wan-5b", lora=[str(lora)])).pipe
    assert len(pipe.transformer.blocks[0].attn1.to_q.lora_A) == 1


def test_an_attention_that_ltx_cannot_use_is_refused_with_its_entry():
    with pytest.raises(KitError, match="passes a mask"):
        make_model({"name": "ltx-2", "attention": "flash"})


def test_a_lora_on_the_hub_is_named_by_repository_or_by_file(model, tmp_path, monkeypatch):
    lora, fetched = write_lora(tmp_path / "a.safetensors"), []
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda _: ["README.md", "a.safetensors"])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *names: fetched.append(names) or lora)
    diffusion.load(model("wan-5b", lora=["owner/one", "owner/many/v2/b.safetensors"]))
    assert fetched == [("owner/one", "a.safetensors"), ("owner/many", "v2/b.safetensors")]


@pytest.mark.parametrize("kind", ["wan-14b", "wan-5b", "hunyuan"])
def test_tracing_leaves_the_clip_as_it_was_and_ends_on_it(kind, model, asked, tmp_path):
    generator = diffusion.load(model(kind))
    paths = trace(generator, asked, tmp_path / "traced.mp4", [3, 1], tmp_path / "steps")
    assert paths == {1: tmp_path / "steps/step-01.mp4", 3: tmp_path / "steps/step-03.mp4"}
    plain = watch(generate(generator, asked))
    assert np.array_equal(watch(tmp_path / "traced.mp4"), plain)
    assert np.array_equal(watch(paths[3]), plain)
    assert not np.array_equal(watch(paths[1]), plain)


def test_the_first_estimate_is_the_clip_that_a_single_step_makes(model, asked, tmp_path):
    paths = trace(diffusion.load(model("wan-5b")), asked, tmp_path / "traced.mp4", [1], tmp_path)
    single = diffusion.load(model("wan-5b", arguments={"num_inference_steps": 1}))
    assert np.array_equal(watch(paths[1]), watch(generate(single, asked)))


@pytest.mark.parametrize(
    ("kind", "steps", "message"),
    [
        ("wan-5b", [0], "1 to 3"),
        ("wan-5b", [1, 4], "1 to 3"),
        ("wan-5b", [], "1 to 3"),
        ("ltx-2", [1], "only in"),
    ],
)
def test_what_cannot_be_traced_is_refused_before_generating(kind, steps, message, model, asked, tmp_path):
    with pytest.raises(KitError, match=message):
        trace(diffusion.load(model(kind)), asked, tmp_path / "traced.mp4", steps, tmp_path)
    assert list(tmp_path.iterdir()) == [asked.image]


def test_steps_that_cannot_be_traced_do_not_mark_the_clip_as_failed(model, made):
    condition, session = made.keywords.values()
    for steps, message in ((5, "at least two"), (np.array([1, 40]), "1 to 3")):
        with pytest.raises(KitError, match=message):
            kit.denoise(model("wan-5b"), condition, steps, session=session)
    assert find_clip(model("wan-5b"), condition, session).failure is None


def test_hunyuan_without_its_dense_mask_makes_the_same_clip(model, asked, monkeypatch):
    masks, attend = [], torch.nn.functional.scaled_dot_product_attention

    def watched(query, key, value, attn_mask=None, **options):
        masks.append(0 if attn_mask is None else attn_mask.shape[-1] * attn_mask.shape[-2])
        return attend(query, key, value, attn_mask, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    ours, largest = watch(generate(diffusion.load(model("hunyuan")), asked)), sum(masks)
    masks.clear()
    monkeypatch.setattr("kit.models.hunyuan_attention.drop_mask", lambda _: None)
    theirs = watch(generate(diffusion.load(model("hunyuan")), asked))
    assert abs(ours.astype(int) - theirs).mean() < 0.05
    assert largest < sum(masks)


@pytest.mark.parametrize(
    "change",
    [
        {
            "scheduler": {
                "class": "UniPCMultistepScheduler",
                "use_flow_sigmas": True,
                "prediction_type": "flow_prediction",
                "flow_shift": 9,
            }
        },
        {"lora_strength": 0.2},
        {"arguments": {"num_inference_steps": 3, "negative_prompt": "still"}},
    ],
)
def test_a_setting_that_changes_the_picture_changes_the_recipe(change, model, asked, tmp_path):
    lora, store = [write_lora(tmp_path / "a.safetensors")], Store(tmp_path / "store")
    usual, changed = model("wan-5b", lora=lora), model("wan-5b", lora=lora, **change)
    assert keys.model_recipe(usual, store) != keys.model_recipe(changed, store)
    assert not np.array_equal(*(watch(generate(diffusion.load(each), asked)) for each in (usual, changed)))


def test_a_setting_that_only_the_schedulers_old_class_has_is_refused(model):
    pipe = SimpleNamespace(scheduler=UniPCMultistepScheduler())
    with pytest.raises(KitError, match="has no setting flow_shift"):
        set_scheduler(pipe, model("wan-5b", scheduler={"class": "FlowMatchEulerDiscreteScheduler", "flow_shift": 9}))


def test_speed_settings_are_off_unless_asked_for_and_reach_the_transformer(model, asked, monkeypatch):
    assert not diffusion.load(model("wan-5b")).pipe.transformer.is_cache_enabled
    cached = diffusion.load(model("wan-14b", step_cache=0.2, attention="native"))
    assert cached.pipe.transformer.is_cache_enabled and cached.pipe.transformer_2.is_cache_enabled
    assert watch(generate(cached, asked)).shape == (9, 32, 64, 3)
    compiled = []
    monkeypatch.setattr(torch.nn.Module, "compile", lambda block, *_, **__: compiled.append(type(block).__name__))
    diffusion.load(model("wan-5b", compile=True))
    assert set(compiled) == {"WanTransformerBlock"}
    for change, message in [
        ({"attention": "nonsense"}, "attention: nonsense"),
        ({"scheduler": {"shfit": 5}}, "no setting shfit"),
    ]:
        with pytest.raises(KitError, match=message):
            diffusion.load(model("wan-5b", **change))


@pytest.mark.parametrize(("name", "kind"), [("wan-2.2-14b", "wan-14b"), ("wan-2.2-5b", "wan-5b"), ("ltx-2", "ltx-2")])
def test_the_catalogs_arguments_reach_the_real_pipeline(name, kind, model, asked, monkeypatch):
    arguments = (
        make_model(name).for_track("prediction").arguments
        | {"num_inference_steps": 2}
        | ({"spatio_temporal_guidance_blocks": [1], "max_sequence_length": 128} if kind == "ltx-2" else {})
    )
    generator, given = diffusion.load(model(kind, arguments=arguments)), {}
    call = type(generator.pipe).__call__
    monkeypatch.setattr(
        type(generator.pipe), "__call__", wraps(call)(lambda pipe, **named: given.update(named) or call(pipe, **named))
    )
    generate(generator, asked)
    assert len(given["negative_prompt"]) > 50
    assert given.get("use_cross_timestep") is (False if kind == "ltx-2" else None)


def test_wans_negative_prompt_lets_perception_write_its_answer():
    prompts = [
        make_model("wan-2.2-14b").for_track(track).arguments["negative_prompt"] for track in ("perception", "procedure")
    ]
    assert ["字幕" in prompt for prompt in prompts] == [False, True]  # "subtitles"
