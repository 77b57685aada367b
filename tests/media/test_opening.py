import contextlib
import os

import av
import numpy as np
import pytest

from kit.errors import KitError
from kit.media.audio import read_audio
from kit.media.frames import check_whole, iter_frames, probe, sample_frames
from kit.media.writing import playable, write_video

TRIALS = 30
TIMES = np.arange(120) / 30
READERS = [
    probe,
    check_whole,
    playable,
    lambda p: sample_frames(p, 9),
    lambda p: list(iter_frames(p, start=1)),
]


def assert_refused(path, cause=""):
    for read in READERS:
        with pytest.raises(KitError, match=cause) as refusal:
            read(path)
        assert path.name in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"<!DOCTYPE html><title>403</title>", "not a video"), (bytes(5000), "not a video")],
    ids=["empty", "html", "zeros"],
)
def test_what_is_not_a_video_is_refused(tmp_path, content, cause):
    (tmp_path / "clip.mp4").write_bytes(content)
    assert_refused(tmp_path / "clip.mp4", cause)


def test_missing_files_folders_and_pipes_are_refused(tmp_path):
    assert_refused(tmp_path / "absent.mp4", "no such file")
    assert_refused(tmp_path, "no such file")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.mp4")
        assert_refused(tmp_path / "pipe.mp4", "no such file")


def test_sound_alone_is_refused(shared):
    assert_refused(shared / "awkward" / "media3_long_edit_list_audioonly.mp4", "no video stream")


@pytest.mark.parametrize("kept", [0.3, 0.7, 0.97])
@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {}), ("d.avi", {})],
    ids=["index last", "index first", "matroska", "avi"],
)
def test_a_cut_off_download_is_not_read_as_a_shorter_video(numbered, name, flags, kept):
    path = numbered.write(name, TIMES, options={"g": "10"}, muxer=flags)
    check_whole(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert_refused(path, "cut off")


def test_a_download_that_ends_in_zeros_is_not_whole(numbered):
    path = numbered.write("clip.mp4", TIMES, options={"g": "10"}, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[:-600] + bytes(600))
    for read in (check_whole, lambda path: sample_frames(path, 9)):
        with pytest.raises(KitError, match="damaged"):
            read(path)


def test_what_a_camera_appends_does_no_harm(numbered):
    path = numbered.write("clip.mp4", TIMES)
    path.write_bytes(path.read_bytes() + b"\x7f\x00\x00\x00SEFHtrailer")
    assert probe(path).duration == 4


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "playlist"],
)
def test_a_script_cannot_open_another_file(numbered, tmp_path, script):
    numbered.write("other.ts", TIMES)
    path = tmp_path / ("list.m3u8" if script.startswith("#") else "list.mp4")
    path.write_text(script)
    with av.open(str(path)) as unguarded:
        assert next(unguarded.decode(video=0)).width == 160
    assert_refused(path, "not a video")
    with pytest.raises(KitError):
        read_audio(path)


@pytest.mark.parametrize("name", ["-a b.mp4", "vidéo 視頻.mp4", "%03d.mp4", *["concat:x.mp4"] * (os.name != "nt")])
def test_a_name_is_only_a_name(numbered, monkeypatch, tmp_path, name):
    monkeypatch.chdir(tmp_path)
    write_video(name, [numbered.picture(5)], 10)
    assert numbered.read(sample_frames(name, 1).pixels) == [5]


def test_a_long_video_is_over_the_limit(numbered):
    assert_refused(numbered.write("long.mkv", [0, 40_000, 80_000, 120_000], options={"bf": "0"}), "limit is 24")


@pytest.mark.parametrize(("name", "codec", "form"), [("a.mp4", "libx264", "yuv420p"), ("a.mov", "mjpeg", "yuvj420p")])
def test_a_large_picture_is_over_the_limit_and_not_damaged(tmp_path, name, codec, form):
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 10, {"preset": "ultrafast"}, width=8400, height=8400, pix_fmt=form)
        file.mux(
            [*stream.encode(av.VideoFrame.from_ndarray(np.zeros((12600, 8400), np.uint8), form)), *stream.encode()]
        )
    assert_refused(tmp_path / name, "8400×8400, over the limit")


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.avi"])
def test_damage_anywhere_gives_frames_or_a_refusal(numbered, tmp_path, name):
    whole = np.frombuffer(numbered.write(name, TIMES[:45], options={"g": "15"}).read_bytes(), np.uint8)
    random, outcomes = np.random.default_rng(0), []
    for trial in range(TRIALS):
        damaged, path = whole.copy(), tmp_path / f"{trial}-{name}"
        damaged[random.integers(len(whole), size=12)] = random.integers(256, size=12)
        path.write_bytes(damaged.tobytes())
        for read in (*READERS, read_audio):
            with contextlib.suppress(KitError):
                outcomes.append(read(path))
    assert 0 < len(outcomes) < TRIALS * (len(READERS) + 1)
