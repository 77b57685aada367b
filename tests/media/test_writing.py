import av
import numpy as np
import pytest

from kit.common.cores import one_thread_each
from kit.errors import KitError
from kit.media.audio import read_audio
from kit.media.frames import check_whole, iter_frames, last_frame, probe
from kit.media.writing import playable, write_video


def tone(hertz, seconds, rate=16000):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def strength(samples, hertz):
    return 2 * abs(np.mean(samples * np.exp(2j * np.pi * hertz * np.arange(len(samples)) / 16000)))


def saved(folder, content):
    (folder / "copy.mp4").write_bytes(content)
    return folder / "copy.mp4"


@pytest.mark.parametrize("fps", [1, 8, 12.5, 30000 / 1001, 28.0282, 240])
def test_every_frame_comes_back_at_its_time(numbered, tmp_path, fps):
    write_video(tmp_path / "new" / "clip.mp4", map(numbered.picture, range(20)), fps)
    times, pixels = zip(*iter_frames(tmp_path / "new" / "clip.mp4"), strict=True)
    assert numbered.read(np.stack(pixels)) == list(range(20))
    assert times == pytest.approx(np.arange(20) / fps, abs=1e-5)
    info = probe(tmp_path / "new" / "clip.mp4")
    assert (info.duration, info.fps, info.has_audio) == (
        pytest.approx(20 / fps, 1e-4),
        pytest.approx(fps, 1e-4),
        False,
    )
    assert len(read_audio(tmp_path / "new" / "clip.mp4")) == 0


def test_odd_sizes_and_colours_survive(tmp_path):
    for colour in np.random.default_rng(0).integers(256, size=(6, 3)):
        write_video(tmp_path / "clip.mp4", [np.full((35, 51, 3), colour, np.uint8)], 10)
        pixels = last_frame(tmp_path / "clip.mp4")
        assert pixels.shape == (36, 52, 3)
        assert np.abs(pixels - colour).max() <= 4
    with av.open(str(tmp_path / "clip.mp4")) as container:
        assert next(container.decode(video=0)).colorspace == 1


@pytest.mark.parametrize(("channels", "rate"), [(1, 16000), (2, 44100), (6, 48000), (1, 17000)])
def test_sound_keeps_its_pitch_loudness_and_length(numbered, tmp_path, channels, rate):
    write_video(tmp_path / "clip.mp4", [numbered.picture(0)] * 8, 8, np.tile(tone(440, 2, rate), (channels, 1)), rate)
    heard = read_audio(tmp_path / "clip.mp4")
    assert (heard.dtype, len(heard)) == (np.float32, pytest.approx(32000, abs=1100))
    assert strength(heard, 440) == pytest.approx(0.5, abs=0.04)
    assert probe(tmp_path / "clip.mp4").duration == 1


@pytest.mark.parametrize(
    "frames",
    [
        [],
        [np.zeros((8, 8, 3))],
        [np.zeros((8, 8), np.uint8)],
        [np.zeros((side, 8, 3), np.uint8) for side in (8, 6)],
    ],
    ids=["none", "floats", "grey", "two sizes"],
)
def test_bad_frames_leave_no_file(tmp_path, frames):
    with pytest.raises(KitError, match=r"clip\.mp4"):
        write_video(tmp_path / "clip.mp4", frames, 10)
    assert not list(tmp_path.iterdir())


def test_a_playable_span_holds_no_picture_or_sound_from_outside_it(numbered, tmp_path):
    sound = np.concatenate([tone(hertz, 1) for hertz in (300, 700, 1500)])
    write_video(tmp_path / "clip.mp4", map(numbered.picture, range(30)), 10, sound)
    copy = saved(tmp_path, playable(tmp_path / "clip.mp4", 1, 2))
    assert numbered.read(np.stack([pixels for _, pixels in iter_frames(copy)])) == list(range(10, 20))
    assert probe(copy).duration == 1
    heard = read_audio(copy)
    assert strength(heard[:16000], 700) > 0.45
    assert max(strength(heard[:800], 300), strength(heard[15200:], 1500)) < 0.02


def test_a_plain_file_is_returned_as_it_is_unless_too_large(numbered, tmp_path):
    write_video(tmp_path / "clip.mp4", map(numbered.picture, range(10)), 10, tone(440, 1))
    assert playable(tmp_path / "clip.mp4") == (tmp_path / "clip.mp4").read_bytes()
    assert last_frame(saved(tmp_path, playable(tmp_path / "clip.mp4", size=(80, 80)))).shape == (48, 80, 3)
    with pytest.raises(KitError, match="inside the video"):
        playable(tmp_path / "clip.mp4", 3)


def test_other_codecs_become_h264_with_their_uneven_timing(numbered, tmp_path):
    copy = saved(tmp_path, playable(numbered.write("clip.webm", [5, 5.1, 6.5, 6.52], "libvpx-vp9")))
    check_whole(copy)
    assert probe(copy).codec == "h264"
    assert [time for time, _ in iter_frames(copy)] == [0, 0.1, 1.5, 1.52]


def test_sound_stays_in_step_when_it_starts_late(numbered, tmp_path):
    with av.open(str(tmp_path / "clip.mkv"), "w") as output:
        video, audio = output.add_stream("mpeg4", 10), output.add_stream("pcm_s16le", 16000, layout="mono")
        for number in range(20):
            output.mux(video.encode(av.VideoFrame.from_ndarray(numbered.picture(number), "rgb24")))
        frame = av.AudioFrame.from_ndarray(tone(440, 0.5)[None], "fltp", "mono")
        frame.rate, frame.pts = 16000, 16000
        output.mux([*audio.encode(frame), *audio.encode(None), *video.encode(None)])
    heard = read_audio(saved(tmp_path, playable(tmp_path / "clip.mkv")))
    assert np.argmax(np.abs(heard) > 0.2) / 16000 == pytest.approx(1, abs=0.02)


def test_sound_that_changes_format_is_read_whole(tmp_path):
    for name, rate, layout in (("a.aac", 16000, "mono"), ("b.aac", 48000, "stereo")):
        with av.open(str(tmp_path / name), "w") as output:
            stream = output.add_stream("aac", rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(tone(440, 1, rate)[None], "fltp", "mono")
            frame.rate = rate
            output.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "both.aac").write_bytes((tmp_path / "a.aac").read_bytes() + (tmp_path / "b.aac").read_bytes())
    assert len(read_audio(tmp_path / "both.aac")) / 16000 == pytest.approx(2.1, abs=0.1)


def test_the_same_frames_make_the_same_file_inside_a_run_and_outside(tmp_path):
    frames = np.random.default_rng(26).integers(0, 256, (6, 360, 640, 3), np.uint8)
    write_video(tmp_path / "outside.mp4", frames, 8)
    with one_thread_each():
        write_video(tmp_path / "inside.mp4", frames, 8)
    assert (tmp_path / "inside.mp4").read_bytes() == (tmp_path / "outside.mp4").read_bytes()
