from importlib.util import find_spec

import numpy as np
import pytest

from kit.errors import KitError
from kit.media import with_decord
from kit.media.frames import sample_frames

needs_decord = pytest.mark.skipif(not find_spec("decord"), reason="decord has no wheel for this machine")


@needs_decord
def test_both_decoders_give_the_same_frames(numbered):
    path = numbered.write("clip.mp4", np.arange(200) / 30, options={"g": "40"})
    ours, theirs = (sample_frames(path, 70, (80, 48), 1, 6, decoder=name) for name in ("pyav", "decord"))
    assert numbered.read(theirs.pixels) == numbered.read(ours.pixels)
    assert np.array_equal(theirs.times, ours.times)


@needs_decord
def test_both_decoders_agree_on_camera_footage(shared):
    path = shared / "camera" / "intel_car-detection.mp4"
    ours, theirs = (sample_frames(path, 20, (128, 72), decoder=name).pixels for name in ("pyav", "decord"))
    assert np.mean((ours.astype(float) - theirs) ** 2) < 255**2 / 10**3.8


@needs_decord
@pytest.mark.parametrize("name", ["torchcodec_av1_video.mkv", "torchcodec_discard_first_keyframe.mp4"])
def test_a_file_that_decord_misreads_is_refused(shared, name):
    with pytest.raises(KitError, match=f"{name}. Use `decoder: pyav`"):
        sample_frames(shared / "awkward" / name, 5, decoder="decord")


@needs_decord
def test_decord_is_stopped_when_its_time_is_up(numbered, monkeypatch):
    monkeypatch.setattr(with_decord, "PATIENCE_SECONDS", 0)
    with pytest.raises(KitError, match="was stopped"):
        sample_frames(numbered.write("clip.mp4", [0]), 1, decoder="decord")


def test_a_missing_or_unknown_decoder_says_what_to_do(numbered, monkeypatch):
    monkeypatch.setattr(with_decord, "find_spec", lambda name: None)
    for decoder, advice in (("decord", r'pip install "\.\[decord\]"'), ("opencv", "Use pyav or decord")):
        with pytest.raises(KitError, match=advice):
            sample_frames(numbered.write("clip.mp4", [0]), 1, decoder=decoder)
