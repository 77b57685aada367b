"""The shape of a function that the kit can call. This one is no model: it slides its input sideways."""

import numpy as np
from PIL import Image


def generate(image: Image.Image, prompt: str, seed: int) -> list[np.ndarray]:
    """Return RGB frames (played at the entry's `fps`, 24 by default) or the path of a video file."""
    return [np.roll(np.asarray(image), shift, axis=1) for shift in range(48)]
