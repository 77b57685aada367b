import csv

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from kit.errors import KitError
from kit.items import CANVAS, Event, Span
from kit.judges.motion import Motion, judge, metrics
from kit.media.frames import iter_frames, last_frame, probe
from kit.media.images import letterbox
from kit.media.writing import write_video


def rolling(fps=24, seconds=2, size=(320, 240), turn=1, stop=99):
    """A ball rolls to the right, and after half a second veers up or down."""
    for time in np.minimum(np.arange(round(fps * seconds)) / fps, stop):
        frame = np.full((size[1], size[0], 3), 200, np.uint8)
        centre = (0.15 + 0.35 * time) * size[0], (0.5 + turn * 0.25 * max(0, time - 0.5)) * size[1]
        yield cv2.circle(frame, tuple(map(round, centre)), min(size) // 10, (160, 20, 20), -1)


@pytest.fixture
def film(tmp_path):
    def write(name, frames, fps=24):
        write_video(tmp_path / f"{name}.mp4", map(np.asarray, frames), fps)
        return tmp_path / f"{name}.mp4"

    return write


def event(gold, start=0.0, end=None, **more):
    return Event(id="ball", domain="Physics", before=None, gold=Span(gold, start, end), **more)


def boxed(frame):
    return letterbox(Image.fromarray(frame), CANVAS)


RETURNS = {
    "own shape": lambda frame: frame,
    "own shape, larger": lambda frame: cv2.resize(frame, None, fx=2, fy=2),
    "letterboxed": boxed,
    "letterboxed and squeezed": lambda frame: boxed(frame).resize((720, 480)),
    "letterboxed and cropped": lambda frame: ImageOps.fit(boxed(frame), (720, 480)),
    "stretched over the canvas": lambda frame: cv2.resize(frame, (640, 360)),
}


@pytest.mark.parametrize("size", [(320, 240), (180, 320)])
@pytest.mark.parametrize("form", RETURNS)
def test_the_true_future_scores_alike_at_any_size_shape_and_rate(film, form, size):
    gold = film("gold", rolling(size=size))
    verdict = judge(film("clip", map(RETURNS[form], rolling(8, size=size)), 8), event(gold))
    assert verdict.score > 0.9
    assert verdict.columns["mse"] < 0.001
    assert verdict.columns["right"] == 1


def test_stillness_earns_nothing_though_the_published_mean_pays_it(film):
    verdict = judge(film("clip", rolling(stop=0)), event(film("gold", rolling(seconds=5, stop=0.5))))
    assert (verdict.score, verdict.columns["right"]) == (0, 0)
    assert verdict.columns["spatiotemporal_iou"] > 0.5


def test_a_short_clip_holds_its_last_frame_and_a_long_one_is_cut(film):
    item = event(film("gold", rolling()))
    short, stopped = film("short", rolling(seconds=25 / 24)), film("stopped", rolling(stop=1))
    assert judge(short, item).score == pytest.approx(judge(stopped, item).score, abs=0.02)
    assert judge(short, item).score < 0.8 < 0.95 < judge(film("long", rolling(seconds=4)), item).score


def test_only_the_first_five_seconds_of_the_gold_span_count(film):
    wrong, right = list(rolling(8, turn=-1)), list(rolling(8, 5, stop=2))
    gold = film("gold", wrong + right + wrong, 8)
    assert judge(film("clip", right, 8), event(gold, 2)).score > 0.95


def test_right_means_nearer_its_own_future_than_the_twins(film):
    gold, twin = film("gold", rolling()), film("twin", rolling(turn=-1))
    noise = np.random.default_rng(0).integers(256, size=(16, 6, 8, 3), dtype=np.uint8).repeat(40, 1).repeat(40, 2)
    clips = [gold, twin, film("still", rolling(stop=0)), film("noise", noise, 8)]
    assert [judge(clip, event(gold, twin_gold=Span(twin))).columns["right"] for clip in clips] == [1, 0, 0, 0]


def test_a_second_take_is_measured_as_a_clip_would_be(film):
    gold, again = film("gold", rolling()), film("again", rolling(turn=0.7))
    columns = judge(again, event(gold, second_take=Span(again))).columns
    for name in ("spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou", "mse"):
        assert 0 < columns[f"take2_{name}"] == columns[name] < 1


def test_a_gold_clip_without_motion_is_refused_even_if_it_had_some_before(film):
    clip = film("clip", rolling())
    assert judge(clip, event(film("gold", rolling()))).score == 1
    with pytest.raises(KitError, match=r"Nothing moves in .*gold\.mp4"):
        judge(clip, event(film("gold", rolling(stop=0))))


def test_the_published_metrics_on_a_case_worked_out_by_hand():
    black = np.zeros((3, 1, 3, 3), np.uint8)
    made = Motion(black + 51, np.array([[[0, 0, 0]], [[1, 1, 0]], [[0, 1, 0]]], bool))
    gold = Motion(black, np.array([[[0, 0, 0]], [[0, 1, 0]], [[0, 0, 1]]], bool))
    expected = {"spatial_iou": 1 / 3, "spatiotemporal_iou": 0.5, "weighted_spatial_iou": 1 / 4, "mse": 0.04}
    assert metrics(made, gold) == pytest.approx(expected, abs=1e-6)


def test_on_camera_footage_the_true_future_scores_high_and_a_still_low(shared, film):
    rows = list(csv.DictReader((shared / "real-study" / "events.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        video, start = shared / "real-study" / row["video"], float(row["inflection_s"])
        item = event(video, start, float(row["end_s"]) if row["end_s"] else None)
        future = (pixels for _, pixels in iter_frames(video, (640, 360), start, item.gold.end))
        assert judge(film("oracle", future, probe(video).fps), item).score > 0.7, row["id"]
        assert judge(film("frozen", [boxed(last_frame(video, start))] * 8, 8), item).score < 0.01, row["id"]
