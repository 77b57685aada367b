"""Still images: reading, encoding and letterboxing."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from kit.common.opencv import cv2
from kit.errors import KitError
from kit.media.opening import MAX_PIXELS
from kit.media.picture import Pixels, Size, fit

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")  # not EPS, for which Pillow runs a program
HALVED_FROM = 2.5  # times the wanted size, from which one bilinear step would skip too many pixels
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    if not Path(path).is_file():
        raise KitError(f"Cannot read {path}: there is no such file. Check the path.")
    try:
        with Image.open(path, formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield file
    except Image.DecompressionBombError:
        raise KitError(f"{path} is over the limit of 8192×8192 pixels. Scale it down.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise KitError(f"Cannot read {path} as an image ({error}). Save it again as PNG or JPEG.") from None


def image_size(path: str | Path) -> Size:
    """As a viewer shows it."""
    with _opened(path) as file:
        is_turned = file.format != "TIFF" and file.getexif().get(ExifTags.Base.Orientation, 1) > 4  # Pillow turns those
        return (file.height, file.width) if is_turned else file.size


def read_image(path: str | Path, ground: str = "white") -> Image.Image:
    """The image as a viewer shows it: upright, in RGB, on `ground` where it is transparent."""
    with _opened(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA"))
    return image.convert("RGB")


def encode(image: Image.Image, format: str = "PNG", longest: int | None = None, quality: int = 88) -> bytes:
    """PNG or JPEG bytes, shrunk if a side is over `longest`."""
    if longest and max(image.size) > longest:
        image = image.resize(fit(image.size, (longest, longest)), Image.Resampling.LANCZOS)
    buffer = BytesIO()
    (image if image.mode == "RGB" else image.convert("RGB")).save(buffer, format, quality=quality, compress_level=3)
    return buffer.getvalue()


def letterbox(image: Image.Image, size: Size) -> Image.Image:
    """The image fitted inside `size` and centred on black."""
    fitted = image.resize(fit(image.size, size), Image.Resampling.LANCZOS)
    canvas = Image.new("RGB", size)
    canvas.paste(fitted, ((size[0] - fitted.width) // 2, (size[1] - fitted.height) // 2))
    return canvas


def halved(pixels: Pixels, size: Size) -> Pixels:
    """Halving is OpenCV's quick way to average, so a large frame is halved until it is near the size."""
    while pixels.shape[1] >= HALVED_FROM * size[0] and pixels.shape[0] >= HALVED_FROM * size[1]:
        pixels = np.asarray(cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2)), np.uint8)
    return pixels


def resized(pixels: Pixels, size: Size) -> Pixels:
    pixels = halved(pixels, size)
    return pixels if pixels.shape[1::-1] == size else np.asarray(cv2.resize(pixels, size), np.uint8)
