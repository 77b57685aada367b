"""Still images: reading, encoding and letterboxing."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from kit.errors import KitError
from kit.media.opening import MAX_PIXELS
from kit.media.picture import Size, fit

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")  # not EPS, for which Pillow runs a program


def read_image(path: str | Path) -> Image.Image:
    """The image as a viewer shows it: upright, in RGB, on white where it is transparent."""
    if not Path(path).is_file():
        raise KitError(f"Cannot read {path}: there is no such file. Check the path.")
    try:
        with Image.open(path, formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(file)
    except Image.DecompressionBombError:
        raise KitError(f"{path} is over the limit of 8192×8192 pixels. Scale it down.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise KitError(f"Cannot read {path} as an image ({error}). Save it again as PNG or JPEG.") from None
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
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
