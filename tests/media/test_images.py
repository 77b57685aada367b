from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from kit.errors import KitError
from kit.media.images import encode, letterbox, read_image


def test_a_phone_photo_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn a quarter clockwise
    Image.new("RGB", (40, 20)).save(tmp_path / "photo.jpg", exif=exif)
    assert read_image(tmp_path / "photo.jpg").size == (20, 40)


@pytest.mark.parametrize(
    ("mode", "value", "seen"),
    [("RGBA", (0, 0, 0, 0), 255), ("I;16", 0x8000, 128), ("L", 7, 7), ("1", 1, 255)],
)
def test_every_mode_becomes_the_rgb_that_a_viewer_shows(tmp_path, mode, value, seen):
    Image.new(mode, (4, 4), value).save(tmp_path / "image.png")
    assert read_image(tmp_path / "image.png").getpixel((0, 0)) == (seen, seen, seen)


def test_bad_images_are_refused_by_name(tmp_path):
    (tmp_path / "page.png").write_text("<html>")
    (tmp_path / "cut.png").write_bytes(encode(Image.effect_noise((64, 64), 50))[:2000])
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    for name in ("page.png", "cut.png", "huge.png", "absent.png"):
        with pytest.raises(KitError, match=name):
            read_image(tmp_path / name)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_encoding_only_shrinks(kind):
    image = Image.new("RGBA", (200, 100))
    small, same = (Image.open(BytesIO(encode(image, kind, longest))) for longest in (50, 500))
    assert (small.format, small.size, same.size) == (kind, (50, 25), (200, 100))


def test_letterboxing_centres_on_black():
    pixels = np.asarray(letterbox(Image.new("RGB", (10, 10), "white"), (80, 40)))
    assert pixels[:, 20:60].min() == 255
    assert pixels[:, :20].max() == pixels[:, 60:].max() == 0
