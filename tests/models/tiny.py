"""The real pipeline classes at a tiny size, with random weights, saved as from_pretrained expects them."""

from functools import partial

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH = 16  # of every text embedding
SPECIAL = ["<pad>", "</s>", "<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
LAYER = {"hidden_size": WIDTH, "intermediate_size": 16, "num_attention_heads": 2}
DECODER = {**LAYER, "vocab_size": 300, "num_key_value_heads": 2, "num_hidden_layers": 2}
QWEN = {
    **DECODER,
    "bos_token_id": 1,
    "eos_token_id": 1,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]},
}
T5 = {"vocab_size": 400, "d_model": WIDTH, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}


def build(kind, folder):
    """Save a pipeline in `folder`, and return the fields of a Model that runs it, all but `name`."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        pipe, fields = BUILDERS[kind]()
    pipe.save_pretrained(folder)
    arguments = {"num_inference_steps": 3, **fields.pop("arguments", {})}
    size = {"width": 64, "height": 32, "frames": 9, "fps": 8}
    return {"backend": "diffusion", "id": str(folder), **size, **fields, "arguments": arguments}


def tokenizer():
    """One token for each byte."""
    alphabet = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({token: index for index, token in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel()
    return transformers.TokenizersBackend(
        tokenizer_object=core,
        pad_token="<pad>",
        eos_token="</s>",
        extra_special_tokens=SPECIAL[2:],
        chat_template="{% for message in messages %}{{ message.content }}{% endfor %}",
    )


def wan(small):
    channels = 12 if small else 16
    patched = {"is_residual": True, "patch_size": 2, "in_channels": 12, "out_channels": 12}
    vae = diffusers.AutoencoderKLWan(
        base_dim=3,
        z_dim=channels,
        dim_mult=[1, 1, 1, 1],
        num_res_blocks=1,
        latents_mean=[0.3] * channels,
        latents_std=[1.7] * channels,
        **({**patched, "scale_factor_spatial": 16} if small else {}),
    )
    transformer = partial(
        diffusers.WanTransformer3DModel,
        num_attention_heads=2,
        attention_head_dim=12,
        in_channels=channels if small else 2 * channels + 4,
        out_channels=channels,
        text_dim=WIDTH,
        ffn_dim=16,
        num_layers=2,
    )
    parts = {
        "tokenizer": tokenizer(),
        "text_encoder": transformers.UMT5EncoderModel(transformers.UMT5Config(**T5)),
        "vae": vae,
        "transformer": transformer(),
        "scheduler": diffusers.UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0
        ),
    }
    if small:  # published under the text-only class
        return diffusers.WanPipeline(**parts, expand_timesteps=True), {}
    return diffusers.WanImageToVideoPipeline(**parts, transformer_2=transformer(), boundary_ratio=0.9), {}


def hunyuan():
    transformer = diffusers.HunyuanVideo15Transformer3DModel(
        in_channels=9,
        out_channels=4,
        num_attention_heads=1,
        attention_head_dim=8,
        num_layers=1,
        num_refiner_layers=1,
        text_embed_dim=WIDTH,
        text_embed_2_dim=WIDTH,
        image_embed_dim=WIDTH,
        rope_axes_dim=(2, 2, 4),
    )
    vision = transformers.SiglipVisionConfig(**LAYER, num_hidden_layers=1, image_size=16, patch_size=8)
    return diffusers.HunyuanVideo15ImageToVideoPipeline(
        text_encoder=transformers.Qwen2_5_VLTextModel(transformers.Qwen2_5_VLTextConfig(**QWEN)),
        tokenizer=tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(transformers.T5Config(**T5)),
        tokenizer_2=transformers.ByT5Tokenizer(),
        image_encoder=transformers.SiglipVisionModel(vision),
        feature_extractor=transformers.SiglipImageProcessor(size={"height": 16, "width": 16}),
        transformer=transformer,
        vae=diffusers.AutoencoderKLHunyuanVideo15(latent_channels=4, block_out_channels=(8,) * 5, layers_per_block=1),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=5.0),
        guider=diffusers.ClassifierFreeGuidance(guidance_scale=6.0),
    ), {}


def ltx():
    heads = {"num_attention_heads": 2, "attention_head_dim": 8}
    stream = {**heads, "in_channels": 8, "out_channels": 8, "cross_attention_dim": WIDTH}
    connector = {**heads, "num_layers": 1, "num_learnable_registers": 4}
    gemma = transformers.Gemma3Config(
        text_config={**DECODER, "head_dim": 8},
        vision_config={**LAYER, "num_hidden_layers": 1, "image_size": 16, "patch_size": 8},
        mm_tokens_per_image=4,
    )
    pipe = diffusers.LTX2Pipeline(  # published under the text-only class
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        text_encoder=transformers.Gemma3ForConditionalGeneration(gemma),
        tokenizer=tokenizer(),
        connectors=diffusers.LTX2TextConnectors(
            caption_channels=WIDTH,
            text_proj_in_factor=3,
            **{f"{kind}_connector_{key}": value for kind in ("video", "audio") for key, value in connector.items()},
        ),
        transformer=diffusers.LTX2VideoTransformer3DModel(
            **stream,
            **{f"audio_{key}": value for key, value in stream.items()},
            num_layers=2,
            caption_channels=WIDTH,
        ),
        vae=diffusers.AutoencoderKLLTX2Video(
            latent_channels=8,
            block_out_channels=(8, 16, 32, 64),
            decoder_block_out_channels=(8, 16, 32),
            layers_per_block=(1,) * 5,
            decoder_layers_per_block=(1,) * 4,
            decoder_spatial_padding_mode="zeros",
            spatial_compression_ratio=32,
            temporal_compression_ratio=8,
        ),
        audio_vae=diffusers.AutoencoderKLLTX2Audio(base_channels=8, num_res_blocks=1, latent_channels=2, mel_bins=16),
        vocoder=diffusers.LTX2Vocoder(
            in_channels=32, hidden_channels=32, resnet_kernel_sizes=[3], resnet_dilations=[[1]]
        ),
    )
    arguments = {"spatio_temporal_guidance_blocks": [1], "max_sequence_length": 128, "image_crf": 0}
    return pipe, {"audio": True, "arguments": arguments}


def edit():
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "out_hidden_size": WIDTH,
    }
    config = transformers.Qwen2_5_VLConfig(
        text_config=QWEN,
        vision_config=vision,
        vision_start_token_id=2,
        image_token_id=3,
        vision_end_token_id=4,
    )
    processor = transformers.Qwen2VLProcessor(
        transformers.Qwen2VLImageProcessor(size={"shortest_edge": 28 * 28, "longest_edge": 84 * 84}),
        tokenizer(),
        transformers.Qwen2VLVideoProcessor(),
    )
    return diffusers.QwenImageEditPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        # The pipeline always encodes a megapixel, so shrink it 16 times where the real VAE does 8.
        vae=diffusers.AutoencoderKLQwenImage(
            base_dim=2, dim_mult=[1] * 5, num_res_blocks=1, temperal_downsample=[False, False, True, True]
        ),
        text_encoder=transformers.Qwen2_5_VLForConditionalGeneration(config),
        tokenizer=tokenizer(),
        processor=processor,
        transformer=diffusers.QwenImageTransformer2DModel(
            num_layers=1,
            attention_head_dim=8,
            num_attention_heads=1,
            joint_attention_dim=WIDTH,
            axes_dims_rope=(2, 2, 4),
        ),
    ), {"output": "image", "frames": None, "arguments": {"true_cfg_scale": 1.0}}


BUILDERS = {
    "wan-14b": partial(wan, small=False),
    "wan-5b": partial(wan, small=True),
    "hunyuan": hunyuan,
    "ltx-2": ltx,
    "edit": edit,
}
KINDS = tuple(BUILDERS)
