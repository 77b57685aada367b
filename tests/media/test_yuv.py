import numpy as np
import pytest

from kit.media.yuv import Converter


@pytest.mark.parametrize("size", [(1280, 720), (960, 540), (202, 310), (66, 2), (2, 2)])
def test_converting_only_what_changed_gives_the_whole_frames_bytes(size):
    luck, converter = np.random.default_rng(26), Converter()
    pixels = luck.integers(0, 256, (*size[::-1], 3), np.uint8)
    for _ in range(60):  # in one buffer, as a caller's loop may keep it
        x, y = (max(0, luck.integers(-side // 8, side)) for side in size)
        patch = pixels[y : y + luck.integers(0, 90), x : x + luck.integers(0, 90), luck.integers(3) :]
        patch[:] = luck.integers(0, 256, patch.shape)
        assert np.array_equal(converter.convert(pixels).to_ndarray(), Converter().convert(pixels).to_ndarray())
