"""What generators do to a picture: another size, rate, crop, colour, blur and noise."""

import cv2
import numpy as np

SIZES = [(1280, 720), (960, 544), (832, 480), (720, 480), (640, 360)]
RATES = [8, 12, 16, 24, 25, 30]


def degraded(frames, rng, fps=24, pace=1, sizes=SIZES):
    """The frames and their rate, after a random choice of each fault."""
    height, width, _ = frames[0].shape
    size, rate = sizes[rng.integers(len(sizes))], int(rng.choice(RATES))
    left, right, top, bottom = (rng.uniform(0, 0.04, 4) * (width, width, height, height)).astype(int)
    grey, turn = np.full((3, 3), 1 / 3), cv2.Rodrigues(np.full(3, np.radians(rng.uniform(-12, 12)) / 3**0.5))[0]
    mix = np.diag(rng.uniform(0.88, 1.08, 3)) @ (grey + rng.uniform(0.7, 1.2) * (turn - grey))
    colour = np.hstack([mix * rng.uniform(0.8, 1.05), rng.uniform(-8, 8, (3, 1)) + rng.uniform(-12, 12)])
    gamma = (255 * np.linspace(0, 1, 256) ** rng.uniform(0.8, 1.25)).astype(np.uint8)
    sigma = rng.uniform(0.5, 3) * size[1] / 720
    noise = rng.normal(0, 3, (size[1] + 32, size[0], 3)).astype(np.int8)

    def spoil(frame):
        frame = cv2.resize(frame[top : height - bottom, left : width - right], size)
        frame = cv2.LUT(cv2.transform(cv2.GaussianBlur(frame, (0, 0), sigma), colour), gamma)
        return cv2.add(frame, noise[rng.integers(32) :][: size[1]], dtype=cv2.CV_8U)

    return [spoil(frames[int(index)]) for index in np.arange(0, len(frames), fps * pace / rate)], rate


def boxed_blurred_tinted(frames, rng):
    """Letterboxed to another shape, blurred, and with a colour cast."""
    height, width, _ = frames[0].shape
    across, down = [(832, 480), (640, 360), (480, 832)][rng.integers(3)]
    scale, sigma = min(across / width, down / height), rng.uniform(1, 2) * min(across, down) / 480
    size = round(width * scale), round(height * scale)
    left, top = (across - size[0]) // 2, (down - size[1]) // 2
    bars = (top, down - size[1] - top), (left, across - size[0] - left), (0, 0)
    cast = np.hstack([np.diag(rng.uniform(0.85, 1.1, 3)), rng.uniform(-12, 12, (3, 1))])
    fitted = (np.pad(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), bars) for frame in frames)
    return [cv2.transform(cv2.GaussianBlur(frame, (0, 0), sigma), cast) for frame in fitted]


def exposures(frames):
    """The frames with each change of exposure or colour that users of real generators report."""

    def changed(indices, gain, offset=0):
        return [
            (frame * np.array(gain) + offset).clip(0, 255).astype(np.uint8) if index in indices else frame
            for index, frame in enumerate(frames)
        ]

    return {
        "with one frame 10% brighter": changed([len(frames) // 3], 1.1),
        "with a tinted first frame": changed([0], (1.12, 0.97, 0.8)),
        "with four washed-out first frames": changed(range(4), 0.6, 95),
        "turning warmer half way": changed(range(len(frames) // 2, len(frames)), (1.08, 1, 0.85)),
    }
