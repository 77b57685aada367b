"""A verdict as a picture: the path that a tracker followed, over the item's picture, with each violation marked."""

import math
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from kit.analysis.figures.style import axes, drawable, shortened
from kit.errors import KitError
from kit.media.images import read_image, resized
from kit.media.picture import fit
from kit.variants import Variant
from kit.verdicts import Verdict

MOST_MARKS = 5


def plot_path(verdict: Verdict, ax: Any = None) -> Any:
    """Draw the path that `rules` or `outcome` followed, from a ring to a square, and number the violations."""
    from matplotlib.patheffects import withStroke

    if not (verdict.paths and verdict.item):
        raise KitError(
            "This verdict has no path. Only `rules` and `outcome` follow one, in a clip that shows the scene."
        )
    item, ax = verdict.item, axes(ax, 4.5, 4.5)
    picture = read_image(item.image) if item.image else item.draw(Variant(prediction_input="last_frame"))
    ax.imshow(picture, extent=(0, 1, 1, 0), aspect=picture.height / picture.width)
    outline, points = [withStroke(linewidth=3.5, foreground="black")], {}
    for path in (path for path in verdict.paths if path["points"]):
        _, x, y, *_ = points[path["name"]] = np.array(path["points"]).T
        colour = 0.35 + 0.65 * np.divide(path["colour"], 255)
        ax.plot(x, y, color=colour, linewidth=1.8, path_effects=outline)
        for end, marker in ((0, "o"), (-1, "s")):
            ax.plot(x[end], y[end], marker, color=colour, markeredgecolor="black", markersize=7)
    lines, badges = [], list[Any]()
    for number, violation in enumerate(verdict.violations[:MOST_MARKS], 1):
        reason = drawable(shortened(violation.reason, 52))
        lines.append(f"{number}. {violation.start_s:.2f}–{violation.end_s:.2f} s: {reason}")
        for name in (name for name in points if violation.reason.startswith(name)):
            times, x, y, *_ = points[name]
            during = np.linspace(violation.start_s, violation.end_s, 60)
            x, y = np.interp(during, times, x), np.interp(during, times, y)
            ax.plot(x, y, color="#ff2a9d", linewidth=3, path_effects=[withStroke(linewidth=5, foreground="white")])
            badge = {"boxstyle": "circle,pad=0.2", "facecolor": "#c4006c", "edgecolor": "white"}
            look = {"color": "white", "fontsize": "small", "bbox": badge}
            beside = sum(math.dist(other, (x[30], y[30])) < 0.06 for other in badges)
            badges.append((x[30], y[30]))
            ax.annotate(str(number), badges[-1], (7 + 14 * beside, 7), textcoords="offset points", **look)
    if rest := verdict.violations[MOST_MARKS:]:
        lines.append(f"and {len(rest)} more")
    ax.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[])
    ax.set_xlabel("\n".join(lines) or "No rule is broken.", loc="left", multialignment="left", fontsize="small")
    return ax


def path_picture(verdict: Verdict) -> Image.Image:
    from matplotlib.figure import Figure

    figure = Figure((5, 5), 110)
    (shown,) = plot_path(verdict, figure.subplots()).images
    pixels = np.asarray(shown.get_array())
    shown.set_data(resized(pixels, fit((pixels.shape[1], pixels.shape[0]), (640, 640))))  # matplotlib shrinks slowly
    around = figure.get_tightbbox().padded(0.1)  # "tight" would draw it twice
    figure.savefig(png := BytesIO(), dpi="figure", bbox_inches=around, pil_kwargs={"compress_level": 0})
    return Image.open(png).convert("RGB")
