"""Files as cameras, pandas and spreadsheets save them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import kit
from kit import KitError
from kit.media.images import image_size, read_image

RULES = ("No jumps", 'Don\'t cross a "wall"')


@pytest.fixture
def picture(tmp_path):
    Image.new("RGB", (200, 100), "white").save(path := tmp_path / "board.png")
    return path


@pytest.mark.parametrize("form", ["PNG", "WEBP", "JPEG", "MPO", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_turned_picture_has_the_size_that_a_viewer_shows(tmp_path, form, orientation):
    image, exif = Image.new("RGB", (200, 100), "white"), Image.Exif()
    exif[0x0112] = orientation
    more = {"save_all": True, "append_images": [image]} if form == "MPO" else {}
    image.save(path := tmp_path / "turned.img", form, exif=exif, **more)
    assert image_size(path) == read_image(path).size == ((100, 200) if orientation > 4 else (200, 100))


@pytest.mark.parametrize("rubric", [list(RULES), np.array(RULES)], ids=["list", "array"])
def test_a_rubric_and_a_level_as_pandas_writes_them(picture, rubric):
    rows = {"id": ["a", "b"], "image": picture.name, "prompt": "Go.", "rubric": [rubric] * 2, "level": [1, None]}
    pd.DataFrame(rows).to_csv(manifest := picture.with_name("tasks.csv"), index=False)
    [task] = kit.load_items(manifest, "procedure", levels=[1])
    assert (task.rubric, task.level) == (RULES, "1")


@pytest.mark.parametrize("name", ["floor.TIF", "floor.tiff", "floor.bmp"])
def test_a_floor_mask_in_any_common_format(picture, name):
    Image.new("1", (200, 100), 1).save(mask := picture.with_name(name))
    assert kit.make_item("procedure", image=picture, prompt="Go.", piece="9 9", target="99 9", floor=mask).floor == mask


def test_points_that_could_have_decimal_commas_are_asked_about(picture):
    with pytest.raises(KitError, match="two points or one"):
        kit.make_item("procedure", image=picture, prompt="Go.", piece="9 9", target="99 9", floor="160,5 80,5")


def test_what_a_diffusers_pipeline_returns_is_a_clip():
    assert kit.Clip(SimpleNamespace(frames=np.zeros((1, 5, 8, 8, 3), np.float32)), 5).seconds == 1


@pytest.mark.parametrize("track", ["perception", "procedure"])
def test_a_count_past_the_limit_is_refused_before_any_item_is_made(track):
    with pytest.raises(KitError, match=r"count.*200000"):
        kit.load_items("builtin", track, count=10**9, split="train")
