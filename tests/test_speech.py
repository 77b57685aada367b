import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from kit import Session, transcribe
from kit.errors import KitError
from kit.media.audio import read_audio
from kit.media.writing import write_video
from kit.models import speech
from kit.models.speech import RATE, Transcript, check_model, transcribe_all

MODEL = "tiny"
VOICE = Path(speech.__file__).parent / "voice"  # "The answer is option A", and so on


def said(letter):
    return read_audio(VOICE / f"{letter}.ogg")


def clip(path, *sounds):
    write_video(path, [np.zeros((16, 16, 3), np.uint8)], 1, np.concatenate(sounds) if sounds else None)
    return path


def silence(seconds):
    return np.zeros(seconds * RATE, np.float32)


def tune(seed):
    random, time = np.random.default_rng(seed), np.arange(RATE // 2) / RATE
    pitches = 110 * 2 ** (random.integers(24, size=8) / 12)
    notes = [sum(np.sin(2 * np.pi * h * pitch * time) / h for h in range(1, 2 + seed % 11)) for pitch in pitches]
    return (0.2 * np.ravel(notes * np.exp(-time * (seed % 4) * 3))).astype(np.float32)


def test_a_batch_keeps_its_order_and_a_bad_file_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(speech, "BATCH", 2)
    (tmp_path / "page.mp4").write_text("<html>")
    media = [
        clip(tmp_path / "a.mp4", said("A")),
        tmp_path / "page.mp4",
        clip(tmp_path / "mute.mp4"),
        clip(tmp_path / "b.mp4", silence(3), said("B")),
        clip(tmp_path / "c.mp4", said("C"), tune(1)),
    ]
    a, bad, mute, b, c = transcribe_all(media, MODEL)
    assert [result.text.upper().strip(".")[-2:] for result in (a, b, c)] == [" A", " B", " C"]
    assert mute == Transcript("")
    assert isinstance(bad, KitError)
    with pytest.raises(KitError, match=r"page\.mp4"):
        transcribe(media[1], MODEL)


def test_a_long_clip_is_heard_to_its_end(tmp_path):
    path = clip(tmp_path / "long.mp4", said("A"), silence(27), said("B"), silence(35), said("C"))
    text = transcribe(path, MODEL).text.upper()
    assert text.count("ANSWER") == 3
    assert text.strip(".").endswith(" C")


def test_whisper_is_not_even_loaded_for_silence_or_noise(tmp_path, monkeypatch):
    monkeypatch.setattr(speech, "load_whisper", None)
    noise = np.random.default_rng(0).normal(0, 0.1, 4 * RATE).astype(np.float32)
    media = [clip(tmp_path / f"{i}.mp4", sound) for i, sound in enumerate([silence(2), noise, noise[:100]])]
    assert list(transcribe_all(media)) == [Transcript("")] * 3


def test_music_that_fools_the_voice_detector_still_gives_no_words(tmp_path):
    media = (clip(tmp_path / f"{seed}.mp4", tune(seed)) for seed in range(100))
    fooling = (path for path in media if speech._voiced(read_audio(path)))
    assert list(transcribe_all([next(fooling), next(fooling)], MODEL)) == [Transcript("")] * 2


def test_real_recordings(shared):
    media = [shared / "speech" / "jfk.flac", shared / "camera" / "sound_of_water_pouring.mp4"]
    kennedy, water = transcribe_all(media, MODEL)
    assert "what your country can do for you" in kennedy.text
    assert water.text == ""


def test_a_model_that_will_not_load_costs_only_the_clips_with_speech(tmp_path):
    (tmp_path / "model.safetensors").write_text("damaged")
    spoken, mute = transcribe_all([VOICE / "A.ogg", clip(tmp_path / "mute.mp4")], str(tmp_path))
    assert "Cannot load the Whisper model" in str(spoken)
    assert mute == Transcript("")


def test_weights_that_were_overwritten_are_not_heard_with_again(tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(hf_hub_download(f"openai/whisper-{MODEL}", name), tmp_path / name)
    assert "answer" in transcribe(VOICE / "A.ogg", str(tmp_path)).text
    (tmp_path / "other").write_text("damaged")
    (tmp_path / "other").replace(tmp_path / "model.safetensors")
    with pytest.raises(KitError, match="Cannot load the Whisper model"):
        transcribe(VOICE / "A.ogg", str(tmp_path))


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(KitError, match=r"'large-v9'.*large-v2"):
        check_model("large-v9")


def test_no_model_at_all_is_named_as_the_cause():
    with pytest.raises(KitError, match="no Whisper model called None"):
        transcribe("clip.mp4", None)


def test_torch_is_imported_late_and_keeps_its_threads():
    script = """
import sys, numpy as np
from kit import Session
from kit.models import speech
speech.check_model("turbo")
assert "torch" not in sys.modules
import torch
torch.set_num_threads(2)
speech._voiced(np.ones(2000, np.float32))
assert torch.get_num_threads() == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_language_can_be_set(tmp_path):
    spoken, session = clip(tmp_path / "a.mp4", said("B")), Session(tmp_path)
    english, chinese = (transcribe(spoken, MODEL, language=code, session=session).text for code in ("en", "zh"))
    assert "answer" in english and chinese != english
    with pytest.raises(KitError, match="no language 'klingon'"):
        transcribe(spoken, MODEL, language="klingon")
