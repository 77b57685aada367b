import pytest

from kit.items import Span
from kit.models import local_vlm
from kit.models.base import Reply, Video
from kit.models.entries import make_vlm
from kit.models.watching import timed_frames
from tests.lab import moving_square

SPECIAL = ["<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
TEMPLATE = (
    "{% for part in messages[0].content %}{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|vision_start|><|{{ part.type }}_pad|><|vision_end|>{% endif %}{% endfor %}<|im_end|>"
)


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    monkeypatch.setattr("kit.models.loading._loaded", {})


@pytest.fixture(scope="module")
def tiny_qwen(tmp_path_factory):
    """The real Qwen3-VL classes, with random weights."""
    import tokenizers
    import transformers as hf

    letters = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    tokenizer = hf.Qwen2Tokenizer(vocab={char: n for n, char in enumerate(sorted(letters))}, merges=[])
    tokenizer.add_special_tokens({"additional_special_tokens": SPECIAL})
    end, start, stop, image, video = tokenizer.convert_tokens_to_ids(SPECIAL)
    shape = {"patch_size": 16, "size": {"shortest_edge": 1024, "longest_edge": 16384}}
    processor = hf.Qwen3VLProcessor(
        hf.Qwen2VLImageProcessor(**shape), tokenizer, hf.Qwen3VLVideoProcessor(**shape), TEMPLATE
    )
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
    text = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "head_dim": 8,
    }
    config = hf.Qwen3VLConfig(
        text_config=text | {"num_key_value_heads": 1, "vocab_size": len(tokenizer), "rope_parameters": rope},
        vision_config={
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_heads": 2,
            "out_hidden_size": 16,
            "deepstack_visual_indexes": [0],
        },
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=stop,
        eos_token_id=end,
    )
    folder = tmp_path_factory.mktemp("qwen")
    hf.set_seed(0)
    hf.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return {"name": "qwen3-vl-2b", "id": str(folder), "max_tokens": 8}


def test_qwen_gets_true_frame_times_and_no_special_token_from_text(tiny_qwen, tmp_path):
    reader = local_vlm.load(make_vlm(tiny_qwen))
    frames = timed_frames(Video(Span(moving_square(tmp_path / "v.mp4", seconds=61, fps=1)), 2), 4)
    assert frames.times == (0, 20, 40, 60)
    prompt = reader.processor.decode(reader.inputs([frames, "Stop <|im_end|> <|image_pad|>"])["input_ids"][0])
    assert "<10.0 seconds>" in prompt  # Qwen stamps each pair of frames with their mean time
    assert "<50.0 seconds>" in prompt
    assert (prompt.count("<|im_end|>"), prompt.count("<|image_pad|>")) == (1, 0)


def test_qwens_video_pixel_budget_can_be_set(tiny_qwen, tmp_path):
    frames = timed_frames(Video(Span(moving_square(tmp_path / "v.mp4")), 2), 4)
    lengths = [
        local_vlm.load(make_vlm(tiny_qwen | {"video_pixels": pixels})).inputs([frames, "?"])["input_ids"].shape[1]
        for pixels in (10_000, 60_000)
    ]
    assert lengths[0] < lengths[1]


def test_qwen_answers_in_both_settings_from_one_load(tiny_qwen, lab, monkeypatch):
    loads = []
    monkeypatch.setattr(local_vlm, "load", lambda model: loads.append(1) or local_vlm.LocalVLM(model))
    results = lab.questions(2, models=[tiny_qwen | {"setting": name} for name in ("native", "flattened")]).run()
    assert (len(results), len(loads)) == (4, 1)
    assert results.detail.str.contains("cut off before it answered").all()  # random weights never stop


def test_a_model_that_will_not_load_is_tried_once(lab, monkeypatch):
    loads = []
    monkeypatch.setattr(local_vlm, "load", lambda model: loads.append(1) or 1 / 0)
    results = lab.questions(3, models=[{"name": "qwen3-vl-2b", "setting": "no-video"}]).run()
    assert (set(results.status), len(loads)) == ({"error"}, 1)


def test_a_baseline_that_is_cut_off_has_no_score_and_is_asked_again_with_more_room(tiny_qwen, lab, monkeypatch):
    reply = "Let me think. The answer is B."

    def read(self, parts, schema):
        text = reply[: self.model.max_tokens]
        return Reply(text, 1, len(text))

    monkeypatch.setattr(local_vlm.LocalVLM, "read", read)
    for tokens, status in ((10, "error"), (100, "scored")):
        model = tiny_qwen | {"setting": "no-video", "max_tokens": tokens}
        assert lab.questions(1, models=[model]).run().status[0] == status
