"""The look of every figure, and each model's colour and marker."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import pandas as pd

from kit.analysis.results import SCRIPTED

COLUMN, PAGE = 3.4, 7.0  # inches, in a two-column paper
GREY, INK = "#6b6b6b", "#333333"
Looks = dict[str, dict[str, Any]]  # by model: keyword arguments for a matplotlib line


@contextmanager
def style() -> Iterator[None]:
    """Draw and save inside this; the user's own matplotlib settings are left alone."""
    import matplotlib as mpl
    import seaborn as sns
    from matplotlib.rcsetup import cycler

    sizes = dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7)
    sizes |= dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 8)
    own = {
        "font.family": "DejaVu Sans",
        "text.parse_math": False,  # a $ in a name is a dollar sign
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "axes.prop_cycle": cycler(color=sns.color_palette("colorblind")),
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "grid.color": "#e8e8e8",
        "lines.markersize": 4.5,
        "legend.frameon": False,
        "savefig.dpi": 200,
    }
    with mpl.rc_context(dict(sns.axes_style("whitegrid")) | sns.plotting_context("paper") | sizes | own):
        yield


def looks(results: pd.DataFrame) -> Looks:
    """By order of appearance, so adding a model to a study recolours none. Controls are grey and hollow."""
    import seaborn as sns

    palette = sns.color_palette("colorblind").as_hex()
    colours = [palette[index] for index in (0, 1, 2, 3, 4, 5, 9)]  # without its grey, and the palest two
    scripted = results.kind.isin(SCRIPTED)
    models = zip(results.model[~scripted].unique(), cycle(colours), cycle("osD^vPX<"), strict=False)
    controls = zip(results.model[scripted].unique(), cycle("osD^v<>p"), strict=False)
    return {model: {"color": colour, "marker": marker} for model, colour, marker in models} | {
        model: {"color": GREY, "marker": marker, "markerfacecolor": "white"} for model, marker in controls
    }


def drawable(text: str, most: int = 34) -> str:
    """One short line, in which a character that the font lacks appears as its code and never as a box."""
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Sans"))
    line = "".join(c if font.get_char_index(ord(c)) else f"U+{ord(c):04X}" for c in " ".join(text.split()))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
