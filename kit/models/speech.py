"""What a clip says: openai-whisper, run only where a voice detector hears speech.

Left to itself, Whisper writes confident sentences for silence, music and noise.
"""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from kit.common import markup
from kit.common.files import Version, file_version
from kit.errors import KitError
from kit.media.audio import Samples, read_audio

RATE = 16000  # Hz, for both networks
WINDOW = 30 * RATE  # samples that Whisper hears at once
BATCH = 8  # windows
SMALL_MODELS = ("tiny", "base", "small", "medium")
MODELS = (*SMALL_MODELS, *(f"{size}.en" for size in SMALL_MODELS), "large-v2", "large-v3", "large-v3-turbo")
ALIASES = {"large": "large-v3", "turbo": "large-v3-turbo"}  # as openai-whisper reads them
# From the Hugging Face hub's names for the weights to openai-whisper's, applied in order.
RENAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"\.final_layer_norm": ".mlp_ln",
    r"_attn_layer_norm": "_attn_ln",
    r"\.self_attn": ".attn",
    r"\.encoder_attn": ".cross_attn",
    r"\.q_proj": ".query",
    r"\.k_proj": ".key",
    r"\.v_proj": ".value",
    r"\.out_proj": ".out",
    r"\.fc1": ".mlp.0",
    r"\.fc2": ".mlp.2",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
}
_turn = Lock()  # both networks keep state while they run


@dataclass(frozen=True)
class Transcript:
    text: str  # empty without speech

    def _repr_html_(self) -> str:
        return markup.facts({"Transcript": self.text or "(no speech)"})


@dataclass(frozen=True)
class Window:
    audio: Samples  # at most 30 s
    brief: bool  # no stretch of voice lasts a second: a lone word, or only the start of a note or a bang

    @cached_property
    def key(self) -> bytes:
        return sha256(self.audio.tobytes()).digest()


def check_model(name: str) -> None:
    if str(name) not in (*MODELS, *ALIASES) and not Path(str(name), "model.safetensors").is_file():
        raise KitError(
            f"There is no Whisper model called {name!r}. Use one of {', '.join(MODELS)}, "
            "or a folder with a Whisper model's config.json and model.safetensors."
        )


def transcribe_all(
    media: Sequence[str | Path], model: str = "large-v2", language: str | None = None
) -> Iterator[Transcript | KitError]:
    """A transcript for each file in order, or the error that it met. Without a language, Whisper detects it."""
    check_model(model)
    failure: KitError | None = None  # a model that would not load is not tried again
    version = None if ALIASES.get(model, model) in MODELS else file_version(Path(model, "model.safetensors"))
    texts = heard_before(model, version, language)
    for clips in _batches(media):
        windows = [window for clip in clips if not isinstance(clip, KitError) for window in clip]
        new = {window.key: window for window in windows if window.key not in texts}
        if new and not failure:
            try:
                with _turn:
                    heard = _recognise(load_whisper(model, version), list(new.values()), language)
                texts.update(zip(new, heard, strict=True))
            except KitError as error:
                failure = error
        for clip in clips:
            if isinstance(clip, KitError):
                yield clip
            elif clip and failure:
                yield failure
            else:
                yield Transcript(" ".join(filter(None, (texts[window.key] for window in clip))))


@lru_cache(maxsize=1)
def heard_before(_model: str, _version: Version | None, _language: str | None) -> dict[bytes, str]:
    """Texts by their sound, since the controls say the same few things in every clip."""
    return {}


def _batches(media: Sequence[str | Path]) -> Iterator[list[list[Window] | KitError]]:
    """Clips' windows, about BATCH at a time. A thread reads ahead while Whisper works."""
    with ThreadPoolExecutor(1) as pool:
        futures = (pool.submit(read_audio, path, RATE) for path in media)
        batch: list[list[Window] | KitError] = []
        ahead, held = deque(islice(futures, 2)), 0
        while ahead:
            try:
                windows = _speech_windows(ahead.popleft().result())
                batch.append(windows)
                held += len(windows)
            except KitError as error:
                batch.append(error)
            ahead.extend(islice(futures, 1))
            if not 0 < held < BATCH or not ahead:
                yield batch
                batch, held = [], 0


def _speech_windows(audio: Samples) -> list[Window]:
    """Nothing without speech. A short clip is heard whole; a long one is cut where nobody speaks."""
    if not np.nan_to_num(audio, copy=False).any():
        return []
    stretches = _voiced(audio)
    short = len(audio) <= WINDOW
    groups: list[list[dict[str, int]]] = []
    for stretch in stretches:
        if not groups or stretch["end"] - groups[-1][0]["start"] > WINDOW:
            groups.append([])
        groups[-1].append(stretch)
    return [
        Window(
            audio if short else audio[group[0]["start"] : group[-1]["end"]].copy(),
            brief=all(stretch["end"] - stretch["start"] < RATE for stretch in group),
        )
        for group in groups
    ]


def _voiced(audio: Samples) -> list[dict[str, int]]:
    """Where silero-vad hears speech: the start and end of each stretch, in samples."""
    # An answer may be one letter, a little shorter than the default of 250 ms.
    with _turn:
        return list(_detector()(audio, min_speech_duration_ms=200, max_speech_duration_s=29, speech_pad_ms=200))


@cache
def _detector() -> Any:
    import torch

    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # the import sets them to 1
    return partial(silero_vad.get_speech_timestamps_sequence, model=silero_vad.load_silero_vad(sequence=True))


@lru_cache(maxsize=1)
def load_whisper(name: str, _version: Version | None) -> Any:
    """openai-whisper's model, on the GPU if there is one. `load_whisper.cache_clear()` frees it."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from whisper.model import ModelDimensions, Whisper

    name = ALIASES.get(name, name)

    class WithoutRandomWeights(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        """Drawing them takes longer than loading the real ones."""

        def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
            is_skipped = getattr(function, "__module__", "") == "torch.nn.init"
            return None if is_skipped else function(*arguments, **options or {})

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(f"openai/whisper-{name}", file)) if name in MODELS else Path(name) / file

    try:
        config, weights = json.loads(fetch("config.json").read_bytes()), load_file(fetch("model.safetensors"))
        audio = [config[key] for key in ("max_source_positions", "d_model", "encoder_attention_heads")]
        text = [config[key] for key in ("max_target_positions", "d_model", "decoder_attention_heads")]
        mels, vocabulary = config["num_mel_bins"], config["vocab_size"]
        with WithoutRandomWeights():
            model = Whisper(
                ModelDimensions(mels, *audio, config["encoder_layers"], vocabulary, *text, config["decoder_layers"])
            )
        weights.pop("proj_out.weight", None)  # the token embedding again
        for old, new in RENAMES.items():
            weights = {re.sub(old, new, key): value for key, value in weights.items()}
        model.load_state_dict(weights)
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    except Exception as error:  # the hub, safetensors and torch each have their own kinds
        raise KitError(
            f"Cannot load the Whisper model {name}: {error}\nCheck the connection to huggingface.co and "
            "the free memory, or set `whisper:` to a smaller model or to a folder that holds one."
        ) from error


def _recognise(model: Any, windows: Sequence[Window], language: str | None) -> list[str]:
    import torch
    import whisper

    language = language if model.is_multilingual else "en"
    if language and language not in whisper.tokenizer.LANGUAGES:
        raise KitError(f"Whisper has no language {language!r}. Give a code such as en or zh.")
    options = whisper.DecodingOptions(language=language, without_timestamps=True, fp16=model.device.type == "cuda")
    texts = []
    for first in range(0, len(windows), BATCH):
        batch = windows[first : first + BATCH]
        mels = [whisper.log_mel_spectrogram(whisper.pad_or_trim(w.audio), model.dims.n_mels) for w in batch]
        results = whisper.decode(model, torch.stack(mels).to(model.device), options)
        for window, result in zip(batch, results, strict=True):
            if result.compression_ratio > 2.4:  # a loop; Whisper would sample, but a beam is repeatable
                result = whisper.decode(model, result.audio_features, options, beam_size=5)
            if window.brief:
                invented = result.no_speech_prob > 0.75 or result.avg_logprob < -0.9
            else:
                invented = result.no_speech_prob > 0.6 and result.avg_logprob < -1  # Whisper's own rule
            texts.append("" if invented else result.text)
    return texts
