import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import kit
from kit.errors import KitError
from kit.items import CANVAS, Span
from kit.media.frames import iter_frames, probe
from kit.media.images import letterbox
from kit.media.writing import write_video
from kit.tracks.prediction import Event
from tests.degrading import exposures


def judge(clip, item, **settings):
    return kit.judge(clip, item, "motion", **settings)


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


def test_stillness_earns_nothing_though_the_published_mean_pays_it(film):
    verdict = judge(
        film("clip", rolling(seconds=5, stop=0)), event(film("gold", rolling(seconds=5, stop=0.5))), physics_iq=True
    )
    assert verdict.score == 0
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
    columns = judge(again, event(gold, second_take=Span(again)), physics_iq=True).columns
    for name in ("spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou", "mse"):
        assert 0 < columns[f"take2_{name}"] == columns[name] < 1


def test_a_gold_clip_without_motion_is_refused_even_if_it_had_some_before(film):
    clip = film("clip", rolling())
    assert judge(clip, event(film("gold", rolling()))).score == 1
    with pytest.raises(KitError, match=r"nothing moves in .*gold\.mp4"):
        judge(clip, event(film("gold", rolling(stop=0))))


def test_a_camera_cut_in_the_gold_clip_is_refused(film):
    frames = list(rolling())
    with pytest.raises(KitError, match=r"camera cuts at 1\.00 s"):
        judge(film("clip", frames), event(film("gold", frames[:24] + [255 - frame for frame in frames[24:]])))


def test_the_start_pace_and_crop_are_recorded_and_have_limits(film):
    frames = list(rolling(size=(320, 180)))
    item = event(film("gold", frames))
    late = [frame[:, 25:-25] for frame in frames[:1] * 15 + frames]
    columns = judge(kit.Clip(late, 30), item).columns
    assert [columns[name] for name in ("start_s", "pace", "crop")] == pytest.approx([0.5, 1.25, 50 / 320], abs=0.05)
    assert judge(kit.Clip(frames, 24 * 4), item).score < 0.5


def test_on_camera_footage_a_right_future_passes_in_any_form_and_a_wrong_one_fails(shared):
    rng, scores, other = np.random.default_rng(0), {}, list(rolling(size=(256, 144)))
    for item in kit.load_items(shared / "real-study" / "events.csv", "prediction"):
        before, gold = (
            [frame for _, frame in iter_frames(span.video, (256, 256), span.start, span.end)]
            for span in (item.before, item.gold)
        )
        fps = probe(item.gold.video).fps
        forms = {
            "opens on its input": (before[-1:] + gold, fps),
            "late": (before[-1:] * round(0.3 * fps) + gold, fps),
            "slow": (gold[: round(4 * fps)], 0.8 * fps),
            "fast": (gold, 1.9 * fps),
            "cropped": ([frame[:, 20:-20] for frame in gold], fps),
            "replays its input": (before[-round(fps) :] + gold, fps),
            "ends on black": (gold[:-2] + [gold[0] * 0] * 6, fps),
            "wrong: reversed": (gold[::-1], fps),
            "wrong: shuffled": ([gold[index] for index in rng.permutation(len(gold))], fps),
            "wrong: another item's": (other, fps),
            "wrong: frozen": (before[-1:] * 9, fps),
        }
        for name, clip in forms.items():
            scores.setdefault(name, []).append(judge(kit.Clip(*clip), item).score)
        other = gold
    means = {name: np.mean(each) for name, each in scores.items()}
    assert {name: mean for name, mean in means.items() if (mean > 0.3 if "wrong" in name else mean < 0.8)} == {}


def test_a_change_of_exposure_or_colour_is_not_motion(film):
    ground = cv2.resize(np.random.default_rng(0).integers(60, 256, (6, 8, 3), np.uint8), (320, 240))
    frames = [np.where(frame == 200, ground, frame) for frame in rolling()]
    item = event(film("gold", frames))
    for name, changed in exposures(frames).items():
        assert judge(kit.Clip(changed, 24), item).score > 0.9, name
    assert max(judge(kit.Clip(flashed, 24), item).score for flashed in exposures(frames[:1] * 48).values()) == 0


def test_real_futures_get_a_score_but_no_failure_and_no_shift_that_fits_by_chance(shared):
    for clip in (shared / "real-futures").glob("*/*.mp4"):
        verdict = judge(clip, event(shared / "camera" / "physics_iq" / clip.name))
        assert [verdict.columns[name] for name in ("start_s", "pace", "cause", "likeness_only")] == [0, 1, "", 1]
        assert 0 < verdict.score < 0.4 and "right" not in verdict.columns
