"""HunyuanVideo 1.5's attention without its dense mask.

diffusers hides padded text from attention with a mask of tokens × tokens: 113,000 squared at 720p and 121 frames,
which no GPU holds once attention turns it into floats. For one clip at a time, leaving the padding out of the keys and
values gives the same output and needs no mask.
"""

from typing import Any

import torch
from diffusers.models.attention_dispatch import dispatch_attention_fn
from diffusers.models.embeddings import apply_rotary_emb
from diffusers.models.transformers.transformer_hunyuan_video15 import HunyuanVideo15AttnProcessor2_0


class WithoutPadding(HunyuanVideo15AttnProcessor2_0):  # type: ignore[misc]
    def __call__(
        self, attn: Any, hidden_states: Any, encoder_hidden_states: Any, attention_mask: Any, image_rotary_emb: Any
    ) -> tuple[Any, Any]:
        video, text = hidden_states, encoder_hidden_states
        if len(video) > 1:  # each clip of a batch has its own padding
            return super().__call__(attn, video, text, attention_mask, image_rotary_emb)  # type: ignore[no-any-return]

        def heads(tokens: Any) -> Any:
            return tokens.unflatten(2, (attn.heads, -1))

        def positioned(tokens: Any) -> Any:
            return apply_rotary_emb(tokens, image_rotary_emb, sequence_dim=1)

        words = text[:, attention_mask[0].bool()]
        query = [positioned(attn.norm_q(heads(attn.to_q(video)))), attn.norm_added_q(heads(attn.add_q_proj(text)))]
        key = [positioned(attn.norm_k(heads(attn.to_k(video)))), attn.norm_added_k(heads(attn.add_k_proj(words)))]
        value = [heads(attn.to_v(video)), heads(attn.add_v_proj(words))]
        joined = (torch.cat(parts, dim=1) for parts in (query, key, value))
        mixed = dispatch_attention_fn(*joined, backend=self._attention_backend).flatten(2, 3).to(video.dtype)
        return attn.to_out[0](mixed[:, : video.shape[1]]), attn.to_add_out(mixed[:, video.shape[1] :])


def drop_mask(transformer: Any) -> None:
    for block in transformer.transformer_blocks:
        block.attn.set_processor(WithoutPadding())
