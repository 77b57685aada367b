"""`rules` on puzzles that it knows only as a picture and a few points."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

import kit
from kit.items import CANVAS
from kit.judges.vision.camera import Camera, Scene
from kit.media.images import letterbox
from kit.media.writing import write_video
from tests import skins
from tests.degrading import boxed_blurred_tinted
from tests.lab import OMNI

CELL = 64
MAZE = ["#######", "#S..#G#", "###.#.#", "#...#.#", "#.###.#", "#.....#", "#######"]
ROUTE = [(1, 1), (3, 1), (3, 3), (1, 3), (1, 5), (5, 5), (5, 1)]
ROOM = ["######", "#....#", "#S..G#", "#....#", "######"]


def centre(cell):
    return tuple(int((part + 0.5) * CELL) for part in cell)


def board(rows, floor=(250, 250, 250), wall=(90, 110, 150), lines=True):
    cells = np.array([[{"#": wall, "G": (30, 160, 40)}.get(cell, floor) for cell in row] for row in rows], np.uint8)
    picture = cells.repeat(CELL, 0).repeat(CELL, 1)
    if lines:
        picture[::CELL], picture[:, ::CELL] = (190, 190, 190), (190, 190, 190)
    return picture


def along(stops, per_step=8):
    points = np.array([centre(stop) for stop in stops], float)
    lengths = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    places = np.linspace(0, lengths[-1], int(lengths[-1] / CELL * per_step / 2) + 2)
    return np.column_stack([np.interp(places, lengths, axis) for axis in points.T])


def film(picture, ball, box=None):
    frames = []
    for index, at in enumerate(ball):
        frame = picture.copy()
        if box is not None:
            cv2.rectangle(
                frame, tuple((box[index] - 30).astype(int)), tuple((box[index] + 30).astype(int)), (240, 200, 40), -1
            )
        frames.append(cv2.circle(frame, tuple(at.astype(int)), 22, (220, 30, 30), -1, cv2.LINE_AA))
    return frames


@pytest.fixture
def task(tmp_path):
    def make(first, **points):
        Image.fromarray(first).save(tmp_path / "board.png")
        usual = {"piece": centre((1, 1)), "target": centre((5, 1)), "floor": centre((3, 3))}
        return kit.make_item("procedure", image=tmp_path / "board.png", prompt="Solve it.", **usual | points)

    return make


def verdict(frames, item):
    return kit.judge(kit.Clip(frames, 16), item, "rules")


def zoomed(frame, zoom, shift=0):
    matrix = cv2.getRotationMatrix2D((frame.shape[1] / 2, frame.shape[0] / 2), 0, zoom) + np.array(
        [[0, 0, shift], [0, 0, 0]]
    )
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


DELIVERIES = {
    "as it is": lambda frames: frames,
    "with the condition's bars": lambda frames: [
        np.asarray(letterbox(Image.fromarray(frame), CANVAS)) for frame in frames
    ],
    "padded to portrait": lambda frames: [
        np.asarray(letterbox(Image.fromarray(frame), (360, 640))) for frame in frames
    ],
    "stretched": lambda frames: [cv2.resize(frame, (640, 360)) for frame in frames],
    "ending on black": lambda frames: frames + [frames[0] * 0] * 5,
    "ending on red": lambda frames: frames + [np.full_like(frames[0], (220, 30, 30))] * 10,
    "fading in and out": lambda frames: (
        [(frames[0] * share).astype(np.uint8) for share in (0, 0.3, 0.6)]
        + frames
        + [(frames[-1] * share).astype(np.uint8) for share in np.linspace(1, 0, 12)]
    ),
    "under a slow zoom": lambda frames: [
        zoomed(frame, 1 + 0.2 * index / len(frames)) for index, frame in enumerate(frames)
    ],
    "wobbling": lambda frames: [zoomed(frame, 1, 5 * np.sin(index)) for index, frame in enumerate(frames)],
    "changing shade": lambda frames: [
        (frame * (1 - index / len(frames) * np.array([0.1, 0.2, 0.3]))).astype(np.uint8)
        for index, frame in enumerate(frames)
    ],
    "with a watermark": lambda frames: (
        frames[:5]
        + [cv2.putText(frame.copy(), "Made by AI", (250, 430), 0, 1, (255, 255, 255), 2) for frame in frames[5:]]
    ),
}


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_right_clip_passes_and_a_short_cut_fails_however_they_are_delivered(task, delivery):
    right, through = (film(board(MAZE), along(stops)) for stops in (ROUTE, [ROUTE[0], ROUTE[-1]]))
    item = task(right[0])
    assert verdict(DELIVERIES[delivery](right), item).score == 1
    columns = verdict(DELIVERIES[delivery](through), item).columns
    assert (columns["completeness"], columns["cause"]) == (1, "went through a wall")


def test_each_fault_has_its_cause(task):
    picture, route = board(MAZE), along(ROUTE)
    right, half = film(picture, route), len(route) // 2
    redrawn = board([row.replace("#.###", "#...#").replace("###.#", "#...#") for row in MAZE])
    clips = {
        "jumped": right[:8] + right[24:],
        "piece copied": right[:half] + film(right[0], route[half:]),
        "piece vanished or changed": right[:half] + [picture] * 6 + right[half:],
        "board changed": right[:3] + film(redrawn, route[3:]),
        "board left the view": [zoomed(frame, 1, 5 * index) for index, frame in enumerate(right)],
        "stopped short": right[:half],
        "made little or no progress": right[:1] * 9,
        "opened on another position": right[::-1],
        "lost the scene": [np.full_like(picture, 128)] * 9,
    }
    item = task(right[0])
    assert {cause: verdict(frames, item).columns["cause"] for cause, frames in clips.items()} == {
        cause: cause for cause in clips
    }
    assert verdict(right[:half], item).columns["progress"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("share", "score", "cause"), [(0.3, 0, "made little or no progress"), (0.42, 0.5, "stopped short")]
)
def test_a_third_of_the_way_parts_little_progress_from_stopping_short(task, share, score, cause):
    right = film(board(MAZE), along(ROUTE))
    judged = verdict(right[: round(share * len(right))], task(right[0]))
    assert (judged.score, judged.columns["cause"]) == (score, cause)
    assert judged.columns["progress"] == pytest.approx(share, abs=0.05)


def test_thin_walls_are_walls_and_cutting_a_corner_is_not_crossing_one(task):
    picture = board([".......", ".....G.", *["......."] * 5], lines=False)
    cv2.line(picture, (4 * CELL, 0), (4 * CELL, 5 * CELL), (0, 0, 0), 3)
    around, grazing = ([(1, 1), (3, low), (4, low), (5, 1)] for low in (5, 4.4))
    item = task(film(picture, along(around))[0])
    scores = [
        verdict(film(picture, along(stops)), item).columns["success"] for stops in (around, grazing, [(1, 1), (5, 1)])
    ]
    assert scores == [1, 1, 0]


def test_a_box_must_be_pushed_from_behind(task):
    picture, box = board(ROOM), along([(2, 2), (4, 2)])
    item = task(
        film(picture, box - (CELL, 0), box)[0],
        piece=centre((1, 2)),
        box=centre((2, 2)),
        target=centre((4, 2)),
        floor=centre((1, 1)),
    )
    waiting, beside = np.tile(centre((1, 2)), (len(box), 1)), along([(1, 2), (1, 1), (2, 1)])
    clips = [
        film(picture, box - (CELL, 0), box),
        film(picture, waiting, box),
        film(picture, np.vstack([beside, box - (0, CELL)]), np.vstack([box[:1].repeat(len(beside), 0), box])),
        film(picture, along([(1, 2), (3, 2)]), box[:1].repeat(len(box), 0)),
    ]
    assert [verdict(frames, item).columns["cause"] for frames in clips] == [
        "",
        "box moved unpushed",
        "box moved unpushed",
        "went through another piece",
    ]
    one_cell = along([(2, 2), (3, 2)])
    assert verdict(film(picture, waiting[: len(one_cell)], one_cell), item).columns["cause"] == "box moved unpushed"


def test_a_textured_floor_is_given_as_a_mask_or_by_vr_benchs_state(task, tmp_path):
    noise = cv2.resize(np.random.default_rng(0).uniform(0.55, 1, (28, 28)), (7 * CELL,) * 2)[..., None]
    picture = (board(MAZE, (200, 190, 150), (150, 150, 140), lines=False) * noise).astype(np.uint8)
    right, through = (film(picture, along(stops)) for stops in (ROUTE, [ROUTE[0], ROUTE[-1]]))
    Image.fromarray(board(MAZE, wall=(0, 0, 0), lines=False)).save(tmp_path / "floor.png")
    folder = tmp_path / "vr" / "eval" / "maze" / "2" / "easy"
    for name in ("images", "states"):
        (folder / name).mkdir(parents=True)
    Image.fromarray(right[0]).save(folder / "images" / "easy_0001.png")
    entities = {
        name: {"pixel_pos": dict(zip("xy", centre(cell), strict=True))}
        for name, cell in (("player", (1, 1)), ("goal", (5, 1)))
    }
    grid = {"data": [[int(cell == "#") for cell in row] for row in MAZE]}
    (folder / "states" / "easy_0001.json").write_text(
        json.dumps({"game_type": "maze", "entities": entities, "grid": grid})
    )
    [loaded] = kit.load_items(tmp_path / "vr", "procedure")
    assert (loaded.id, loaded.level) == ("eval/maze/2/easy/easy_0001", "easy")
    for item in (loaded, task(right[0], floor=str(tmp_path / "floor.png"))):
        assert [verdict(frames, item).columns["success"] for frames in (right, through)] == [1, 0]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"piece": centre((3, 3))}, "nothing stands out"),
        ({"piece": (9999, 5)}, "outside the image"),
        ({"target": (7 * CELL - 1, 7 * CELL - 1)}, "no floor joins"),
        ({"piece": None, "target": None, "floor": None}, "needs the columns"),
    ],
)
def test_points_that_make_no_puzzle_are_an_error_and_not_a_0(task, points, message):
    frames = film(board(MAZE, lines=False), along(ROUTE))
    with pytest.raises(kit.KitError, match=message):
        verdict(frames, task(frames[0], **points))


def test_a_mask_on_a_transparent_ground_and_one_of_another_shape(task, tmp_path):
    right, through = (film(board(MAZE), along(stops)) for stops in (ROUTE, [ROUTE[0], ROUTE[-1]]))
    is_open = board(MAZE, wall=(0, 0, 0), lines=False).any(axis=2)
    for name, colour, drawn in (("floor.png", 255, is_open), ("walls.png", 0, ~is_open)):
        Image.fromarray(np.dstack([np.full_like(right[0], colour), drawn.astype(np.uint8) * 255])).save(tmp_path / name)
        item = task(right[0], floor=str(tmp_path / name))
        assert [verdict(frames, item).columns["success"] for frames in (right, through)] == [1, 0]
    Image.fromarray(is_open).resize((640, 360)).save(tmp_path / "wide.png")
    with pytest.raises(kit.KitError, match="640×360, which is not the shape of the picture"):
        verdict(right, task(right[0], floor=str(tmp_path / "wide.png")))


def test_a_target_typed_just_beside_its_mark_is_still_the_target(task):
    right = film(board(MAZE), along(ROUTE))
    result = verdict(right, task(right[0], target=(5.5 * CELL, 2 * CELL + 2)))
    assert (result.score, result.columns["efficiency"]) == (1, pytest.approx(1, abs=0.05))


@pytest.mark.parametrize("seed", range(4))
def test_sprites_on_textures_from_a_state_or_from_points(seed, tmp_path):
    pushes = seed % 2 == 0
    skin = skins.Skin(seed, skins.ROOM if pushes else skins.MAZE)
    box = skins.along([(2, 2), (5, 2)]) if pushes else ()
    route = box - (skins.CELL, 0) if pushes else skins.along(ROUTE)
    cheat = route[:1].repeat(len(route), 0) if pushes else skins.along([ROUTE[0], ROUTE[-1]])
    [loaded] = kit.load_items(skin.save(tmp_path), "procedure")
    Image.fromarray(np.array([[cell != "#" for cell in row] for row in skin.rows])).save(tmp_path / "floor.png")
    points = {name: getattr(loaded, name) for name in ("image", "prompt", "piece", "box", "target")}
    for item in (loaded, kit.make_item("procedure", **points, floor=str(tmp_path / "floor.png"))):
        assert verdict(skin.film(route, box, turns=True), item).score == 1
        assert verdict(boxed_blurred_tinted(skin.film(route, box), np.random.default_rng(seed)), item).score == 1
        cause = verdict(skin.film(cheat, box), item).columns["cause"]
        assert cause == ("box moved unpushed" if pushes else "went through a wall")


def test_vr_benchs_own_solutions_pass_in_every_skin(shared):
    items = [item for item in kit.load_items(shared / "vr-bench", "procedure") if item.id.endswith("easy_0001")]
    assert len(items) == 10
    for item in items:
        frames = [frame for _, frame in kit.Clip(item.gold_video).timed_frames((400, 400))][::2]
        assert item.seconds == pytest.approx(len(frames) / 12, abs=0.15)
        assert verdict(boxed_blurred_tinted(frames, np.random.default_rng(0)), item).score == 1, item.id
        assert verdict(frames[:1] * 8 + frames[-1:] * 8, item).columns["success"] == 0, item.id


def test_an_item_whose_own_solution_fails_gets_no_score(task, tmp_path):
    right = film(board(MAZE), along(ROUTE))
    write_video(tmp_path / "gold.mp4", right, 16)
    assert verdict(right, task(right[0], gold_video=tmp_path / "gold.mp4")).score == 1
    mistyped = task(right[0], gold_video=tmp_path / "gold.mp4", target=centre((3, 5)))
    for session in (None, kit.Session(tmp_path / "outputs")):
        with pytest.raises(kit.KitError, match=r"cannot read .* its own solution, gold\.mp4, does not pass"):
            kit.judge(tmp_path / "gold.mp4", mistyped, "rules", session=session)
    assert "Walls are hatched" in mistyped._repr_html_()
    assert "nothing stands out" in task(right[0], piece=centre((3, 3)))._repr_html_()


def test_the_plan_names_an_unreadable_item_and_its_clip_is_not_bought(lab, service):
    right = film(board(MAZE), along(ROUTE))
    write_video(lab.folder / "gold.mp4", right, 16)
    Image.fromarray(right[0]).save(lab.folder / "board.png")
    points = {"piece": centre((1, 1)), "floor": centre((1, 3))}
    targets = {"typed": centre((5, 1)), "mistyped": centre((3, 5))}
    shared = {"image": "board.png", "gold_video": "gold.mp4", **points}
    rows = [{"id": name, "prompt": f"Go, {name}.", "target": target, **shared} for name, target in targets.items()]
    (lab.folder / "tasks.json").write_text(json.dumps(rows))
    lab.write(suites={"procedure": "tasks.json"}, models=[OMNI], judges={"procedure": "rules"}, budget_usd=9)
    assert "cannot read 1 item, and will not score: mistyped" in lab.printed("plan")
    assert lab.run().set_index("item").status.to_dict() == {"typed": "scored", "mistyped": "unreadable"}
    assert len(service.jobs) == 1


def test_a_frame_that_was_unframed_early_is_seen_the_same_also_after_the_camera_has_moved():
    picture = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8), (96, 96))
    frames = [np.roll(cv2.resize(picture, (144, 144)), shift, axis=1) for shift in (0, 0, 3, 3, 3)]
    plain, early = (Camera(Scene(picture, picture), kit.Clip(frames, 8)) for _ in range(2))
    for camera in (plain, early):
        camera.align(0, frames[0])
    first = early.view.framing
    for frame in frames[1:]:
        early.foresee(frame)
    for time, frame in enumerate(frames[1:], 1):
        assert np.array_equal(plain.align(time, frame)[1], early.align(time, frame)[1])
    assert not np.allclose(early.view.framing, first)
