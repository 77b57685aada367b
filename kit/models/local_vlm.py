"""Vision-language models run here through transformers: Qwen3-VL, SmolVLM2, or any with a chat template."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kit.errors import KitError
from kit.models import backends
from kit.models.base import CUT_OFF, Part, Picture, Reply, TimedFrames


def check(model: backends.LocalVLM) -> None:
    if Path(model.id).is_absolute() and not Path(model.id, "config.json").is_file():
        raise KitError(f"{model.id} holds no config.json. Give a hub id, or a folder written by save_pretrained.")


def _image(picture: Picture) -> Image.Image:
    return Image.open(io.BytesIO(picture.data)).convert("RGB")


class LocalVLM:
    def __init__(self, model: backends.LocalVLM) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        cuda = torch.cuda.is_available()
        half = torch.cuda.is_bf16_supported() if cuda else torch.cpu._is_avx512_bf16_supported()
        self.model = model
        self.processor = transformers.AutoProcessor.from_pretrained(model.id, revision=model.revision)
        self.network = transformers.AutoModelForImageTextToText.from_pretrained(
            model.id,
            revision=model.revision,
            dtype=torch.bfloat16 if half else torch.float32,
            device_map="auto" if cuda else None,
        )
        for layer in self.network.modules():
            if isinstance(layer, torch.nn.Conv2d):  # or else the patches lie transposed, and each layer copies them
                layer.to(memory_format=torch.channels_last)

    def inputs(self, parts: Sequence[Part]) -> Any:
        def literal(text: str) -> str:
            """Text that spells a special token, such as <image> or <|im_end|>, must not become that token."""
            for token in self.processor.tokenizer.get_added_vocab():
                if token.startswith("<") and token in text:
                    text = text.replace(token, f"< {token[1:]}")
            return text

        content = [
            {"type": "text", "text": literal(part)}
            if isinstance(part, str)
            else {"type": "image" if isinstance(part, Picture) else "video"}
            for part in parts
        ]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
        )
        media: dict[str, Any] = {}
        if pictures := [_image(part) for part in parts if isinstance(part, Picture)]:
            options = dict(self.model.arguments)
            # SmolVLM would blow a picture that fits one tile up to five, and read it no better.
            tile = getattr(self.processor.image_processor, "max_image_size", None)
            if tile and all(max(picture.size) <= tile["longest_edge"] for picture in pictures):
                options["do_image_splitting"] = False
            media |= {"images": [pictures], "images_kwargs": options}
        if videos := [part for part in parts if isinstance(part, TimedFrames)]:
            # Processors compute a frame's time as index / fps, so milliseconds at 1000 fps give the true times.
            metadata = [
                {"fps": 1000, "frames_indices": ms, "total_num_frames": ms[-1] + 1, "duration": ms[-1] / 1000}
                for ms in ([round(time * 1000) for time in video.times] for video in videos)
            ]
            arrays = [np.stack([np.asarray(_image(picture)) for picture in video.pictures]) for video in videos]
            sampling: dict[str, Any] = {"video_metadata": [metadata], "do_sample_frames": False}
            if budget := self.model.video_pixels:  # Qwen's "edges" are pixels, summed over a video's frames
                sampling["size"] = {"shortest_edge": min(4096, budget), "longest_edge": budget}
            media |= {"videos": [arrays], "videos_kwargs": sampling}
        return self.processor(text=[text], return_tensors="pt", **media)

    def prepare(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Callable[[], Reply]:
        return partial(self.read, parts, schema)

    def read(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Reply:
        inputs = self.inputs(parts).to(self.network.device, dtype=self.network.dtype)
        sent = inputs["input_ids"].shape[1]
        tokens = self.network.generate(**inputs, max_new_tokens=self.model.max_tokens, do_sample=False)[0, sent:]
        # Decoding is greedy, so a cut-off reply would only repeat. Plain text is read as far as it goes.
        cut = CUT_OFF if schema and len(tokens) >= self.model.max_tokens else ""
        return Reply(self.processor.decode(tokens, skip_special_tokens=True).strip(), sent, len(tokens), cut)


load = LocalVLM
