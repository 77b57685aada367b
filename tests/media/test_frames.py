import shutil
import subprocess
from time import sleep

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from kit.errors import KitError
from kit.media import frames as frames_module
from kit.media import source as source_module
from kit.media.frames import frames_at, iter_frames, last_frame, probe, read_ahead, sample_frames
from kit.media.picture import Display
from kit.media.writing import write_video

X265 = "log-level=none:pools=none:frame-threads=1:scenecut=0"
# name, codec, options, pixel format, muxer options
SEEKABLE = [
    ("b-frames.mp4", "libx264", {"g": "25", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"}, "yuv420p", {}),
    ("open-gop.mp4", "libx264", {"g": "14", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}, "yuv420p", {}),
    ("open-gop.mkv", "libx264", {"g": "14", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}, "yuv444p", {}),
    ("fragments.mp4", "libx264", {"g": "20"}, "yuvj420p", {"movflags": "frag_keyframe+empty_moov"}),
    ("broadcast.ts", "libx264", {"g": "20"}, "yuv420p", {}),
    ("hevc.mp4", "libx265", {"x265-params": f"{X265}:keyint=18:b-adapt=0"}, "yuv420p10le", {}),
    ("layers.mp4", "libx265", {"x265-params": f"{X265}:keyint=18:temporal-layers=3"}, "yuv420p", {}),
    ("no-index.webm", "libvpx-vp9", {"g": "30", "deadline": "realtime"}, "yuv420p", {"live": "1"}),
    ("vp8.webm", "libvpx", {"g": "30", "deadline": "realtime"}, "yuv420p", {}),
    ("av1.mkv", "libsvtav1", {"g": "33", "preset": "12"}, "yuv420p", {}),
]
OTHERS = [
    ("flash.flv", "libx264", {"g": "20"}, "yuv420p", {}),
    ("refresh.mp4", "libx264", {"g": "20", "intra-refresh": "1"}, "yuv420p", {}),
    ("h264.avi", "libx264", {"g": "20", "x264-params": "b-adapt=0"}, "yuv420p", {}),
    ("mpeg4.avi", "mpeg4", {"bf": "2"}, "yuv420p", {}),
    ("mpeg2.mpg", "mpeg2video", {"bf": "2"}, "yuv420p", {}),
]


def on_screen(times, instants):
    return (np.searchsorted(times, np.add(instants, 0.001), "right") - 1).tolist()


def decibels(a, b):
    return 10 * np.log10(255**2 / max(np.mean((a.astype(float) - b) ** 2), 1e-9))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("encoding", SEEKABLE + OTHERS, ids=lambda encoding: encoding[0])
def test_any_span_of_any_encoding_gives_the_frames_on_screen(numbered, monkeypatch, encoding, seed):
    name, codec, options, pix_fmt, muxer = encoding
    random = np.random.default_rng([seed, *name.encode()])
    varies = seed and encoding in SEEKABLE
    gaps = random.choice([0.02, 0.04, 0.3, 0.9], 89) if varies else np.full(random.integers(40, 90), 0.04)
    times = np.round(np.cumsum([0, *gaps]), 3)
    path = numbered.write(name, times + 2 * varies, codec, options, 25, pix_fmt, muxer)
    if encoding in SEEKABLE:  # the slow way would hide a fault in the fast one
        monkeypatch.setattr(frames_module, "_scan_frames", None)

    for span in range(5):
        first, stop = np.sort(random.choice(len(times), 2, replace=False)) if span else (0, len(times))
        start, end = (times[first], times[stop]) if span else (None, None)
        n = int(random.integers(1, 80))
        expected = on_screen(times, np.linspace(times[first], times[stop - 1], n) + 1e-9)
        frames = sample_frames(path, n, (80, 80), start, end)
        assert numbered.read(frames.pixels) == expected
        assert frames.times == pytest.approx(times[expected], abs=0.001)
        every = np.stack([pixels for _, pixels in iter_frames(path, None, start, end)])
        assert numbered.read(every) == list(range(first, stop))
        assert numbered.read(last_frame(path, end)[None]) == [stop - 1]


@pytest.mark.parametrize(("count", "n"), [(300, 70), (70, 70), (9, 16), (1, 3), (50, 1)])
def test_at_a_constant_rate_sampling_is_the_floor_of_linspace(numbered, count, n):
    path = numbered.write("clip.mkv", np.arange(count) / 30)  # Matroska rounds times to 1 ms
    assert numbered.read(sample_frames(path, n).pixels) == [k * (count - 1) // max(1, n - 1) for k in range(n)]


def test_frames_come_in_the_order_asked_and_the_last_is_held(numbered):
    frames = frames_at(numbered.write("clip.mp4", np.arange(20) / 10, fps=10), [1.25, 99, 0, 1.25, -1])
    assert numbered.read(frames.pixels) == [12, 19, 0, 12, 0]
    assert frames.times.tolist() == [1.2, 1.9, 0, 1.2, 0]


def test_a_span_in_which_no_frame_begins_gives_the_one_on_screen(numbered):
    path = numbered.write("slides.mp4", [0, 1, 9, 10])
    assert numbered.read(sample_frames(path, 2, start=3, end=5).pixels) == [1, 1]


def test_a_keyframe_group_too_large_to_hold_is_decoded_from_the_front(numbered, monkeypatch):
    monkeypatch.setattr(source_module, "MAX_GROUP_BYTES", 10)
    assert numbered.read(sample_frames(numbered.write("clip.mp4", np.arange(31) / 30), 3).pixels) == [
        0,
        15,
        30,
    ]


def test_joined_recordings_play_one_after_the_other(numbered):
    path = numbered.write("joined.ts", np.arange(30) / 30)
    path.write_bytes(path.read_bytes() * 2)
    assert probe(path).duration == pytest.approx(2, abs=0.01)
    assert numbered.read(sample_frames(path, 60).pixels) == [*range(30)] * 2


def test_a_replaced_file_is_read_afresh(numbered):
    assert probe(numbered.write("clip.mp4", np.arange(30) / 30)).duration == 1
    assert probe(numbered.write("clip.mp4", np.arange(60) / 30)).duration == 2


def test_size_fits_unless_told_to_stretch(numbered):
    path = numbered.write("clip.mp4", [0])
    assert sample_frames(path, 2, (80, 80)).pixels.shape == (2, 48, 80, 3)
    assert sample_frames(path, 2, (81, 79), stretch=True).pixels.shape == (2, 79, 81, 3)


@pytest.mark.parametrize(
    "request_",
    [
        {"n": 0},
        {"n": 2.5},
        {"n": 10**6},
        {"size": (0, 10)},
        {"size": 128},
        {"start": 5},
        {"start": -1},
        {"end": 0},
        {"end": float("nan")},
        {"start": 0.5, "end": 0.2},
    ],
    ids=str,
)
def test_an_impossible_request_names_the_file(numbered, request_):
    with pytest.raises(KitError, match=r"clip\.mp4"):
        sample_frames(numbered.write("clip.mp4", np.arange(30) / 30), **{"n": 3} | request_)


def copy_with(path, target, change):
    with av.open(str(path)) as source, av.open(str(target), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        change(stream)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return target


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotated_and_mirrored_videos_are_upright(tmp_path, turns, mirrored):
    stored = np.zeros((48, 80, 3), np.uint8)
    stored[:16, :32] = 255
    write_video(tmp_path / "stored.mp4", [stored], 10)
    path = copy_with(
        tmp_path / "stored.mp4",
        tmp_path / "phone.mp4",
        lambda s: s.set_display_rotation(90 * turns, hflip=mirrored),
    )
    expected = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    assert (probe(path).height, probe(path).width) == expected.shape[:2]
    assert decibels(last_frame(path), expected) > 35


def test_small_tiles_keep_their_colour(tmp_path):
    write_video(tmp_path / "clip.mp4", [np.full((360, 640, 3), (200, 60, 30), np.uint8)], 10)
    tile = sample_frames(tmp_path / "clip.mp4", 1, (64, 36)).pixels
    assert tile.mean(axis=(0, 1, 2)) == pytest.approx((200, 60, 30), abs=1.01)


def test_awkward_files_give_the_frames_of_a_full_decode(shared):
    paths = [path for path in sorted((shared / "awkward").iterdir()) if "audioonly" not in path.name]
    assert len(paths) > 20
    for path in paths:
        times, pixels = zip(*iter_frames(path, (128, 72)), strict=True)
        expected = on_screen(times, np.linspace(0, times[-1], 7))
        frames = sample_frames(path, 7, (128, 72))
        assert frames.times.tolist() == [times[index] for index in expected], path
        assert np.array_equal(frames.pixels, [pixels[index] for index in expected]), path


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="compares with the ffmpeg program")
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("decord_video_90.mov", (320, 568)),
        ("decord_video_180.mov", (568, 320)),
        ("media3_sample_rotate_and_reflect.mp4", (720, 1080)),
        ("mediabunny_sar_2x1.mp4", (1280, 360)),
        ("torchcodec_bt709_full_range.mp4", (1280, 720)),
        ("torchcodec_discard_first_keyframe.mp4", (64, 64)),
        ("torchcodec_nasa_13013.mp4", (480, 270)),
    ],
)
def test_the_first_frame_is_what_ffmpeg_shows(shared, name, size):
    path = shared / "awkward" / name
    output = ["-frames:v", "1", "-s", "{}x{}".format(*size), "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    raw = subprocess.run(["ffmpeg", "-nostdin", "-i", path, *output], capture_output=True, check=True).stdout
    assert decibels(sample_frames(path, 1).pixels[0], np.frombuffer(raw, np.uint8).reshape(*size[::-1], 3)) > 30


@pytest.mark.parametrize(("transfer", "grey", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)], ids=["PQ", "HLG"])
def test_hdr_reference_levels_look_like_their_sdr_counterparts(tmp_path, transfer, grey, white):
    """The signal levels of an 18% grey card and of white paper are those of ITU-R BT.2408."""
    with av.open(str(tmp_path / "hdr.mkv"), "w") as output:
        stream = output.add_stream("libx264", 10)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 64, 64, "yuv420p10le"
        stream.cctx.color_trc = transfer
        for level in (0, grey, white, 1):
            frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), round(255 * level), np.uint8), "rgb24")
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    levels = sample_frames(tmp_path / "hdr.mkv", 4).pixels.mean(axis=(1, 2, 3))
    assert levels == pytest.approx([0, 110, 220, 250], abs=12)


@pytest.mark.parametrize("colorspace", [1, 2, 6, 9])
@pytest.mark.parametrize("color_range", [1, 2])
def test_a_frame_to_judge_has_the_colours_that_a_player_shows(colorspace, color_range):
    blocks = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8).repeat(40, axis=0).repeat(40, axis=1)
    frame = av.VideoFrame.from_ndarray(blocks).reformat(format="yuv420p")
    frame.colorspace, frame.color_range = colorspace, color_range
    display = Display((160, 240), transposed=True, flip_x=True, flip_y=False, transfer=1)
    quick, usual = (way(frame, (61, 90), VideoReformatter()) for way in (display.shrink, display.show))
    assert quick.shape == (90, 61, 3) and abs(quick.astype(int) - usual).max() <= 3


@pytest.mark.parametrize("slow", ["decoding", "judging"])
def test_reading_ahead_scales_each_frame_once_and_in_order_whichever_side_is_slower(slow, monkeypatch):
    monkeypatch.setattr("kit.media.frames.has_spare_cores", lambda: True)

    def paced(items, is_slow):
        for item in items:
            sleep(0.002 * is_slow)
            yield item

    timed = paced(((index / 8, index) for index in range(50)), slow == "decoding")
    read = paced(read_ahead(timed, lambda index, size: (index, size), (4, 3)), slow == "judging")
    assert list(read) == [(index / 8, (index, (4, 3))) for index in range(50)]


def test_a_pixel_shape_that_only_the_stream_declares_is_heeded(tmp_path):
    with av.open(path := tmp_path / "wide.mp4", "w") as output:
        stream = output.add_stream("libx264", 25, {"x264-params": "sar=2/1"}, width=64, height=48)
        for frame in [av.VideoFrame(64, 48), av.VideoFrame(64, 48), None]:
            output.mux(stream.encode(frame))
    assert b"pasp" not in path.read_bytes()
    assert probe(path).width == 128
